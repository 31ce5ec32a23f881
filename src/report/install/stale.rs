//! Notices output of `install` that is kept in Git, and that the definitions have moved on from.
//!
//! The flags that `install` was given are not known, so only the parts that no flag changes are compared.

use super::{DEFINITIONS_FILE, NAME, bundle, controller, prepare_for_hook};
use crate::api::config;
use crate::data::value::{FieldPath, Value};
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::expand::definition::Definition;
use crate::host::render::Builds;
use crate::k8s::{GROUP, Object};
use crate::lang::manifest;
use crate::report::describe;

/// Whether the object is one that `check_installed` looks at.
pub fn may_have_printed(object: &Object) -> bool {
    object.name() == NAME || object.kind() == "CustomResourceDefinition" || is_our_controller(object)
}

/// Returns an error for each of `objects` that `install` has printed, and would print otherwise today.
pub fn check_installed(project: &dyn Builds, objects: &[Object]) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    let mut served: Vec<&Definition> = Vec::new();
    for controller in objects.iter().filter(|object| is_our_controller(object)) {
        let parents = &controller.value["spec"]["parentResource"];
        let mut versions = project.definitions();
        versions.retain(|it| it.plural == parents["resource"].text() && it.group() == group_of(parents));
        let Some(definition) = versions.iter().find(|it| it.api_version == parents["apiVersion"].text()) else {
            continue;
        };

        let catalog = &project.session_of(definition).catalog;
        let wanted = controller::child_resources(definition, catalog).unwrap_or_default();
        let hooks = &controller.value["spec"]["hooks"];
        if Value::from(wanted).sorted() != controller.value["spec"]["childResources"].sorted() {
            diagnostics.push(stale(controller, &["spec", "childResources"], definition.kind()));
        } else if catalog.needs_finalizer(definition) == hooks["finalize"].is_null()
            || (catalog.needs_related(definition) && hooks["customize"].is_null())
        {
            diagnostics.push(stale(controller, &["spec", "hooks"], definition.kind()));
        }
        diagnostics.extend(check_crd(project, objects, &versions));
        served.append(&mut versions);
    }
    if !served.is_empty() {
        diagnostics.extend(objects.iter().filter_map(|object| check_definitions(project, object, &served)));
    }
    diagnostics
}

fn group_of(resource: &Value) -> &str {
    crate::k8s::group_of(resource["apiVersion"].text())
}

fn is_our_controller(object: &Object) -> bool {
    let url = object.value["spec"]["hooks"]["sync"]["webhook"]["url"].text();
    let service = url.split_once("://").and_then(|(_, rest)| rest.split_once('.')).map(|(service, _)| service);
    object.is("metacontroller.k8s.io", "CompositeController") && service == Some(NAME)
}

fn check_crd(project: &dyn Builds, objects: &[Object], versions: &[&Definition]) -> Option<Diagnostic> {
    let mut wanted = describe::crds(versions, &project.catalogs()).ok()?.value.pop()?;
    prepare_for_hook(&mut wanted);
    let is_it = |it: &&Object| it.kind() == wanted["kind"].text() && it.name() == wanted["metadata"]["name"].text();
    let crd = objects.iter().find(is_it)?;
    if crd.value["spec"]["versions"].sorted() == wanted["spec"]["versions"].sorted() {
        return None;
    }
    Some(stale(crd, &["spec", "versions"], versions[0].kind()))
}

/// Judges the ConfigMap or Secret that has the hook's definitions. It may have more than `served` needs.
fn check_definitions(project: &dyn Builds, object: &Object, served: &[&Definition]) -> Option<Diagnostic> {
    let section = if object.is("", "Secret") { "stringData" } else { "data" };
    let text = object.value[section][DEFINITIONS_FILE].as_str().filter(|_| object.name() == NAME)?;
    let stored = manifest::load(&SourceText::new(DEFINITIONS_FILE, text.to_owned()), &mut Diagnostics::default());
    if !stored.iter().any(|document| document.is(GROUP, config::KIND)) {
        return None;
    }
    // Another hook may serve some of the kinds.
    let mut served = served.to_vec();
    served.retain(|definition| stored.iter().any(|document| document.name() == definition.plural));
    for wanted in bundle::logic(project, &served).ok()? {
        let has_all = |document: &Object| {
            let mut modules = wanted["data"].entries().iter();
            document.value["spec"].sorted() == wanted["spec"].sorted()
                && modules.all(|(key, module)| document.value["data"].get(key) == Some(module))
        };
        // The CRDs that a definition uses depend on the paths that `install` was given.
        if wanted["kind"].text() != "CustomResourceDefinition" && !stored.iter().any(has_all) {
            let what = format!("the {} {}", wanted["kind"].text(), wanted["metadata"]["name"].text());
            return Some(stale(object, &[section, DEFINITIONS_FILE], &what));
        }
    }
    None
}

fn stale(object: &Object, field: &[&str], what: &str) -> Diagnostic {
    let problem = FieldError::new(FieldPath::of(field), format!("is not what `install` prints for {what} today"));
    problem
        .hint("run `krm-expand install` again, and commit its output")
        .in_browser("remove this object, which `install` printed for other definitions")
        .in_object(object)
}
