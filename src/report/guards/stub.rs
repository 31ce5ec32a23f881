//! The part of an object that the guards look at.

use super::is_precious;
use crate::data::value::{Value, literal};
use crate::host::flux::{CLUSTER_ANNOTATION, is_flux_kustomization, pruning};
use crate::k8s::annotations;
use crate::report::diff::is_run_of_action;

/// Returns an object that the guards judge as they do this one, and that takes far less memory.
pub fn stub_of(object: &Value) -> Value {
    if is_run_of_action(object) {
        return object.clone();
    }
    let metadata = &object["metadata"];
    let mut stub = literal!({"apiVersion": object["apiVersion"], "kind": object["kind"], "metadata": {}});
    for field in ["name", "namespace"] {
        if let Some(value) = metadata.get(field) {
            stub.map_at(&["metadata"]).insert(field, value.clone());
        }
    }
    for section in ["labels", "annotations"] {
        for (key, value) in metadata[section].entries().iter().filter(|(key, _)| is_judged(key)) {
            stub.map_at(&["metadata", section]).insert(key, value.clone());
        }
    }
    let has_judged_spec = is_precious(object) && object["kind"].text() != "CustomResourceDefinition";
    if let Some(spec) = object.get("spec").filter(|_| has_judged_spec || is_flux_kustomization(object)) {
        stub.make_map().insert("spec", spec.clone());
    }
    stub
}

fn is_judged(key: &str) -> bool {
    let own = [annotations::PARENT, annotations::PROTECT, annotations::FUNCTION, CLUSTER_ANNOTATION];
    own.contains(&key) || pruning::is_mark(key) || key == "app.kubernetes.io/part-of"
}
