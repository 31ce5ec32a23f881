//! `schema`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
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
    input: PathsOrCluster,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    args.input.with_definitions(reporter, |project| write(project, &args))
}

fn write(project: &dyn Builds, args: &Args) -> Result<ExitCode> {
    let definitions = project.definitions();
    if let Some(folder) = &args.output {
        output::write_for_each(folder, "json", &definitions, |definition| output::pretty(&editor_schema(definition)))?;
    } else {
        output::print([output::pretty(&combined_schema(&definitions, &project.catalogs()))])?;
    }
    Ok(ExitCode::SUCCESS)
}
