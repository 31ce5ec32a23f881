//! Finds a child that holds the namespace which its parent had when the function ran, though kustomize then set another.

use std::collections::{BTreeSet, HashMap};

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostics, FieldError};
use crate::expand::{Child, Piece, Session};
use crate::k8s::{Object, annotations};

/// `output` is what kustomize printed. `in_namespace` prepares the same call with all its objects in another namespace.
pub fn check(call: &Session, output: &[Object], in_namespace: impl Fn(&str) -> Option<Session>) -> Diagnostics {
    let mut by_parent: HashMap<&str, Vec<&Object>> = HashMap::new();
    for object in output {
        if let Some(parent) = object.annotation(annotations::PARENT) {
            by_parent.entry(parent).or_default().push(object);
        }
    }
    let final_children =
        |parent: &Object| by_parent.get(parent.identity().as_parent().as_str()).map_or(&[][..], Vec::as_slice);
    let new_namespaces = |parent: &Object| {
        let namespace = if parent.namespace().is_empty() { &call.config.default_namespace } else { parent.namespace() };
        let mut namespaces: BTreeSet<&str> = final_children(parent).iter().map(|child| child.namespace()).collect();
        namespaces.remove("");
        // With no namespace at all, a definition cannot have read one.
        if namespace.is_empty() || namespaces.contains(namespace) { BTreeSet::new() } else { namespaces }
    };

    let mut diagnostics = Diagnostics::default();
    let parents = call.objects().filter(|object| call.definition_of(object).is_some());
    let all_namespaces: BTreeSet<&str> = parents.flat_map(new_namespaces).collect();
    if all_namespaces.is_empty() {
        return diagnostics;
    }
    let as_run = expansions(call);
    for namespace in all_namespaces {
        let Some(moved_call) = in_namespace(namespace) else { continue };
        let as_moved = expansions(&moved_call);
        // The two lists are in step unless a parent fails in the other namespace.
        if as_moved.len() != as_run.len() {
            continue;
        }
        for ((parent, children), (_, moved_children)) in as_run.iter().zip(&as_moved) {
            if !new_namespaces(parent).contains(namespace) {
                continue;
            }
            for (child, moved) in children.iter().zip(moved_children) {
                // The definition has put it there itself.
                if child.value["metadata"]["namespace"].text() == namespace {
                    continue;
                }
                let is_its_output = |object: &&&Object| {
                    object.namespace() == namespace
                        && object.kind() == child.value["kind"].text()
                        && object.name().contains(child.value["metadata"]["name"].text())
                };
                let outputs = final_children(parent).iter().filter(is_its_output);
                let Some(output) = outputs.min_by_key(|object| object.name().len()) else { continue };
                if let Some(field) = stale_field(&child.value, &moved.value, &output.value, FieldPath::root()) {
                    let old = child.lineage.root().namespace();
                    let message =
                        format!("comes from the namespace `{old}`, but kustomize then moves it to `{namespace}`");
                    let hint = "set `namespace` before the function runs: in a base, or in the kustomization that \
                                lists the function under `transformers`";
                    diagnostics.push(child.blame(FieldError::new(field, message).hint(hint)));
                }
            }
        }
    }
    diagnostics
}

fn expansions(call: &Session) -> Vec<(&Object, Vec<Child<'_>>)> {
    let mut expansions = Vec::new();
    for piece in call.run(|_, children| children).pieces() {
        if let Piece::Children { parent, children } = piece {
            expansions.push((*parent, children.clone()));
        }
    }
    expansions
}

/// Returns a field that depends on the namespace, and that kustomize has not corrected.
fn stale_field(as_run: &Value, as_moved: &Value, output: &Value, path: FieldPath) -> Option<FieldPath> {
    if as_run == as_moved {
        return None;
    }
    for (key, value) in as_run.entries() {
        let (moved, output) = (&as_moved[key.as_str()], &output[key.as_str()]);
        if let Some(field) = stale_field(value, moved, output, path.key(key)) {
            return Some(field);
        }
    }
    for (index, ((item, moved), output)) in as_run.items().iter().zip(as_moved.items()).zip(output.items()).enumerate()
    {
        if let Some(field) = stale_field(item, moved, output, path.index(index)) {
            return Some(field);
        }
    }
    if output == as_run { Some(path) } else { None }
}
