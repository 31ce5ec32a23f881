//! `hydrate`.

use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};

use super::cluster::ClusterArgs;
use super::output::Reporter;
use super::{input, output};
use crate::app::io::files::{self, Purpose};
use crate::app::io::tree::{is_rendered_tree, write_tree};
use crate::diagnostic::{Diagnostics, counted};

/// Copies a Flux repository, with children where their parents stood
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand hydrate --cluster clusters/prod -o /tmp/prod")]
#[command(mut_arg("cluster", |cluster| cluster.required(true)))]
pub struct Args {
    /// The folder to write; files of earlier runs that are stale are removed
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    #[command(flatten)]
    flux: ClusterArgs,
    #[command(flatten)]
    options: input::Options,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    refuse_to_overwrite_sources(&args.output, args.flux.root())?;
    let cluster = args.flux.hydrate(&args.options, Some(&args.output), reporter)?;
    let entries = cluster.entries();
    let changes = write_tree(&args.output, &cluster.format(), &entries)?;
    output::print_to_stderr(format!(
        "{}: {} in {}; {}, {} written, {} removed\n",
        args.output.display(),
        counted(cluster.expanded_parents(), "parent", "parents"),
        counted(cluster.kustomizations(), "Kustomization", "Kustomizations"),
        counted(entries.len(), "file", "files"),
        changes.written,
        changes.removed
    ));
    // The process is about to end, and freeing a large cluster piece by piece would only keep the user waiting.
    std::mem::forget((cluster, entries));
    Ok(ExitCode::SUCCESS)
}

/// The output folder is left out of the repository, so it must hold none of its manifests.
fn refuse_to_overwrite_sources(output: &Path, root: &Path) -> Result<()> {
    let (Ok(real_output), Ok(real_root)) = (output.canonicalize(), root.canonicalize()) else { return Ok(()) };
    ensure!(
        !real_root.starts_with(&real_output),
        "{} holds the repository itself; write to a folder of its own",
        output.display()
    );
    if real_output.starts_with(&real_root)
        && !is_rendered_tree(output)
        && let Some(file) = files::list(output, Purpose::KptPackage, &mut Diagnostics::default()).files.first()
        && !file.to_string_lossy().contains(crate::app::io::tree::STAGING)
    {
        bail!("{} holds the input {}; write to a folder of its own", output.display(), file.display());
    }
    Ok(())
}
