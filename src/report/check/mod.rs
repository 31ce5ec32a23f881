//! Validates the output of a render against the schemas that a cluster would apply.

mod flux;
mod object;
mod served;

use std::collections::{BTreeSet, HashMap};

use crate::data::value::FieldPath;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, FieldError};
use crate::expand::Ledger;
use crate::host::flux::sops;
use crate::host::render::{Project, Traced, traced_objects};
use crate::k8s::builtin;
use crate::lang::schema::Schema;
use crate::lang::validate::for_resource;

#[derive(Default)]
pub struct Summary {
    pub ledgers: Vec<Ledger>,
    pub objects: usize,
    /// The kinds for which no schema is known.
    pub unchecked: BTreeSet<String>,
    /// The variables that Flux's postBuild would read.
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

fn validate(project: &Project, objects: &[Traced<'_>], for_flux: bool, diagnostics: &mut Diagnostics) -> Summary {
    let mut summary = Summary { objects: objects.len(), ..Summary::default() };
    let mut schemas: HashMap<(&str, &str), Option<Schema>> = HashMap::new();
    for traced in objects {
        let api_version = traced.object.api_version();
        let kind = traced.object.kind();
        // In a cluster's own build, Flux decrypts the file before the generator reads it.
        if for_flux && !project.is_flux_cluster && sops::is_generated_from_encrypted_env(&traced.object.value) {
            diagnostics.push(flux::undecryptable(&traced.object));
        }
        if for_flux {
            for hazard in flux::hazards(&traced.object.value, &mut summary.variables) {
                diagnostics.push(blame(traced, hazard).into_warning());
            }
        }
        // A parent that passes through has been validated already.
        if project.catalogs().any(|catalog| catalog.get(api_version, kind).is_some()) {
            continue;
        }
        let schema =
            schemas.entry((api_version, kind)).or_insert_with(|| schema_of(project, api_version, kind, diagnostics));
        if let Some(schema) = schema {
            for error in object::validate(schema, &traced.object.value) {
                diagnostics.push(blame(traced, error));
            }
        } else if let Some(error) = served::check(project, api_version, kind) {
            diagnostics.push(blame(traced, error));
        } else {
            summary.unchecked.insert(format!("{kind} ({api_version})"));
        }
    }
    diagnostics.relocate(|object| project.source_of(object));
    summary
}

/// Returns the schema of a built-in kind, or of a kind whose CRD is in the project. A flaw in a CRD is a warning.
fn schema_of(project: &Project, api_version: &str, kind: &str, diagnostics: &mut Diagnostics) -> Option<Schema> {
    if let Some(openapi) = builtin::openapi(api_version, kind) {
        return Some(for_resource(&openapi, &FieldPath::root(), &mut Vec::new()));
    }
    let (group, version) = api_version.split_once('/')?;
    let (crd, openapi, path) = project.catalogs().find_map(|catalog| catalog.crds.schema(group, version, kind))?;
    let mut errors = Vec::new();
    let schema = for_resource(openapi, &path, &mut errors);
    for error in errors {
        diagnostics.push(error.in_object(crd).into_warning());
    }
    Some(schema)
}

/// Points an error at the template that made the value, or at the object if it is no child or was patched there.
fn blame(traced: &Traced<'_>, error: FieldError) -> Diagnostic {
    let Some(child) = &traced.child else { return error.in_object(&traced.object) };
    if child.value.at(&error.field) == traced.object.value.at(&error.field) {
        return child.blame(error);
    }
    if error.hint.is_some() {
        return error.in_object(&traced.object);
    }
    error.hint("kustomize changed this field after the expansion").in_object(&traced.object)
}
