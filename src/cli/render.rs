//! `render`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::{input, output};
use crate::diagnostic::Diagnostics;
use crate::render::{Project, write_tree};
use crate::{files, kustomize};

/// Expands parents and prints plain YAML, or writes a tree of files
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand render definitions/ apps/ --set domain=example.com\n  krm-expand render overlays/prod -o rendered/prod"
)]
pub struct Args {
    /// Write one file for each object, and remove those of earlier renders that are stale
    #[arg(short, long, value_name = "DIR")]
    output: Option<PathBuf>,
    /// Print only the files and folders that the output depends on, even if they hold errors
    #[arg(long, conflicts_with = "output")]
    list_inputs: bool,
    #[command(flatten)]
    input: input::Paths,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let mut diagnostics = Diagnostics::default();
    let project = args.input.load(&mut diagnostics)?;
    if args.list_inputs {
        let inputs = project
            .inputs
            .iter()
            .chain(&args.input.paths)
            .map(|path| path.canonicalize().or_else(|_| std::path::absolute(path)));
        output::print(
            inputs.collect::<Result<BTreeSet<PathBuf>, _>>()?.iter().map(|path| format!("{}\n", path.display())),
        )?;
    } else if let Some(directory) = &args.output {
        let objects = project.rendered(&mut diagnostics);
        output::settle(diagnostics)?;
        refuse_to_hide_inputs(directory, &project)?;
        let changes = write_tree(directory, &objects)?;
        output::remark(format!(
            "{}: {} objects, {} written, {} removed\n",
            directory.display(),
            objects.len(),
            changes.written,
            changes.removed
        ));
    } else {
        let stream = project.stream(&mut diagnostics);
        output::settle(diagnostics)?;
        output::print(&stream)?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The next render would skip `directory` as a rendered tree, and remove the children of what is in it.
fn refuse_to_hide_inputs(directory: &Path, project: &Project) -> Result<()> {
    let Ok(tree) = directory.canonicalize() else { return Ok(()) };
    let mut walked =
        project.inputs.iter().filter(|path| !kustomize::is_buildable(path)).flat_map(|path| files::folders(path));
    if walked.any(|folder| folder.canonicalize().is_ok_and(|folder| folder == tree))
        && let Some(file) = files::manifests(directory, &mut Diagnostics::default()).first()
    {
        bail!("{} holds the input {}; write to a folder of its own", directory.display(), file.display());
    }
    Ok(())
}
