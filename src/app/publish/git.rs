//! A render as one commit on a branch.

use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};

use super::{Published, Release};
use crate::app::io::archive::Files;
use crate::app::io::git::{Remote, Tree};
use crate::app::io::tree::{INDEX, parse_index};
use crate::report::diff::Diff;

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
        let on_main = read_contents(&remote, main.as_deref(), &prefix)?;
        let diff = release.review(&on_main.owned, &files, true)?;
        let on_parent = if parent == main { on_main } else { read_contents(&remote, parent.as_deref(), &prefix)? };
        refuse_obstacles(&remote, &on_parent, &prefix, &files)?;
        let changes = changes(&prefix, &on_parent.owned, &files);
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

/// What a commit holds.
#[derive(Default)]
struct Contents {
    tree: Tree,
    /// The index and the files that it lists, named relative to the folder that is published to.
    owned: Files,
}

fn read_contents(remote: &Remote, commit: Option<&str>, prefix: &str) -> Result<Contents> {
    let Some(commit) = commit else { return Ok(Contents::default()) };
    let tree = remote.tree(commit)?;
    let mut owned = remote.read(&tree, prefix, [INDEX])?;
    if let Some(index) = owned.get(INDEX) {
        let listed = parse_index(&String::from_utf8_lossy(index), Path::new(&format!("{prefix}{INDEX}")))?;
        owned.extend(remote.read(&tree, prefix, listed.iter().map(String::as_str))?);
    }
    Ok(Contents { tree, owned })
}

/// Fails if one of `files` would replace something that is not ours and differs from it.
fn refuse_obstacles(remote: &Remote, contents: &Contents, prefix: &str, files: &Files) -> Result<()> {
    let Contents { tree, owned } = contents;
    let fresh: Vec<&str> = files.keys().filter(|name| !owned.contains_key(*name)).map(String::as_str).collect();
    let present = remote.read(tree, prefix, fresh.iter().copied())?;
    for name in fresh {
        if present.get(name) == files.get(name) {
            continue;
        }
        let path = format!("{prefix}{name}");
        let as_folder = format!("{path}/");
        let above = Path::new(&path).ancestors().filter_map(Path::to_str).find(|part| tree.contains_key(*part));
        let next = tree.range(as_folder.clone()..).next().map(|(other, _)| other.as_str());
        let below = next.filter(|other| other.starts_with(&as_folder));
        if let Some(obstacle) = above.or(below) {
            bail!("{obstacle} is in the way and is not ours; move or remove it");
        }
    }
    Ok(())
}

/// A path to write, or with `None`, to delete.
type Change<'a> = (String, Option<&'a [u8]>);

fn changes<'a>(prefix: &str, owned: &Files, files: &'a Files) -> Vec<Change<'a>> {
    let written = files
        .iter()
        .filter(|(name, content)| owned.get(*name) != Some(content))
        .map(|(name, content)| (name, Some(content.as_slice())));
    let stale = owned.keys().filter(|name| !files.contains_key(*name)).map(|name| (name, None));
    written.chain(stale).map(|(name, content)| (format!("{prefix}{name}"), content)).collect()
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
