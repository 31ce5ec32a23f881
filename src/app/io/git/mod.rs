//! Runs the user's own `git`, so that its credentials and settings apply.

mod checkout;
mod remote;
mod settings;
mod snapshot;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use checkout::{Checkout, first_filtered};
pub use remote::{Change, PushFailure, Remote, Tree};
pub use snapshot::Snapshot;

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

/// Returns the top of the work tree that holds `path`.
pub fn top_of(path: &Path) -> Result<PathBuf> {
    run(folder_of(path), &["rev-parse", "--show-toplevel"]).map(PathBuf::from)
}

/// A URL without the user and password that it may hold.
pub fn without_credentials(url: &str) -> String {
    let Some((scheme, rest)) = url.split_once("://").filter(|(scheme, _)| scheme.starts_with("http")) else {
        return url.to_owned();
    };
    let authority = rest.find('/').unwrap_or(rest.len());
    format!("{scheme}://{}", &rest[rest[..authority].rfind('@').map_or(0, |at| at + 1)..])
}
