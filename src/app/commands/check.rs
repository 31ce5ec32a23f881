//! `check`.

use std::process::ExitCode;

use anyhow::Result;

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use crate::diagnostic::counted;

/// Validates definitions, parents and children, offline
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand check crds/ overlays/nonprod overlays/prod\n  krm-expand check --cluster clusters/prod"
)]
pub struct Args {
    /// Print each parent with its defaults filled in
    #[arg(long)]
    defaults: bool,
    /// Also warn of text that Flux's postBuild would change or refuse
    #[arg(long)]
    flux: bool,
    #[command(flatten)]
    input: PathsOrCluster,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let mut project = if args.input.flux.cluster.is_some() {
        let cluster = args.input.flux.hydrate(&args.input.input.options, None, reporter)?;
        reporter.accept(cluster.unhydrated_parents().into_result(()))?;
        cluster.into_project()
    } else {
        args.input.load(reporter)?
    };
    project.allows_clashes_between_units = true;
    let summary = reporter.accept(crate::report::check::check(&project, args.flux))?;
    reporter.show_ledgers(&summary.ledgers);
    if args.defaults {
        output::print([crate::data::yaml::to_stream(project.defaulted_parents().into_iter())])?;
    }
    output::print_to_stderr(format!(
        "{} and {} are valid\n",
        counted(project.definitions().len(), "definition", "definitions"),
        counted(summary.objects, "object", "objects")
    ));
    if !summary.unchecked.is_empty() {
        output::print_to_stderr(format!(
            "not checked, for want of a CRD: {}\n",
            Vec::from_iter(summary.unchecked).join(", ")
        ));
    }
    if !summary.variables.is_empty() {
        output::print_to_stderr(format!("postBuild reads: {}\n", Vec::from_iter(summary.variables).join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
