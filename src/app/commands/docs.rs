//! `docs`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::host::render::Builds;
use crate::report::describe::page;

/// Prints a Markdown reference page for each defined kind
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand docs platform/ -o reference/")]
pub struct Args {
    /// Write GROUP/KIND_VERSION.md for each kind instead
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let project = args.input.load_definitions(reporter)?;
    let definitions = project.definitions();
    if let Some(folder) = &args.output {
        output::write_for_each(folder, "md", &definitions, page)?;
    } else {
        let pages: Vec<String> = definitions.into_iter().map(page).collect();
        output::print([pages.join("\n")])?;
    }
    Ok(ExitCode::SUCCESS)
}
