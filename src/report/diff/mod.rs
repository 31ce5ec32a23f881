//! What changes between two renders, by object and field, with identical changes grouped.

mod clusters;
mod comparison;
mod effects;
mod fields;
mod generated;
mod ignore;
mod immutable;
mod json;
mod label;
mod lines;
mod markdown;
mod notices;
mod rows;
mod stored;
mod text;
mod wording;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use serde::Serialize;

pub use clusters::{Applied, Changed, KustomizationName, Move};
pub use comparison::{Comparison, Overlay, SectionName};
pub use generated::is_run_of_action;
pub use ignore::remove_fields;
pub use notices::{Notice, Topic, of_definitions};
pub use text::Detail;

use self::label::Label;
use self::stored::Storage;
use crate::data::encoding::sha256;
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::{Masked, Secrets};
use crate::k8s::{Identity, annotations};

/// Finds the `openAPIV3Schema` of a custom kind, which tells its defaults and its immutable fields.
pub type Schemas<'a> = &'a dyn Fn(&Value) -> Option<Value>;

/// What a comparison needs to know besides the objects.
#[derive(Clone, Copy)]
pub struct Knowledge<'a> {
    pub schemas: Schemas<'a>,
    pub secrets: &'a Secrets,
}

#[derive(Debug, Default)]
pub struct Diff {
    pub added: Vec<Whole>,
    pub deleted: Vec<Whole>,
    /// The objects that are gone from the output, but that Flux does not prune.
    pub left_behind: Vec<Whole>,
    /// The old and the new identity of each generated object that has a new hash in its name. It counts as changed.
    pub replaced: Vec<(Identity, Identity)>,
    /// Changes to immutable fields come first, then those that restart pods, then the rest. Within each of these,
    /// a change that reaches more objects comes earlier.
    pub changes: Vec<Group>,
    /// The number of objects that are in both renders and differ.
    pub changed: usize,
    /// The number of objects that are the same in both renders.
    pub unchanged: usize,
}

/// An object that is added, changed or lost.
#[derive(Clone, Debug)]
pub struct Whole {
    pub identity: Identity,
    pub value: Value,
    /// The file that has the object or its parent, once [`Comparison::describe`] has found it.
    file: Option<String>,
    /// An added object as it may be shown, from the same step.
    shown: Option<Masked<Value>>,
}

impl Whole {
    fn of(identity: &Identity, value: &Value) -> Whole {
        Whole { identity: identity.clone(), value: value.clone(), file: None, shown: None }
    }
}

/// One change to one field, and all the objects that get it.
#[derive(Clone, Debug)]
pub struct Group {
    pub change: Change,
    /// Each object comes with the full path that the field has in it.
    pub objects: Vec<(Whole, String)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub kind: String,
    /// The field's path, which is shortened if the field is inside a container.
    pub field: String,
    /// This is `None` if the field is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Masked<Value>>,
    /// This is `None` if the field is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Masked<Value>>,
    /// The change makes a controller replace its pods.
    pub restarts: bool,
    /// The API server refuses the change, so the object must be deleted and created again.
    pub immutable: bool,
    /// The object is generated, and gives way to one with another hash in its name.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub replaces: bool,
    /// helm-controller uninstalls the release, and installs it anew.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub uninstalls: bool,
    /// Flux does not update the object, so the change stays in Git.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub skipped: bool,
}

/// One field that differs between two versions of an object.
struct Difference {
    path: FieldPath,
    /// The path as it is shown, in which a list item that has a name goes by that name.
    label: Label,
    old: Option<Value>,
    new: Option<Value>,
}

impl Diff {
    /// The secrets of both sides must have been added before.
    fn between(old: &[Value], new: &[Value], Knowledge { schemas, secrets }: Knowledge<'_>) -> Diff {
        let old = by_identity(old);
        let new = by_identity(new);
        let mut diff = Diff { replaced: generated::pairs(&old, &new), ..Diff::default() };
        let former_names: BTreeMap<Identity, Identity> =
            diff.replaced.iter().map(|(former, current)| (current.clone(), former.clone())).collect();
        let gone_by_replacement: BTreeSet<&Identity> = former_names.values().collect();
        for (identity, value) in &old {
            if !new.contains_key(identity) && !gone_by_replacement.contains(identity) {
                diff.deleted.push(Whole::of(identity, value));
            }
        }

        let mut storage = Storage::new(schemas);
        let mut groups = Vec::new();
        for (identity, after) in &new {
            let Some(before) = old.get(former_names.get(identity).unwrap_or(identity)) else {
                diff.added.push(Whole::of(identity, after));
                continue;
            };
            let changes = if before == after { Vec::new() } else { changes_in(before, after, &mut storage, secrets) };
            if changes.is_empty() {
                diff.unchanged += 1;
            } else {
                diff.changed += 1;
            }
            for (change, label) in changes {
                groups.push(Group { change, objects: vec![(Whole::of(identity, after), label)] });
            }
        }
        diff.changes = merge(groups);
        diff
    }

    /// Returns the names of the Namespaces that are deleted, given which objects Flux prunes.
    fn deleted_namespaces(&self, is_pruned: impl Fn(&Whole) -> bool) -> Vec<Str> {
        let is_namespace = |object: &&Whole| object.identity.kind == "Namespace" && object.identity.group.is_empty();
        let namespaces = self.deleted.iter().filter(is_namespace).filter(|namespace| is_pruned(namespace));
        namespaces.map(|namespace| namespace.identity.name.clone()).collect()
    }

    /// Takes the objects that stay in the cluster out of the deleted ones. Nothing outlives its Namespace.
    fn leave_behind(&mut self, is_pruned: impl Fn(&Whole) -> bool, deleted_namespaces: &[Str]) {
        let stays = |object: &mut Whole| !is_pruned(object) && !deleted_namespaces.contains(&object.identity.namespace);
        self.left_behind = self.deleted.extract_if(.., stays).collect();
    }

    /// Returns one diff that holds all of `parts`.
    fn total_of<'a>(parts: impl Iterator<Item = &'a Diff>) -> Diff {
        let mut total = Diff::default();
        for part in parts {
            total.added.extend_from_slice(&part.added);
            total.deleted.extend_from_slice(&part.deleted);
            total.left_behind.extend_from_slice(&part.left_behind);
            total.replaced.extend_from_slice(&part.replaced);
            total.changes.extend_from_slice(&part.changes);
            total.changed += part.changed;
            total.unchanged += part.unchanged;
        }
        total.changes = merge(total.changes);
        total
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.deleted.is_empty() && self.left_behind.is_empty() && self.changes.is_empty()
    }
}

/// Returns the changes between two versions of an object, each with the full label of its field.
fn changes_in(before: &Value, after: &Value, storage: &mut Storage<'_>, secrets: &Secrets) -> Vec<(Change, String)> {
    let after = without_new_parent_annotation(before, after);
    let versions = storage.versions(before, &after);
    let mut differences = versions.differences();
    // A new hash follows from the other changes, and would keep equal ones from being grouped.
    if differences.len() > 1 {
        differences.retain(|difference| !difference.label.is("metadata.name"));
    }
    let secrets = [before, &after].map(|version| secrets.of_document(version));
    differences
        .into_iter()
        .map(|difference| (effects::describe(&difference, &versions, &secrets), difference.label.to_string()))
        .collect()
}

/// Joins the groups that have the same change, and puts them in order.
fn merge(groups: Vec<Group>) -> Vec<Group> {
    let mut by_key: BTreeMap<String, Group> = BTreeMap::new();
    for Group { change, objects } in groups {
        by_key.entry(change.group_key()).or_insert(Group { change, objects: Vec::new() }).objects.extend(objects);
    }
    let mut merged: Vec<Group> = by_key.into_values().collect();
    merged.sort_by_key(|Group { change, objects }| Reverse((change.weight(), objects.len())));
    merged
}

impl Change {
    /// Returns a text that only identical changes share. It also orders the groups that rank the same.
    fn group_key(&self) -> String {
        // JSON writes an absent field as it writes null, so the last two parts tell them apart.
        let Change { kind, field, old, new, replaces, .. } = self;
        let parts = (kind, field, old, new, self.weight(), replaces, old.is_some(), new.is_some());
        serde_json::to_string(&parts).unwrap_or_default()
    }

    /// A change that does more to a cluster has a higher weight.
    fn weight(&self) -> [bool; 4] {
        [self.uninstalls, self.immutable, self.restarts, !self.skipped]
    }
}

/// A hand-written object that has become a child gains the annotation, and that changes nothing that matters.
fn without_new_parent_annotation(before: &Value, after: &Value) -> Value {
    let mut after = after.clone();
    if before["metadata"]["annotations"].get(annotations::PARENT).is_none() {
        annotations::remove(&mut after, |key| key == annotations::PARENT);
    }
    after
}

fn by_identity(objects: &[Value]) -> BTreeMap<Identity, &Value> {
    objects.iter().map(|object| (identity_of(object), object)).collect()
}

/// An object without a name is told apart from others by a hash of its content.
fn identity_of(object: &Value) -> Identity {
    let mut identity = Identity::of(object);
    if identity.name.is_empty() {
        let hash = sha256(object.sorted().to_string());
        identity.name = format!("{}({})", object["metadata"]["generateName"].text(), &hash[..8]).into();
    }
    identity
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    #[test]
    fn a_field_that_was_null_is_not_grouped_with_one_that_was_absent() {
        let object = |name: &str, spec: Value| literal!({"kind": "Widget", "metadata": {"name": name}, "spec": spec});
        let old = [object("a", literal!({"size": null})), object("b", literal!({}))];
        let new = [object("a", literal!({"size": 1})), object("b", literal!({"size": 1}))];
        assert_eq!(
            *Comparison::of_objects(&old, &new, Knowledge { schemas: &|_| None, secrets: &Secrets::default() })
                .text(Detail::Usual),
            "Widget b changes: spec.size (none) -> 1\n\
             Widget a changes: spec.size null -> 1\n\
             0 added, 2 changed, 0 deleted, 0 unchanged.\n"
        );
    }
}
