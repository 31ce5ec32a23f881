//! Builds a kustomization with this program standing in for the stock function.

mod scan;
pub mod stand_in;
mod wrapper;

use std::ffi::OsString;
use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result, bail};

pub use scan::{Scan, is_buildable, read_kustomization};
use stand_in::{StandIn, Trace};
use wrapper::Wrapper;

use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Settings;
use crate::k8s::Object;
use crate::lang::manifest;

pub const NO_LOAD_RESTRICTOR: &str = "--load-restrictor=LoadRestrictionsNone";
const PROGRAM_VARIABLE: &str = "KRM_EXPAND_KUSTOMIZE";

#[derive(Clone, Default)]
pub struct Options {
    /// Lets functions other than the stock one run.
    pub allow_functions: bool,
    pub flags: Vec<String>,
}

pub struct Built {
    pub scan: Scan,
    /// Each call that kustomize made to the function.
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
    if !options.allow_functions {
        refuse_other_functions(&scan)?;
    }
    let stand_in = StandIn::install(directory, settings, options.allow_functions)?;
    let wrapper = Wrapper::write(stand_in.folder(), directory, &scan)?;
    let program = program();
    let mut command = Command::new(&program);
    command.args(["build", "--enable-alpha-plugins"]);
    if scan.names_stock_exec || options.allow_functions {
        command.arg("--enable-exec");
    }
    command.args(&options.flags).arg(&wrapper.folder).stdin(Stdio::null());
    stand_in.apply_to(&mut command)?;
    let run = command.output().with_context(|| {
        format!("{} is a kustomization, but `{}` cannot be run", directory.display(), program.display())
    })?;

    let stderr = String::from_utf8_lossy(&run.stderr).into_owned();
    let traces = stand_in.traces()?;
    if !run.status.success() {
        let cause = wrapper.shorten_error(stderr.trim().trim_start_matches("Error: "));
        let error = Diagnostic::error(format!("kustomize failed on {}: {cause}", directory.display()));
        return Ok(Built { scan, traces, output: Err(error.into()), remarks: String::new() });
    }
    let output = read_output(run.stdout, &wrapper, scan.adds_build_metadata());
    Ok(Built { scan, traces, output, remarks: stderr })
}

fn refuse_other_functions(scan: &Scan) -> Result<()> {
    if let Some(other) = scan.others.first() {
        bail!("{other} is not the stock krm-expand function; pass --allow-functions to let it run");
    }
    if scan.names_stock_exec
        && let Some(hidden) = scan.hidden.first()
    {
        bail!(
            "{hidden} could name any program, and exec functions are needed here; \
             pass --allow-functions, or name krm-expand by its image"
        );
    }
    Ok(())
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
