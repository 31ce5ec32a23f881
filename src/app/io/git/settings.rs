//! What the user's own `git push` would use in the current repository: its addresses and its settings.

use std::collections::HashSet;
use std::path::Path;
use std::process::Command;

use super::{command, output, run, top_of};

/// The settings that bear on a connection, on a commit's author and signature, and on a push.
const INHERITED: &str = concat!(
    r"^(http|credential|url|ssh|protocol|user|author|committer|gpg)\.",
    r"|^(core\.(sshcommand|askpass|gitproxy)|commit\.gpgsign|push\.(gpgsign|pushoption))$"
);

/// Returns each URL that a push to `repository` goes to. That is a URL, a path, or a remote of the current repository.
pub fn push_urls(repository: &str) -> Vec<String> {
    let here = Path::new(".");
    let Ok(urls) = run(here, &["remote", "get-url", "--push", "--all", repository]) else {
        return vec![made_absolute(here, repository)];
    };
    // The path of a remote is relative to the top of the work tree.
    let top = top_of(here).unwrap_or_default();
    urls.lines().map(|url| made_absolute(&top, url)).collect()
}

fn made_absolute(base: &Path, url: &str) -> String {
    base.join(url).canonicalize().map_or(url.to_owned(), |path| path.to_string_lossy().into_owned())
}

/// Returns the settings of the current repository that the one of `scratch` lacks. They come from its own config, and
/// from files that an `includeIf` brings in for it.
pub fn missing_in(scratch: Command) -> Vec<(String, String)> {
    let shared = list(scratch);
    let mut missing = Vec::new();
    let mut added_keys = HashSet::new();
    for entry in list(command(Path::new("."))) {
        // The last value of a key wins, so a shared one that follows an added one is added again. These two keys
        // gather their values instead.
        let is_gathered = entry.key.ends_with(".extraheader") || entry.key.ends_with(".helper");
        if !shared.contains(&entry) || (added_keys.contains(&entry.key) && !is_gathered) {
            added_keys.insert(entry.key.clone());
            missing.push((entry.key, entry.value));
        }
    }
    missing
}

#[derive(PartialEq)]
struct Entry {
    origin: String,
    key: String,
    value: String,
}

fn list(mut git: Command) -> Vec<Entry> {
    let listed = output(git.args(["config", "--null", "--show-origin", "--get-regexp", INHERITED])).unwrap_or_default();
    let parts: Vec<&str> = listed.split('\0').collect();
    let mut entries = Vec::new();
    for pair in parts.chunks_exact(2) {
        // A key without a value is a boolean that is set.
        let (key, value) = pair[1].split_once('\n').unwrap_or((pair[1], "true"));
        entries.push(Entry { origin: pair[0].to_owned(), key: key.to_owned(), value: value.to_owned() });
    }
    entries
}
