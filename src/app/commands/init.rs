//! `init`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output;
use crate::app::package::{Scaffold, scaffold};

/// Starts a package with one working kind and its tests
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand init platform --group platform.example.com --kind WebService")]
pub struct Args {
    #[arg(default_value = ".", value_name = "DIR")]
    folder: PathBuf,
    #[arg(long, default_value = "example.com")]
    group: String,
    #[arg(long, default_value = "WebApp")]
    kind: String,
    /// Write the kind in Starlark rather than as templates
    #[arg(long)]
    starlark: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let files = scaffold(&args.folder, &Scaffold { group: &args.group, kind: &args.kind, starlark: args.starlark })?;
    for file in files {
        output::print_to_stderr(format!("wrote {}\n", file.display()));
    }
    output::print_to_stderr(format!("next: krm-expand test {}\n", args.folder.display()));
    Ok(ExitCode::SUCCESS)
}
