//! In a Git repository, what is published is what git stores.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::Content;
use crate::app::io::files::tidy;
use crate::app::io::git::{self, Checkout};
use crate::app::io::tree::Entries;
use crate::app::project::flux::Cluster;
use crate::diagnostic::{Diagnostic, Diagnostics};

/// A submodule's files are published as plain ones, and source-controller cannot clone a branch that still names it.
const SUBMODULES_FILE: &str = ".gitmodules";

impl Content {
    /// Also returns a line for each way in which the files differ from git's. A CI job's folder may hold credentials
    /// that nobody told git to ignore, so a file that git does not track is published only if a build reads it.
    pub fn hydrated(cluster: Cluster, checkout: Option<&Checkout>) -> Result<(Content, Vec<String>)> {
        let in_use = cluster.files_in_use();
        let mut entries = Entries::new();
        let (mut left_out, mut taken) = (Vec::new(), Vec::new());
        for (path, mut entry) in cluster.entries() {
            let is_in_repository = cluster.repository.files.contains_key(&path);
            if is_in_repository && checkout.is_some_and(|checkout| !checkout.files.contains_key(&path)) {
                if !in_use.contains(path.as_str()) {
                    left_out.push(path);
                    continue;
                }
                taken.push(path.clone());
            }
            if entry.blob().is_none() {
                let content =
                    entry.load().with_context(|| format!("cannot read {}", cluster.repository.name_of(&path)))?;
                entry = entry.with_content(content);
            }
            if !Path::new(&path).ends_with(SUBMODULES_FILE) {
                entries.insert(path, entry);
            }
        }
        let untracked: Vec<PathBuf> = taken.iter().map(|path| cluster.repository.name_of(path).into()).collect();
        if let Some(refusal) =
            refusal_of_filtered(untracked.iter().map(PathBuf::as_path).collect(), "add it to git first")
        {
            return Err(Diagnostics::from(refusal).into());
        }

        let mut notes = Vec::new();
        for (paths, note) in [
            (left_out, "left out, since git does not track them and no build reads them"),
            (taken, "published though git does not track them, since a build reads them"),
            (
                checkout.map(|checkout| checkout.deleted.clone()).unwrap_or_default(),
                "left out, since they are deleted from the work tree",
            ),
        ] {
            if !paths.is_empty() {
                notes.push(format!("{note}: {}\n", paths.join(", ")));
            }
        }
        Ok((Content::Hydrated { cluster: Box::new(cluster), entries }, notes))
    }
}

/// `files` have been read from a work tree, where git-crypt and the like keep the plain text.
pub fn refusal_of_filtered(files: BTreeSet<&Path>, hint: &str) -> Option<Diagnostic> {
    let real: Vec<PathBuf> = files.iter().filter_map(|file| file.canonicalize().ok()).collect();
    let file = git::first_filtered(&real)?;
    let name = files.iter().find(|name| name.canonicalize().is_ok_and(|real| real == *file))?;
    let message =
        format!("git stores {} only through a filter, and this would publish its plain text", tidy(name).display());
    Some(Diagnostic::error(message).hint(hint))
}
