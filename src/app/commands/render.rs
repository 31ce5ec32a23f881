//! `render`.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};

use super::cluster::PathsOrCluster;
use super::output::{self, Reporter};
use crate::app::io::files::{self, Purpose};
use crate::app::io::tree::{Format, entries_of, write_tree};
use crate::app::project::{flux, kustomization};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::render::{Project, Tree, to_stream, to_stream_with_titles, unreadable_by_flux};
use crate::k8s::Identity;

/// Expands parents and prints plain YAML, or writes a tree of files
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand render definitions/ apps/ --set domain=example.com\n  krm-expand render overlays/prod -o rendered/prod\n  krm-expand render --cluster clusters/prod"
)]
pub struct Args {
    /// Write one file for each object, and remove those of earlier renders that are stale
    #[arg(short, long, value_name = "DIR", conflicts_with = "cluster")]
    output: Option<PathBuf>,
    /// Print only the files and folders that the output depends on, even if they hold errors
    #[arg(long, conflicts_with = "output")]
    list_inputs: bool,
    #[command(flatten)]
    source: PathsOrCluster,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    if args.list_inputs {
        return list_inputs(&args.source);
    }
    let PathsOrCluster { input, flux } = &args.source;
    if flux.cluster.is_some() {
        let cluster = flux.hydrate_for(flux::Purpose::Rendered, &input.options, None, reporter)?;
        let applied = reporter.accept(cluster.applied())?;
        output::print(to_stream_with_titles(reporter.accept_output(applied.render_text())?))?;
        return Ok(ExitCode::SUCCESS);
    }
    let project = input.load()?;
    if let Some(directory) = &args.output {
        write(&project, directory, reporter)?;
    } else {
        output::print(to_stream(reporter.accept_output(project.render_text())?))?;
    }
    Ok(ExitCode::SUCCESS)
}

fn list_inputs(PathsOrCluster { input, flux }: &PathsOrCluster) -> Result<ExitCode> {
    let mut paths = input.paths.clone();
    match flux.cluster {
        Some(_) => paths.extend(flux.try_to_hydrate(&input.options, None, flux::Purpose::Current)?.inputs),
        None => paths.extend(input.load()?.inputs().cloned()),
    }
    let mut inputs = BTreeSet::new();
    for path in paths {
        inputs.insert(path.canonicalize().or_else(|_| std::path::absolute(path))?);
    }
    output::print(inputs.iter().map(|path| format!("{}\n", path.display())))?;
    Ok(ExitCode::SUCCESS)
}

fn write(project: &Project, directory: &Path, reporter: Reporter) -> Result<()> {
    let tree = Tree::of(reporter.accept_output(project.render_files())?);
    let mut warnings = Diagnostics::default();
    for object in tree.objects() {
        if let Some(fault) = unreadable_by_flux(&object.value) {
            let identity = Identity::of(&object.value);
            warnings
                .push(Diagnostic::warning(format!("{identity} {fault}, so Flux and kustomize cannot read the tree")));
        }
    }
    reporter.accept(warnings.into_result(()))?;
    refuse_to_hide_inputs(directory, project)?;
    let changes = write_tree(directory, &Format::Rendered, &entries_of(&tree)?)?;
    output::print_to_stderr(format!(
        "{}: {} objects, {} written, {} removed\n",
        directory.display(),
        tree.objects().len(),
        changes.written,
        changes.removed
    ));
    Ok(())
}

/// The next render would skip `directory` as a rendered tree, and remove the children of what is in it.
fn refuse_to_hide_inputs(directory: &Path, project: &Project) -> Result<()> {
    let Ok(tree) = directory.canonicalize() else { return Ok(()) };
    let holds = |file: &&Path| file.canonicalize().is_ok_and(|file| file.starts_with(&tree));
    let mut named = project.inputs().map(PathBuf::as_path).filter(|path| path.is_file());
    if let Some(file) = named.find(holds) {
        bail!("{} holds the input {}; write to a folder of its own", directory.display(), file.display());
    }
    let mut walked =
        project.inputs().filter(|path| !kustomization::is_buildable(path)).flat_map(|path| files::folders(path));
    if walked.any(|folder| folder.canonicalize().is_ok_and(|folder| folder == tree))
        && let Some(file) = files::list(directory, Purpose::Definitions, &mut Diagnostics::default()).files.first()
    {
        bail!("{} holds the input {}; write to a folder of its own", directory.display(), file.display());
    }
    Ok(())
}
