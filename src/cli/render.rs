//! `render`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::{input, output};
use crate::diagnostic::Diagnostics;
use crate::render::{Project, write_tree};

/// Expands parents and prints plain YAML, or writes a tree of files
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand render definitions/ apps/ --set domain=example.com\n  krm-expand render overlays/prod -o rendered/prod"
)]
pub struct Args {
    /// Files, directories, kustomizations, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write one file for each object, and remove those of earlier renders that are stale
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    options: input::Options,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut diagnostics = Diagnostics::default();
    let project = Project::load(&args.paths, &args.options.settings()?, &mut diagnostics);
    match &args.output {
        None => {
            let stream = project.stream(&mut diagnostics);
            output::settle(diagnostics)?;
            output::print(&stream)?;
        }
        Some(directory) => {
            let objects = project.rendered(&mut diagnostics);
            output::settle(diagnostics)?;
            let changes = write_tree(directory, &objects)?;
            output::remark(format!(
                "{}: {} objects, {} written, {} removed\n",
                directory.display(),
                objects.len(),
                changes.written,
                changes.removed
            ));
        }
    }
    Ok(ExitCode::SUCCESS)
}
