//! Chooses the one config of a run. No config replaces another, so a second one that differs is an error.

use std::path::PathBuf;

use super::{Item, Origin, Settings, file_of, handover, is_support};
use crate::api::config;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::k8s::{GROUP, Object};

pub fn is_config(object: &Object) -> bool {
    object.is(GROUP, config::KIND) && is_support(object)
}

/// Whether an object is a config that says anything. One that only names the function, as a package's Component
/// has it, does not. A misspelt `spec` counts, so that it is reported.
pub fn has_settings(object: &Object) -> bool {
    let is_empty = |value: &Value| value.is_null() || value.as_map().is_some_and(|map| map.is_empty());
    let is_header = |key: &str| matches!(key, "apiVersion" | "kind" | "metadata");
    is_config(object) && object.value.entries().iter().any(|(key, value)| !is_header(key) && !is_empty(value))
}

/// Whether two configs say the same. Equal `paths` in different folders do not.
pub fn is_same_config(first: &Object, second: &Object) -> bool {
    if first.value["spec"] != second.value["spec"] {
        return false;
    }
    match (folder_of(first), folder_of(second)) {
        (Some(first_folder), Some(second_folder)) if !first.value["spec"]["paths"].items().is_empty() => {
            first_folder == second_folder
        }
        _ => true,
    }
}

fn folder_of(config: &Object) -> Option<PathBuf> {
    // One config may be named by a relative path, and the other by an absolute one.
    let absolute_path = config.written.as_ref().and_then(|written| written.source.absolute_path.clone());
    Some(crate::data::file_path::tidy(absolute_path.or_else(|| file_of(config))?.parent()?))
}

/// Returns the config from the command line, the function's config, or the one among the items.
/// Those that an earlier call under kustomize has used are left to [`handover`].
pub fn choose(items: &[Item], settings: &Settings, diagnostics: &mut Diagnostics) -> Option<Object> {
    let mut candidates: Vec<&Object> = settings.config.iter().collect();
    let function_config = items.iter().find(|item| item.is_function_config() && has_settings(&item.object));
    if let Some(item) = function_config {
        candidates.push(&item.object);
    }
    for item in items {
        let is_candidate = match item.origin {
            Origin::Listed => true,
            Origin::ConfigOfOtherStep => function_config.is_none(),
            Origin::ListedFunctionConfig | Origin::FunctionConfig | Origin::Subpackage => false,
            Origin::LeftAlone | Origin::NeededByKustomize => false,
        };
        if is_candidate && has_settings(&item.object) && !handover::is_used(&item.object) {
            candidates.push(&item.object);
        }
    }

    let (chosen, others) = candidates.split_first()?;
    for other in others {
        if !is_same_config(chosen, other) {
            diagnostics.push(conflict(chosen, other));
        }
    }
    Some((*chosen).clone())
}

/// Returns a config with its other settings only.
pub fn without_definitions(config: &Object) -> Object {
    let mut config = config.clone();
    let spec = config.value.map_at(&["spec"]);
    spec.remove("paths");
    spec.remove("definitions");
    config
}

pub fn conflict(chosen: &Object, other: &Object) -> Diagnostic {
    Diagnostic::error("a run has one config, so this one would be ignored")
        .about(other)
        .at(Site::name_of(other))
        .also("the other config", Site::name_of(chosen))
        .hint("merge the two into one; to change single values, use `--set`")
        .in_browser("merge the two into one")
}
