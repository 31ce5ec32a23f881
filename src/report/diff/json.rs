//! A diff as JSON, for other programs. Nothing in it is cut short.

use super::{Comparison, Diff, Group, KustomizationName, Notice, SectionName, Whole};
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Masked};
use crate::k8s::{Identity, annotations};

impl Comparison {
    /// A comparison in parts has the same fields as any other, and a list of its parts.
    pub fn json(&self) -> Masked<Value> {
        self.as_masked(self.as_json())
    }

    fn as_json(&self) -> Value {
        let mut json = self.total.json();
        let refusal_json =
            |refusal: &Masked<Diagnostic>| literal!({"message": refusal.headline(), "hint": refusal.hint});
        json.make_map().insert("refusals", self.refusals.iter().map(refusal_json).collect::<Value>());
        let mut notices = Vec::new();
        for Notice { topic, message, objects } in &self.notices {
            let objects: Value = objects.iter().map(identity_json).collect();
            notices.push(literal!({"topic": topic, "message": message, "objects": objects}));
        }
        json.make_map().insert("notices", notices);
        let Some(sections) = &self.sections else { return json };
        let name_json = |name: &KustomizationName| literal!({"namespace": name.namespace, "name": name.name});
        let mut parts = Vec::new();
        for (name, diff) in sections {
            let mut part = match name {
                SectionName::Kustomization(name) => name_json(name),
                SectionName::Path(path) => literal!({"path": path}),
            };
            part.deep_merge(&diff.json());
            parts.push(part);
        }
        if !self.is_of_clusters {
            json.make_map().insert("overlays", parts);
            return json;
        }
        let mut moves = Vec::new();
        for moved in &self.moves {
            let mut entry = identity_json(&moved.object.identity);
            let (from, to) = (name_json(&moved.from), name_json(&moved.to));
            entry.deep_merge(&literal!({"from": from, "to": to, "mayBePruned": moved.may_be_pruned}));
            moves.push(entry);
        }
        json.make_map().insert("kustomizations", parts);
        json.make_map().insert("moved", moves);
        json
    }
}

impl Diff {
    fn json(&self) -> Value {
        let names = |objects: &[Whole]| objects.iter().map(object_json).collect::<Value>();
        let changes: Value = self.changes.iter().map(group_json).collect();
        let mut replaced = Vec::new();
        for (former, current) in &self.replaced {
            let mut entry = identity_json(current);
            entry.make_map().insert("formerName", former.name.clone());
            replaced.push(entry);
        }
        literal!({
            "added": names(&self.added),
            "deleted": names(&self.deleted),
            "leftBehind": names(&self.left_behind),
            "replaced": replaced,
            "changes": changes,
            "changed": self.changed,
            "unchanged": self.unchanged,
        })
    }
}

fn group_json(group: &Group) -> Value {
    let mut objects = Vec::new();
    for (object, path) in &group.objects {
        let mut object = object_json(object);
        object.make_map().insert("path", path.as_str());
        objects.push(object);
    }
    let mut json = literal!(group.change);
    json.make_map().insert("objects", objects);
    json
}

fn object_json(object: &Whole) -> Value {
    let mut json = identity_json(&object.identity);
    let fields = json.make_map();
    if let Some((kind, group, name)) = annotations::parent_of(&object.value) {
        fields.insert("parent", literal!({"group": group, "kind": kind, "name": name}));
    }
    if let Some(file) = &object.file {
        fields.insert("file", file.as_str());
    }
    if let Some(shown) = &object.shown {
        fields.insert("object", Value::clone(shown));
    }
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
