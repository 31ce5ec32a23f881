//! A repository as it was at some revision.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{command, folder_of, output, run, top_of};
use crate::app::io::tree::Entry;

/// The files of a repository at one commit, in a temporary folder.
pub struct Snapshot {
    repository: PathBuf,
    folder: tempfile::TempDir,
    /// The submodules whose commit of that time is not on this machine, by their paths in the snapshot.
    missing_submodules: Vec<PathBuf>,
}

impl Snapshot {
    /// Of the repository that holds `path`. Its work tree and index are not touched.
    pub fn take(path: &Path, revision: &str) -> Result<Snapshot> {
        let repository = top_of(path)?.canonicalize()?;
        let tree = run(
            &repository,
            &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{tree}}")],
        );
        let tree = tree.ok().with_context(|| {
            format!("`{revision}` is not a revision of this repository; in a shallow clone, fetch it first")
        })?;
        let folder = tempfile::Builder::new().prefix("krm-expand").tempdir()?;
        let destination = folder.path().canonicalize()?.join("tree");
        let mut snapshot = Snapshot { repository: repository.clone(), folder, missing_submodules: Vec::new() };
        snapshot.check_out(&repository, &tree, &destination)?;
        Ok(snapshot)
    }

    /// Copies the files that are in `root` now, so that a change can be tried on them. `files` are paths from there.
    pub fn of_files<'f>(root: &Path, files: impl Iterator<Item = (&'f String, &'f Entry)>) -> Result<Snapshot> {
        let folder = tempfile::Builder::new().prefix("krm-expand").tempdir()?;
        for (path, entry) in files {
            let copy = folder.path().join("tree").join(path);
            copy.parent().map_or(Ok(()), std::fs::create_dir_all).and_then(|()| entry.create(&copy))?;
        }
        Ok(Snapshot { repository: root.canonicalize()?, folder, missing_submodules: Vec::new() })
    }

    /// Writes the files of `revision` to `destination`, with those of its submodules.
    fn check_out(&mut self, repository: &Path, revision: &str, destination: &Path) -> Result<()> {
        let prefix = format!("--prefix={}/", destination.display());
        for arguments in [&["read-tree", "--no-sparse-checkout", revision][..], &["checkout-index", "--all", &prefix]] {
            output(command(repository).env("GIT_INDEX_FILE", self.folder.path().join("index")).args(arguments))?;
        }
        for entry in run(repository, &["ls-tree", "-r", "-d", "-z", revision])?.split_terminator('\0') {
            let Some((commit, path)) = entry.strip_prefix("160000 commit ").and_then(|rest| rest.split_once('\t'))
            else {
                continue;
            };
            let submodule = repository.join(path);
            let is_checked_out = submodule.join(".git").exists();
            if is_checked_out && run(&submodule, &["cat-file", "-e", commit]).is_ok() {
                self.check_out(&submodule, commit, &destination.join(path))?;
            } else if is_checked_out || !submodule.is_dir() {
                // One that was never initialised is empty on both sides, and so is no loss.
                self.missing_submodules.push(destination.join(path));
            }
        }
        Ok(())
    }

    /// Returns what the path of each file in the snapshot starts with.
    pub fn prefix(&self) -> Result<String> {
        Ok(format!("{}/", self.folder.path().canonicalize()?.join("tree").display()))
    }

    /// Returns where `path` is in the snapshot. A path outside the repository stays as it is.
    pub fn locate(&self, path: &Path) -> Result<PathBuf> {
        let located = self.find(path)?;
        let overlaps = |submodule: &&PathBuf| submodule.starts_with(&located) || located.starts_with(submodule);
        if let Some(submodule) = self.missing_submodules.iter().find(overlaps) {
            let name = submodule.strip_prefix(self.folder.path().canonicalize()?.join("tree"))?;
            bail!("the submodule {} lacks the commit that it had at that revision; fetch it first", name.display());
        }
        Ok(located)
    }

    fn find(&self, path: &Path) -> Result<PathBuf> {
        // A link in the repository may have led elsewhere then.
        let tree = self.folder.path().canonicalize()?.join("tree");
        let as_written = std::path::absolute(path)?.strip_prefix(&self.repository).map(|inner| tree.join(inner)).ok();
        if let Some(old) = as_written.filter(|old| old.canonicalize().is_ok_and(|target| target.starts_with(&tree))) {
            return Ok(old);
        }
        let folder = folder_of(path);
        let absolute = folder.canonicalize()?.join(path.strip_prefix(folder).unwrap_or(path));
        Ok(absolute.strip_prefix(&self.repository).map_or_else(|_| path.to_owned(), |inner| tree.join(inner)))
    }
}
