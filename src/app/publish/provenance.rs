//! What a render was made from.

use std::path::Path;

use crate::app::io::git;
use crate::host::render::Project;

pub struct Provenance {
    /// The repository's URL.
    pub source: Option<String>,
    /// As Flux writes it: `main@sha1:COMMIT`.
    pub revision: Option<String>,
    pub has_uncommitted_changes: bool,
    pub packages: Vec<String>,
}

impl Provenance {
    /// Asks the repository that holds `path`, if one does.
    pub fn of(project: &Project, path: &Path) -> Provenance {
        let ask =
            |arguments: &[&str]| git::run(git::folder_of(path), arguments).ok().filter(|answer| !answer.is_empty());
        let branch =
            ask(&["symbolic-ref", "--quiet", "--short", "HEAD"]).map(|branch| format!("{branch}@")).unwrap_or_default();
        let revision = ask(&["rev-parse", "--verify", "HEAD"])
            .map(|commit| format!("{branch}{}:{commit}", if commit.len() == 40 { "sha1" } else { "sha256" }));
        Provenance {
            source: ask(&["config", "--get", "remote.origin.url"]).map(|url| git::without_credentials(&url)),
            has_uncommitted_changes: revision.is_some()
                && ask(&["--no-optional-locks", "status", "--porcelain"]).is_some(),
            revision,
            packages: project.packages.iter().cloned().collect::<std::collections::BTreeSet<_>>().into_iter().collect(),
        }
    }

    /// The last lines of a commit message.
    pub fn trailers(&self) -> String {
        let caveat = if self.has_uncommitted_changes { " (with uncommitted changes)" } else { "" };
        let source = self.source.iter().map(|source| format!("Source: {source}\n"));
        let revision = self.revision.iter().map(|revision| format!("Source-Revision: {revision}{caveat}\n"));
        source.chain(revision).chain(self.packages.iter().map(|package| format!("Package: {package}\n"))).collect()
    }
}
