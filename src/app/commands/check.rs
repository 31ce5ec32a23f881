//! `check`.

use std::path::Path;
use std::process::ExitCode;

use anyhow::Result;

use super::cluster::{self, PathsOrCluster};
use super::output::{self, Reporter};
use crate::app::project::flux::{Purpose, unchecked_parents};
use crate::app::project::machine::secrets;
use crate::app::project::schema_folders;
use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml;
use crate::diagnostic::{Checked, Diagnostics, Errors, counted};
use crate::host::render::Builds;
use crate::k8s::builtin::Release;
use crate::report::check::{self, Summary};

/// Validates definitions, parents and children, offline
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand check crds/ overlays/nonprod overlays/prod\n  krm-expand check --cluster clusters/prod"
)]
pub struct Args {
    /// Print each parent with its defaults filled in
    #[arg(long, conflicts_with = "format")]
    defaults: bool,
    /// Warn of all text that Flux's postBuild may change or refuse, even where that may be meant
    #[arg(long)]
    flux: bool,
    #[command(flatten)]
    server: Server,
    /// Text goes to stderr; JSON, GitHub's annotations and GitLab's code quality report go to stdout
    #[arg(long, value_enum, default_value_t = Format::Text)]
    format: Format,
    #[command(flatten)]
    input: PathsOrCluster,
}

/// The arguments that say what the cluster serves.
#[derive(clap::Args)]
pub struct Server {
    /// The version of Kubernetes to check against, from 1.34 on
    #[arg(long, value_name = "VERSION", default_value_t)]
    kubernetes_version: Release,
    /// A kind that is not checked, such as one from a newer Kubernetes
    #[arg(long, value_name = "KIND[.GROUP]", value_delimiter = ',')]
    skip_kind: Vec<String>,
}

impl Server {
    pub fn check(&self, builds: &dyn Builds, for_flux: bool) -> Result<Checked<Summary>, Errors> {
        let mut diagnostics = Diagnostics::default();
        let folders = diagnostics.take_in(schema_folders::load(&builds.sessions(), |config| builds.source_of(config)));
        let options = check::Options {
            for_flux,
            skipped_kinds: self.skip_kind.clone(),
            release: self.kubernetes_version,
            schema_folders: folders.unwrap_or_default(),
        };
        let summary = diagnostics.take_in(check::check(builds, &options));
        diagnostics.into_result(summary.unwrap_or_default())
    }
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
    Github,
    Gitlab,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let mut diagnostics = Diagnostics::default();
    let result = check_input(&args, reporter, &mut diagnostics);
    let checked = match result {
        Ok(checked) => Some(checked),
        Err(error) => {
            diagnostics.append(super::diagnostics_of(error));
            None
        }
    };
    match args.format {
        Format::Text => output::report(&diagnostics),
        Format::Json => {
            let mut document = literal!({"valid": checked.is_some()});
            if let Some(Valid { summary: Summary { checked, unchecked, skipped, .. }, .. }) = &checked {
                let counts = literal!({"checked": checked, "unchecked": unchecked, "skipped": skipped});
                document.make_map().insert("objects", counts);
            }
            let report = |all: Value| {
                document.make_map().insert("diagnostics", all);
                output::pretty(&document)
            };
            output::print_report(diagnostics.masked(secrets()).json().map(report))?;
        }
        Format::Github => {
            let in_repository = |file: &str| path_in_checkout("GITHUB_WORKSPACE", file);
            output::print_report(diagnostics.masked(secrets()).github_annotations(in_repository))?;
        }
        Format::Gitlab => {
            // The report goes to a file, so the job's log needs the text too.
            output::report(&diagnostics);
            let in_repository = |file: &str| path_in_checkout("CI_PROJECT_DIR", file);
            let report = diagnostics.masked(secrets()).gitlab_code_quality(in_repository);
            output::print_report(report.map(|issues| output::pretty(&issues)))?;
        }
    }
    let Some(Valid { summary, definitions, defaulted_parents }) = checked else { return Ok(ExitCode::FAILURE) };
    reporter.show_ledgers(&summary.ledgers);
    if args.defaults {
        for (position, parent) in defaulted_parents.iter().enumerate() {
            let separator = if position == 0 { "" } else { yaml::SEPARATOR };
            let shown = secrets().mask_at(parent, &FieldPath::root(), parent);
            output::print_report(shown.map(|parent| format!("{separator}{}", yaml::to_string(&parent))))?;
        }
    }
    output::print_to_stderr(describe(definitions, summary));
    Ok(ExitCode::SUCCESS)
}

/// What is told of input that has passed.
struct Valid {
    summary: Summary,
    definitions: usize,
    /// These are there only if they are asked for.
    defaulted_parents: Vec<Value>,
}

/// Adds the warnings of each step that succeeds to `warnings`.
fn check_input(args: &Args, reporter: Reporter, warnings: &mut Diagnostics) -> Result<Valid> {
    let PathsOrCluster { input, flux } = &args.input;
    if flux.cluster.is_none() {
        let valid = check_builds(&input.load()?, args, reporter, warnings)?;
        unchecked_parents(&input.paths, &valid.summary.first_unchecked).into_result(())?;
        return Ok(valid);
    }
    let cluster =
        keep_warnings(flux.try_to_hydrate(&input.options, None, Purpose::Rendered)?.result, reporter, warnings)?;
    cluster::tell_what_is_left_alone(&cluster, reporter);
    let applied = keep_warnings(cluster.applied(), reporter, warnings)?;
    check_builds(&applied, args, reporter, warnings)
}

fn check_builds(builds: &dyn Builds, args: &Args, reporter: Reporter, warnings: &mut Diagnostics) -> Result<Valid> {
    let summary = keep_warnings(args.server.check(builds, args.flux), reporter, warnings)?;
    let defaulted_parents = if args.defaults { builds.defaulted_parents() } else { Vec::new() };
    Ok(Valid { summary, definitions: builds.definitions().len(), defaulted_parents })
}

fn keep_warnings<T>(result: Result<Checked<T>, Errors>, reporter: Reporter, warnings: &mut Diagnostics) -> Result<T> {
    let checked = reporter.judge(result)?;
    warnings.append(checked.warnings);
    Ok(checked.value)
}

fn describe(definitions: usize, summary: Summary) -> String {
    let mut text = format!(
        "{} and {} are valid\n",
        counted(definitions, "definition", "definitions"),
        counted(summary.checked, "object", "objects")
    );
    if summary.skipped > 0 {
        text += &format!("skipped by kind: {}\n", counted(summary.skipped, "object", "objects"));
    }
    if summary.unchecked > 0 {
        let objects = counted(summary.unchecked, "object", "objects");
        let kinds = Vec::from_iter(summary.unchecked_kinds).join(", ");
        text += &format!("not checked, for want of a CRD: {objects} of {kinds}\n");
    }
    if !summary.variables.is_empty() {
        text += &format!("postBuild reads: {}\n", Vec::from_iter(summary.variables).join(", "));
    }
    text
}

/// A job may run in a subfolder, but a reported path starts at the top of the checkout, which `variable` names.
fn path_in_checkout(variable: &str, file: &str) -> String {
    if let Some(workspace) = std::env::var_os(variable)
        && let Ok(workspace) = Path::new(&workspace).canonicalize()
        && let Ok(real_path) = Path::new(file).canonicalize()
        && let Ok(inner) = real_path.strip_prefix(workspace)
    {
        return inner.display().to_string();
    }
    file.to_owned()
}
