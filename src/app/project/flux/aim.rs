//! Tells whether a patch or a replacement whose target names no kind is meant for a parent.
//!
//! A target such as `name: web` selects both a parent and its children, and few patches make sense for both. So it
//! reaches the parent only if all that it writes has a place there.

use crate::app::project::kustomization::{Action, Step};
use crate::data::value::{FieldPath, Step as PathStep, Value};
use crate::expand::definition::Definition;
use crate::k8s::builtin;

pub fn is_meant_for(step: &Step, parent: &Value, definition: &Definition) -> bool {
    if let Action::Patch(patch) = &step.action
        && !patch.target.names_kinds()
        && patch.body.documents().iter().any(|body| builtin::openapi(body.api_version(), body.kind()).is_some())
    {
        return false;
    }
    fields_written_by_any_kind(step).iter().all(|field| has_place_for(field, parent, definition))
}

/// Returns the fields that a step writes in objects of whatever kind.
pub fn fields_written_by_any_kind(step: &Step) -> Vec<FieldPath> {
    match &step.action {
        Action::Patch(patch) if !patch.target.names_kinds() => patch.body.written_fields(),
        Action::Replacement(replacement) if replacement.targets.iter().all(|(target, _)| !target.names_kinds()) => {
            replacement.targets.iter().flat_map(|(_, fields)| fields.clone()).collect()
        }
        _ => Vec::new(),
    }
}

fn has_place_for(field: &FieldPath, parent: &Value, definition: &Definition) -> bool {
    let key = |index: usize| match field.steps().get(index) {
        Some(PathStep::Key(key)) => Some(key.as_str()),
        Some(PathStep::Index(_)) | None => None,
    };
    match (key(0), key(1), key(2)) {
        (Some("metadata"), Some("name"), _) => false,
        // A JSON patch cannot add a label to an object that has none.
        (Some("metadata"), Some(section), Some(_)) => parent["metadata"].get(section).is_some(),
        (Some("metadata") | None, _, _) => true,
        (Some(top), inner, _) => definition
            .schema
            .child(top)
            .is_some_and(|schema| schema.keeps_unknown || inner.is_none_or(|inner| schema.child(inner).is_some())),
    }
}
