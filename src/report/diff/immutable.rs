//! Tells which changes the API server refuses, so that the object must be deleted and created again.

use super::Difference;
use super::label::{Label, Part};
use super::stored::Versions;
use crate::data::value::{Step, Value};
use crate::k8s::{Quantity, builtin_scope, group_of};
use crate::lang::cel;

/// The fields that cannot change at all, by kind.
const IMMUTABLE_FIELDS: &[(&str, &[&str])] = &[
    ("Deployment", &["spec.selector"]),
    ("ReplicaSet", &["spec.selector"]),
    ("DaemonSet", &["spec.selector"]),
    ("StatefulSet", &["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"]),
    (
        "Job",
        &[
            "spec.selector",
            "spec.completionMode",
            "spec.podFailurePolicy",
            "spec.successPolicy",
            "spec.backoffLimitPerIndex",
            "spec.managedBy",
        ],
    ),
    (
        "PersistentVolume",
        &["spec.csi", "spec.nfs", "spec.hostPath", "spec.local", "spec.iscsi", "spec.fc", "spec.volumeMode"],
    ),
    ("Secret", &["type"]),
    ("RoleBinding", &["roleRef"]),
    ("ClusterRoleBinding", &["roleRef"]),
    ("ResourceQuota", &["spec.scopes"]),
    ("StorageClass", &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"]),
    ("PriorityClass", &["value", "preemptionPolicy"]),
    ("IngressClass", &["spec.controller"]),
    ("RuntimeClass", &["handler"]),
    ("EndpointSlice", &["addressType"]),
    ("CSIDriver", &["spec.attachRequired", "spec.volumeLifecycleModes"]),
    ("CustomResourceDefinition", &["spec.scope", "spec.group", "spec.names.kind", "spec.names.plural"]),
];

/// A Job that was created suspended may still change where its pods will run.
const MUTABLE_WHILE_SUSPENDED: [&str; 5] = [
    "spec.template.metadata",
    "spec.template.spec.nodeSelector",
    "spec.template.spec.tolerations",
    "spec.template.spec.schedulingGates",
    "spec.template.spec.affinity.nodeAffinity",
];

pub(super) fn is_refused(difference: &Difference, versions: &Versions<'_>) -> bool {
    if let Some(schema) = &versions.schema {
        return breaks_transition_rule(&schema.openapi, difference, versions);
    }
    let Versions { before, after, .. } = versions;
    if builtin_scope(group_of(after["apiVersion"].text()), "").is_none() {
        return false;
    }
    let kind = after["kind"].text();
    let label = &difference.label;
    let is_under_any = |fields: &[&str]| fields.iter().any(|field| label.is_under(field));
    if IMMUTABLE_FIELDS.iter().any(|(listed_kind, fields)| *listed_kind == kind && is_under_any(fields)) {
        return true;
    }
    let (old_spec, new_spec) = (&before["spec"], &after["spec"]);
    match kind {
        // Such an object can declare itself immutable, and cannot take that back.
        "ConfigMap" | "Secret" => {
            before["immutable"] == Value::Bool(true) && is_under_any(&["data", "stringData", "binaryData", "immutable"])
        }
        "Job" if label.is_under("spec.template") => {
            !(old_spec["suspend"] == Value::Bool(true) && is_under_any(&MUTABLE_WHILE_SUSPENDED))
        }
        "Job" if label.is("spec.completions") => {
            new_spec["completionMode"].text() != "Indexed" || new_spec["completions"] != new_spec["parallelism"]
        }
        "Service" => is_refused_in_service(label, old_spec, new_spec),
        "PersistentVolume" => label.is_under("spec.nodeAffinity") && old_spec.get("nodeAffinity").is_some(),
        "PersistentVolumeClaim" => is_refused_in_claim(label, old_spec, new_spec),
        "Pod" => is_refused_in_pod(difference),
        _ => false,
    }
}

fn is_refused_in_service(label: &Label, old_spec: &Value, new_spec: &Value) -> bool {
    let types = [old_spec["type"].text(), new_spec["type"].text()];
    if label.is_under("spec.clusterIP") || label.is_under("spec.clusterIPs") {
        return !types.contains(&"ExternalName");
    }
    label.is("spec.loadBalancerClass") && types == ["LoadBalancer"; 2]
}

/// A bound claim may grow.
fn is_refused_in_claim(label: &Label, old_spec: &Value, new_spec: &Value) -> bool {
    if label.is("spec.resources.requests.storage") {
        let size = |spec: &Value| Quantity::parse(spec["resources"]["requests"]["storage"].text());
        return size(new_spec) < size(old_spec);
    }
    if label.is("spec.volumeName") {
        return old_spec.get("volumeName").is_some();
    }
    label.is_under("spec") && !label.is("spec.volumeAttributesClassName")
}

fn is_refused_in_pod(difference: &Difference) -> bool {
    let label = &difference.label;
    if label.is_under("spec.tolerations") || label.is("spec.activeDeadlineSeconds") {
        // These may be added, and the deadline may be shortened.
        let is_shorter = difference
            .old
            .as_ref()
            .zip(difference.new.as_ref())
            .is_some_and(|(old, new)| new.as_int().is_some() && new.as_int() < old.as_int());
        return difference.old.is_some() && !is_shorter;
    }
    let in_containers = label.below("spec.containers").or(label.below("spec.initContainers"));
    let is_image = matches!(in_containers, Some([_, Part::Key(key)]) if key == "image");
    label.is_under("spec") && !is_image
}

/// Returns true if the field, or one that contains it, has the rule `self == oldSelf`. The server runs such a rule
/// only where both versions have a value.
fn breaks_transition_rule(openapi: &Value, difference: &Difference, versions: &Versions<'_>) -> bool {
    let steps = difference.path.steps();
    let mut schema = openapi;
    for (depth, step) in steps.iter().enumerate() {
        let inner = match step {
            Step::Key(key) => schema["properties"].get(key).or(schema.get("additionalProperties")),
            Step::Index(_) => schema.get("items"),
        };
        let Some(inner) = inner else { return false };
        schema = inner;
        let path = steps[..=depth].iter().cloned().collect();
        if versions.before.at(&path).is_none() || versions.after.at(&path).is_none() {
            return false;
        }
        for validation in schema["x-kubernetes-validations"].items() {
            if cel::forbids_any_change(validation["rule"].text()) {
                return true;
            }
        }
    }
    false
}
