//! `action run`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::app::io::files;
use crate::app::runner::Action;
use crate::diagnostic::Diagnostics;

/// Call an outside API, as the Job of an Action does
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand action run --plan action.yaml")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Carry out one Action
    Run {
        /// Only read, and show the first change that a run would make
        #[arg(long)]
        plan: bool,
        /// A file that holds the Action
        file: PathBuf,
    },
}

pub fn run(args: Args) -> Result<ExitCode> {
    let Command::Run { plan, file } = args.command;
    let mut diagnostics = Diagnostics::default();
    let objects = files::load(&file, &mut diagnostics);
    let objects = diagnostics.into_result(objects)?.value;
    let action = Action::among(&objects)?;
    let report = action.run(plan, &|line| crate::app::io::stderr::write(&line.map(|line| line + "\n")))?;
    output::print_report(report)?;
    Ok(ExitCode::SUCCESS)
}
