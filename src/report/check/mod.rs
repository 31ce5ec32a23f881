//! Predicts whether a cluster would accept the output of a render in a server-side apply.

mod flux;
mod object;
mod rules;
mod served;

use std::collections::{BTreeSet, HashMap, HashSet};
use std::rc::Rc;

use self::flux::Hazards;
use super::{describe, install};
use crate::api::definition::Mode;
use crate::data::value::FieldPath;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, FieldError};
use crate::engine::ChildOrigin;
use crate::expand::definition::{Definition, Engine};
use crate::expand::{Attempt, Ledger};
use crate::host::flux::{Delivery, PostBuild};
use crate::host::function::is_as_written;
use crate::host::render::{Builds, Origins, SchemaFolders, Schemas, Traced};
use crate::k8s::builtin::Release;
use crate::k8s::{Object, group_of, same_field_in};
use crate::lang::schema::Schema;
use crate::lang::validate::{Findings, for_resource, refused_nulls};

#[derive(Default)]
pub struct Options {
    /// Whether to warn of all that Flux's decryption and postBuild might do, even where it may well be meant.
    pub for_flux: bool,
    /// Each is `KIND` or `KIND.GROUP`.
    pub skipped_kinds: Vec<String>,
    pub release: Release,
    pub schema_folders: SchemaFolders,
}

#[derive(Default)]
pub struct Summary {
    pub ledgers: Vec<Ledger>,
    /// The number of objects that a schema has judged.
    pub checked: usize,
    /// The number of objects of which only the metadata could be checked.
    pub unchecked: usize,
    pub skipped: usize,
    /// The kinds for which no schema is known.
    pub unchecked_kinds: BTreeSet<String>,
    /// The first object of each of those kinds.
    pub first_unchecked: Vec<Object>,
    /// The variables that Flux's postBuild would read.
    pub variables: BTreeSet<String>,
}

/// Renders, and validates as much as could be rendered, so that all errors come in one run. Two units may give the
/// same object, as two overlays do.
pub fn check(project: &dyn Builds, options: &Options) -> Result<Checked<Summary>, Errors> {
    let mut checker = Checker {
        project,
        options,
        sources: project.schemas(Some(&options.schema_folders)),
        summary: Summary::default(),
        schemas: HashMap::new(),
        passed_on: BTreeSet::new(),
        faulty_in_templates: HashSet::new(),
    };
    let shared_origins = Origins::of(project.shared_runs());
    let mut attempts = Vec::new();
    let mut maybe_installed = Vec::new();
    for unit in project.units() {
        let mut attempt = unit.run(|children| children);
        let own_origins = Origins::of(&unit.calls);
        let origins = if unit.calls.is_empty() { &shared_origins } else { &own_origins };
        let mut diagnostics = Diagnostics::default();
        for traced in origins.trace(attempt.pieces()) {
            if checker.is_skipped(traced.object.api_version(), traced.object.kind()) {
                checker.summary.skipped += 1;
                continue;
            }
            checker.check_object(&traced, unit.delivery.as_ref(), &mut diagnostics);
            if install::may_have_printed(&traced.object) {
                maybe_installed.push(Object::clone(&traced.object));
            }
        }
        diagnostics.move_sites(|site| {
            // A parent or a definition may be from another build.
            if site.object().is_some_and(|object| unit.sources.source_of(object).is_none()) {
                site.relocate(&mut |object| project.source_of(object).filter(|_| !unit.gives(object)));
            }
            unit.sources.relocate(site);
        });
        attempt.report(diagnostics);
        attempts.push(attempt);
    }
    let mut attempt = Attempt::join(attempts);
    let mut diagnostics = checker.check_crds_of_definitions();
    for definition in project.definitions() {
        checker.check_templates(definition, &mut diagnostics);
    }
    diagnostics.append(install::check_installed(project, &maybe_installed));
    diagnostics.relocate(|object| project.source_of(object));
    attempt.report(diagnostics);
    Ok(attempt.finish()?.map(|output| Summary { ledgers: output.ledgers().to_vec(), ..checker.summary }))
}

struct Checker<'a> {
    project: &'a dyn Builds,
    options: &'a Options,
    sources: Schemas<'a>,
    summary: Summary,
    /// The key is an `apiVersion` and a kind.
    schemas: HashMap<(String, String), Option<Rc<Schema>>>,
    /// The group and kind of each parent that is passed on to the cluster.
    passed_on: BTreeSet<(String, String)>,
    /// The fields of templates for which a child has drawn an error, each with the kind and version of its definition.
    faulty_in_templates: HashSet<(String, FieldPath)>,
}

impl Checker<'_> {
    fn check_object(&mut self, traced: &Traced<'_>, delivery: Option<&Delivery>, diagnostics: &mut Diagnostics) {
        let object = &traced.object;
        let has_post_build = delivery.is_none_or(|delivery| delivery.post_build != PostBuild::Absent);
        let mut findings = self.validate(object, has_post_build, diagnostics);

        let before = delivery.and_then(|delivery| delivery.before_post_build.get(&object.identity()));
        let hazards = Hazards::new(before.unwrap_or(&object.value), delivery, self.options.for_flux);
        let Findings { errors, warnings } = hazards.find(&mut self.summary.variables);
        findings.errors.extend(errors);
        for warning in warnings {
            // A variable that nothing fills in is the reason for any error in its field.
            match findings.errors.iter_mut().find(|error| error.field == warning.field) {
                Some(error) if !has_post_build => error.hint = Some(warning.message),
                Some(_) | None => findings.warnings.push(warning),
            }
        }

        if let Some(child) = &traced.child
            && let ChildOrigin::Resource { index, .. } = child.source
        {
            let definition = child.lineage.definition;
            for error in &findings.errors {
                let field = definition.template_path(index).join(&child.in_template(&error.field));
                self.faulty_in_templates.insert((definition.draft.kind_and_version(), field));
            }
        }
        diagnostics.extend(findings.errors.into_iter().map(|error| blame(traced, error)));
        diagnostics.extend(findings.warnings.into_iter().map(|warning| blame(traced, warning).into_warning()));
    }

    fn is_skipped(&self, api_version: &str, kind: &str) -> bool {
        self.options.skipped_kinds.iter().any(|skipped| match skipped.split_once('.') {
            Some((name, group)) => kind.eq_ignore_ascii_case(name) && group_of(api_version) == group,
            None => kind.eq_ignore_ascii_case(skipped),
        })
    }

    fn validate(&mut self, object: &Object, has_post_build: bool, diagnostics: &mut Diagnostics) -> Findings {
        let (api_version, kind) = (object.api_version(), object.kind());
        // The expansion has validated a parent already, though not as a server-side apply does.
        if let Some(definition) = self.sources.catalogs.iter().find_map(|catalog| catalog.get(api_version, kind)) {
            self.passed_on.insert((object.group().to_owned(), kind.to_owned()));
            self.summary.checked += 1;
            return Findings { errors: refused_nulls(&definition.schema, &object.value), warnings: Vec::new() };
        }
        let schema = self.schema_of(api_version, kind, diagnostics);
        if schema.is_some() {
            self.summary.checked += 1;
        } else if let Some(error) = served::check(&self.sources, self.options.release, api_version, kind) {
            return Findings { errors: vec![error], warnings: Vec::new() };
        } else {
            self.summary.unchecked += 1;
            if self.summary.unchecked_kinds.insert(format!("{kind} ({api_version})")) {
                self.summary.first_unchecked.push(self.project.source_of(object).unwrap_or_else(|| object.clone()));
            }
        }
        // No cluster gets local configuration, so its metadata may be of any form.
        if schema.is_none() && object.is_local_config() {
            return Findings::default();
        }
        object::validate(schema.as_deref(), self.options.release, &object.value, has_post_build)
    }

    /// A flaw in a CRD is a warning.
    fn schema_of(&mut self, api_version: &str, kind: &str, diagnostics: &mut Diagnostics) -> Option<Rc<Schema>> {
        let key = (api_version.to_owned(), kind.to_owned());
        let entry = self.schemas.entry(key).or_insert_with(|| {
            if let Some(openapi) = self.options.release.openapi(api_version, kind) {
                return Some(Rc::new(for_resource(&openapi, &FieldPath::root(), &mut Vec::new())));
            }
            let found = self.sources.find(api_version, kind).map_err(|error| diagnostics.push(error)).ok()??;
            let mut errors = Vec::new();
            let schema = for_resource(&found.openapi, &FieldPath::root(), &mut errors);
            if let Some((crd, path)) = found.written_in {
                diagnostics.extend(errors.into_iter().map(|error| error.under(&path).in_object(crd).into_warning()));
            }
            Some(Rc::new(schema))
        });
        entry.clone()
    }

    /// Reports the mistakes in a definition's templates that no child has shown.
    fn check_templates(&mut self, definition: &Definition, diagnostics: &mut Diagnostics) {
        let Engine::Templates(graph) = &definition.engine else { return };
        for (index, child_kind) in graph.templates() {
            let (api_version, kind) = (child_kind.api_version.as_str(), child_kind.kind.as_str());
            if self.is_skipped(api_version, kind) || api_version.contains("${") || kind.contains("${") {
                continue;
            }
            let errors = match self.schema_of(api_version, kind, diagnostics) {
                Some(schema) => graph.conformance_errors(index, &schema),
                None => Vec::from_iter(served::check(&self.sources, self.options.release, api_version, kind)),
            };
            for error in errors.into_iter().map(|error| error.under(&definition.template_path(index))) {
                if !self.faulty_in_templates.contains(&(definition.draft.kind_and_version(), error.field.clone())) {
                    diagnostics.push(error.in_object(&definition.draft.object));
                }
            }
        }
    }

    /// Checks the CRD of each kind that reaches a cluster.
    fn check_crds_of_definitions(&self) -> Diagnostics {
        let mut definitions = self.project.definitions();
        definitions.retain(|definition| {
            let kind = (definition.group().to_owned(), definition.kind().to_owned());
            definition.spec.mode == Mode::Live || self.passed_on.contains(&kind)
        });
        match describe::crds(&definitions, &self.sources.catalogs) {
            Ok(checked) => checked.warnings,
            Err(errors) => errors.into_diagnostics(),
        }
    }
}

/// Points an error at the template that made the value, or at the object if it is no child or was patched there.
fn blame(traced: &Traced<'_>, error: FieldError) -> Diagnostic {
    let Traced { object, child: Some(child) } = traced else { return error.in_object(&traced.object) };
    match same_field_in(&child.value, &object.value, &error.field) {
        Some(field) if is_as_written(child.value.at(&field), object.value.at(&error.field)) => {
            child.blame(FieldError { field, ..error })
        }
        _ if error.hint.is_some() => error.in_object(object),
        _ => error.hint("kustomize changed this field after the expansion").in_object(object),
    }
}
