//! No command: the KRM function.

use std::io::IsTerminal;
use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

use super::output;
use crate::files;
use crate::function::{self, Host};

pub fn run() -> Result<ExitCode> {
    if std::io::stdin().is_terminal() {
        output::remark(super::Cli::command().render_help().to_string());
        return Ok(ExitCode::from(2));
    }
    let reply = function::run(files::read(Path::new("-")));
    match reply.host {
        // kpt shows four lines of stderr, so each should be a whole diagnostic.
        Host::Kpt => output::remark(reply.diagnostics.in_lines()),
        _ => output::report(&reply.diagnostics),
    }
    output::print(&reply.output)?;
    Ok(if reply.diagnostics.has_errors() { ExitCode::FAILURE } else { ExitCode::SUCCESS })
}

pub fn give_up(message: String) -> ! {
    // The lock keeps a second thread that runs out of memory from writing a second reply.
    let _only = std::io::stdout().lock();
    _ = output::print(function::failure(&super::exhaustion(message.clone())));
    super::give_up(message)
}
