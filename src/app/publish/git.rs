//! A tree as one commit on a branch.

use std::path::{Component, Path};
use std::time::Duration;

use anyhow::{Result, bail, ensure};

use super::provenance::{Origin, REVISION_TRAILER, SOURCE_TRAILER, TIME_TRAILER};
use super::{Content, Destination, Published, Release};
use crate::app::io::backoff::Backoff;
use crate::app::io::git::{Change, PushFailure, Remote, Tree};
use crate::app::io::tree::{Entries, Format, INDEX, Index};
use crate::diagnostic::Masked;
use crate::report::diff::Comparison;

const ATTEMPTS: u32 = 10;
/// A push that fails while the branch stands still is tried this often, since the connection may have broken.
const ATTEMPTS_WITHOUT_MOVEMENT: u32 = 3;
const BACKOFF: Backoff = Backoff { first: Duration::from_millis(100), longest: Duration::from_secs(1) };
const MAX_MESSAGE_LINES: usize = 200;

pub struct Target<'a> {
    pub repository: &'a str,
    pub branch: &'a str,
    /// The folder in the branch. It is empty for the branch's root.
    pub folder: &'a Path,
    /// The commit goes to this branch instead, which starts from `branch`.
    pub side_branch: Option<&'a str>,
}

/// If someone else pushes first, the work is done again on top of their commit, guards included.
pub fn publish(release: &Release<'_>, target: &Target<'_>) -> Result<Published> {
    let prefix = prefix(target.folder)?;
    let remote = Remote::open(target.repository)?;
    if let Content::Hydrated { entries, .. } = &release.content {
        remote.borrow_blobs_of(entries)?;
    }
    let pushed_branch = target.side_branch.unwrap_or(target.branch);
    let mut failures = 0;
    for retries in 0..ATTEMPTS {
        let main = remote.fetch(target.branch)?;
        ensure!(
            main.is_some() || target.side_branch.is_none(),
            "there is no branch {} to start {pushed_branch} from",
            target.branch
        );
        let tip = if target.side_branch.is_some() { remote.fetch(pushed_branch)? } else { main.clone() };
        let parent = tip.clone().or(main.clone());
        // What matters is what the branch that Flux reads will lose.
        let on_main = read_contents(&remote, main.as_deref(), &prefix)?;
        let (entries, comparison) = release.review(&Destination {
            format: on_main.format.clone(),
            owned: on_main.owned.clone(),
            unreadable: None,
            origin: origin_of(&remote, parent.as_deref(), &prefix)?,
            branch: Some(target.branch),
            prefix: &prefix,
            all_paths: on_main.tree.keys().map(String::as_str).collect(),
        })?;
        let on_parent = if parent == main { on_main } else { read_contents(&remote, parent.as_deref(), &prefix)? };
        refuse_obstacles(&remote, &on_parent, &prefix, &entries)?;
        let changes = changes(&prefix, &on_parent.owned, &entries);
        if release.dry_run {
            return Ok(Published { comparison, id: None, moved: false });
        }
        if changes.is_empty() {
            if let Some(tip) = &tip {
                remote.push_to_further_urls(tip, pushed_branch)?;
            }
            return Ok(Published { comparison, id: parent, moved: false });
        }
        let commit = remote.commit(parent.as_deref(), &changes, &message(release, &comparison, &prefix))?;
        let failure = match remote.push(&commit, pushed_branch) {
            Ok(()) => {
                remote.push_to_further_urls(&commit, pushed_branch)?;
                return Ok(Published { comparison, id: Some(commit), moved: true });
            }
            Err(failure) => failure,
        };
        std::thread::sleep(BACKOFF.pause(retries));
        match failure {
            PushFailure::Refused(error) if !moves_soon(&remote, pushed_branch, &tip) => return Err(error),
            PushFailure::MayPass(error) if remote.fetch(pushed_branch)? == tip => {
                failures += 1;
                if failures == ATTEMPTS_WITHOUT_MOVEMENT {
                    return Err(error);
                }
            }
            _ => {}
        }
    }
    bail!("{pushed_branch} kept moving during {ATTEMPTS} attempts, so nothing was published")
}

/// Each server has its own words for a push that met another one. So we watch the branch, which that other push moves.
fn moves_soon(remote: &Remote, branch: &str, tip: &Option<String>) -> bool {
    for pause in [0, 200, 800] {
        std::thread::sleep(Duration::from_millis(pause));
        if remote.fetch(branch).is_ok_and(|now| now != *tip) {
            return true;
        }
    }
    false
}

fn prefix(folder: &Path) -> Result<String> {
    let mut prefix = String::new();
    for part in folder.components() {
        let is_plain = |name: &str| !name.eq_ignore_ascii_case(".git") && !name.contains(['\n', '"', '\\']);
        match (part, part.as_os_str().to_str()) {
            (Component::CurDir, _) => {}
            (Component::Normal(_), Some(name)) if is_plain(name) => prefix += &format!("{name}/"),
            _ => bail!("--path must be a plain relative path inside the branch"),
        }
    }
    Ok(prefix)
}

/// Reads the trailers of the last publish to the folder.
fn origin_of(remote: &Remote, commit: Option<&str>, prefix: &str) -> Result<Origin> {
    let Some(commit) = commit else { return Ok(Origin::default()) };
    for trailers in remote.trailers(commit, prefix)? {
        let value_of = |key: &str| trailers.get(key).cloned().unwrap_or_default();
        if trailers.contains_key(REVISION_TRAILER) {
            let [source, revision, time] = [SOURCE_TRAILER, REVISION_TRAILER, TIME_TRAILER].map(value_of);
            return Ok(Origin { source, revision, time });
        }
    }
    Ok(Origin::default())
}

/// What a commit holds.
#[derive(Default)]
struct Contents {
    tree: Tree,
    format: Option<Format>,
    /// The index and the files that it lists, named relative to the folder that is published to.
    owned: Entries,
}

fn read_contents(remote: &Remote, commit: Option<&str>, prefix: &str) -> Result<Contents> {
    let Some(commit) = commit else { return Ok(Contents::default()) };
    let tree = remote.tree(commit)?;
    let mut owned = remote.read(&tree, prefix, [INDEX])?;
    let Some(index) = owned.get(INDEX) else { return Ok(Contents { tree, format: None, owned }) };
    let index = Index::parse(&String::from_utf8_lossy(&index.content()?), Path::new(&format!("{prefix}{INDEX}")))?;
    owned.extend(remote.read(&tree, prefix, index.paths.iter().map(String::as_str))?);
    Ok(Contents { tree, format: Some(index.format), owned })
}

/// Fails if one of `entries` would replace something that is not ours and differs from it.
fn refuse_obstacles(remote: &Remote, contents: &Contents, prefix: &str, entries: &Entries) -> Result<()> {
    let Contents { tree, owned, .. } = contents;
    let is_foreign = |path: &&str| !path.strip_prefix(prefix).is_some_and(|name| owned.contains_key(name));
    let fresh: Vec<&str> = entries.keys().filter(|name| !owned.contains_key(*name)).map(String::as_str).collect();
    let present = remote.read(tree, prefix, fresh.iter().copied())?;
    for name in fresh {
        if present.get(name) == entries.get(name) {
            continue;
        }
        let path = format!("{prefix}{name}");
        let as_folder = format!("{path}/");
        let above = Path::new(&path).ancestors().filter_map(Path::to_str).filter(|part| tree.contains_key(*part));
        let following = tree.range(as_folder.clone()..).map(|(other, _)| other.as_str());
        let below = following.take_while(|other| other.starts_with(&as_folder));
        if let Some(obstacle) = above.chain(below).find(is_foreign) {
            bail!("{obstacle} is in the way and is not ours; move or remove it");
        }
    }
    Ok(())
}

/// Removals come first, so that a file can take the place of a folder.
fn changes<'a>(prefix: &str, owned: &Entries, entries: &'a Entries) -> Vec<Change<'a>> {
    let mut changes = Vec::new();
    for name in owned.keys().filter(|name| !entries.contains_key(*name)) {
        changes.push(Change { path: format!("{prefix}{name}"), entry: None });
    }
    for (name, entry) in entries.iter().filter(|(name, entry)| owned.get(*name) != Some(entry)) {
        changes.push(Change { path: format!("{prefix}{name}"), entry: Some(entry) });
    }
    changes
}

fn message(release: &Release<'_>, comparison: &Comparison, prefix: &str) -> Masked {
    comparison.lines_for_commit().map(|lines| message_around(lines, release, comparison, prefix))
}

fn message_around(mut lines: Vec<String>, release: &Release<'_>, comparison: &Comparison, prefix: &str) -> String {
    if lines.len() > MAX_MESSAGE_LINES {
        lines.splice(MAX_MESSAGE_LINES.., ["…".to_owned()]);
    }
    let action = match &release.content {
        Content::Rendered { .. } => format!("Render {}", prefix.trim_end_matches('/')),
        Content::Hydrated { cluster, .. } => format!("Hydrate {}", cluster.folder),
    };
    let mut message = format!("{}: {}\n", action.trim_end(), comparison.summary().trim_end_matches('.'));
    for paragraph in [lines.join("\n"), release.provenance.trailers()] {
        if !paragraph.is_empty() {
            message += &format!("\n{}\n", paragraph.trim_end());
        }
    }
    message
}
