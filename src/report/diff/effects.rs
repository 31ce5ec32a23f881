//! What a changed field means to a cluster, and what of it may be shown.

use super::{Change, Difference};
use crate::data::value::{FieldPath, Step, Value};
use crate::k8s::{builtin_scope, group_of};

const MASK: &str = "(secret)";

/// Fields that the API server refuses to change, by kind.
const IMMUTABLE_FIELDS: &[(&str, &[&str])] = &[
    ("Deployment", &["spec.selector"]),
    ("ReplicaSet", &["spec.selector"]),
    ("DaemonSet", &["spec.selector"]),
    ("StatefulSet", &["spec.selector", "spec.serviceName", "spec.volumeClaimTemplates", "spec.podManagementPolicy"]),
    ("Job", &["spec.selector", "spec.template", "spec.completions", "spec.completionMode", "spec.podFailurePolicy"]),
    ("Service", &["spec.clusterIP", "spec.clusterIPs"]),
    (
        "PersistentVolumeClaim",
        &[
            "spec.accessModes",
            "spec.storageClassName",
            "spec.volumeMode",
            "spec.selector",
            "spec.volumeName",
            "spec.dataSource",
        ],
    ),
    ("Secret", &["type"]),
    ("RoleBinding", &["roleRef"]),
    ("ClusterRoleBinding", &["roleRef"]),
    ("ResourceQuota", &["spec.scopes"]),
    ("StorageClass", &["provisioner", "parameters", "reclaimPolicy", "volumeBindingMode"]),
    ("PriorityClass", &["value", "preemptionPolicy"]),
    ("IngressClass", &["spec.controller"]),
    ("CustomResourceDefinition", &["spec.scope", "spec.group", "spec.names.kind", "spec.names.plural"]),
];

/// Describes a difference between the objects `before` and `after`. `openapi` is the schema of a custom kind.
pub(super) fn describe(difference: &Difference, before: &Value, after: &Value, openapi: Option<&Value>) -> Change {
    let kind = after["kind"].text();
    let label = difference.label.as_str();
    let is_builtin = builtin_scope(group_of(after["apiVersion"].text()), "").is_some();

    let mut old = difference.old.clone();
    let mut new = difference.new.clone();
    if is_builtin && kind == "Secret" {
        old = old.map(|value| mask_in_secret(label, value));
        new = new.map(|value| mask_in_secret(label, value));
    }

    let immutable = (is_builtin && is_immutable_in_builtin_kind(kind, label, before))
        || openapi.is_some_and(|openapi| is_immutable_by_rule(openapi, &difference.path));
    let restarts = restarts_pods(label, after);
    Change { kind: kind.to_owned(), field: shorten(label, after), old, new, restarts, immutable }
}

/// Returns true if `label` names `field` or something inside it.
fn is_under(label: &str, field: &str) -> bool {
    label.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

/// Returns true if `label` names the data of a ConfigMap or Secret.
fn is_data(label: &str) -> bool {
    ["data", "stringData", "binaryData"].iter().any(|field| is_under(label, field))
}

/// Returns what may be shown of a value in a Secret.
fn mask_in_secret(label: &str, value: Value) -> Value {
    // Several tools keep a JSON copy of a whole Secret in an annotation.
    let may_be_copy = is_under(label, "metadata") && value.to_string().contains('{');
    if is_data(label) || may_be_copy { MASK.into() } else { value }
}

fn restarts_pods(label: &str, object: &Value) -> bool {
    let is_workload = matches!(
        (group_of(object["apiVersion"].text()), object["kind"].text()),
        ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout")
    );
    is_workload && is_under(label, "spec.template") && object["spec"]["updateStrategy"]["type"].text() != "OnDelete"
}

fn is_immutable_in_builtin_kind(kind: &str, label: &str, before: &Value) -> bool {
    for (listed_kind, fields) in IMMUTABLE_FIELDS {
        if *listed_kind == kind && fields.iter().any(|field| is_under(label, field)) {
            return true;
        }
    }
    // A ConfigMap or Secret can declare itself immutable, and cannot take that back.
    if before["immutable"] == Value::Bool(true) && (is_data(label) || label == "immutable") {
        return true;
    }
    // In the spec of a Pod, only the images and the tolerations may change.
    kind == "Pod" && is_under(label, "spec") && !label.ends_with(".image") && !is_under(label, "spec.tolerations")
}

/// Returns true if the field, or one that contains it, has the validation rule `self == oldSelf`.
fn is_immutable_by_rule(openapi: &Value, path: &FieldPath) -> bool {
    let mut schema = openapi;
    for step in path.steps() {
        let inner = match step {
            Step::Key(key) => schema["properties"].get(key).or(schema.get("additionalProperties")),
            Step::Index(_) => schema.get("items"),
        };
        let Some(inner) = inner else { return false };
        schema = inner;
        for validation in schema["x-kubernetes-validations"].items() {
            let rule = validation["rule"].text().replace(' ', "");
            if rule == "self==oldSelf" || rule == "oldSelf==self" {
                return true;
            }
        }
    }
    false
}

/// Leaves out the path that leads to a container. The container's name stays only if the pod has several.
fn shorten(label: &str, object: &Value) -> String {
    let Some(rest) = label.strip_prefix("spec.template.spec.containers[") else { return label.to_owned() };
    let Some((container, field)) = rest.split_once("].") else { return label.to_owned() };
    let field = field.strip_prefix("resources.").unwrap_or(field);
    if object["spec"]["template"]["spec"]["containers"].items().len() > 1 {
        format!("containers[{container}].{field}")
    } else {
        field.to_owned()
    }
}
