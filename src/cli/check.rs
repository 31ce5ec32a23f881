//! `check`.

use std::process::ExitCode;

use anyhow::Result;

use super::{input, output};
use crate::diagnostic::Diagnostics;

/// Validates definitions, parents and children, offline
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand check crds/ overlays/nonprod overlays/prod")]
pub struct Args {
    /// Print each parent with its defaults filled in
    #[arg(long)]
    defaults: bool,
    /// Also warn of text that Flux's postBuild would change or refuse
    #[arg(long)]
    flux: bool,
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut diagnostics = Diagnostics::default();
    let mut project = args.input.load(&mut diagnostics)?;
    project.allows_twins = project.has_several_builds();
    let summary = crate::check::check(&project, args.flux, &mut diagnostics);
    output::settle(diagnostics)?;
    if args.defaults {
        output::print([crate::yaml::to_stream(project.defaulted_parents().into_iter())])?;
    }
    let counted = |count: usize, noun: &str| format!("{count} {noun}{}", if count == 1 { "" } else { "s" });
    output::remark(format!(
        "{} and {} are valid\n",
        counted(project.definitions().len(), "definition"),
        counted(summary.objects, "object")
    ));
    if !summary.unchecked.is_empty() {
        output::remark(format!("not checked, for want of a CRD: {}\n", Vec::from_iter(summary.unchecked).join(", ")));
    }
    if !summary.variables.is_empty() {
        output::remark(format!("postBuild reads: {}\n", Vec::from_iter(summary.variables).join(", ")));
    }
    Ok(ExitCode::SUCCESS)
}
