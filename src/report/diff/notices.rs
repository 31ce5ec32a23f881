//! What a change does that no object of the output shows.

use std::collections::BTreeMap;

use serde::Serialize;

use super::{Diff, Knowledge};
use crate::api::definition::{Mode, Update};
use crate::data::value::Value;
use crate::diagnostic::Masked;
use crate::expand::definition::Definition;
use crate::expand::{HostPolicy, Session, prepare};
use crate::k8s::Identity;

pub struct Notice {
    pub topic: Topic,
    pub message: Masked,
    /// The objects that it is about.
    pub objects: Vec<Identity>,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Topic {
    OldSide,
    ImmutableField,
    LiveDefinition,
    Chart,
}

/// Compares the parents and the definitions of two sides.
pub fn of_definitions(old: &[&Session], new: &[&Session], knowledge: Knowledge<'_>) -> Vec<Notice> {
    let mut notices = Vec::new();
    // No API server sees these parents, so nothing else holds them to their markers.
    let [old_parents, new_parents] = [old, new].map(parents_with_immutable_fields);
    for group in Diff::between(&old_parents, &new_parents, knowledge).changes {
        if group.change.immutable {
            let [old, new] = group.change.shown_values();
            let message = format!(
                "the kind {} marks {} as immutable, but it changes: {old} -> {new}",
                group.change.kind, group.change.field
            );
            let objects = group.objects.into_iter().map(|(parent, _)| parent.identity).collect();
            notices.push(Notice { topic: Topic::ImmutableField, message: knowledge.secrets.mask(&message), objects });
        }
    }

    let earlier = live_definitions(old);
    for (name, (definition, digest)) in live_definitions(new) {
        if earlier.get(&name).is_none_or(|(_, earlier_digest)| *earlier_digest == digest) {
            continue;
        }
        let effect = match definition.spec.update {
            Update::Always => "every parent in the cluster follows it",
            Update::OnParentChange => "it reaches new parents, and each other one when that is next edited",
            Update::Never => "it reaches new parents only",
        };
        let objects = new.iter().flat_map(|session| session.objects());
        let parents = objects.filter(|it| it.api_version() == definition.api_version && it.kind() == definition.kind());
        let mut objects: Vec<Identity> = parents.map(|parent| parent.identity()).collect();
        objects.sort();
        objects.dedup();
        let message = format!("the definition of the live kind {name} changes; once the hook has it, {effect}");
        notices.push(Notice { topic: Topic::LiveDefinition, message: knowledge.secrets.mask(&message), objects });
    }
    notices
}

fn parents_with_immutable_fields(sessions: &[&Session]) -> Vec<Value> {
    let mut parents = Vec::new();
    for session in sessions.iter().filter(|session| session.policy() != HostPolicy::Built) {
        let mut definitions = Vec::from_iter(session.catalog.definitions());
        definitions.retain(|definition| session.expands(definition) && has_rules(&definition.openapi));
        for object in session.objects().filter(|_| !definitions.is_empty()) {
            if let Some(definition) = session.definition_of(object)
                && definitions.iter().any(|known| std::ptr::eq(*known, definition))
            {
                parents.push(prepare(&object.value, definition, &session.config).0);
            }
        }
    }
    parents
}

fn has_rules(openapi: &Value) -> bool {
    openapi.entries().iter().any(|(key, inner)| key == "x-kubernetes-validations" || has_rules(inner))
}

/// Returns each definition with its digest, by its kind and version.
fn live_definitions<'s>(sessions: &[&'s Session]) -> BTreeMap<String, (&'s Definition, &'s str)> {
    let mut definitions = BTreeMap::new();
    for session in sessions {
        for definition in session.catalog.definitions() {
            if definition.spec.mode == Mode::Live && !session.expands(definition) {
                let name = format!("{} ({})", definition.kind(), definition.api_version);
                definitions.insert(name, (definition, session.catalog.digest_of(definition)));
            }
        }
    }
    definitions
}
