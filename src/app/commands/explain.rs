//! `explain`.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::error::ErrorKind;

use super::cluster::ClusterArgs;
use super::output::Reporter;
use super::{input, output};
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics, Masked, suggest};
use crate::expand::Ledger;
use crate::host::render::{Builds, Origins, Traced};
use crate::report::explain::Explanation;

/// Tells which parent, definition line and inputs made an object or a field
#[derive(clap::Args)]
#[command(override_usage = "krm-expand explain [OPTIONS] <PATH> <KIND/NAME> [FIELD]\n       \
                            krm-expand explain [OPTIONS] --cluster <DIR> <KIND/NAME> [FIELD]")]
#[command(after_help = "Example:\n  krm-expand explain overlays/prod Deployment/shop spec.replicas")]
#[allow(rustdoc::broken_intra_doc_links, reason = "the comments are help texts, and their brackets are no links")]
pub struct Args {
    /// PATH is a file, directory or kustomization, or - for stdin. KIND/NAME may be KIND/NAMESPACE/NAME. FIELD is
    /// such as spec.ports[0].port or metadata.labels["example.com/team"]
    #[arg(required = true, num_args = 1..=3, value_name = "ARGUMENT")]
    arguments: Vec<OsString>,
    #[command(flatten)]
    options: input::Options,
    #[command(flatten)]
    flux: ClusterArgs,
}

/// The object and the field that the user asks about.
struct Question {
    kind: String,
    /// It is empty if any namespace will do.
    namespace: String,
    name: String,
    field: Option<FieldPath>,
}

impl Question {
    fn parse(arguments: &[OsString]) -> Result<Question, String> {
        let (address, field) = match arguments {
            [address] => (address.to_string_lossy(), None),
            [address, field] => (address.to_string_lossy(), Some(field.to_string_lossy())),
            _ => return Err("give a PATH or --cluster, then KIND/NAME, and then a FIELD if you like".to_owned()),
        };
        let (kind, namespace, name) = match address.split('/').collect::<Vec<_>>()[..] {
            [kind, name] => (kind, "", name),
            [kind, namespace, name] => (kind, namespace, name),
            _ => return Err(format!("invalid value '{address}': write it as KIND/NAME or KIND/NAMESPACE/NAME")),
        };
        let parse_field =
            |field: &str| FieldPath::parse(field).map_err(|hint| format!("invalid value '{field}': {hint}"));
        let field = field.as_deref().map(parse_field).transpose()?;
        Ok(Question { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned(), field })
    }
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let (paths, question) = args.arguments.split_at(if args.flux.cluster.is_some() { 0 } else { 1 });
    let question = Question::parse(question)
        .unwrap_or_else(|message| clap::Error::raw(ErrorKind::ValueValidation, message + "\n").exit());
    let input = input::Paths { paths: paths.iter().map(PathBuf::from).collect(), options: args.options };
    if args.flux.cluster.is_none() {
        return answer(&question, &input.load()?, &[], reporter);
    }
    let cluster = args.flux.hydrate(&input.options, None, reporter)?;
    answer(&question, &reporter.accept(cluster.applied())?, &cluster.ledgers(), reporter)
}

/// `ledgers` are those of the runs that came before the builds.
fn answer(question: &Question, project: &dyn Builds, ledgers: &[Ledger], reporter: Reporter) -> Result<ExitCode> {
    let Question { kind, namespace, name, field } = question;
    let output = reporter.accept_output(project.run_for_children().finish())?;
    let calls = project.units().into_iter().flat_map(|unit| &unit.calls);
    let traced = Origins::of(project.shared_runs().into_iter().chain(calls)).trace(output.pieces());
    let is_named = |identity: crate::k8s::Identity| {
        identity.kind.eq_ignore_ascii_case(kind)
            && identity.name == name
            && (namespace.is_empty() || identity.namespace == namespace)
    };
    let mut found: Vec<&Traced<'_>> = traced.iter().filter(|item| is_named(item.object.identity())).collect();
    let mut skips = Vec::new();
    if found.is_empty() && field.is_none() {
        for (parent, skipped) in ledgers.iter().chain(output.ledgers()).flat_map(|ledger| ledger.parents()) {
            if is_named(parent.identity()) && !skipped.is_empty() {
                skips.push(Explanation::of_skipped(project, parent, skipped));
            }
        }
        // A parent is not in the output, so it stands for its children.
        let descends = |item: &&Traced<'_>| {
            item.child.iter().flat_map(|child| child.lineage.chain()).any(|lineage| is_named(lineage.parent.identity()))
        };
        found.extend(traced.iter().filter(descends));
    }
    if found.is_empty() && skips.is_empty() {
        let wanted = format!("{kind}/{name}");
        let all: Vec<String> =
            traced.iter().map(|item| format!("{}/{}", item.object.kind(), item.object.name())).collect();
        let hint = suggest(&wanted, "objects", all.iter().map(String::as_str));
        let error = Diagnostic::error(format!("the output has no {wanted}")).maybe_hint(hint);
        return Err(Diagnostics::from(error).into());
    }
    let mut explanations: Vec<Masked> =
        found.iter().map(|item| Explanation::of(project, item, field.as_ref())).collect();
    explanations.append(&mut skips);
    for (position, explanation) in explanations.into_iter().enumerate() {
        output::print_report(explanation.map(|text| if position == 0 { text } else { format!("\n{text}") }))?;
    }
    Ok(ExitCode::SUCCESS)
}
