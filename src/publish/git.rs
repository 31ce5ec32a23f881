//! A render as one commit on a branch.

use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};

use super::{Published, Release};
use crate::archive::Files;
use crate::diff::Diff;
use crate::git::Remote;
use crate::render::{INDEX, parse_index};

const ATTEMPTS: u32 = 10;
const MAX_MESSAGE_LINES: usize = 200;

pub struct Target<'a> {
    pub repository: &'a str,
    pub branch: &'a str,
    /// The folder in the branch; empty for its root.
    pub folder: &'a Path,
    /// Commit here instead, starting from `branch`.
    pub side_branch: Option<&'a str>,
}

/// If someone else pushes first, the work is done again on top of their commit, guards included.
pub fn publish(release: &Release<'_>, target: &Target<'_>) -> Result<Published> {
    let prefix = prefix(target.folder)?;
    let remote = Remote::open(target.repository)?;
    let (files, destination) = (release.files()?, target.side_branch.unwrap_or(target.branch));
    for attempt in 1..=ATTEMPTS {
        let main = remote.fetch(target.branch)?;
        ensure!(
            main.is_some() || target.side_branch.is_none(),
            "there is no branch {} to start {destination} from",
            target.branch
        );
        let tip = if target.side_branch.is_some() { remote.fetch(destination)? } else { main.clone() };
        let parent = tip.clone().or(main.clone());
        // What matters is what the branch that Flux reads will lose.
        let on_main = owned_files(&remote, main.as_deref(), &prefix)?;
        let diff = release.review(&on_main, &files, true)?;
        let owned = if parent == main { on_main } else { owned_files(&remote, parent.as_deref(), &prefix)? };
        let changes = changes(&remote, parent.as_deref(), &prefix, &owned, &files)?;
        if release.dry_run || changes.is_empty() {
            return Ok(Published { diff, id: parent.filter(|_| !release.dry_run), moved: false });
        }
        let commit = remote.commit(parent.as_deref(), &changes, &message(release, &diff, &prefix))?;
        let Err(error) = remote.push(&commit, destination) else {
            return Ok(Published { diff, id: Some(commit), moved: true });
        };
        // A lock on the branch may be held by a push that has not landed yet.
        std::thread::sleep(std::time::Duration::from_millis(u64::from(attempt * (50 + std::process::id() % 50))));
        if remote.fetch(destination)? == tip && !error.to_string().contains("lock") {
            return Err(error);
        }
    }
    bail!("{destination} kept moving during {ATTEMPTS} attempts, so nothing was published")
}

fn prefix(folder: &Path) -> Result<String> {
    let parts = folder.components().filter(|part| *part != Component::CurDir).map(|part| {
        match (part, part.as_os_str().to_str()) {
            (Component::Normal(_), Some(name))
                if !name.eq_ignore_ascii_case(".git") && !name.contains(['\n', '"', '\\']) =>
            {
                Ok(format!("{name}/"))
            }
            _ => bail!("--path must be a plain relative path inside the branch"),
        }
    });
    parts.collect()
}

/// The index and the files that it lists, named relative to `prefix`.
fn owned_files(remote: &Remote, commit: Option<&str>, prefix: &str) -> Result<Files> {
    let Some(commit) = commit else { return Ok(Files::new()) };
    let mut files = remote.read(commit, prefix, [INDEX])?;
    if let Some(index) = files.get(INDEX) {
        let listed = parse_index(&String::from_utf8_lossy(index), Path::new(&format!("{prefix}{INDEX}")))?;
        files.extend(remote.read(commit, prefix, listed.iter().map(String::as_str))?);
    }
    Ok(files)
}

/// A path to write, or with `None`, to delete.
type Change<'a> = (String, Option<&'a [u8]>);

fn changes<'a>(
    remote: &Remote,
    parent: Option<&str>,
    prefix: &str,
    owned: &Files,
    files: &'a Files,
) -> Result<Vec<Change<'a>>> {
    if let Some(parent) = parent {
        let fresh = || files.keys().filter(|name| !owned.contains_key(*name));
        let (present, same) = (remote.paths(parent)?, remote.read(parent, prefix, fresh().map(String::as_str))?);
        for name in fresh().filter(|name| same.get(*name) != files.get(*name)) {
            let path = format!("{prefix}{name}");
            let is_file = |part: &&Path| part.to_str().is_some_and(|part| present.contains(part));
            let below =
                present.range(format!("{path}/")..).next().filter(|other| other.starts_with(&format!("{path}/")));
            if let Some(obstacle) = Path::new(&path).ancestors().find(is_file).or(below.map(Path::new)) {
                bail!("{} is in the way and is not ours; move or remove it", obstacle.display());
            }
        }
    }
    let written = files
        .iter()
        .filter(|(name, content)| owned.get(*name) != Some(content))
        .map(|(name, content)| (name, Some(content.as_slice())));
    let stale = owned.keys().filter(|name| !files.contains_key(*name)).map(|name| (name, None));
    Ok(written.chain(stale).map(|(name, content)| (format!("{prefix}{name}"), content)).collect())
}

fn message(release: &Release<'_>, diff: &Diff, prefix: &str) -> String {
    let text = diff.text(false);
    let mut lines: Vec<&str> = text.lines().collect();
    let summary = lines.pop().unwrap_or_default().trim_end_matches('.');
    if lines.len() > MAX_MESSAGE_LINES {
        lines.splice(MAX_MESSAGE_LINES.., ["…"]);
    }
    let subject = format!("{}: {summary}", format!("Render {}", prefix.trim_end_matches('/')).trim_end());
    [subject, lines.join("\n"), release.provenance.trailers()]
        .iter()
        .filter(|part| !part.is_empty())
        .map(|part| format!("{}\n", part.trim_end()))
        .collect::<Vec<_>>()
        .join("\n")
}
