//! What a render was made from.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::Result;

use crate::app::io::git;
use crate::diagnostic::{Diagnostic, Diagnostics};

pub const SOURCE_TRAILER: &str = "Source";
pub const REVISION_TRAILER: &str = "Source-Revision";
pub const TIME_TRAILER: &str = "Source-Time";

/// What a branch or a tag says of the commit that it was published from. Each is empty if it does not say.
#[derive(Default)]
pub struct Origin {
    pub source: String,
    pub revision: String,
    pub time: String,
}

pub struct Provenance {
    /// A folder of the repository.
    folder: PathBuf,
    /// The repository's URL.
    pub source: Option<String>,
    /// As Flux writes it: `main@sha1:COMMIT`.
    pub revision: Option<String>,
    pub has_uncommitted_changes: bool,
    pub packages: BTreeSet<String>,
}

impl Provenance {
    /// Asks the repository that holds `path`, if one does.
    pub fn of(packages: &[String], path: &Path) -> Provenance {
        let ask =
            |arguments: &[&str]| git::run(git::folder_of(path), arguments).ok().filter(|answer| !answer.is_empty());
        let mut revision = None;
        if let Some(commit) = ask(&["rev-parse", "--verify", "HEAD"]) {
            let algorithm = if commit.len() == 40 { "sha1" } else { "sha256" };
            revision = Some(match ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]) {
                Some(branch) => format!("{branch}@{algorithm}:{commit}"),
                None => format!("{algorithm}:{commit}"),
            });
        }
        Provenance {
            folder: git::folder_of(path).to_owned(),
            source: ask(&["config", "--get", "remote.origin.url"]).map(|url| git::without_credentials(&url)),
            has_uncommitted_changes: revision.is_some()
                && ask(&["--no-optional-locks", "status", "--porcelain"]).is_some(),
            revision,
            packages: packages.iter().cloned().collect(),
        }
    }

    /// Returns when the revision was committed, in UTC and in a form that sorts.
    pub fn time(&self) -> Option<String> {
        let commit = commit_of(self.revision.as_deref()?)?;
        let seconds =
            git::run(&self.folder, &["show", "--no-patch", "--no-show-signature", "--format=%ct", commit]).ok()?;
        let time = chrono::DateTime::from_timestamp(seconds.parse().ok()?, 0)?;
        Some(time.to_rfc3339_opts(chrono::SecondsFormat::Secs, true))
    }

    /// A CI job that ends late, or that is run again, would otherwise take the cluster back in time.
    pub fn refuse_to_replace_newer(&self, published: &Origin) -> Result<()> {
        let commits = (self.revision.as_deref().and_then(commit_of), commit_of(&published.revision));
        let (Some(ours), Some(theirs)) = commits else { return Ok(()) };
        let holds = |arguments: &[&str]| git::run(&self.folder, arguments).is_ok();
        if ours == theirs || holds(&["merge-base", "--is-ancestor", theirs, ours]) {
            return Ok(());
        }
        let time = self.time();
        let has_later_time = time.as_ref().is_some_and(|time| *time < published.time);
        let has_earlier_time = time.as_ref().is_some_and(|time| !published.time.is_empty() && *time > published.time);
        // A whole clone lacks a commit of its own repository only if that is not in its history.
        let is_whole = git::run(&self.folder, &["rev-parse", "--is-shallow-repository"]).is_ok_and(|it| it == "false");
        let is_missing = time.is_some() && is_whole && !holds(&["cat-file", "-e", theirs]);
        let is_same_source = self.source.as_deref().unwrap_or_default() == published.source;
        if holds(&["merge-base", "--is-ancestor", ours, theirs])
            || has_later_time
            || is_missing && is_same_source && !has_earlier_time
        {
            let message = format!("what is there was published from {theirs}, and {ours} is older");
            let hint = "publish from the newest commit; to go back on purpose, pass --allow-older";
            return Err(Diagnostics::from(Diagnostic::error(message).hint(hint)).into());
        }
        Ok(())
    }

    /// Returns the last lines of a commit message.
    pub fn trailers(&self) -> String {
        let mut trailers = String::new();
        if let Some(source) = &self.source {
            trailers += &format!("{SOURCE_TRAILER}: {source}\n");
        }
        if let Some(revision) = &self.revision {
            let caveat = if self.has_uncommitted_changes { " (with uncommitted changes)" } else { "" };
            trailers += &format!("{REVISION_TRAILER}: {revision}{caveat}\n");
        }
        if let Some(time) = self.time() {
            trailers += &format!("{TIME_TRAILER}: {time}\n");
        }
        for package in &self.packages {
            trailers += &format!("Package: {package}\n");
        }
        trailers
    }
}

/// Returns the commit of a revision such as `main@sha1:COMMIT`, which a remark may follow.
fn commit_of(revision: &str) -> Option<&str> {
    let commit = revision.split_whitespace().next()?.rsplit([':', '/']).next()?;
    Some(commit).filter(|commit| commit.len() >= 7 && commit.bytes().all(|byte| byte.is_ascii_hexdigit()))
}
