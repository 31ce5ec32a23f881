//! Installed as `flux-expand`, the program is the Flux CLI's `flux expand`.

use std::path::Path;

pub fn is_active() -> bool {
    std::env::args_os()
        .next()
        .is_some_and(|program| Path::new(&program).file_stem().is_some_and(|name| name == "flux-expand"))
}

/// Answers Cobra's `__complete WORD…`: candidates, then 4 to forbid file names or 0 to allow them.
pub fn complete(mut command: clap::Command, words: &[String]) -> String {
    command.build();
    let (last, before) = words.split_last().map_or(("", words), |(last, before)| (last, before));
    let command = before.iter().fold(&command, |command, word| command.find_subcommand(word).unwrap_or(command));
    let candidates: Vec<String> = if last.starts_with('-') {
        command.get_arguments().filter_map(|argument| Some(format!("--{}", argument.get_long()?))).collect()
    } else {
        command.get_subcommands().map(|subcommand| subcommand.get_name().to_owned()).collect()
    };
    let lines: String = candidates
        .iter()
        .filter(|candidate| candidate.starts_with(last))
        .map(|candidate| format!("{candidate}\n"))
        .collect();
    format!("{lines}:{}\n", if candidates.is_empty() { 0 } else { 4 })
}
