//! `docs`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use crate::host::render::Builds;
use crate::report::describe::{page, policy_page};

/// Prints a Markdown reference page for each defined kind and each policy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand docs platform/ -o reference/")]
pub struct Args {
    /// Write GROUP/KIND_VERSION.md for each kind, and policies.md, instead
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
    let policies: Vec<String> = project.policies().into_iter().map(policy_page).collect();
    if let Some(folder) = &args.output {
        output::write_for_each(folder, "md", &definitions, page)?;
        if !policies.is_empty() {
            output::write_reported(&folder.join("policies.md"), policies.join("\n"))?;
        }
    } else {
        let pages: Vec<String> = definitions.into_iter().map(page).chain(policies).collect();
        output::print([pages.join("\n")])?;
    }
    Ok(ExitCode::SUCCESS)
}
