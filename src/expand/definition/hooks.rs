//! Decides which of Metacontroller's optional hooks a kind needs, before any parent of it exists.
//!
//! Where the definition leaves it open, the kind gets the hook. A hook that is not needed answers at once, while one
//! that is missing would leave a parent waiting, or skip its clean-up.

use super::{Catalog, Definition};
use crate::api::action;
use crate::data::value::Value;
use crate::engine::starlark::Program;

const DELETION_POLICY: &str = "deletionPolicy";

impl Catalog {
    /// Whether the kind needs the customize hook, through which it gets the other objects that it reads.
    pub fn needs_related(&self, definition: &Definition) -> bool {
        definition.customizer().is_some() || self.closure_of(definition).into_iter().any(may_read_other_objects)
    }

    /// Whether the kind needs the finalize hook. A finalizer blocks deletion while the hook is down, so a kind gets
    /// one only if it may act on it.
    pub fn needs_finalizer(&self, definition: &Definition) -> bool {
        if definition.program().is_some_and(Program::finalizes) {
            return true;
        }
        let closure = self.closure_of(definition);
        let makes_actions = closure.iter().any(|member| member.is_built_in());
        makes_actions && closure.into_iter().any(may_set_deletion_policy)
    }
}

fn may_read_other_objects(definition: &Definition) -> bool {
    match definition.program() {
        Some(program) => program.syntax().may_read_other_objects(),
        None => !definition.read_sites().is_empty(),
    }
}

fn may_set_deletion_policy(definition: &Definition) -> bool {
    // This finds the field in a template, and also in the schema of a parent that is handed on to an Action.
    let spec = definition.draft.spec();
    if has_key_at_any_depth(spec, DELETION_POLICY) {
        return true;
    }
    if let Some(program) = definition.program() {
        return program.syntax().may_write_key(DELETION_POLICY) || program.syntax().decodes_text();
    }
    let mut templates = spec["resources"].items().iter().map(|resource| &resource["template"]);
    templates.any(|template| template["kind"].text() == action::KIND && has_computed_keys(&template["spec"]))
}

fn has_key_at_any_depth(data: &Value, wanted: &str) -> bool {
    data.items().iter().any(|item| has_key_at_any_depth(item, wanted))
        || data.entries().iter().any(|(key, value)| key == wanted || has_key_at_any_depth(value, wanted))
}

/// Whether an expression gives the whole of this part of a template, or one of its keys.
fn has_computed_keys(template: &Value) -> bool {
    template.as_map().is_none() || template.entries().iter().any(|(key, _)| key.contains("${"))
}
