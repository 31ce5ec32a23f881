//! The annotations that hosts and krm-expand itself put on objects.

use crate::data::value::Value;

/// Every child has this annotation. It holds the kind, group and name of the parent that the user wrote.
pub const PARENT: &str = "krm-expand.dev/parent";
/// With this annotation, the guards treat an object as they treat a claim.
pub const PROTECT: &str = "krm-expand.dev/protect";
/// This label marks a ConfigMap whose keys are Starlark modules.
pub const MODULES_LABEL: &str = "krm-expand.dev/modules";
/// This annotation lists the kinds that such a ConfigMap's modules are for, in case two packages use one module name.
pub const MODULES_FOR: &str = "krm-expand.dev/modules-for";
/// This annotation tells `render` that a call of the function has expanded a parent or has left it on purpose.
/// `render` removes it again. A parent that stays in a hydrated tree has it too.
pub const HANDLED: &str = "krm-expand.dev/handled";

pub const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
pub const FUNCTION: &str = "config.kubernetes.io/function";
pub const ORIGIN: &str = "config.kubernetes.io/origin";
pub const TRANSFORMATIONS: &str = "alpha.config.kubernetes.io/transformations";
pub const PATH: &str = "internal.config.kubernetes.io/path";
pub const INDEX: &str = "internal.config.kubernetes.io/index";
pub const PACKAGE_PATH: &str = "internal.config.kubernetes.io/package-path";
pub const SEQUENCE_INDENT: &str = "internal.config.kubernetes.io/seqindent";
pub const PREVIOUS_NAMES: &str = "internal.config.kubernetes.io/previousNames";
pub const PREVIOUS_NAMESPACES: &str = "internal.config.kubernetes.io/previousNamespaces";
pub const KUSTOMIZE_ID: &str = "kustomize.config.k8s.io/id";
const NEEDS_HASH: &str = "kustomize.config.k8s.io/needs-hash";
pub const NEEDS_HASH_INTERNAL: &str = "internal.config.kubernetes.io/needsHashSuffix";

/// Makes kustomize add a hash to the name of a child that asks for one. It heeds the public annotation only on the
/// output of a generator.
pub fn pass_on_needs_hash(child: &mut Value) {
    if child["metadata"]["annotations"].get(NEEDS_HASH).is_none() {
        return;
    }
    let annotations = child.map_at(&["metadata", "annotations"]);
    if annotations.remove(NEEDS_HASH).is_some_and(|wanted| wanted.text().eq_ignore_ascii_case("true")) {
        annotations.insert(NEEDS_HASH_INTERNAL, "enabled");
    }
}

/// Any value but `false` protects, so that a slip in it errs on the safe side.
pub fn is_protected(object: &Value) -> bool {
    let mark = object["metadata"]["annotations"].get(PROTECT);
    mark.is_some_and(|value| value.as_bool() != Some(false) && value.text() != "false")
}

/// Returns the kind, the group and the name of the parent that a child names.
pub fn parent_of(child: &Value) -> Option<(&str, &str, &str)> {
    let (kind_and_group, name) = child["metadata"]["annotations"][PARENT].text().split_once('/')?;
    let (kind, group) = kind_and_group.split_once('.')?;
    Some((kind, group, name))
}

/// Returns true if a kpt step with `selectors` or `exclude` sent the object. kpt has had two names for that mark.
pub fn is_selected_by_kpt(object: &Value) -> bool {
    let names = ["internal.config.k8s.io/kpt-resource-id", "internal.config.kubernetes.io/kpt-resource-id"];
    let annotations = &object["metadata"]["annotations"];
    names.iter().any(|name| annotations.get(name).is_some())
}

/// Returns true if an annotation is a host's bookkeeping. A child that inherited one would vanish, or take
/// over its parent's place in a file.
pub fn belongs_to_host(key: &str) -> bool {
    key.starts_with("internal.config.k")
        || matches!(key, LOCAL_CONFIG | FUNCTION | ORIGIN | KUSTOMIZE_ID | HANDLED)
        || matches!(key, "config.kubernetes.io/path" | "config.kubernetes.io/index" | "config.k8s.io/id")
        || matches!(key, "config.k8s.io/function" | TRANSFORMATIONS)
}

/// Returns the object without any host's bookkeeping, so that it is the same on every host.
pub fn without_host_annotations(object: &Value) -> Value {
    let mut object = object.clone();
    remove(&mut object, belongs_to_host);
    object
}

/// Removes the annotations whose key `is_unwanted`, and the whole map if none is left.
pub fn remove(object: &mut Value, is_unwanted: impl Fn(&str) -> bool) {
    if object["metadata"]["annotations"].entries().iter().any(|(key, _)| is_unwanted(key)) {
        let annotations = object.map_at(&["metadata", "annotations"]);
        annotations.entries_mut().retain(|(key, _)| !is_unwanted(key));
        if annotations.is_empty() {
            object.map_at(&["metadata"]).remove("annotations");
        }
    }
}
