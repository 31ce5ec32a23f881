//! What a render was made from.

use std::collections::BTreeSet;
use std::path::Path;

use crate::app::io::git;

pub struct Provenance {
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
            source: ask(&["config", "--get", "remote.origin.url"]).map(|url| git::without_credentials(&url)),
            has_uncommitted_changes: revision.is_some()
                && ask(&["--no-optional-locks", "status", "--porcelain"]).is_some(),
            revision,
            packages: packages.iter().cloned().collect(),
        }
    }

    /// Returns the last lines of a commit message.
    pub fn trailers(&self) -> String {
        let mut trailers = String::new();
        if let Some(source) = &self.source {
            trailers += &format!("Source: {source}\n");
        }
        if let Some(revision) = &self.revision {
            let caveat = if self.has_uncommitted_changes { " (with uncommitted changes)" } else { "" };
            trailers += &format!("Source-Revision: {revision}{caveat}\n");
        }
        for package in &self.packages {
            trailers += &format!("Package: {package}\n");
        }
        trailers
    }
}
