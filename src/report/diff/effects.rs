//! What a changed field means to a cluster, and what of it may be shown.

use super::{Change, Difference};
use crate::data::value::{Step, Value};
use crate::k8s::group_of;

const MASK: &str = "(secret)";
const POD_TEMPLATE: &str = "spec.template";

/// Fields that the API server refuses to change, by kind.
const IMMUTABLE: &[(&str, &[&str])] = &[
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

fn is_under(label: &str, field: &str) -> bool {
    label.strip_prefix(field).is_some_and(|rest| rest.is_empty() || rest.starts_with(['.', '[', ' ']))
}

pub(super) fn describe(difference: &Difference, before: &Value, after: &Value, openapi: Option<&Value>) -> Change {
    let (kind, label) = (after["kind"].text(), difference.label.as_str());
    let group = group_of(after["apiVersion"].text());
    let is_builtin = crate::k8s::builtin_scope(group, "").is_some();
    let is_payload = ["data", "stringData", "binaryData"].iter().any(|field| is_under(label, field));
    // Several tools keep a JSON copy of a whole Secret in an annotation.
    let is_secret = |value: &Value| {
        kind == "Secret" && is_builtin && (is_payload || is_under(label, "metadata") && value.to_string().contains('{'))
    };
    let shown =
        |value: &Option<Value>| value.as_ref().map(|value| if is_secret(value) { MASK.into() } else { value.clone() });
    let is_listed =
        IMMUTABLE.iter().any(|(own, fields)| *own == kind && fields.iter().any(|field| is_under(label, field)));
    let is_frozen = before["immutable"] == Value::Bool(true) && (is_payload || label == "immutable");
    let is_pod_spec =
        kind == "Pod" && is_under(label, "spec") && !label.ends_with(".image") && !is_under(label, "spec.tolerations");
    let runs_pods =
        matches!((group, kind), ("apps", "Deployment" | "StatefulSet" | "DaemonSet") | ("argoproj.io", "Rollout"));
    Change {
        kind: kind.to_owned(),
        field: shorten(label, after),
        old: shown(&difference.old),
        new: shown(&difference.new),
        restarts: runs_pods
            && is_under(label, POD_TEMPLATE)
            && after["spec"]["updateStrategy"]["type"].text() != "OnDelete",
        immutable: is_builtin && (is_listed || is_frozen || is_pod_spec)
            || openapi.is_some_and(|openapi| is_declared_immutable(openapi, difference)),
    }
}

fn is_declared_immutable(openapi: &Value, difference: &Difference) -> bool {
    let mut schemas = difference.path.steps().iter().scan(openapi, |schema, step| {
        *schema = match step {
            Step::Key(key) => schema["properties"].get(key).or(schema.get("additionalProperties"))?,
            Step::Index(_) => schema.get("items")?,
        };
        Some(*schema)
    });
    let forbids_change =
        |rule: &Value| matches!(rule["rule"].text().replace(' ', "").as_str(), "self==oldSelf" | "oldSelf==self");
    schemas.any(|schema| schema["x-kubernetes-validations"].items().iter().any(forbids_change))
}

/// Inside a container, the long way there says nothing, and its name matters only if there are several.
fn shorten(label: &str, object: &Value) -> String {
    let Some((name, field)) =
        label.strip_prefix("spec.template.spec.containers[").and_then(|rest| rest.split_once("]."))
    else {
        return label.to_owned();
    };
    let field = field.strip_prefix("resources.").unwrap_or(field);
    if object["spec"]["template"]["spec"]["containers"].items().len() > 1 {
        format!("containers[{name}].{field}")
    } else {
        field.to_owned()
    }
}
