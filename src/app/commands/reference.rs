//! Generates the end of `docs/commands.md` from what `--help` prints. `UPDATE=1` rewrites it.

use std::collections::HashSet;

use clap::{Arg, ArgAction, Command, CommandFactory};

const MARKER: &str = "<!-- UPDATE=1 cargo test writes the rest. -->\n";

#[test]
fn the_manual_has_the_current_reference() {
    let file = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/commands.md");
    let page = std::fs::read_to_string(file).unwrap();
    let (introduction, _) = page.split_once(MARKER).expect("the page has lost its marker");
    let generated = format!("{introduction}{MARKER}{}", reference());
    if std::env::var_os("UPDATE").is_some() {
        std::fs::write(file, &generated).unwrap();
    } else {
        assert!(page == generated, "docs/commands.md is out of date; run the tests with UPDATE=1");
    }
}

/// A command that does something itself, with the words that lead to it.
struct Leaf<'a> {
    name: String,
    command: &'a Command,
}

fn reference() -> String {
    let mut program = super::Cli::command();
    program.build();
    let mut leaves = Vec::new();
    add_leaves(&program, "", &mut leaves);

    let mut text = "\n## Shared options\n".to_owned();
    let mut shared: Vec<&str> = Vec::new();
    for heading in leaves.iter().flat_map(|leaf| arguments(leaf.command)).filter_map(Arg::get_help_heading) {
        let takers: Vec<&Leaf<'_>> = leaves.iter().filter(|leaf| !group(leaf.command, heading).is_empty()).collect();
        if takers.len() > 1 && !shared.contains(&heading) {
            shared.push(heading);
            text += &shared_section(heading, &takers, leaves.len());
        }
    }
    text += "\n## Each command\n";
    let mut explained = HashSet::new();
    for leaf in &leaves {
        text += &command_section(leaf, &shared, &mut explained);
    }
    text
}

fn add_leaves<'a>(parent: &'a Command, prefix: &str, leaves: &mut Vec<Leaf<'a>>) {
    for command in parent.get_subcommands().filter(|command| !command.is_hide_set() && command.get_name() != "help") {
        let name = format!("{prefix}{}", command.get_name());
        if command.has_subcommands() {
            add_leaves(command, &format!("{name} "), leaves);
        } else {
            leaves.push(Leaf { name, command });
        }
    }
}

fn arguments(command: &Command) -> impl Iterator<Item = &Arg> {
    command.get_arguments().filter(|argument| !argument.is_hide_set() && argument.get_id() != "help")
}

fn group<'a>(command: &'a Command, heading: &str) -> Vec<&'a Arg> {
    arguments(command).filter(|argument| argument.get_help_heading() == Some(heading)).collect()
}

fn shared_section(heading: &str, takers: &[&Leaf<'_>], all: usize) -> String {
    let names: Vec<String> = takers.iter().map(|leaf| format!("`{}`", leaf.name)).collect();
    let names = if takers.len() == all { "every command".to_owned() } else { names.join(", ") };
    let mut text = format!("\n**{heading}**, for {names}:\n\n");
    let mut explained = HashSet::new();
    for argument in takers.iter().flat_map(|leaf| group(leaf.command, heading)) {
        if !explained.insert(argument.get_id()) {
            continue;
        }
        text += &item(argument);
        let mut lacking = Vec::new();
        for leaf in takers {
            if !group(leaf.command, heading).iter().any(|other| other.get_id() == argument.get_id()) {
                lacking.push(format!("`{}`", leaf.name));
            }
        }
        if !lacking.is_empty() {
            text += &format!("  Not for {}.\n", lacking.join(", "));
        }
    }
    text
}

/// An option that is in `explained` already, from an earlier command, is only named.
fn command_section(leaf: &Leaf<'_>, shared: &[&str], explained: &mut HashSet<String>) -> String {
    let mut usage = vec![leaf.name.clone()];
    let (mut items, mut repeated) = (String::new(), Vec::new());
    for argument in arguments(leaf.command) {
        if argument.is_required_set() {
            usage.push(spelling(argument));
        } else if argument.is_positional() {
            usage.push(format!("[{}]", spelling(argument)));
        }
        let is_shared = argument.get_help_heading().is_some_and(|heading| shared.contains(&heading));
        if is_shared || argument.is_positional() && meaning(argument).is_empty() {
            continue;
        }
        if explained.insert(item(argument)) {
            items += &item(argument);
        } else if let Some(long) = argument.get_long() {
            repeated.push(format!("`--{long}`"));
        }
    }
    if !repeated.is_empty() {
        items += &format!("- As above: {}.\n", repeated.join(", "));
    }
    let about = sentence(&leaf.command.get_about().expect("each command has a summary").to_string());
    let gap = if items.is_empty() { "" } else { "\n" };
    format!("\n### {}\n\n`{}`: {about}\n{gap}{items}", leaf.name, usage.join(" "))
}

fn item(argument: &Arg) -> String {
    let short = argument.get_short().map(|letter| format!("-{letter}, ")).unwrap_or_default();
    format!("- `{short}{}`: {}\n", spelling(argument), meaning(argument))
}

fn spelling(argument: &Arg) -> String {
    let value = argument.get_value_names().unwrap_or_default().join(" ");
    match (argument.get_long(), argument.get_action()) {
        (Some(long), action) if action.takes_values() => format!("--{long} {value}"),
        (Some(long), _) => format!("--{long}"),
        (None, ArgAction::Append) => format!("{value}…"),
        (None, _) => value,
    }
}

fn meaning(argument: &Arg) -> String {
    let mut parts: Vec<String> = argument.get_help().map(ToString::to_string).into_iter().collect();
    if argument.get_action().takes_values() {
        let choices: Vec<String> = argument.get_possible_values().iter().map(|it| it.get_name().to_owned()).collect();
        if !choices.is_empty() {
            parts.push(format!("[{}]", choices.join(", ")));
        }
        for default in argument.get_default_values() {
            parts.push(format!("[default: {}]", default.display()));
        }
    }
    if parts.is_empty() { String::new() } else { sentence(&parts.join(" ")) }
}

/// Escapes what Markdown would take for emphasis or a tag, outside code.
fn sentence(text: &str) -> String {
    let mut pieces: Vec<String> = text.split('`').map(str::to_owned).collect();
    for prose in pieces.iter_mut().step_by(2) {
        *prose = prose.replace('*', "\\*").replace('<', "\\<");
    }
    format!("{}.", pieces.join("`").trim_end_matches('.'))
}
