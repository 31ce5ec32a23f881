//! Runs the user's own `git`, so that its credentials and settings apply.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub fn command(directory: &Path) -> Command {
    let mut command = Command::new("git");
    command.current_dir(directory).stdin(Stdio::null());
    command
}

/// What the command printed, without its last newline.
pub fn output(command: &mut Command) -> Result<String> {
    let run = command.output().context("cannot run git")?;
    if !run.status.success() {
        let verb = command.get_args().next().unwrap_or_default().display();
        bail!("git {verb} failed: {}", String::from_utf8_lossy(&run.stderr).trim());
    }
    Ok(String::from_utf8_lossy(&run.stdout).trim_end_matches('\n').to_owned())
}

pub fn run(directory: &Path, arguments: &[impl AsRef<OsStr>]) -> Result<String> {
    output(command(directory).args(arguments))
}

/// The folder that `path` is in, or is.
pub fn folder_of(path: &Path) -> &Path {
    path.ancestors().find(|folder| folder.is_dir()).unwrap_or(Path::new("."))
}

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

    pub fn root(&self) -> PathBuf {
        self.folder.path().join("tree")
    }

    /// Where `path` is in the snapshot. A path outside the repository stays as it is.
    pub fn locate(&self, path: &Path) -> Result<PathBuf> {
        let folder = folder_of(path);
        let absolute = folder.canonicalize()?.join(path.strip_prefix(folder).unwrap_or(path));
        Ok(absolute.strip_prefix(&self.repository).map_or_else(|_| path.to_owned(), |inner| self.root().join(inner)))
    }
}
