//! The annotations that hosts and krm-expand itself put on objects.

use crate::value::Value;

/// On every child: the kind, group and name of the parent that the user wrote.
pub const PARENT: &str = "krm-expand.dev/parent";
/// The label of a ConfigMap whose keys are Starlark modules.
pub const MODULES_LABEL: &str = "krm-expand.dev/modules";
/// On such a ConfigMap: the kinds that its modules are for, where two packages use one module name.
pub const MODULES_FOR: &str = "krm-expand.dev/modules-for";
/// On a config that one call under kustomize has used, and left for the next.
pub const USED: &str = "krm-expand.dev/used";

pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
pub const FUNCTION: &str = "config.kubernetes.io/function";
pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const PATH: &str = "internal.config.kubernetes.io/path";
pub const INDEX: &str = "internal.config.kubernetes.io/index";
pub const PACKAGE_PATH: &str = "internal.config.kubernetes.io/package-path";
pub const SEQUENCE_INDENT: &str = "internal.config.kubernetes.io/seqindent";
pub const KPT_SELECTED: &str = "internal.config.k8s.io/kpt-resource-id";
pub const KUSTOMIZE_ID: &str = "kustomize.config.k8s.io/id";

/// Whether an annotation is a host's bookkeeping. A child that inherited one would vanish, or take
/// over its parent's place in a file.
pub fn belongs_to_host(key: &str) -> bool {
    key.starts_with("internal.config.k")
        || matches!(key, LOCAL_CONFIG | FUNCTION | ORIGIN | KUSTOMIZE_ID)
        || matches!(key, "config.kubernetes.io/path" | "config.kubernetes.io/index" | "config.k8s.io/id")
        || matches!(key, "config.k8s.io/function" | "alpha.config.kubernetes.io/transformations")
}

/// The object as it is on every host.
pub fn without_host_annotations(object: &Value) -> Value {
    let mut object = object.clone();
    if object["metadata"]["annotations"].entries().iter().any(|(key, _)| belongs_to_host(key)) {
        let annotations = object.map_at(&["metadata", "annotations"]);
        annotations.entries_mut().retain(|(key, _)| !belongs_to_host(key));
        if annotations.is_empty() {
            object.map_at(&["metadata"]).remove("annotations");
        }
    }
    object
}
