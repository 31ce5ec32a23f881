//! A transcript holds input files, commands, and all that the commands print. `UPDATE=1` rewrites what they print.
//! The commands can call the scripts in `tests/cases/bin`.

use std::fs;

use super::{Sandbox, repository};

const TRANSCRIPT: &str = "-- transcript --\n";

/// Makes a test of each transcript in a folder. The test `a_b` replays the file `a-b.txt`.
macro_rules! transcripts {
    ($folder:literal: $($name:ident),+ $(,)?) => {
        $(
            #[test]
            fn $name() {
                $crate::support::transcript::check($folder, stringify!($name));
            }
        )+

        #[test]
        fn every_transcript_is_a_test() {
            $crate::support::transcript::check_listed($folder, &[$(stringify!($name)),+]);
        }
    };
}
pub(crate) use transcripts;

pub fn check(folder: &str, name: &str) {
    let file = repository(folder).join(format!("{}.txt", name.replace('_', "-")));
    let recorded = fs::read_to_string(&file).unwrap_or_else(|error| panic!("{}: {error}", file.display()));
    let replayed = replay(&recorded);
    assert!(!replayed.contains("panicked at"), "{replayed}");
    if std::env::var_os("UPDATE").is_some() {
        fs::write(&file, &replayed).unwrap();
    } else if replayed != recorded {
        let diff = similar::TextDiff::from_lines(&recorded, &replayed);
        panic!("{}", diff.unified_diff().header(&file.display().to_string(), "now"));
    }
}

pub fn check_listed(folder: &str, names: &[&str]) {
    for entry in fs::read_dir(repository(folder)).unwrap() {
        let file = entry.unwrap().path();
        let name = file.file_stem().unwrap().to_str().unwrap().replace('-', "_");
        assert!(file.is_dir() || names.contains(&name.as_str()), "add `{name}` to the list of transcripts");
    }
}

fn replay(case: &str) -> String {
    let (setup, transcript) = case.split_once(TRANSCRIPT).expect("a case needs a transcript");
    let sandbox = Sandbox::new();
    for section in format!("\n{setup}").split("\n-- ").skip(1) {
        let (name, content) = section.split_once(" --\n").expect("a file starts with `-- name --`");
        sandbox.write(name, format!("{}\n", content.trim_end_matches('\n')));
    }
    let mut replayed = format!("{setup}{TRANSCRIPT}");
    for command in transcript.lines().filter_map(|line| line.strip_prefix("$ ")) {
        let run = sandbox.run(&format!("PATH=$REPO/tests/cases/bin:$PATH\n{command}"));
        let stderr: String = run.stderr.lines().map(|line| format!("{}\n", format!("! {line}").trim_end())).collect();
        let exit = if run.code == 0 { String::new() } else { format!("[exit {}]\n", run.code) };
        let printed = format!("{}{stderr}{exit}", run.stdout);
        replayed += &format!("$ {command}\n{}", printed.replace(sandbox.path("").to_str().unwrap(), "WORK/"));
    }
    replayed
}
