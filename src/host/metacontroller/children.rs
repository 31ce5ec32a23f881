//! Puts the children into a response, so that Metacontroller changes what should change and nothing else.

use foldhash::HashSet;

use super::admit::confine;
use super::conditions::{NotReady, Reason};
use super::observed::Observed;
use super::reconcile::{Plan, Reconcile};
use super::request::ClusterObject;
use super::{compare, gate, runs, untouched};
use crate::api::definition::UpdateMethod;
use crate::data::value::{Map, Value};
use crate::k8s::{Identity, annotations};

/// Under dynamic apply, Metacontroller writes this annotation together with each change to a child.
pub const LAST_APPLIED: &str = "metacontroller.k8s.io/last-applied-configuration";
/// Metacontroller gives each child this label, with the uid of its parent.
pub const CONTROLLER_UID: &str = "controller-uid";

/// Adds a wanted child to the plan, and reports it if the cluster does not yet have it in that form.
pub fn add(sync: &Reconcile<'_>, plan: &mut Plan, mut child: Value) {
    remove_copied_marks(sync, &mut child);
    let identity = Identity::of(&child);
    let method = sync.method_of(&child);
    let Some(observed) = sync.observed.child(&identity) else {
        if let Err(refusal) = check_creation(sync, &child) {
            return plan.obstacles.push(refusal);
        }
        if !matches!(method, UpdateMethod::InPlace | UpdateMethod::OnDelete) {
            mark_with_digest(&mut child);
        }
        return add_new(plan, child);
    };

    if observed.is_being_deleted() {
        plan.report(Reason::Creating, format!("{identity} is being deleted"));
    }
    // A kept child may be of an older version. Under that version it would look omitted, and be deleted.
    if observed.head["apiVersion"] != child["apiVersion"] {
        return plan.children.push(unchanged(observed));
    }
    // A child that another hook has made is not updated just to gain our annotation.
    if observed.annotation(annotations::PARENT).is_none() {
        remove_metadata_entry(&mut child, "annotations", annotations::PARENT);
    }
    if sync.is_recreated_by_hook(&child) {
        return runs::keep_or_replace(sync, plan, &child, observed);
    }
    let difference = compare::difference(&child, observed);
    if let Some(part) = &difference {
        if method == UpdateMethod::OnDelete {
            plan.report(Reason::Outdated, format!("{identity} differs in {part}; delete it to get the new one"));
        } else {
            let message = format!("{identity} does not have the wanted {part} yet, or the update was refused");
            plan.report(Reason::Updating, message);
        }
    }
    if method == UpdateMethod::RollingInPlace {
        // A child is not updated just to gain the digest.
        if difference.is_some() || observed.annotation(compare::ORIGIN).is_some() {
            mark_with_digest(&mut child);
        }
        if difference.is_some() {
            return plan.rolling_updates.push(child);
        }
    }
    plan.children.push(child);
}

fn mark_with_digest(child: &mut Value) {
    let digest = compare::digest(child);
    compare::mark(child, &digest);
}

/// Fails for a child that Metacontroller would never observe, or that has the name of someone else's object. A
/// server-side apply would take that object over.
pub fn check_creation(sync: &Reconcile<'_>, child: &Value) -> Result<(), NotReady> {
    confine(sync, child)?;
    let identity = Identity::of(child);
    if sync.observed.is_taken(&identity) {
        return Err(NotReady::new(
            Reason::NameTaken,
            format!("{identity} belongs to someone else, and is left as it is"),
        ));
    }
    Ok(())
}

/// Adds a child that has not been observed. The status is written even if creating it fails, so it is not ready.
pub fn add_new(plan: &mut Plan, child: Value) {
    plan.report(Reason::Creating, format!("{} does not exist yet, or belongs to someone else", Identity::of(&child)));
    plan.children.push(child);
}

/// Adds each observed child that the plan neither has nor has superseded, so that it is not deleted.
pub fn keep_all_others(plan: &mut Plan, observed: &Observed<'_>) {
    let mut decided: HashSet<Identity> = plan.children.iter().chain(&plan.rolling_updates).map(Identity::of).collect();
    decided.extend(plan.superseded.iter().cloned());
    for child in observed.children.iter().chain(&observed.bookkeeping) {
        if !decided.contains(&child.identity) {
            plan.children.push(unchanged(child));
        }
    }
}

/// Returns what Metacontroller was last asked to apply. That is unknown under server-side apply.
pub fn last_applied(observed: &ClusterObject<'_>) -> Option<Value> {
    let applied: Value = serde_json::from_str(observed.annotation(LAST_APPLIED)?).ok()?;
    let is_same_kind = applied["apiVersion"] == observed.head["apiVersion"] && applied["kind"] == observed.head["kind"];
    if is_same_kind { Some(applied) } else { None }
}

pub fn is_applied_server_side(observed: &ClusterObject<'_>) -> bool {
    observed.annotation(LAST_APPLIED).is_none()
}

/// Returns an observed child in a form that causes no update: what was last applied, or else what it is now.
pub fn unchanged(observed: &ClusterObject<'_>) -> Value {
    if runs::runs_once(&observed.head) {
        return unchanged_run(observed, observed.whole());
    }
    as_child(last_applied(observed).unwrap_or_else(|| observed.whole().clone()), observed)
}

/// Returns an observed run in a form that changes nothing in it. `applied` has the fields that were applied to it.
pub fn unchanged_run(observed: &ClusterObject<'_>, applied: &Value) -> Value {
    let mut applied = last_applied(observed).unwrap_or_else(|| applied.clone());
    if observed.annotation(gate::HELD).is_some() {
        gate::hold(&mut applied);
    }
    let mut run = as_child(untouched::project(observed.whole(), &applied), observed);
    if is_applied_server_side(observed) && !gate::is_held(observed) {
        untouched::forbid_creation(&mut run, observed.whole());
    }
    run
}

/// Leaves out of an object what the cluster has written about it.
fn as_child(mut child: Value, observed: &ClusterObject<'_>) -> Value {
    let mut metadata = Map::new();
    for (source, keys) in [(&observed.head, ["name", "namespace"]), (&child, ["labels", "annotations"])] {
        for key in keys {
            if let Some(value) = source["metadata"].get(key) {
                metadata.insert(key, value.clone());
            }
        }
    }
    child.make_map().insert("metadata", metadata);
    child.make_map().remove("status");
    remove_metadata_entry(&mut child, "annotations", LAST_APPLIED);
    child
}

/// Removes what Metacontroller has put on a parent that is itself a child, and a template has copied from there.
pub fn remove_copied_marks(sync: &Reconcile<'_>, child: &mut Value) {
    remove_metadata_entry(child, "annotations", LAST_APPLIED);
    if child["metadata"]["labels"][CONTROLLER_UID] != sync.metadata()["uid"] {
        remove_metadata_entry(child, "labels", CONTROLLER_UID);
    }
    // Kubernetes has a label of that name for a Job's pods, and refuses a Job that gives it another value.
    let Some(copied) = sync.metadata()["labels"].get(CONTROLLER_UID) else { return };
    let path: &[&str] = match (child["apiVersion"].text(), child["kind"].text()) {
        ("batch/v1", "Job") => &["spec", "template"],
        ("batch/v1", "CronJob") => &["spec", "jobTemplate", "spec", "template"],
        _ => return,
    };
    if let Some(template) = path.iter().try_fold(child, |value, key| value.get_mut(key))
        && template["metadata"]["labels"][CONTROLLER_UID] == *copied
    {
        remove_metadata_entry(template, "labels", CONTROLLER_UID);
    }
}

/// Removes a label or an annotation, and its section if that leaves it empty.
pub fn remove_metadata_entry(object: &mut Value, section: &str, key: &str) {
    if object["metadata"][section].get(key).is_none() {
        return;
    }
    let entries = object.map_at(&["metadata", section]);
    entries.remove(key);
    if entries.is_empty() {
        object.map_at(&["metadata"]).remove(section);
    }
}
