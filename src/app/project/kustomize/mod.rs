//! Builds a kustomization with this program standing in for the stock function.
//!
//! 1. `scan` reads the kustomization's files, and `functions` refuses any function that may not run.
//! 2. kustomize builds it as the base of a `wrapper`, which keeps local configuration in sight.
//! 3. `stand_in` makes kustomize call this program, where `called` records each call. If the kustomization names no
//!    function, `shortcut` usually makes the one call in this process instead.

mod called;
mod functions;
mod load_restrictor;
mod order;
mod renames;
mod scan;
mod shortcut;
mod stand_in;
mod wrapper;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use called::Called;
pub use load_restrictor::NO_LOAD_RESTRICTOR;
pub use scan::{Scan, is_buildable, read_kustomization};
use stand_in::{StandIn, Trace};

use wrapper::{Steps, Wrapper};

use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Settings;
use crate::k8s::Object;
use crate::lang::manifest;

pub const PROGRAM_VARIABLE: &str = "KRM_EXPAND_KUSTOMIZE";

#[derive(Clone, Default)]
pub struct Options {
    /// Lets functions other than the stock one run.
    pub allow_functions: bool,
    pub flags: Vec<String>,
    pub confinement: Confinement,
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

pub struct Built {
    pub scan: Scan,
    pub run: Run,
}

/// What came of one run of kustomize.
pub struct Run {
    /// Each call that was made to the function.
    pub traces: Vec<Trace>,
    /// The objects at the end of the build, local configuration included, or why there are none.
    pub output: Result<Vec<Object>, Diagnostics>,
    /// What kustomize wrote to stderr in a build that succeeded.
    pub remarks: String,
}

/// Returns the name or path of the kustomize to run.
pub fn program() -> OsString {
    std::env::var_os(PROGRAM_VARIABLE).unwrap_or_else(|| OsString::from("kustomize"))
}

pub fn build(directory: &Path, settings: &Settings, options: &Options) -> Result<Built> {
    let scan = Scan::of(directory);
    if options.confinement != Confinement::None {
        scan.functions.refuse_others().context("the sidecar runs no other function, whatever flags it has")?;
    } else if !options.allow_functions {
        scan.functions.refuse_others()?;
    }
    if let Some(run) = shortcut::try_build(directory, &scan, settings, options)? {
        return Ok(Built { scan, run });
    }
    let steps = Steps { adds_function: !scan.functions.has_stock, skips_sorting: false };
    let run = run(directory, &scan, steps, settings, options)?;
    Ok(Built { scan, run })
}

fn run(directory: &Path, scan: &Scan, steps: Steps, settings: &Settings, options: &Options) -> Result<Run> {
    let stand_in = StandIn::install(directory, settings, options.allow_functions)?;
    let wrapper = Wrapper::write(stand_in.folder(), directory, &scan.top, steps)?;
    let program = program();
    let mut command = Command::new(&program);
    command.args(["build", "--enable-alpha-plugins"]);
    if scan.functions.has_stock_exec || options.allow_functions {
        command.arg("--enable-exec");
    }
    command.args(&options.flags).arg(&wrapper.folder).stdin(Stdio::null());
    stand_in.apply_to(&mut command)?;
    let finished = command.output().with_context(|| {
        format!("{} is a kustomization, but `{}` cannot be run", directory.display(), program.display())
    })?;

    let stderr = scan.conceal(&String::from_utf8_lossy(&finished.stderr));
    let traces = stand_in.traces()?;
    if !finished.status.success() {
        let cause = wrapper.shorten_error(stderr.trim().trim_start_matches("Error: "));
        let error = Diagnostic::error(format!("kustomize failed on {}: {cause}", directory.display()))
            .maybe_hint(load_restrictor::hint(&scan.outside_files, &options.flags));
        return Ok(Run { traces, output: Err(error.into()), remarks: String::new() });
    }
    let output = read_output(finished.stdout, &wrapper, scan.adds_build_metadata());
    Ok(Run { traces, output, remarks: stderr })
}

fn read_output(stdout: Vec<u8>, wrapper: &Wrapper, has_metadata: bool) -> Result<Vec<Object>, Diagnostics> {
    let source = SourceText::decode("kustomize", None, stdout).map_err(Diagnostic::error)?;
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load_from_host(&source, &mut diagnostics);
    if diagnostics.has_errors() {
        return Err(diagnostics);
    }
    Ok(objects.into_iter().map(|object| wrapper.unwrap(object, has_metadata)).collect())
}
