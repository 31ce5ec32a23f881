//! `diff`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail};
use clap::error::ErrorKind;

use super::cluster::ClusterArgs;
use super::output::Reporter;
use super::{input, output};
use crate::app::io::files::Purpose;
use crate::app::io::git::Snapshot;
use crate::app::project::{flux, machine};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Checked, Diagnostic, Errors};
use crate::expand::Session;
use crate::host::render::{Builds, Project, to_values};
use crate::report::diff::{Changed, Comparison, Knowledge, Overlay, remove_fields};
use crate::report::guards::{self, Overrides, Review};

/// Told apart from 1, which is an error.
const DIFFERENCES_FOUND: u8 = 3;

/// Shows what a change does to the output, with identical changes grouped
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand diff --base origin/main overlays/prod\n  krm-expand diff rendered/prod overlays/prod --format markdown\n  krm-expand diff --base origin/main --cluster clusters/prod"
)]
pub struct Args {
    /// OLD and NEW; or with --base, the paths to compare with their earlier selves. With --cluster, OLD and NEW are
    /// two copies of the repository
    #[arg(required_unless_present = "cluster", value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The git revision to compare with
    #[arg(long, value_name = "REF")]
    base: Option<String>,
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    /// Name every object of a group
    #[arg(long)]
    names: bool,
    /// Exit with 3 if there are differences
    #[arg(long)]
    exit_code: bool,
    /// Exit with 1 if the guards would refuse the change
    #[arg(long)]
    enforce: bool,
    /// A field to leave out, such as metadata.labels["helm.sh/chart"]; * stands for any key or item
    #[arg(long, value_name = "PATH", value_parser = FieldPath::parse)]
    ignore: Vec<FieldPath>,
    #[command(flatten)]
    options: input::Options,
    #[command(flatten)]
    flux: ClusterArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let comparison =
        if args.flux.cluster.is_some() { compare_clusters(&args, reporter)? } else { compare_paths(&args, reporter)? };
    output::print_report(match args.format {
        Format::Text => comparison.text(args.names),
        Format::Markdown => comparison.markdown(),
        Format::Json => comparison.json().map(|json| output::pretty(&json)),
    })?;
    if args.enforce && !comparison.refusals.is_empty() {
        bail!("the guards refuse this change");
    }
    Ok(if args.exit_code && !comparison.is_empty() { ExitCode::from(DIFFERENCES_FOUND) } else { ExitCode::SUCCESS })
}

fn usage_error(message: &str) -> ! {
    clap::Error::raw(ErrorKind::WrongNumberOfValues, format!("{message}\n")).exit()
}

fn compare_paths(args: &Args, reporter: Reporter) -> Result<Comparison> {
    if let Some(revision) = &args.base {
        return compare_with_revision(args, revision, reporter);
    }
    let [old_path, new_path] = &args.paths[..] else { usage_error("give two paths, OLD and NEW, or use --base") };
    let project = args.options.load(std::slice::from_ref(new_path), Purpose::Objects)?;
    let new = reporter.accept_output(project.render_values())?;
    let old_project = args.options.load(std::slice::from_ref(old_path), Purpose::Objects)?;
    let old = accept_old(old_project.render_values(), &old_path.display().to_string())?;
    Ok(compare_objects(args, &project, to_values(old), to_values(new)))
}

fn compare_objects(args: &Args, project: &Project, old: Vec<Value>, new: Vec<Value>) -> Comparison {
    judged(args, project.sessions(), new.iter().collect(), |shown| {
        Comparison::of_objects(
            &shown(&old),
            &shown(&new),
            Knowledge { schemas: &|object| project.openapi_of(object), secrets: project.secrets() },
        )
    })
}

/// Returns the comparison with the guards' verdict. `compare` gets a function that gives objects as they are to be shown.
/// The guards must see all of them, so with `--ignore` it is called twice.
fn judged(
    args: &Args,
    sessions: Vec<&Session>,
    objects: Vec<&Value>,
    compare: impl Fn(&dyn Fn(&[Value]) -> Vec<Value>) -> Comparison,
) -> Comparison {
    let mut comparison = compare(&<[Value]>::to_vec);
    let review = Review { comparison: &comparison, objects, unknown_losses: &[], sessions };
    let refusals = guards::objections(&review, Overrides { has_flags: true, ..Overrides::default() });
    if !args.ignore.is_empty() {
        comparison = compare(&|objects| {
            let mut objects = objects.to_vec();
            objects.iter_mut().for_each(|object| remove_fields(object, &args.ignore));
            objects
        });
    }
    Comparison { refusals: refusals.masked(machine::secrets()).into_list(), ..comparison }
}

fn compare_with_revision(args: &Args, revision: &str, reporter: Reporter) -> Result<Comparison> {
    let snapshot = Snapshot::take(&args.paths[0], revision)?;
    // A path that exists on only one side gives no objects on the other.
    let (mut old_paths, mut new_paths) = (Vec::new(), Vec::new());
    for path in &args.paths {
        let earlier = snapshot.locate(path)?;
        if path.exists() || !earlier.exists() {
            new_paths.push(path.clone());
        }
        if earlier.exists() {
            old_paths.push(earlier);
        }
    }
    let project = args.options.load(&new_paths, Purpose::Objects)?;
    let old_project = as_they_were(&args.options, &snapshot)?.load(&old_paths, Purpose::Objects)?;
    if project.others.len() < 2 && old_project.others.len() < 2 {
        let new = to_values(reporter.accept_output(project.render_values())?);
        let old = to_values(accept_old(old_project.render_values(), revision)?);
        return Ok(compare_objects(args, &project, old, new));
    }

    // Each path that is built apart has a diff of its own, and the plain paths have one together.
    let title_of =
        |path: Option<&PathBuf>| path.map_or("the plain paths".to_owned(), |path| path.display().to_string());
    let mut overlays: BTreeMap<String, Overlay> = BTreeMap::new();
    for (unit, output) in project.units().into_iter().zip(reporter.accept(project.render_values_by_unit())?) {
        reporter.show_ledgers(output.ledgers());
        overlays.entry(title_of(unit.path.as_ref())).or_default().new = to_values(output);
    }
    for (unit, output) in
        old_project.units().into_iter().zip(accept_old(old_project.render_values_by_unit(), revision)?)
    {
        let is_its_path = |path: &&PathBuf| unit.path.is_some() && snapshot.locate(path).ok() == unit.path;
        overlays.entry(title_of(args.paths.iter().find(is_its_path))).or_default().old = to_values(output);
    }
    let objects = overlays.values().flat_map(|overlay| &overlay.new).collect();
    Ok(judged(args, project.sessions(), objects, |shown| {
        let shown = |(title, Overlay { old, new }): (&String, &Overlay)| {
            (title.clone(), Overlay { old: shown(old), new: shown(new) })
        };
        Comparison::of_overlays(
            overlays.iter().map(shown).collect(),
            Knowledge { schemas: &|object| project.openapi_of(object), secrets: project.secrets() },
        )
    }))
}

fn compare_clusters(args: &Args, reporter: Reporter) -> Result<Comparison> {
    let folder = Some(PathBuf::from(args.flux.folder()?));
    let in_copy =
        |root: &Path| ClusterArgs { cluster: folder.clone(), root: Some(root.to_owned()), ..args.flux.clone() };
    let snapshot;
    let (old_name, old_args, old_options, new_args) = match (&args.base, &args.paths[..]) {
        (Some(revision), []) => {
            snapshot = Snapshot::take(args.flux.root(), revision)?;
            let old_args = in_copy(&snapshot.locate(args.flux.root())?);
            (revision.clone(), old_args, as_they_were(&args.options, &snapshot)?, args.flux.clone())
        }
        (None, [old, new]) => (old.display().to_string(), in_copy(old), args.options.clone(), in_copy(new)),
        _ => usage_error("with --cluster, give either --base, or two copies of the repository, OLD and NEW"),
    };

    let new_cluster = new_args.hydrate(&args.options, None, reporter)?;
    let is_new_cluster = args.base.is_some() && !old_args.root().join(new_args.folder()?).is_dir();
    let mut old_cluster = None;
    if !is_new_cluster {
        old_cluster =
            Some(accept_old(old_args.try_to_hydrate(&old_options, None, flux::Purpose::Earlier)?.result, &old_name)?);
    }
    let new = reporter.accept(new_cluster.changed_from(old_cluster.as_ref()))?;
    let old = match &old_cluster {
        Some(old_cluster) => accept_old(old_cluster.changed_from(Some(&new_cluster)), &old_name)?,
        None => Changed::default(),
    };
    Ok(judged(args, new_cluster.sessions(), new.objects().collect(), |shown| {
        let [mut old, mut new] = [old.clone(), new.clone()];
        for applied in old.kustomizations.iter_mut().chain(&mut new.kustomizations) {
            applied.objects = shown(&applied.objects);
        }
        new_cluster.compare(old, &new)
    }))
}

/// The errors of the old side say which side they are on. Its warnings are of no interest.
fn accept_old<T>(result: Result<Checked<T>, Errors>, name: &str) -> Result<T> {
    match result {
        Ok(checked) => Ok(checked.value),
        Err(errors) => {
            let mut diagnostics = errors.into_diagnostics();
            diagnostics.push(Diagnostic::error(format!("the old side, {name}, does not render")));
            Err(diagnostics.into())
        }
    }
}

/// Points the config and the installed definitions at their earlier selves, where the repository had them.
fn as_they_were(options: &input::Options, snapshot: &Snapshot) -> Result<input::Options> {
    let as_it_was = |path: PathBuf| snapshot.locate(&path).map(|old| if old.exists() { old } else { path });
    let mut old = options.clone();
    old.config = options.config.clone().map(as_it_was).transpose()?;
    // A config that the repository lacked may still name definitions that it had.
    if let (Some(file), Some(config)) =
        (options.config.as_ref().filter(|_| old.config == options.config), options.settings()?.config)
    {
        let paths = config.value["spec"]["paths"].items().iter().map(|path| file.with_file_name(path.text()));
        old.config_paths = Some(paths.map(|path| Ok(std::path::absolute(as_it_was(path)?)?)).collect::<Result<_>>()?);
    }
    old.installed = Some(machine::installed_definitions().into_iter().map(as_it_was).collect::<Result<_>>()?);
    Ok(old)
}
