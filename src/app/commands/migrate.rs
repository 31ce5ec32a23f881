//! `migrate`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, bail};

use super::cluster::{ClusterArgs, PathsOrCluster};
use super::input::Paths;
use super::output;
use crate::app::io::git::{self, Snapshot};
use crate::app::project::flux::{Purpose, Repository};
use crate::app::project::machine::secrets;
use crate::app::rewrite::{Documents, Edits};
use crate::data::value::Value;
use crate::diagnostic::counted;
use crate::expand::{HostPolicy, Session};
use crate::host::render::{Builds, to_values};
use crate::k8s::Identity;
use crate::report::migrate;

/// Rewrites each parent whose definition only hands it on to a newer version
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand migrate kinds apps\n  krm-expand migrate --dry-run --cluster clusters/prod"
)]
pub struct Args {
    /// Print all that would be written, but write nothing
    #[arg(long)]
    dry_run: bool,
    #[command(flatten)]
    input: PathsOrCluster,
}

/// The new text of a parent.
struct Rewritten {
    position: usize,
    identity: Identity,
    text: String,
    /// A patch changes the parent, and may name its old version or its old fields.
    is_patched: bool,
}

pub fn run(args: Args) -> Result<ExitCode> {
    let (before, mut files) = with_builds(&args.input, |builds| Ok((objects_of(builds)?, rewrite_all(builds)?)))?;
    let mut proof = prove(&args.input, &before, &edits_of(&files));
    if proof.is_err() && files.iter().flat_map(|(_, parents)| parents).any(|parent| parent.is_patched) {
        for (file, parents) in &mut files {
            for parent in parents.extract_if(.., |parent| parent.is_patched) {
                tell_left_alone(&parent.identity, &file.path, "its patches must be rewritten with it, by hand");
            }
        }
        proof = prove(&args.input, &before, &edits_of(&files));
    }
    proof.context("the children would not stay the same, so nothing is written")?;

    let edits = edits_of(&files);
    let mut report = if args.dry_run { edits.preview() } else { edits.apply().map(|()| String::new())? };
    let verb = if args.dry_run { "Would migrate" } else { "Migrated" };
    let mut count = 0;
    for (file, parents) in &files {
        report.extend(parents.iter().map(|parent| format!("{verb} {} in {}.\n", parent.identity, file.path.display())));
        count += parents.len();
    }
    report += &format!("{verb} {}. The children stay the same.\n", counted(count, "parent", "parents"));
    output::print_report(secrets().mask(&report))?;
    Ok(ExitCode::SUCCESS)
}

fn tell_left_alone(parent: &Identity, file: &Path, reason: &str) {
    output::print_to_stderr(format!("left alone: {parent} in {}, since {reason}\n", file.display()));
}

/// Warnings are not shown, since they would mostly be about the old version.
fn with_builds<T>(
    PathsOrCluster { input, flux }: &PathsOrCluster,
    work: impl FnOnce(&dyn Builds) -> Result<T>,
) -> Result<T> {
    if flux.cluster.is_none() {
        return work(&input.load()?);
    }
    let cluster = flux.try_to_hydrate(&input.options, None, Purpose::Rendered)?.result?.value;
    work(&cluster.applied()?.value)
}

/// Returns the objects of each build.
fn objects_of(builds: &dyn Builds) -> Result<Vec<Value>> {
    let mut objects = Vec::new();
    for unit in builds.units() {
        let output = unit.run(|children| children.into_iter().map(|child| child.value).collect()).finish()?;
        objects.extend(to_values(output.value));
    }
    Ok(objects)
}

/// The parents that are written in one file.
struct Found<'a> {
    session: &'a Session,
    /// Whether a patch changes each parent, by the offset at which the parent starts.
    is_patched: BTreeMap<usize, bool>,
}

fn parents_by_file(builds: &dyn Builds) -> BTreeMap<PathBuf, Found<'_>> {
    let mut files = BTreeMap::new();
    for session in builds.sessions().into_iter().filter(|session| session.policy() != HostPolicy::Built) {
        for parent in session.objects().filter(|it| session.definition_of(it).is_some_and(|it| session.expands(it))) {
            let source = builds.source_of(parent).unwrap_or_else(|| parent.clone());
            let (Some(file), Some(written)) = (source.file(), &source.written) else { continue };
            let found = files.entry(file.to_owned()).or_insert(Found { session, is_patched: BTreeMap::new() });
            *found.is_patched.entry(written.region.content).or_default() |=
                !parent.patched_fields().is_empty() || source.value["spec"] != parent.value["spec"];
        }
    }
    files
}

fn rewrite_all(builds: &dyn Builds) -> Result<Vec<(Documents, Vec<Rewritten>)>> {
    let mut files = Vec::new();
    for (path, found) in parents_by_file(builds) {
        let documents = Documents::read(&crate::app::io::files::tidy(&path))?;
        let mut parents = Vec::new();
        for (position, (object, _)) in documents.objects.iter().enumerate() {
            let Some(written) = &object.written else { continue };
            let Some(&is_patched) = found.is_patched.get(&written.region.content) else { continue };
            let Some(original) = documents.original(position) else {
                tell_left_alone(&object.identity(), &documents.path, "it is an item of a List");
                continue;
            };
            match migrate::rewrite(found.session, &original) {
                Ok(None) => {}
                Ok(Some(_)) if object.value.get("sops").is_some() => {
                    tell_left_alone(&object.identity(), &documents.path, "it is encrypted with SOPS");
                }
                Ok(Some(text)) => parents.push(Rewritten { position, identity: object.identity(), text, is_patched }),
                Err(reason) => tell_left_alone(&object.identity(), &documents.path, reason),
            }
        }
        files.push((documents, parents));
    }
    Ok(files)
}

fn edits_of(files: &[(Documents, Vec<Rewritten>)]) -> Edits {
    let mut edits = Edits::default();
    for (file, parents) in files.iter().filter(|(_, parents)| !parents.is_empty()) {
        let texts = parents.iter().map(|parent| (parent.position, parent.text.as_str())).collect();
        edits.0.insert(file.path.clone(), Some(file.with(&texts)));
    }
    edits
}

/// Makes the edits in a copy of the repository, and builds that.
fn prove(PathsOrCluster { input, flux }: &PathsOrCluster, before: &[Value], edits: &Edits) -> Result<()> {
    let Some(first) = edits.0.keys().next() else { return Ok(()) };
    let top = git::top_of(first).unwrap_or_else(|_| flux.root().to_owned());
    let repository = Repository::scan(&top, None)?;
    let copy = Snapshot::of_files(&top, repository.files.iter().map(|(path, file)| (path, &file.entry)))?;
    let (mut in_copy, prefix) = (Edits::default(), copy.prefix()?);
    for (path, text) in &edits.0 {
        let located = copy.locate(path)?;
        if !located.canonicalize().is_ok_and(|real| real.starts_with(&prefix)) {
            bail!(
                "{} is not among the files of {}, so the change cannot be tried first",
                path.display(),
                top.display()
            );
        }
        in_copy.0.insert(located, text.clone());
    }
    in_copy.apply()?;

    let paths = input.paths.iter().map(|path| copy.locate(path)).collect::<Result<_>>()?;
    let cluster = flux.cluster.as_ref().map(|_| flux.folder().map(PathBuf::from)).transpose()?;
    let flux = ClusterArgs { cluster, root: Some(copy.locate(flux.root())?), cache: flux.cache.clone() };
    let input = Paths { paths, options: input.options.in_snapshot(&copy)? };
    let after = with_builds(&PathsOrCluster { input, flux }, objects_of)
        .map_err(|error| anyhow::anyhow!("{}", format!("{error:#}").replace(&prefix, "")))?;
    match before.iter().zip(&after).find(|(before, after)| before != after) {
        Some((changed, _)) => bail!("{} would change", Identity::of(changed)),
        None if before.len() != after.len() => {
            bail!("there would be {} objects in place of {}", after.len(), before.len())
        }
        None => Ok(()),
    }
}
