//! A parent stays in the hydrated tree if kustomize fails unless a patch or a replacement finds it.

use crate::data::value::Value;
use crate::k8s::Object;
use crate::k8s::annotations::{HANDLED, LOCAL_CONFIG};

/// Returns the parent with the marks that keep Flux from applying it, and us from expanding it again.
pub fn marked(parent: &Value) -> Value {
    let mut marked = parent.clone();
    for key in [LOCAL_CONFIG, HANDLED] {
        marked.map_at(&["metadata", "annotations"]).insert(key, "true");
    }
    marked
}

pub fn is_marked(object: &Object) -> bool {
    object.annotation(HANDLED).is_some() && object.is_local_config()
}
