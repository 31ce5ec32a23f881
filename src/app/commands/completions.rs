//! `completions`.

use std::process::ExitCode;

use anyhow::Result;
use clap::CommandFactory;

/// Prints a completion script for a shell
#[derive(clap::Args)]
#[command(after_help = "Example:\n  source <(krm-expand completions bash)")]
pub struct Args {
    shell: clap_complete::Shell,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut super::Cli::command(), "krm-expand", &mut script);
    super::output::print([String::from_utf8_lossy(&script)])?;
    Ok(ExitCode::SUCCESS)
}
