//! Installed as `flux-expand`, the program is the Flux CLI's `flux expand`.

use std::path::Path;

/// These are the directives with which an answer to Cobra's `__complete` ends.
const OFFER_FILE_NAMES: u8 = 0;
const OFFER_NO_FILE_NAMES: u8 = 4;

/// Returns true if the program was started under the plugin's name.
pub fn is_active() -> bool {
    let Some(program) = std::env::args_os().next() else { return false };
    Path::new(&program).file_stem().is_some_and(|name| name == "flux-expand")
}

/// Answers `__complete WORD…`, which the Flux CLI sends for shell completion. The last word is the one being typed.
pub fn complete(mut root: clap::Command, words: &[String]) -> String {
    root.build();
    let (typed, finished_words) = match words.split_last() {
        Some((last, before)) => (last.as_str(), before),
        None => ("", words),
    };
    let mut command = &root;
    for word in finished_words {
        if let Some(subcommand) = command.find_subcommand(word) {
            command = subcommand;
        }
    }

    let candidates: Vec<String> = if typed.starts_with('-') {
        command.get_arguments().filter_map(clap::Arg::get_long).map(|flag| format!("--{flag}")).collect()
    } else {
        command.get_subcommands().map(|subcommand| subcommand.get_name().to_owned()).collect()
    };
    let mut answer = String::new();
    for candidate in &candidates {
        if candidate.starts_with(typed) {
            answer += &format!("{candidate}\n");
        }
    }
    let directive = if candidates.is_empty() { OFFER_FILE_NAMES } else { OFFER_NO_FILE_NAMES };
    format!("{answer}:{directive}\n")
}
