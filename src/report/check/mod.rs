//! Predicts whether a cluster would accept the output of a render in a server-side apply.

mod flux;
mod object;
mod rules;
mod served;

use std::collections::{BTreeSet, HashMap};

use super::{describe, install};
use crate::api::definition::Mode;
use crate::data::value::FieldPath;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, FieldError};
use crate::expand::{Attempt, Ledger};
use crate::host::render::{Builds, Origins, Traced};
use crate::k8s::sops;
use crate::k8s::{Object, builtin};
use crate::lang::schema::Schema;
use crate::lang::validate::{Findings, for_resource, refused_nulls};

#[derive(Default)]
pub struct Options {
    /// Whether to warn of what Flux's decryption and postBuild would do.
    pub for_flux: bool,
    /// Each is `KIND` or `KIND.GROUP`.
    pub skipped_kinds: Vec<String>,
}

#[derive(Default)]
pub struct Summary {
    pub ledgers: Vec<Ledger>,
    /// The number of objects, apart from those of skipped kinds.
    pub objects: usize,
    pub skipped: usize,
    /// The kinds for which no schema is known.
    pub unchecked: BTreeSet<String>,
    /// The first object of each of those kinds.
    pub first_unchecked: Vec<Object>,
    /// The variables that Flux's postBuild would read.
    pub variables: BTreeSet<String>,
}

/// Renders, and validates as much as could be rendered, so that all errors come in one run. Two units may give the
/// same object, as two overlays do.
pub fn check(project: &dyn Builds, options: &Options) -> Result<Checked<Summary>, Errors> {
    let mut checker =
        Checker { project, options, summary: Summary::default(), schemas: HashMap::new(), passed_on: BTreeSet::new() };
    let shared_origins = Origins::of(project.shared_runs());
    let mut attempts = Vec::new();
    let mut maybe_installed = Vec::new();
    for unit in project.units() {
        let mut attempt = unit.run(|children| children);
        let own_origins = Origins::of(&unit.calls);
        let origins = if unit.calls.is_empty() { &shared_origins } else { &own_origins };
        let mut diagnostics = Diagnostics::default();
        for traced in origins.trace(attempt.pieces()) {
            checker.check_object(&traced, unit.may_have_post_build, &mut diagnostics);
            if install::may_have_printed(&traced.object) && !checker.is_skipped(&traced.object) {
                maybe_installed.push(Object::clone(&traced.object));
            }
        }
        diagnostics.relocate(|object| unit.sources.source_of(object).or_else(|| project.source_of(object)));
        attempt.report(diagnostics);
        attempts.push(attempt);
    }
    let mut attempt = Attempt::join(attempts);
    attempt.report(checker.check_crds_of_definitions());
    let mut stale = install::check_installed(project, &maybe_installed);
    stale.relocate(|object| project.source_of(object));
    attempt.report(stale);
    Ok(attempt.finish()?.map(|output| Summary { ledgers: output.ledgers().to_vec(), ..checker.summary }))
}

struct Checker<'a> {
    project: &'a dyn Builds,
    options: &'a Options,
    summary: Summary,
    /// The key is an `apiVersion` and a kind.
    schemas: HashMap<(String, String), Option<Schema>>,
    /// The group and kind of each parent that is passed on to the cluster.
    passed_on: BTreeSet<(String, String)>,
}

impl Checker<'_> {
    fn check_object(&mut self, traced: &Traced<'_>, has_post_build: bool, diagnostics: &mut Diagnostics) {
        let object = &traced.object;
        if self.is_skipped(object) {
            self.summary.skipped += 1;
            return;
        }
        self.summary.objects += 1;
        if self.options.for_flux {
            // In a cluster's own build, Flux decrypts the file before the generator reads it.
            if !self.project.is_built_by_flux() && sops::is_generated_from_encrypted_env(&object.value) {
                diagnostics.push(flux::undecryptable(object));
            }
            for hazard in flux::hazards(&object.value, &mut self.summary.variables) {
                diagnostics.push(blame(traced, hazard).into_warning());
            }
        }
        let findings = self.validate(object, has_post_build, diagnostics);
        diagnostics.extend(findings.errors.into_iter().map(|error| blame(traced, error)));
        diagnostics.extend(findings.warnings.into_iter().map(|warning| blame(traced, warning).into_warning()));
    }

    fn is_skipped(&self, object: &Object) -> bool {
        self.options.skipped_kinds.iter().any(|skipped| match skipped.split_once('.') {
            Some((kind, group)) => object.kind().eq_ignore_ascii_case(kind) && object.group() == group,
            None => object.kind().eq_ignore_ascii_case(skipped),
        })
    }

    fn validate(&mut self, object: &Object, has_post_build: bool, diagnostics: &mut Diagnostics) -> Findings {
        let (api_version, kind) = (object.api_version(), object.kind());
        // The expansion has validated a parent already, though not as a server-side apply does.
        if let Some(definition) = self.project.catalogs().into_iter().find_map(|catalog| catalog.get(api_version, kind))
        {
            self.passed_on.insert((object.group().to_owned(), kind.to_owned()));
            return Findings { errors: refused_nulls(&definition.schema, &object.value), warnings: Vec::new() };
        }
        let entry = self.schemas.entry((api_version.to_owned(), kind.to_owned()));
        if let Some(schema) = entry.or_insert_with(|| schema_of(self.project, api_version, kind, diagnostics)) {
            return object::validate(schema, &object.value, has_post_build);
        }
        let error = served::check(self.project, api_version, kind);
        if error.is_none() && self.summary.unchecked.insert(format!("{kind} ({api_version})")) {
            self.summary.first_unchecked.push(self.project.source_of(object).unwrap_or_else(|| object.clone()));
        }
        Findings { errors: Vec::from_iter(error), warnings: Vec::new() }
    }

    /// Checks the CRD of each kind that reaches a cluster.
    fn check_crds_of_definitions(&self) -> Diagnostics {
        let mut definitions = self.project.definitions();
        definitions.retain(|definition| {
            let kind = (definition.group().to_owned(), definition.kind().to_owned());
            definition.spec.mode == Mode::Live || self.passed_on.contains(&kind)
        });
        let mut diagnostics = match describe::crds(&definitions, &self.project.catalogs()) {
            Ok(checked) => checked.warnings,
            Err(errors) => errors.into_diagnostics(),
        };
        diagnostics.relocate(|object| self.project.source_of(object));
        diagnostics
    }
}

/// Returns the schema of a built-in kind, or of a kind whose CRD is in the project. A flaw in a CRD is a warning.
fn schema_of(project: &dyn Builds, api_version: &str, kind: &str, diagnostics: &mut Diagnostics) -> Option<Schema> {
    if let Some(openapi) = builtin::openapi(api_version, kind) {
        return Some(for_resource(&openapi, &FieldPath::root(), &mut Vec::new()));
    }
    let (group, version) = api_version.split_once('/')?;
    let (crd, openapi, path) =
        project.catalogs().into_iter().find_map(|catalog| catalog.crds.schema(group, version, kind))?;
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
