//! What changes between two renders, by object and field, with identical changes grouped.

mod comparison;
mod effects;
mod fields;
mod ignore;
mod json;
mod lines;
mod markdown;
mod text;
mod wording;

use std::cmp::Reverse;
use std::collections::BTreeMap;

use serde::Serialize;

pub use comparison::{Applied, Changed, Comparison, KustomizationName};
pub use ignore::remove_fields;

use crate::data::encoding::sha256;
use crate::data::value::{FieldPath, Value};
use crate::k8s::{Identity, annotations};

/// Finds the `openAPIV3Schema` of an object's kind, which tells which of its fields are immutable.
pub type Schemas<'a> = &'a dyn Fn(&Value) -> Option<Value>;

#[derive(Debug, Default)]
pub struct Diff {
    pub added: Vec<Identity>,
    pub deleted: Vec<Identity>,
    /// Changes to immutable fields come first, then those that restart pods, then the rest. Within each of these,
    /// a change that reaches more objects comes earlier.
    pub changes: Vec<Group>,
    /// The number of objects that are in both renders and differ.
    pub changed: usize,
    /// The number of objects that are the same in both renders.
    pub unchanged: usize,
}

/// One change to one field, and all the objects that get it.
#[derive(Debug)]
pub struct Group {
    pub change: Change,
    /// Each object comes with the full path that the field has in it.
    pub objects: Vec<(Identity, String)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub kind: String,
    /// The field's path, which is shortened if the field is inside a container.
    pub field: String,
    /// This is `None` if the field is added.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub old: Option<Value>,
    /// This is `None` if the field is removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub new: Option<Value>,
    /// The change makes a controller replace its pods.
    pub restarts: bool,
    /// The API server refuses the change, so the object must be deleted and created again.
    pub immutable: bool,
}

/// One field that differs between two versions of an object.
struct Difference {
    path: FieldPath,
    /// The path as it is shown, in which a list item that has a name goes by that name.
    label: String,
    old: Option<Value>,
    new: Option<Value>,
}

impl Diff {
    pub fn between(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Diff {
        let old = by_identity(old);
        let new = by_identity(new);
        let mut diff = Diff::default();
        for identity in old.keys() {
            if !new.contains_key(identity) {
                diff.deleted.push(identity.clone());
            }
        }

        let mut groups: BTreeMap<String, Group> = BTreeMap::new();
        for (identity, after) in &new {
            let Some(before) = old.get(identity) else {
                diff.added.push(identity.clone());
                continue;
            };
            let differences = fields::compare(before, &without_new_parent_annotation(before, after));
            if differences.is_empty() {
                diff.unchanged += 1;
                continue;
            }
            diff.changed += 1;
            let schema = schemas(after);
            for difference in differences {
                let change = effects::describe(&difference, before, after, schema.as_ref());
                let group = groups.entry(change.group_key()).or_insert(Group { change, objects: Vec::new() });
                group.objects.push((identity.clone(), difference.label));
            }
        }

        diff.changes = groups.into_values().collect();
        diff.changes
            .sort_by_key(|Group { change, objects }| Reverse((change.immutable, change.restarts, objects.len())));
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.deleted.is_empty() && self.changes.is_empty()
    }
}

impl Change {
    /// Returns a text that only identical changes share. It also orders the groups that rank the same.
    fn group_key(&self) -> String {
        // JSON writes an absent field as it writes null, so the last two parts tell them apart.
        let Change { kind, field, old, new, restarts, immutable } = self;
        let parts = (kind, field, old, new, restarts, immutable, old.is_some(), new.is_some());
        serde_json::to_string(&parts).unwrap_or_default()
    }
}

impl Group {
    fn identities(&self) -> Vec<&Identity> {
        self.objects.iter().map(|(identity, _)| identity).collect()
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
            Comparison::of_objects(&old, &new, &|_| None).text(false),
            "Widget b changes: spec.size (none) -> 1\n\
             Widget a changes: spec.size null -> 1\n\
             0 added, 2 changed, 0 deleted, 0 unchanged.\n"
        );
    }
}
