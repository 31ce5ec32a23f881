//! One run of kustomize on a kustomization on disk, with this program standing in for the stock function.

use std::path::Path;
use std::process::{Command, Stdio};

use anyhow::{Context, Result};

use super::program::{Options, program};
use super::stand_in::{StandIn, Trace};
use super::survey::Survey;
use super::wrapper::{Steps, Wrapper};
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::Settings;
use crate::k8s::Object;
use crate::lang::manifest;

/// What came of one run of kustomize.
pub struct Run {
    /// Each call that was made to the function.
    pub traces: Vec<Trace>,
    /// The objects at the end of the build, local configuration included, or why there are none.
    pub output: Result<Vec<Object>, Diagnostics>,
    /// What kustomize wrote to stderr in a build that succeeded.
    pub remarks: String,
}

pub fn run(directory: &Path, survey: &Survey, steps: Steps<'_>, settings: &Settings, options: &Options) -> Result<Run> {
    let stand_in = StandIn::install(directory, settings, options.allow_functions)?;
    let wrapper = Wrapper::write(stand_in.folder(), directory, &survey.plan, steps)?;
    let program = program();
    let mut command = Command::new(&program);
    command.args(["build", "--enable-alpha-plugins"]);
    if survey.functions.has_stock_exec || options.allow_functions {
        command.arg("--enable-exec");
    }
    command.args(&options.flags).arg(&wrapper.folder).stdin(Stdio::null());
    stand_in.apply_to(&mut command)?;
    let finished = command.output().with_context(|| {
        format!("{} is a kustomization, but `{}` cannot be run", directory.display(), program.display())
    })?;

    let stderr = String::from_utf8_lossy(&finished.stderr).into_owned();
    if !stderr.is_empty() {
        survey.declare_secrets(&settings.secrets);
    }
    let traces = stand_in.traces()?;
    if !finished.status.success() {
        let cause = wrapper.shorten_error(stderr.trim().trim_start_matches("Error: "));
        let error = Diagnostic::error(format!("kustomize failed on {}: {cause}", directory.display()))
            .maybe_hint(survey.hint_at_load_restrictor(&options.flags));
        return Ok(Run { traces, output: Err(error.into()), remarks: String::new() });
    }
    let output = read_output(finished.stdout, &wrapper, survey.adds_build_metadata());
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
