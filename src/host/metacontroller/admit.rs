//! What may be returned as a child.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use foldhash::{HashSet, HashSetExt};

use super::conditions::{NotReady, Reason};
use super::reconcile::Reconcile;
use super::snapshot;
use crate::data::value::Value;
use crate::expand::Child;
use crate::k8s::{self, Identity, Scope};

/// JSON needs at most this many bytes for one byte of text.
const MAX_ESCAPED_BYTES: usize = 6;

/// Checks a fresh expansion, and returns its children without the local-config ones.
pub fn admit(sync: &Reconcile<'_>, children: &[Child<'_>]) -> Result<Vec<Value>, NotReady> {
    let declared = sync.hook.catalog.live_child_kinds(sync.definition);
    let mut seen = HashSet::with_capacity(children.len());
    let mut admitted = Vec::with_capacity(children.len());
    for child in children {
        if k8s::is_local_config(&child.value) {
            continue;
        }
        let value = with_encoded_data(child.value.clone());
        let identity = Identity::of(&value);
        let api_version = value["apiVersion"].text();
        if !declared.iter().any(|kind| identity.kind == kind.kind.as_str() && kind.api_version == api_version) {
            return Err(refusal(&value, "is not among the definition's `childKinds`"));
        }
        confine(sync, &value)?;
        if snapshot::is_bookkeeping(&value) || !seen.insert(identity) {
            return Err(refusal(&value, "comes out twice, or poses as a snapshot"));
        }
        // A child that is sure to fit need not be written out to be measured.
        if MAX_ESCAPED_BYTES * child.size > sync.hook.max_child_bytes {
            check_size(sync, &value)?;
        }
        admitted.push(value);
    }
    Ok(admitted)
}

fn refusal(child: &Value, fault: &str) -> NotReady {
    NotReady::new(Reason::ChildRefused, format!("{} of {} {fault}", Identity::of(child), child["apiVersion"].text()))
}

/// Metacontroller may do anything, so this check is all that keeps a parent inside its namespace.
pub fn confine(sync: &Reconcile<'_>, child: &Value) -> Result<(), NotReady> {
    let namespace = sync.metadata()["namespace"].text();
    let identity = Identity::of(child);
    let is_cluster_scoped = sync.hook.catalog.scope(&identity.group, &identity.kind) == Some(Scope::Cluster);
    if !namespace.is_empty() && (is_cluster_scoped || identity.namespace != namespace) {
        return Err(refusal(child, "is outside its parent's namespace"));
    }
    if !sync.observed.is_declared(child) {
        return Err(refusal(
            child,
            "is not among the controller's child resources; list its kind in `childKinds`, and apply the output of `install` again",
        ));
    }
    Ok(())
}

/// Metacontroller copies each child into an annotation on it, and annotations hold 256 KiB.
pub fn check_size(sync: &Reconcile<'_>, child: &Value) -> Result<(), NotReady> {
    let json = child.to_string();
    // Go escapes these three characters.
    let size = json.len() + (MAX_ESCAPED_BYTES - 1) * json.matches(['<', '>', '&']).count();
    if size > sync.hook.max_child_bytes {
        return Err(refusal(child, &format!("has {size} bytes, past the limit of {}", sync.hook.max_child_bytes)));
    }
    Ok(())
}

/// Moves a Secret's `stringData` to `data`. It never matches what is stored, so the Secret would be updated for ever.
pub fn with_encoded_data(mut child: Value) -> Value {
    if child["kind"].text() == "Secret" && child["apiVersion"].text() == "v1" {
        for (key, text) in child.make_map().remove("stringData").unwrap_or_default().entries() {
            child.map_at(&["data"]).insert(key, STANDARD.encode(text.text()));
        }
    }
    child
}
