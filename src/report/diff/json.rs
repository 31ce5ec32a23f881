//! A diff as JSON, for other programs. Nothing in it is cut short.

use super::{Diff, Group};
use crate::data::value::{Value, literal};
use crate::k8s::Identity;

impl Diff {
    pub fn json(&self) -> Value {
        let added: Value = self.added.iter().map(identity_json).collect();
        let deleted: Value = self.deleted.iter().map(identity_json).collect();
        let changes: Value = self.changes.iter().map(group_json).collect();
        literal!({
            "added": added,
            "deleted": deleted,
            "changes": changes,
            "changed": self.changed,
            "unchanged": self.unchanged,
        })
    }
}

fn group_json(group: &Group) -> Value {
    let mut objects = Vec::new();
    for (identity, path) in &group.objects {
        let mut object = identity_json(identity);
        object.make_map().insert("path", path.as_str());
        objects.push(object);
    }
    let mut json = literal!(group.change);
    json.make_map().insert("objects", objects);
    json
}

fn identity_json(identity: &Identity) -> Value {
    literal!({
        "group": identity.group.as_str(),
        "kind": identity.kind.as_str(),
        "namespace": identity.namespace.as_str(),
        "name": identity.name.as_str(),
    })
}
