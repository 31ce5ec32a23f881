//! No command: the KRM function.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::output::{self, Reporter};
use crate::app::io::{files, stderr};
use crate::app::project::kustomize::Called;
use crate::app::project::machine::{self, Disk};
use crate::diagnostic::Diagnostic;
use crate::expand::HostPolicy;
use crate::host::function;

/// `called` is set if `render` has started the kustomize that calls. It reports the diagnostics itself.
pub fn run(called: Option<Called>, reporter: Reporter) -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        output::print_to_stderr(super::Cli::command().render_help().to_string());
        return Ok(ExitCode::from(2));
    }
    let source = files::read(Path::new("-"));
    let options = function::Options { strict: reporter.strict, marks_parents: called.is_some() };
    let reply = match &called {
        Some(called) => {
            if let Ok(source) = &source {
                called.record(source)?;
            }
            function::run(source, called.settings.clone(), &Disk, options)
        }
        None => function::run(source, machine::settings(), &Disk, options),
    };
    if called.is_none() {
        match reply.host {
            // kpt shows four lines of stderr, so each should be a whole diagnostic.
            Some(HostPolicy::Kpt) => stderr::write(&reply.diagnostics.masked(machine::secrets()).in_lines()),
            _ => output::report(&reply.diagnostics),
        }
        reporter.show_ledgers(&reply.ledgers);
    }
    output::print(&reply.output)?;
    let code = if reply.diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS };
    // The process is about to end, and freeing every parent piece by piece would only keep the host waiting.
    std::mem::forget(reply);
    Ok(code)
}

pub fn give_up(error: Diagnostic) -> ! {
    // The lock keeps a second thread that runs out of memory from writing a second reply.
    let _only = std::io::stdout().lock();
    _ = output::print(function::failure(&error.clone().into(), machine::secrets()));
    super::give_up(error)
}
