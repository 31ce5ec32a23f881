//! Each file in `tests/cases` holds input files, commands, and all that the commands print.
//! `UPDATE=1 cargo test` rewrites what they print.

use std::fs;

use crate::support::{Sandbox, repository};

const TRANSCRIPT: &str = "-- transcript --\n";

pub fn replay(case: &str) -> String {
    let (setup, transcript) = case.split_once(TRANSCRIPT).expect("a case needs a transcript");
    let sandbox = Sandbox::new();
    for section in format!("\n{setup}").split("\n-- ").skip(1) {
        let (name, content) = section.split_once(" --\n").expect("a file starts with `-- name --`");
        sandbox.write(name, format!("{}\n", content.trim_end_matches('\n')));
    }
    let mut replayed = format!("{setup}{TRANSCRIPT}");
    for command in transcript.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let run = sandbox.run(command);
        let stderr: String = run.stderr.lines().map(|line| format!("{}\n", format!("! {line}").trim_end())).collect();
        let exit = if run.code == 0 { String::new() } else { format!("[exit {}]\n", run.code) };
        let printed = format!("{}{stderr}{exit}", run.stdout);
        replayed += &format!("$ {command}\n{}", printed.replace(sandbox.path("").to_str().unwrap(), "WORK/"));
    }
    replayed
}

#[test]
fn cases_print_what_is_recorded() {
    let mut files: Vec<_> =
        fs::read_dir(repository("tests/cases")).unwrap().map(|entry| entry.unwrap().path()).collect();
    files.sort();
    assert!(!files.is_empty());
    let mut differences = String::new();
    for file in files {
        let recorded = fs::read_to_string(&file).unwrap();
        let replayed = replay(&recorded);
        assert!(!replayed.contains("panicked at"), "{replayed}");
        if std::env::var_os("UPDATE").is_some() {
            fs::write(&file, &replayed).unwrap();
        } else if replayed != recorded {
            let diff = similar::TextDiff::from_lines(&recorded, &replayed);
            differences += &diff.unified_diff().header(&file.display().to_string(), "now").to_string();
        }
    }
    assert!(differences.is_empty(), "{differences}");
}
