//! `import`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use super::output;
use crate::app::io::files::tidy;
use crate::app::project::machine::secrets;
use crate::app::rewrite::Edits;
use crate::app::rewrite::instances::{self, Sources};
use crate::diagnostic::counted;
use crate::k8s::names;
use crate::report::import::{self, Learnt, NewKind};

/// Learns a kind from similar manifests, and replaces them with its parents
#[derive(clap::Args)]
#[command(
    after_help = "Example:\n  krm-expand import --kind App.example.com -o kinds/app.yaml apps/shop apps/wiki apps/blog"
)]
pub struct Args {
    /// The instances, each a file or a folder
    #[arg(required = true, num_args = 2.., value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// The new kind, whose version is v1
    #[arg(long, value_name = "KIND.GROUP", value_parser = kind_and_group)]
    kind: (String, String),
    /// The new file for the definition
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Print all that would be written, but write nothing
    #[arg(long)]
    dry_run: bool,
}

fn kind_and_group(text: &str) -> Result<(String, String), &'static str> {
    let is_valid =
        |(kind, group): &(&str, &str)| names::is_kind(kind) && group.contains('.') && names::is_dns_subdomain(group);
    let (kind, group) = text.split_once('.').filter(is_valid).ok_or("write it as App.example.com")?;
    Ok((kind.to_owned(), group.to_owned()))
}

pub fn run(args: Args) -> Result<ExitCode> {
    let ((kind, group), file) = (&args.kind, tidy(&args.output));
    ensure!(file.symlink_metadata().is_err(), "{} exists, and import overwrites no definition", file.display());
    let (instances, sources) = instances::read_all(&args.paths)?;
    output::print_to_stderr(left_alone(sources.iter().flat_map(|it| it.left_alone.clone())));
    let learnt = import::learn(&NewKind { api_version: &format!("{group}/v1"), kind }, &instances)?;

    let mut edits = Edits::default();
    for (sources, parent) in sources.iter().zip(&learnt.parents) {
        output::print_to_stderr(left_alone(sources.misfits(parent.as_ref()).into_iter()));
        if let Some(parent) = parent {
            sources.replace_by(parent, kind, &mut edits)?;
        }
    }
    ensure!(!edits.0.contains_key(&file), "{} is needed for a parent; choose another file", file.display());
    edits.0.insert(file.clone(), Some(learnt.definition.clone()));

    let mut report = describe(&learnt, &sources, kind);
    if args.dry_run {
        report = edits.preview() + &report + "Nothing is written.\n";
    } else {
        edits.ensure_restorable()?;
        edits.apply()?;
        report += &format!(
            "Wrote {}. List it under `paths` in the ExpandConfig of each cluster that has these parents.\n",
            file.display()
        );
    }
    output::print_report(secrets().mask(&report))?;
    Ok(ExitCode::SUCCESS)
}

fn left_alone(things: impl Iterator<Item = String>) -> String {
    things.map(|thing| format!("left alone: {thing}\n")).collect()
}

fn describe(learnt: &Learnt, sources: &[Sources], kind: &str) -> String {
    let imported: Vec<_> =
        sources.iter().zip(&learnt.parents).filter_map(|(it, parent)| Some((it, parent.as_ref()?))).collect();
    let mut text = format!("Learnt {kind} from {}:\n", counted(imported.len(), "instance", "instances"));
    text.extend(learnt.findings.iter().map(|finding| format!("  {finding}\n")));

    let hidden: Vec<&String> = imported.iter().flat_map(|(_, parent)| &parent.hidden_versions).collect();
    if !hidden.is_empty() {
        text += "Renovate will no longer find these, until it has a rule for the new kind:\n";
        text.extend(hidden.iter().map(|version| format!("  {version}\n")));
    }
    let before: usize = imported.iter().map(|(sources, parent)| sources.lines_of(parent)).sum();
    let after: usize = imported.iter().map(|(_, parent)| parent.text.lines().count()).sum();
    let definition = learnt.definition.lines().count();
    text + &format!(
        "{before} lines become {after} in the parents and {definition} in the definition, and give the same objects.\n"
    )
}
