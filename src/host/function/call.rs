//! Turns one call of the function into a session.

use super::subpackages::{self, Packages};
use super::{ResourceList, kustomize};
use crate::data::value::FieldPath;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{Files, HostPolicy, Inputs, Item, Origin, Session, Settings, is_support};
use crate::k8s::Object;

pub fn prepare(
    title: &str,
    list: ResourceList,
    host: HostPolicy,
    mut settings: Settings,
    files: &dyn Files,
) -> Session {
    let ResourceList { items, function_config } = list;
    let mut inputs = Inputs::new(title, host, items);
    let mut packages = None;
    if host == HostPolicy::Kpt {
        packages = Some(Packages::assign_origins(&mut inputs.items));
    }
    if let Some(config) = function_config {
        if !config.is("", "ConfigMap") {
            add_function_config(&mut inputs.items, config);
        } else if host == HostPolicy::Kustomize {
            let config = kustomize::config_map_as_typed(config, &settings.directory, files, &mut inputs.diagnostics);
            settings.add_values_of(&config, &FieldPath::of(&["data"]));
        } else {
            settings.add_values_of(&config, &FieldPath::of(&["data"]));
        }
    }
    for item in inputs.items.iter_mut().filter(|item| !is_support(&item.object)) {
        if let Some(namespace) = &settings.final_namespace {
            item.move_to(namespace);
        } else if let Some(namespace) = &settings.destination_namespace
            && item.object.namespace().is_empty()
        {
            item.move_to(namespace);
        }
    }

    let mut session = Session::prepare(inputs, &settings, files);
    let mut findings = Diagnostics::default();
    if session.check_definitions().is_ok() {
        findings.extend(check_function_config(&session));
        if let Some(packages) = packages {
            findings.append(subpackages::check_parents(&session, &packages, &settings.installed));
        }
    }
    session.report(findings);
    session
}

/// Marks the item that is the function's config, or else adds the config to the items.
fn add_function_config(items: &mut Vec<Item>, config: Object) {
    let is_same = |item: &&mut Item| {
        item.origin != Origin::Subpackage
            && item.object.kind() == config.kind()
            && item.object.identity() == config.identity()
            && item.object.value["spec"] == config.value["spec"]
    };
    match items.iter_mut().find(is_same) {
        Some(item) => item.origin = Origin::ListedFunctionConfig,
        None => items.push(Item::new(config, Origin::FunctionConfig)),
    }
}

/// kustomize drops a function's config from its output, so a parent that is used as one and is not expanded would
/// vanish without a word.
fn check_function_config(session: &Session) -> Option<Diagnostic> {
    let config = &session.items().iter().find(|item| item.is_function_config())?.object;
    if is_support(config) || session.definition_of(config).is_some() {
        return None;
    }
    let message =
        format!("the function's config is a {} of {}, which has no definition", config.kind(), config.api_version());
    let hint = "copy the definition to /definitions in the image, or name it in $KRM_EXPAND_DEFINITIONS; \
                to configure the function, use an ExpandConfig";
    let error = Diagnostic::error(message).about(config).at(Site::field(config, FieldPath::of(&["kind"]))).hint(hint);
    let is_generator = session.items().len() == 1;
    if is_generator || config.value.get("spec").is_some() { Some(error) } else { Some(error.into_warning()) }
}
