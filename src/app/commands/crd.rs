//! `crd`.

use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::data::yaml;
use crate::host::render::Builds;
use crate::report::describe;

/// Prints a CustomResourceDefinition for each defined kind
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand crd platform/ | kubectl apply --server-side -f -")]
pub struct Args {
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let project = args.input.load_definitions(reporter)?;
    let crds = reporter.accept(describe::crds(&project.definitions(), &project.catalogs()))?;
    output::print([yaml::to_stream(crds.into_iter())])?;
    Ok(ExitCode::SUCCESS)
}
