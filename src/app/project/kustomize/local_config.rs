//! kustomize drops local configuration at the end of a build, in silence. These keep it in sight.

use crate::data::value::{Value, literal};
use crate::k8s::annotations::{self, LOCAL_CONFIG};

const RENAMED: &str = "krm-expand.dev/local-config";

/// Returns the config of a transformer that renames the annotation. It must be the last step of the build.
pub fn show_local_config() -> Value {
    let pointer = |key: &str| format!("/metadata/annotations/{}", key.replace('/', "~1"));
    let rename = literal!([{"op": "move", "from": pointer(LOCAL_CONFIG), "path": pointer(RENAMED)}]);
    literal!({
        "apiVersion": "builtin",
        "kind": "PatchTransformer",
        "metadata": {"name": "show-local-config"},
        "target": {"annotationSelector": format!("{LOCAL_CONFIG},{LOCAL_CONFIG}!=false")},
        "patch": rename.to_string(),
    })
}

/// Gives an object of the output its annotation back. Returns whether it has changed.
pub fn restore_local_config(object: &mut Value) -> bool {
    let Some(mark) = object["metadata"]["annotations"].get(RENAMED).cloned() else { return false };
    object.map_at(&["metadata", "annotations"]).insert(LOCAL_CONFIG, mark);
    annotations::remove(object, |key| key == RENAMED);
    true
}
