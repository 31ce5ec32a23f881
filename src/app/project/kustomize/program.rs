//! The kustomize program, and what it may do.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::{Command, Stdio};
use std::sync::OnceLock;

use anyhow::{Result, bail};

pub const PROGRAM_VARIABLE: &str = "KRM_EXPAND_KUSTOMIZE";
/// By default, kustomize refuses a file that is outside the folder of the kustomization that names it. Flux does not.
pub const NO_LOAD_RESTRICTOR: &str = "--load-restrictor=LoadRestrictionsNone";

#[derive(Clone, Default)]
pub struct Options {
    /// Lets functions other than the stock one run.
    pub allow_functions: bool,
    pub flags: Vec<String>,
    pub confinement: Confinement,
    /// The folder that keeps kustomize's output for the builds of a cluster.
    pub cache: Option<PathBuf>,
}

/// What the sidecar's worker lets kustomize do. The kernel enforces it, and this serves to give a clear error first.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Confinement {
    /// This is no worker, so kustomize has the user's own rights.
    #[default]
    None,
    Offline,
    /// The kernel cannot confine kustomize, so it must not run.
    Unavailable,
}

impl Confinement {
    /// Fails unless kustomize may run on a build.
    pub fn permit(self, has_remote_base: bool) -> Result<()> {
        if self == Confinement::Unavailable {
            bail!(
                "it needs kustomize, which this node cannot confine, since its kernel lacks Landlock or seccomp; \
                 if you trust everyone who can commit, give the sidecar --allow-unconfined-kustomize"
            );
        }
        if self == Confinement::Offline && has_remote_base {
            // The address is not quoted, since it may hold a token.
            bail!("it needs kustomize and has a remote base, which the sidecar does not fetch; commit a copy of it");
        }
        Ok(())
    }
}

/// Returns the name or path of the kustomize to run.
pub fn program() -> OsString {
    std::env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| OsString::from("kustomize"))
}

/// Returns what `kustomize version` prints, or `None` if that fails.
pub fn version() -> Option<&'static str> {
    static VERSION: OnceLock<Option<String>> = OnceLock::new();
    let ask = || {
        let run = Command::new(program()).arg("version").stdin(Stdio::null()).output().ok()?;
        if run.status.success() { Some(String::from_utf8_lossy(&run.stdout).trim().to_owned()) } else { None }
    };
    VERSION.get_or_init(ask).as_deref()
}
