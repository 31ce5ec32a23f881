//! A repository as it was at some revision.

use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use super::{command, folder_of, output, run};

/// The files of a repository at one commit, in a temporary folder.
pub struct Snapshot {
    repository: PathBuf,
    folder: tempfile::TempDir,
}

impl Snapshot {
    /// Of the repository that holds `path`. Its work tree and index are not touched.
    pub fn take(path: &Path, revision: &str) -> Result<Snapshot> {
        let repository = PathBuf::from(run(folder_of(path), &["rev-parse", "--show-toplevel"])?).canonicalize()?;
        let tree = run(
            &repository,
            &["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{tree}}")],
        );
        let tree = tree.ok().with_context(|| {
            format!("`{revision}` is not a revision of this repository; in a shallow clone, fetch it first")
        })?;
        let folder = tempfile::Builder::new().prefix("krm-expand").tempdir()?;
        let prefix = format!("--prefix={}/", folder.path().join("tree").display());
        for arguments in [&["read-tree", "--no-sparse-checkout", &tree][..], &["checkout-index", "--all", &prefix]] {
            output(command(&repository).env("GIT_INDEX_FILE", folder.path().join("index")).args(arguments))?;
        }
        Ok(Snapshot { repository, folder })
    }

    /// Where `path` is in the snapshot. A path outside the repository stays as it is.
    pub fn locate(&self, path: &Path) -> Result<PathBuf> {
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
