//! `diff`.

mod old_side;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Result, bail, ensure};
use clap::error::ErrorKind;

use self::old_side::OldSide;
use super::cluster::ClusterArgs;
use super::output::Reporter;
use super::{input, output};
use crate::app::io::files::Purpose;
use crate::app::io::git::Snapshot;
use crate::app::project::{flux, machine, schema_folders};
use crate::data::value::{FieldPath, Value};
use crate::expand::Session;
use crate::host::render::{Builds, Project, to_values};
use crate::report::diff::{self, Changed, Comparison, Detail, Knowledge, Overlay, SectionName, remove_fields};
use crate::report::guards::{self, Overrides, Review};

/// Told apart from 1, which is an error.
const DIFFERENCES_FOUND: u8 = 3;
const PLAIN_PATHS: &str = "the plain paths";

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
    /// Fold nothing, and show each added object whole
    #[arg(long)]
    full: bool,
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
        Format::Text if args.full => comparison.text(Detail::Full),
        Format::Text => comparison.text(if args.names { Detail::AllNames } else { Detail::Usual }),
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
    let Some(revision) = &args.base else {
        let [old_path, new_path] = &args.paths[..] else { usage_error("give two paths, OLD and NEW, or use --base") };
        ensure!(old_path.exists() || old_path == Path::new("-"), "{} does not exist", old_path.display());
        let load = |path| args.options.load(std::slice::from_ref(path), Purpose::Objects);
        let (project, old_project) = (load(new_path)?, load(old_path)?);
        return compare_projects(args, &old_project, &project, OldSide::at(old_path), None, reporter);
    };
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
    let old_project = args.options.in_snapshot(&snapshot)?.load(&old_paths, Purpose::Objects)?;
    let has_overlays = project.others.len() > 1 || old_project.others.len() > 1;
    let old_side = OldSide::in_snapshot(revision, &snapshot)?;
    compare_projects(args, &old_project, &project, old_side, has_overlays.then_some(&snapshot), reporter)
}

/// With the snapshot that the old project is in, each path that is built apart has a diff of its own, and the plain paths
/// have one together.
fn compare_projects(
    args: &Args,
    old_project: &Project,
    project: &Project,
    mut old_side: OldSide,
    apart: Option<&Snapshot>,
    reporter: Reporter,
) -> Result<Comparison> {
    let title_of = |path: Option<&PathBuf>| match path.filter(|_| apart.is_some()) {
        Some(path) => path.display().to_string(),
        None => PLAIN_PATHS.to_owned(),
    };
    let mut overlays: BTreeMap<String, Overlay> = BTreeMap::new();
    let mut files = Vec::new();
    if apart.is_some() {
        for (unit, output) in project.units().into_iter().zip(reporter.accept(project.render_values_by_unit())?) {
            reporter.show_ledgers(output.ledgers());
            overlays.entry(title_of(unit.path.as_ref())).or_default().new = to_values(output);
        }
    } else {
        overlays.entry(title_of(None)).or_default().new = to_values(reporter.accept_output(project.render_values())?);
    }
    for unit in project.units() {
        files.push((title_of(unit.path.as_ref()), false, unit.files_of_objects()));
    }
    for unit in old_project.units() {
        let is_its_path =
            |path: &&PathBuf| unit.path.is_some() && apart.and_then(|it| it.locate(path).ok()) == unit.path;
        let title = title_of(args.paths.iter().find(is_its_path));
        overlays.entry(title.clone()).or_default().old.extend(old_side.objects_of(unit, &project.sessions()));
        files.push((title, true, unit.files_of_objects()));
    }

    let folders = reporter.accept(schema_folders::load(&project.sessions(), |config| project.source_of(config)))?;
    let schemas = project.schemas(Some(&folders));
    let knowledge = Knowledge { schemas: &|object| schemas.of_object(object), secrets: project.secrets() };
    let objects = overlays.values().flat_map(|overlay| &overlay.new).collect();
    let mut comparison = judged(args, project.sessions(), objects, |shown| {
        let shown = |Overlay { old, new }: &Overlay| Overlay { old: shown(old), new: shown(new) };
        if apart.is_none() {
            let Overlay { old, new } = shown(&overlays[PLAIN_PATHS]);
            return Comparison::of_objects(&old, &new, knowledge);
        }
        Comparison::of_overlays(
            overlays.iter().map(|(title, sides)| (title.clone(), shown(sides))).collect(),
            knowledge,
        )
    });
    comparison.describe(project.secrets(), |section, object, is_old| {
        let wanted = section.map_or(PLAIN_PATHS, SectionName::title);
        let mut units = files.iter().filter(|(title, is_of_old_side, _)| title == wanted && *is_of_old_side == is_old);
        units.find_map(|(_, _, file_of)| file_of(object)).map(|file| old_side.without_snapshot(&file))
    });
    comparison.notices.extend(old_side.report());
    comparison.notices.extend(diff::of_definitions(&old_project.sessions(), &project.sessions(), knowledge));
    Ok(comparison)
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

fn compare_clusters(args: &Args, reporter: Reporter) -> Result<Comparison> {
    let folder = Some(PathBuf::from(args.flux.folder()?));
    let in_copy =
        |root: &Path| ClusterArgs { cluster: folder.clone(), root: Some(root.to_owned()), ..args.flux.clone() };
    let snapshot;
    let (mut old_side, old_args, old_options, new_args) = match (&args.base, &args.paths[..]) {
        (Some(revision), []) => {
            snapshot = Snapshot::take(args.flux.root(), revision)?;
            let old_args = in_copy(&snapshot.locate(args.flux.root())?);
            let old_options = args.options.in_snapshot(&snapshot)?;
            (OldSide::in_snapshot(revision, &snapshot)?, old_args, old_options, args.flux.clone())
        }
        (None, [old, new]) => (OldSide::at(old), in_copy(old), args.options.clone(), in_copy(new)),
        _ => usage_error("with --cluster, give either --base, or two copies of the repository, OLD and NEW"),
    };

    let cluster = new_args.hydrate(&args.options, None, reporter)?;
    let is_new_cluster = args.base.is_some() && !old_args.root().join(new_args.folder()?).is_dir();
    let mut old_cluster = None;
    if !is_new_cluster {
        old_cluster = old_side.take_cluster(old_args.try_to_hydrate(&old_options, None, flux::Purpose::Salvaged)?);
    }
    let new = reporter.accept(cluster.changed_from(old_cluster.as_ref()))?;
    let old = old_cluster.as_ref().map_or_else(Changed::default, |old| old_side.changed_in(old, &cluster));

    let folders = reporter.accept(schema_folders::load(&cluster.sessions(), |config| cluster.source_of(config)))?;
    let mut comparison = judged(args, cluster.sessions(), new.objects().collect(), |shown| {
        let [mut old, mut new] = [old.clone(), new.clone()];
        for applied in old.kustomizations.iter_mut().chain(&mut new.kustomizations) {
            applied.objects = shown(&applied.objects);
        }
        cluster.compare(old, &new, Some(&folders))
    });
    let (old_files, new_files) =
        (old_cluster.as_ref().map(flux::Cluster::files_of_objects), cluster.files_of_objects());
    comparison.describe(machine::secrets(), |section, object, is_old| {
        let Some(SectionName::Kustomization(name)) = section else { return None };
        let file = if is_old { old_files.as_ref()?(name, object) } else { new_files(name, object) };
        file.map(|file| old_side.without_snapshot(&file))
    });
    comparison.notices.extend(old_side.report());
    if let Some(old_cluster) = &old_cluster {
        let schemas = cluster.schemas(Some(&folders));
        let knowledge = Knowledge { schemas: &|object| schemas.of_object(object), secrets: machine::secrets() };
        comparison.notices.extend(diff::of_definitions(&old_cluster.sessions(), &cluster.sessions(), knowledge));
        comparison.notices.extend(cluster.charts_changed_since(old_cluster));
    }
    Ok(comparison)
}
