//! No command: the KRM function.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::output;
use crate::diagnostic::Diagnostic;
use crate::files;
use crate::function::{self, Host};
use crate::kustomize::stand_in::Called;

/// When `render` has called, it reports the diagnostics itself.
pub fn run(called: Option<Called>) -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        output::remark(super::Cli::command().render_help().to_string());
        return Ok(ExitCode::from(2));
    }
    let source = files::read(Path::new("-"));
    called.iter().zip(&source).try_for_each(|(called, source)| called.record(source))?;
    let reply = function::run(source, called.as_ref().map(|called| called.settings.clone()).unwrap_or_default());
    match reply.host {
        _ if called.is_some() => {}
        // kpt shows four lines of stderr, so each should be a whole diagnostic.
        Host::Kpt => output::remark(reply.diagnostics.in_lines()),
        _ => output::report(&reply.diagnostics),
    }
    output::print(&reply.output)?;
    Ok(if reply.diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

pub fn give_up(error: Diagnostic) -> ! {
    // The lock keeps a second thread that runs out of memory from writing a second reply.
    let _only = std::io::stdout().lock();
    _ = output::print(function::failure(&error.clone().into()));
    super::give_up(error)
}
