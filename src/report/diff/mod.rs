//! What changes between two renders, by object and field, with identical changes grouped.

mod effects;
mod fields;
mod lines;
mod report;

use std::collections::BTreeMap;

use serde::Serialize;

use crate::data::value::{FieldPath, Value};
use crate::k8s::Identity;

/// Finds the `openAPIV3Schema` of an object's kind, to learn which of its fields are immutable.
pub type Schemas<'a> = &'a dyn Fn(&Value) -> Option<Value>;

#[derive(Debug, Default)]
pub struct Diff {
    pub added: Vec<Identity>,
    pub deleted: Vec<Identity>,
    /// The gravest first, then those that reach the most objects.
    pub changes: Vec<Group>,
    pub changed: usize,
    pub unchanged: usize,
}

/// One change to one field, and all the objects that get it.
#[derive(Debug)]
pub struct Group {
    pub change: Change,
    /// Each with the field's full path there.
    pub objects: Vec<(Identity, String)>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Change {
    pub kind: String,
    /// Shortened inside a pod template.
    pub field: String,
    /// `None` where the field is absent.
    pub old: Option<Value>,
    pub new: Option<Value>,
    pub restarts: bool,
    pub immutable: bool,
}

impl Diff {
    pub fn between(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Diff {
        let by_identity = |objects: &[Value]| -> BTreeMap<Identity, Value> {
            objects.iter().map(|object| (identity(object), object.clone())).collect()
        };
        let (old, new) = (by_identity(old), by_identity(new));
        let mut diff = Diff {
            deleted: old.keys().filter(|identity| !new.contains_key(*identity)).cloned().collect(),
            ..Diff::default()
        };
        let mut groups: BTreeMap<String, Group> = BTreeMap::new();
        for (identity, after) in &new {
            let Some(before) = old.get(identity) else {
                diff.added.push(identity.clone());
                continue;
            };
            let differences = fields::compare(before, after);
            *(if differences.is_empty() { &mut diff.unchanged } else { &mut diff.changed }) += 1;
            let schema = if differences.is_empty() { None } else { schemas(after) };
            for difference in differences {
                let change = effects::describe(&difference, before, after, schema.as_ref());
                let group = groups
                    .entry(serde_json::to_string(&change).unwrap_or_default())
                    .or_insert(Group { change, objects: Vec::new() });
                group.objects.push((identity.clone(), difference.label));
            }
        }
        diff.changes = groups.into_values().collect();
        diff.changes.sort_by_key(|group| {
            (!group.change.immutable, !group.change.restarts, std::cmp::Reverse(group.objects.len()))
        });
        diff
    }

    pub fn is_empty(&self) -> bool {
        self.added.is_empty() && self.deleted.is_empty() && self.changes.is_empty()
    }
}

/// Objects without a name are told apart by their content.
fn identity(object: &Value) -> Identity {
    let mut identity = Identity::of(object);
    if identity.name.is_empty() {
        let hash = crate::data::encoding::sha256(object.sorted().to_string());
        identity.name = format!("{}({})", object["metadata"]["generateName"].text(), &hash[..8]).into();
    }
    identity
}

/// One field that differs.
struct Difference {
    path: FieldPath,
    /// The path, with the items of named lists called by their names.
    label: String,
    old: Option<Value>,
    new: Option<Value>,
}
