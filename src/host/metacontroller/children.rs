//! What may be returned as a child, and how an existing one is returned unchanged.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use foldhash::{HashSet, HashSetExt};

use super::conditions::NotReady;
use super::{Reconcile, snapshot};
use crate::data::value::{Map, Value};
use crate::expand::Child;
use crate::k8s::{Identity, Scope, group_of};

const LAST_APPLIED: &str = "metacontroller.k8s.io/last-applied-configuration";

/// Kinds that do work when they are created.
pub fn is_run_once(api_version: &str, kind: &str) -> bool {
    matches!(
        (group_of(api_version), kind),
        ("batch", "Job") | ("", "Pod") | ("argoproj.io", "Workflow") | ("tekton.dev", "PipelineRun" | "TaskRun")
    )
}

pub(super) fn runs_once(child: &Value) -> bool {
    is_run_once(child["apiVersion"].text(), child["kind"].text())
}

/// A fresh expansion as Metacontroller should get it.
pub(super) fn admit(sync: &Reconcile<'_>, children: &[Child<'_>]) -> Result<Vec<Value>, NotReady> {
    let (declared, mut seen) =
        (sync.hook.catalog.live_child_kinds(sync.definition), HashSet::with_capacity(children.len()));
    let admit = |child: &Child<'_>| {
        let (value, identity) = (with_encoded_data(child.value.clone()), Identity::of(&child.value));
        if !declared.iter().any(|own| own.kind == identity.kind && own.api_version == value["apiVersion"].text()) {
            return Err(refusal(&value, "is not among the definition's `childKinds`"));
        }
        confine(sync, &value)?;
        if snapshot::is_snapshot(&value) || !seen.insert(identity) {
            return Err(refusal(&value, "comes out twice, or poses as a snapshot"));
        }
        // The size at which it may not fit is found without writing out every child.
        if 6 * child.size > sync.hook.max_child_bytes {
            check_size(sync, &value)?;
        }
        Ok(value)
    };
    children.iter().filter(|child| !crate::k8s::is_local_config(&child.value)).map(admit).collect()
}

fn refusal(child: &Value, fault: &str) -> NotReady {
    NotReady::failure("ChildRefused", format!("{} of {} {fault}", Identity::of(child), child["apiVersion"].text()))
}

/// Metacontroller may do anything, so this is all that keeps a parent inside its namespace.
pub(super) fn confine(sync: &Reconcile<'_>, child: &Value) -> Result<(), NotReady> {
    let (namespace, identity) = (sync.parent.value["metadata"]["namespace"].text(), Identity::of(child));
    let is_cluster_scoped = sync.hook.catalog.scope(&identity.group, &identity.kind) == Some(Scope::Cluster);
    if !namespace.is_empty() && (is_cluster_scoped || identity.namespace != namespace) {
        Err(refusal(child, "is outside its parent's namespace"))
    } else if !sync.observed.is_declared(child) {
        Err(refusal(child, "is not among the controller's child resources; apply the output of `install` again"))
    } else {
        Ok(())
    }
}

/// Metacontroller copies each child into an annotation of its own, which holds 256 KiB.
pub(super) fn check_size(sync: &Reconcile<'_>, child: &Value) -> Result<(), NotReady> {
    let json = child.to_string();
    let size = json.len() + 5 * json.matches(['<', '>', '&']).count();
    if size > sync.hook.max_child_bytes {
        return Err(refusal(child, &format!("has {size} bytes, past the limit of {}", sync.hook.max_child_bytes)));
    }
    Ok(())
}

/// `stringData` never matches what is stored, so the Secret would be updated for ever.
fn with_encoded_data(mut child: Value) -> Value {
    if child["kind"].text() == "Secret" && child["apiVersion"].text() == "v1" {
        for (key, text) in child.make_map().remove("stringData").unwrap_or_default().entries() {
            child.map_at(&["data"]).insert(key, STANDARD.encode(text.text()));
        }
    }
    child
}

/// An observed child in a form that causes no update: what was last applied, or else what it is now.
pub(super) fn as_it_is(observed: &Value) -> Value {
    let applied = serde_json::from_str::<Value>(observed["metadata"]["annotations"][LAST_APPLIED].text()).ok();
    let is_current =
        |applied: &Value| applied["apiVersion"] == observed["apiVersion"] && applied["kind"] == observed["kind"];
    let mut child = applied.filter(is_current).unwrap_or_else(|| observed.clone());
    let mut metadata = Map::new();
    for (source, keys) in [(observed, ["name", "namespace"]), (&child, ["labels", "annotations"])] {
        keys.into_iter()
            .filter_map(|key| Some((key, source["metadata"].get(key)?)))
            .for_each(|(key, value)| metadata.insert(key, value.clone()));
    }
    metadata
        .get_mut("annotations")
        .and_then(Value::as_map_mut)
        .into_iter()
        .for_each(|notes| _ = notes.remove(LAST_APPLIED));
    child.make_map().insert("metadata", metadata);
    child.make_map().remove("status");
    child
}

/// Adds each observed child that is `wanted` and not yet among `children`.
pub(super) fn keep_the_rest<'a>(
    children: &mut Vec<Value>,
    observed: impl Iterator<Item = &'a Value>,
    wanted: impl Fn(&Value) -> bool,
) {
    let present: HashSet<Identity> = children.iter().map(Identity::of).collect();
    children.extend(observed.filter(|child| wanted(child) && !present.contains(&Identity::of(child))).map(as_it_is));
}
