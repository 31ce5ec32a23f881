//! `explain`.

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;

use super::output::Reporter;
use super::{input, output};
use crate::app::io::files::Purpose;
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics, suggest};
use crate::host::render::{Traced, traced_objects};
use crate::report::explain::Explanation;

/// Tells which parent, definition line and inputs made an object or a field
#[derive(clap::Args)]
#[command(after_help = "Example:\n  krm-expand explain overlays/prod Deployment/shop spec.replicas")]
pub struct Args {
    /// A file, directory or kustomization, or - for stdin
    path: PathBuf,
    /// KIND/NAME, or KIND/NAMESPACE/NAME
    #[arg(value_name = "KIND/NAME", value_parser = address)]
    object: [String; 3],
    /// Such as spec.ports[0].port or metadata.labels["example.com/team"]
    #[arg(value_parser = FieldPath::parse)]
    field: Option<FieldPath>,
    #[command(flatten)]
    options: input::Options,
}

fn address(text: &str) -> Result<[String; 3], &'static str> {
    match text.split('/').collect::<Vec<_>>()[..] {
        [kind, name] => Ok([kind, "", name].map(str::to_owned)),
        [kind, namespace, name] => Ok([kind, namespace, name].map(str::to_owned)),
        _ => Err("write it as KIND/NAME or KIND/NAMESPACE/NAME"),
    }
}

pub fn run(args: Args, reporter: Reporter) -> Result<ExitCode> {
    let project = args.options.load(&[args.path], Purpose::Objects)?;
    let output = reporter.accept_output(project.run(|children| children).finish())?;
    let traced = traced_objects(&project, output.pieces());
    let [kind, namespace, name] = &args.object;
    let is_named = |identity: crate::k8s::Identity| {
        identity.kind.eq_ignore_ascii_case(kind)
            && identity.name == name
            && (namespace.is_empty() || identity.namespace == namespace)
    };
    let mut found: Vec<&Traced<'_>> = traced.iter().filter(|item| is_named(item.object.identity())).collect();
    if found.is_empty() && args.field.is_none() {
        // A parent is not in the output, so it stands for its children.
        let descends = |item: &&Traced<'_>| {
            item.child.iter().flat_map(|child| child.lineage.chain()).any(|lineage| is_named(lineage.parent.identity()))
        };
        found.extend(traced.iter().filter(descends));
    }
    if found.is_empty() {
        let (wanted, all) = (
            format!("{kind}/{name}"),
            traced.iter().map(|item| format!("{}/{}", item.object.kind(), item.object.name())).collect::<Vec<_>>(),
        );
        let error = Diagnostic::error(format!("the output has no {wanted}")).maybe_hint(suggest(
            &wanted,
            "objects",
            all.iter().map(String::as_str),
        ));
        return Err(Diagnostics::from(error).into());
    }
    output::print([found
        .iter()
        .map(|item| Explanation::of(&project, item, args.field.as_ref()))
        .collect::<Vec<_>>()
        .join("\n")])?;
    Ok(ExitCode::SUCCESS)
}
