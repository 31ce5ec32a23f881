//! What an `Action` expands into: a Job named by its content, and all that the Job needs.

mod manifests;

use super::child::Lineage;
use crate::api::action::{self, DeletionPolicy, Spec, State};
use crate::api::config::STOCK_IMAGE;
use crate::api::definition::Update;
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::data::yaml::SourceText;
use crate::data::{encoding, yaml};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Secrets, Site};
use crate::engine::starlark::{Modules, Program};
use crate::engine::{ChildOrigin, Outcome, Request};
use crate::expand::definition::{Catalog, action_modules};
use crate::k8s::{API_VERSION, GROUP, Identity, Object, annotations, secret};
use crate::lang::{envsubst, manifest};

/// The number of hex digits of the hash that names a run.
const HASH_LENGTH: usize = 10;
/// A Job's image cannot change, so its hash covers the stock image. A pinned image is in the Job's file already, and
/// then this text takes the place of the stock one. It must never change, or every such Action would run again.
const SALT_WITH_PINNED_IMAGE: &str = "localhost/krm-expand:0.1.0";

pub fn expand(catalog: &Catalog, lineage: &Lineage<'_>, request: &Request<'_>) -> Outcome {
    let action = request.parent;
    let mut outcome = Outcome::default();
    match Spec::of(&action.value) {
        Ok(spec) => {
            if let Err(error) = add_children(spec, catalog, lineage, request, &mut outcome) {
                outcome.diagnostics.push(error);
            }
        }
        Err(problems) => outcome.diagnostics.add_problems(problems, action),
    }
    outcome
}

fn add_children(
    mut spec: Spec,
    catalog: &Catalog,
    lineage: &Lineage<'_>,
    request: &Request<'_>,
    outcome: &mut Outcome,
) -> Result<(), Diagnostic> {
    let action = request.parent;
    check_update_policies(&spec, lineage)?;
    // Finalize is also called for a parent that only stops matching its controller's selector.
    let is_deleted = !lineage.root().value["metadata"]["deletionTimestamp"].is_null();
    let is_finalizing = spec.deletion_policy == DeletionPolicy::Delete && is_deleted && request.phase.is_finalizing();
    if is_finalizing {
        spec.state = State::Absent;
    }

    let inline_program;
    let program = match compiled_program(&spec, catalog, lineage)? {
        Some(program) => program,
        None => {
            let no_modules = Modules { file_of: &|_| None, read: &|_| None, config_maps: Vec::new() };
            inline_program = action_modules::compile_own(action, &no_modules, request.limits)?;
            &inline_program
        }
    };
    check_functions(action, &spec, program)?;

    let file = job_file(action, &spec, program)?;
    if !request.phase.is_in_cluster() && !keeps_variables(lineage) {
        refuse_variables(action, &action.value["spec"], FieldPath::of(&["spec"]))?;
    }
    let image_salt = if spec.job.image.is_some() { SALT_WITH_PINNED_IMAGE } else { STOCK_IMAGE };
    let hash = encoding::sha256(format!("{file}{image_salt}"));
    for mut child in manifests::objects(action.name(), &spec, file, &hash[..HASH_LENGTH]) {
        request.set_namespace(&mut child).map_err(|problem| problem.in_object(action))?;
        // The results stay from run to run, so they are lost only if the Action is.
        if crate::k8s::annotations::is_protected(&action.value)
            && child["metadata"]["annotations"].get(action::NAME).is_some()
        {
            child.map_at(&["metadata", "annotations"]).insert(crate::k8s::annotations::PROTECT, "true");
        }
        if keeps_variables(lineage) {
            child.map_at(&["metadata", "annotations"]).insert("kustomize.toolkit.fluxcd.io/substitute", "disabled");
        }
        // The Job is asked, because the mark on the results may be that of an earlier delete with the same content.
        if is_finalizing && child["kind"].text() == "Job" {
            let observed = request.cluster.observed(&Identity::of(&child)).unwrap_or_default();
            outcome.holds_finalizer = observed["status"]["succeeded"].as_int().unwrap_or(0) == 0;
        }
        outcome.children.push((child, ChildOrigin::Script(0)));
    }
    Ok(())
}

/// An Action's Job reads the names of its objects from a file, where kustomize would not mend them.
pub fn refuse_renaming(object: &Object) -> Diagnostic {
    let message = "a `namePrefix` or `nameSuffix` would rename the Action's objects after its expansion";
    let error = Diagnostic::error(message).about(object).at(Site::name_of(object));
    error.hint("put the prefix into the parent's name, in a build that gives none")
}

/// Whether the object is the ConfigMap that an Action's Job reads, under another name than it was made with.
pub fn is_renamed_file(object: &Object) -> bool {
    let Some(file) = object.value["data"][action::FILE].as_str() else { return false };
    if !object.is("", "ConfigMap") || object.annotation(annotations::PARENT).is_none() {
        return false;
    }
    let documents = manifest::load(&SourceText::new(action::FILE, file.to_owned()), &mut Diagnostics::default());
    let Some(action) = documents.first().filter(|first| first.is(GROUP, action::KIND)) else { return false };
    let run = object.name().get(object.name().len().saturating_sub(HASH_LENGTH)..).unwrap_or_default();
    object.name() != manifests::run_name(action.name(), run)
}

/// An Action's input is stored in a ConfigMap. `looked_up` has the Secrets that its parents have read.
pub fn secret_in_input(action: &super::Child<'_>, looked_up: Vec<Value>) -> Option<FieldError> {
    let secrets = Secrets::default();
    secrets.add_documents(looked_up);
    for Lineage { parent, definition, .. } in action.lineage.chain() {
        for (_, value) in secret::scalars_at(&parent.value, &definition.secret_inputs.marked.find_in(&parent.value)) {
            secrets.add_all_of(value);
        }
    }
    let input = secret::scalars_at(&action.value, &[FieldPath::of(&["spec", "input"])]);
    let (field, _) = input.into_iter().find(|(_, value)| secrets.are_in(&value.to_string()))?;
    let problem = FieldError::new(field, "holds a secret, which would be stored in a ConfigMap");
    Some(problem.hint("give credentials to the Action under `endpoint.auth`, by the name of their Secret"))
}

/// Whether the Action or a parent above it opts out of Flux's substitution.
fn keeps_variables(lineage: &Lineage<'_>) -> bool {
    lineage.chain().any(|above| envsubst::is_disabled(&above.parent.value))
}

/// Flux would fill in a `${VAR}` only after the Job has got its name. A new value could then neither start a run nor be
/// applied, since the Job's ConfigMap is immutable.
fn refuse_variables(action: &Object, value: &Value, path: FieldPath) -> Result<(), Diagnostic> {
    for (index, item) in value.items().iter().enumerate() {
        refuse_variables(action, item, path.index(index))?;
    }
    for (key, field) in value.entries() {
        if path.key(key) != FieldPath::of(&["spec", "starlark"]) {
            refuse_variables(action, field, path.key(key))?;
        }
    }
    let Some(name) = envsubst::variables_in(value.text()).into_iter().next() else { return Ok(()) };
    let message = format!("holds `${{{name}}}`, and the Action could not run again when Flux gives that a new value");
    let hint = format!(
        "give `{name}` under `substitute` in the ExpandConfig; or if the text is meant as it stands, annotate the \
         parent `kustomize.toolkit.fluxcd.io/substitute: disabled`"
    );
    Err(FieldError::new(path, message).hint(hint).in_object(action))
}

fn error_in_spec(action: &Object, field: &str, message: impl Into<String>) -> Diagnostic {
    FieldError::new(FieldPath::of(&["spec", field]), message).in_object(action)
}

/// Refuses an Action under a kind whose children would not be updated when they have to be.
fn check_update_policies(spec: &Spec, lineage: &Lineage<'_>) -> Result<(), Diagnostic> {
    let is_kept = lineage.chain().any(|above| above.definition.spec.update != Update::Always);
    if is_kept && spec.deletion_policy == DeletionPolicy::Delete {
        let message = "needs `update: Always`, since a kept expansion cannot gain a delete Job";
        return Err(error_in_spec(&lineage.parent, "deletionPolicy", message));
    }
    if lineage.is_made_once() {
        let message = "cannot come from a Build kind with `update: Never`, whose results Flux would not update";
        return Err(FieldError::new(FieldPath::of(&["kind"]), message).in_object(&lineage.parent));
    }
    Ok(())
}

/// Returns the Action's module from among those that were compiled with the definitions. Returns `None` for a nested
/// Action with inline source, which is not known until its parent expands.
fn compiled_program<'a>(
    spec: &Spec,
    catalog: &'a Catalog,
    lineage: &Lineage<'a>,
) -> Result<Option<&'a Program>, Diagnostic> {
    let action = &lineage.parent;
    let Some((_, above)) = &lineage.above else {
        let written = Object { value: lineage.given.clone(), written: action.written.clone() };
        return match catalog.action_modules.get(&action_modules::key_of(&written)) {
            Some(program) => Ok(Some(program)),
            None => Err(error_in_spec(action, "starlark", "has no module that can be used")),
        };
    };
    let (Some(file), None) = (&spec.starlark.file, &spec.starlark.source) else { return Ok(None) };
    match above.definition.action_modules.get(file) {
        Some(program) => Ok(Some(program)),
        None => {
            let message = "names a module that was not loaded; write the name in the definition as a constant";
            Err(error_in_spec(action, "starlark", message))
        }
    }
}

fn check_functions(action: &Object, spec: &Spec, program: &Program) -> Result<(), Diagnostic> {
    if spec.state == State::Present && !program.defines("apply") {
        return Err(error_in_spec(action, "starlark", "must define `apply(input, ctx)`"));
    }
    let may_delete = spec.state == State::Absent || spec.deletion_policy == DeletionPolicy::Delete;
    if may_delete && !program.defines("delete") {
        return Err(error_in_spec(action, "starlark", "must define `delete(input, ctx)`"));
    }
    Ok(())
}

/// Returns the Action with its modules, as `action run` reads them. The Job's name holds the hash of this text, so
/// any change to its form runs every Action again.
fn job_file(action: &Object, spec: &Spec, program: &Program) -> Result<String, Diagnostic> {
    let mut copy = literal!({
        "apiVersion": API_VERSION,
        "kind": action::KIND,
        "metadata": {"name": action.name()},
        "spec": action.value["spec"],
    });
    copy.map_at(&["spec"]).insert("state", if spec.state == State::Absent { "Absent" } else { "Present" });
    if let Some(namespace) = action.value["metadata"].get("namespace") {
        copy.map_at(&["metadata"]).insert("namespace", namespace.clone());
    }
    let mut data = Map::new();
    for (key, text) in program.shared_modules() {
        if data.get(key).is_some_and(|other| other.text() != text) {
            let message = format!("loads two different modules called `{key}`; rename one");
            return Err(error_in_spec(action, "starlark", message));
        }
        data.insert(key, text);
    }
    let modules = literal!({
        "apiVersion": "v1",
        "kind": "ConfigMap",
        "metadata": {"name": "modules", "labels": {annotations::MODULES_LABEL: "true"}},
        "data": Value::from(data),
    });
    Ok(yaml::to_stream([copy.sorted(), modules.sorted()].into_iter()))
}
