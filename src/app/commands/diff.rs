//! `diff`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;

use super::output::Reporter;
use super::{input, output};
use crate::app::io::files::Purpose;
use crate::app::io::git::Snapshot;
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::host::render::{Project, to_values};
use crate::report::diff::Diff;

/// Told apart from 1, which is an error.
const DIFFERENCES_FOUND: u8 = 3;

/// Shows what a change does to the output, with identical changes grouped
#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  krm-expand diff --base origin/main overlays/prod\n  krm-expand diff rendered/prod overlays/prod --format markdown"
)]
pub struct Args {
    /// OLD and NEW; or with --base, the paths to compare with their earlier selves
    #[arg(required = true, value_name = "PATH")]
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
    #[command(flatten)]
    options: input::Options,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Markdown,
    Json,
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let (old, (project, new)) = match (&args.base, &args.paths[..]) {
        (Some(revision), paths) => against(revision, paths, &args.options, reporter)?,
        (None, [old, _]) => (
            render_old(&args.paths[..1], &args.options, &old.display().to_string())?,
            render_new(&args.paths[1..], &args.options, reporter)?,
        ),
        _ => clap::Error::raw(ErrorKind::WrongNumberOfValues, "give two paths, OLD and NEW, or use --base\n").exit(),
    };
    let diff = Diff::between(&old, &new, &|object| project.openapi_of(object));
    output::print([match args.format {
        Format::Text => diff.text(args.names),
        Format::Markdown => diff.markdown(),
        Format::Json => output::pretty(&diff.json()),
    }])?;
    Ok(if args.exit_code && !diff.is_empty() { ExitCode::from(DIFFERENCES_FOUND) } else { ExitCode::SUCCESS })
}

/// The old side has a name, for its errors. Its warnings are of no interest.
fn render_old(paths: &[PathBuf], options: &input::Options, name: &str) -> Result<Vec<Value>> {
    let project = options.load(paths, Purpose::Objects)?;
    match project.render_values() {
        Ok(checked) => Ok(to_values(checked.value)),
        Err(errors) => {
            let mut diagnostics = errors.into_diagnostics();
            diagnostics.push(Diagnostic::error(format!("the old side, {name}, does not render")));
            Err(diagnostics.into())
        }
    }
}

fn render_new(paths: &[PathBuf], options: &input::Options, reporter: Reporter) -> Result<Side> {
    let project = options.load(paths, Purpose::Objects)?;
    let objects = to_values(reporter.accept_output(project.render_values())?);
    Ok((project, objects))
}

type Side = (Project, Vec<Value>);

/// A path that exists on only one side gives no objects on the other.
fn against(
    revision: &str,
    paths: &[PathBuf],
    options: &input::Options,
    reporter: Reporter,
) -> Result<(Vec<Value>, Side)> {
    let snapshot = Snapshot::take(&paths[0], revision)?;
    let as_it_was = |path: PathBuf| snapshot.locate(&path).map(|old| if old.exists() { old } else { path });
    let mut old_options = options.clone();
    old_options.config = options.config.clone().map(as_it_was).transpose()?;
    old_options.installed =
        Some(crate::app::project::machine::installed_definitions().into_iter().map(as_it_was).collect::<Result<_>>()?);
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for path in paths {
        let earlier = Some(snapshot.locate(path)?).filter(|earlier| earlier.exists());
        new.extend((path.exists() || earlier.is_none()).then(|| path.clone()));
        old.extend(earlier);
    }
    let new = render_new(&new, options, reporter)?;
    Ok((render_old(&old, &old_options, revision)?, new))
}
