//! `schema`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::host::render::Builds;
use crate::report::describe::{combined_schema, editor_schema};

/// Prints one JSON Schema for all defined kinds, for yaml-language-server
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  krm-expand schema platform/ > kinds.json\n  # then, in a YAML file:  # yaml-language-server: $schema=kinds.json"
)]
pub struct Args {
    /// Write GROUP/KIND_VERSION.json for each kind instead
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let project = args.input.load_definitions(reporter)?;
    let definitions = project.definitions();
    if let Some(folder) = &args.output {
        output::write_for_each(folder, "json", &definitions, |definition| output::pretty(&editor_schema(definition)))?;
    } else {
        output::print([output::pretty(&combined_schema(&definitions))])?;
    }
    Ok(ExitCode::SUCCESS)
}
