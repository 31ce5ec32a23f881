//! Validates the output of a render against the schemas that a cluster would apply.

mod builtin;
mod flux;

use std::collections::{BTreeSet, HashMap};

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Checked, Code, Diagnostic, Diagnostics, Errors, FieldError, did_you_mean};
use crate::expand::Ledger;
use crate::host::render::{Project, Traced, traced_objects};
use crate::k8s::{builtin_scope, group_of, names};
use crate::lang::schema::Schema;
use crate::lang::validate;

#[derive(Default)]
pub struct Summary {
    pub ledgers: Vec<Ledger>,
    pub objects: usize,
    /// Kinds for which no schema is known.
    pub unchecked: BTreeSet<String>,
    /// What postBuild would need.
    pub variables: BTreeSet<String>,
}

/// Renders, and validates as much as could be rendered, so that all errors come in one run.
pub fn check(project: &Project, for_flux: bool) -> Result<Checked<Summary>, Errors> {
    let mut attempt = project.run(|children| children);
    let mut diagnostics = Diagnostics::default();
    let summary = validate(project, &traced_objects(project, attempt.pieces()), for_flux, &mut diagnostics);
    attempt.report(diagnostics);
    Ok(attempt.finish()?.map(|output| Summary { ledgers: output.ledgers().to_vec(), ..summary }))
}

fn validate(project: &Project, traced: &[Traced<'_>], for_flux: bool, diagnostics: &mut Diagnostics) -> Summary {
    let mut summary = Summary { objects: traced.len(), ..Summary::default() };
    let mut schemas: HashMap<(&str, &str), Option<Schema>> = HashMap::new();
    for item in traced {
        let (api_version, kind) = (item.object.api_version(), item.object.kind());
        if for_flux {
            diagnostics.extend(
                flux::hazards(&item.object.value, &mut summary.variables)
                    .into_iter()
                    .map(|problem| blame(item, problem).into_warning()),
            );
        }
        // A parent that passes through has been validated already.
        if project.catalogs().any(|catalog| catalog.get(api_version, kind).is_some()) {
            continue;
        }
        match schemas.entry((api_version, kind)).or_insert_with(|| schema_of(project, api_version, kind, diagnostics)) {
            Some(schema) => {
                diagnostics.extend(problems(schema, &item.object.value).into_iter().map(|problem| blame(item, problem)))
            }
            None => match unserved(project, api_version, kind) {
                Some(problem) => diagnostics.push(blame(item, problem)),
                None => _ = summary.unchecked.insert(format!("{kind} ({api_version})")),
            },
        }
    }
    diagnostics.relocate(|object| project.source_of(object));
    summary
}

fn schema_of(project: &Project, api_version: &str, kind: &str, diagnostics: &mut Diagnostics) -> Option<Schema> {
    if let Some(openapi) = builtin::openapi(api_version, kind) {
        return Some(validate::for_resource(&openapi, &FieldPath::root(), &mut Vec::new()));
    }
    let (group, version) = api_version.split_once('/')?;
    let (crd, openapi, path) = project.catalogs().find_map(|catalog| catalog.crds.schema(group, version, kind))?;
    let mut problems = Vec::new();
    let schema = validate::for_resource(openapi, &path, &mut problems);
    diagnostics.extend(problems.into_iter().map(|problem| problem.in_object(crd).into_warning()));
    Some(schema)
}

/// A kind or version that no cluster has, where we know what the group holds.
fn unserved(project: &Project, api_version: &str, kind: &str) -> Option<FieldError> {
    let group = group_of(api_version);
    if let Some(crd) = project.catalogs().find_map(|catalog| catalog.crds.get(group, kind)) {
        let versions: Vec<&str> =
            crd.value["spec"]["versions"].items().iter().map(|version| version["name"].text()).collect();
        let problem = FieldError::new(FieldPath::of(&["apiVersion"]), format!("the CRD of {kind} has no such version"));
        return (!versions.iter().any(|version| api_version.ends_with(&format!("/{version}"))))
            .then(|| problem.hint(format!("it has {}", versions.join(", "))));
    }
    let is_builtin_group = !group.contains('.') || builtin_scope(group, "").is_some();
    let served = builtin::kinds().filter(|(_, known)| *known == kind).map(|(version, _)| version).max();
    let in_version = || builtin::kinds().filter(|(version, _)| *version == api_version).map(|(_, kind)| kind);
    match (served, did_you_mean(kind, in_version())) {
        (Some(served), _) if is_builtin_group => Some(
            FieldError::new(
                FieldPath::of(&["apiVersion"]),
                format!("Kubernetes does not serve {kind} at {api_version}"),
            )
            .hint(format!("use {served}")),
        ),
        (_, Some(hint)) => {
            Some(FieldError::new(FieldPath::of(&["kind"]), format!("{api_version} has no such kind")).hint(hint))
        }
        _ => None,
    }
}

fn problems(schema: &Schema, object: &Value) -> Vec<FieldError> {
    let mut object = object.clone();
    let is_encrypted = object.make_map().remove("sops").is_some();
    let mut problems = validate::check_resource(schema, &mut object);
    let (kind, name) = (object["kind"].text(), object["metadata"]["name"].text());
    let is_valid = match (group_of(object["apiVersion"].text()), kind) {
        _ if name.is_empty() => !object["metadata"]["generateName"].text().is_empty(),
        ("", "Service") => names::is_dns_label(name) && name.starts_with(|c: char| c.is_ascii_lowercase()),
        ("", "Namespace") | ("apps", "StatefulSet") => names::is_dns_label(name),
        ("batch", "Job") => names::is_dns_subdomain(name) && name.len() <= 63,
        ("batch", "CronJob") => names::is_dns_subdomain(name) && name.len() <= 52,
        ("rbac.authorization.k8s.io" | "apiregistration.k8s.io" | "certificates.k8s.io" | "policy", _)
        | (_, "IPAddress") => true,
        _ => names::is_dns_subdomain(name),
    };
    if !is_valid {
        let problem =
            FieldError::new(FieldPath::of(&["metadata", "name"]), format!("is not a valid name for a {kind}"));
        problems
            .push(problem.hint("use lower-case letters, digits and `-`; a Service, Job or Namespace has at most 63"));
    }
    // What Flux fills in or decrypts later cannot be judged yet.
    let is_pending = |text: &str| text.contains("${") || is_encrypted && text.starts_with("ENC[");
    // To a built-in kind, an empty choice is no choice.
    let is_unset =
        |problem: &FieldError| problem.code == Code::NotInEnum && object.at(&problem.field) == Some(&"".into());
    problems.retain(|problem| !is_unset(problem) || builtin_scope(group_of(object["apiVersion"].text()), "").is_none());
    problems
        .retain(|problem| problem.in_key || !object.at(&problem.field).is_some_and(|value| is_pending(value.text())));
    problems
}

/// The template is blamed only for a value that it made, and not for one that a patch put there.
fn blame(item: &Traced<'_>, problem: FieldError) -> Diagnostic {
    match &item.child {
        Some(child) if child.value.at(&problem.field) == item.object.value.at(&problem.field) => child.blame(problem),
        Some(_) => FieldError {
            hint: problem.hint.clone().or(Some("kustomize changed this field after the expansion".into())),
            ..problem
        }
        .in_object(&item.object),
        None => problem.in_object(&item.object),
    }
}
