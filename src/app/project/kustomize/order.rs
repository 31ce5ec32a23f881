//! The order in which kustomize prints objects by default, which it calls the legacy order.

use crate::k8s::Object;

const FIRST_KINDS: [&str; 22] = [
    "Namespace",
    "ResourceQuota",
    "StorageClass",
    "CustomResourceDefinition",
    "ServiceAccount",
    "PodSecurityPolicy",
    "Role",
    "ClusterRole",
    "RoleBinding",
    "ClusterRoleBinding",
    "ConfigMap",
    "Secret",
    "Endpoints",
    "Service",
    "LimitRange",
    "PriorityClass",
    "PersistentVolume",
    "PersistentVolumeClaim",
    "Deployment",
    "StatefulSet",
    "CronJob",
    "PodDisruptionBudget",
];
const LAST_KINDS: [&str; 2] = ["MutatingWebhookConfiguration", "ValidatingWebhookConfiguration"];

pub fn sort_as_kustomize(objects: &mut [Object]) {
    objects.sort_by_cached_key(|object| {
        // kustomize compares joined text, in which `~` puts an empty group or namespace last.
        let (group, version) = object.api_version().split_once('/').unwrap_or(("~", object.api_version()));
        let namespace = if object.namespace().is_empty() { "~" } else { object.namespace() };
        (rank(object), format!("{group}_{version}_{}", object.kind()), format!("{namespace}|{}", object.name()))
    });
}

fn rank(object: &Object) -> usize {
    // The core Namespace comes before any other kind of that name.
    if object.is("", "Namespace") {
        return 0;
    }
    if let Some(position) = FIRST_KINDS.iter().position(|kind| *kind == object.kind()) {
        return 1 + position;
    }
    let other_kinds = 1 + FIRST_KINDS.len();
    match LAST_KINDS.iter().position(|kind| *kind == object.kind()) {
        Some(position) => other_kinds + 1 + position,
        None => other_kinds,
    }
}
