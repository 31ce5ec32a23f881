//! Puts the children into a response, so that Metacontroller changes what should change and nothing else.

use foldhash::HashSet;

use super::conditions::Reason;
use super::observed::Observed;
use super::reconcile::{Plan, Reconcile};
use super::request::ClusterObject;
use super::{compare, runs};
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
    let Some(observed) = sync.observed.child(&identity) else {
        if sync.observed.is_taken(&identity) {
            return report_taken(plan, &identity);
        }
        if sync.is_recreated_by_hook(&child) {
            let digest = runs::digest(&child);
            runs::mark(&mut child, &digest);
        }
        return add_new(sync, plan, child);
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
        return runs::keep_or_replace(plan, &child, observed);
    }
    if let Some(field) = compare::difference(&child, observed) {
        if sync.method_of(&child) == UpdateMethod::OnDelete {
            plan.report(Reason::Outdated, format!("{identity} differs in {field}; delete it to get the new one"));
        } else {
            let message = format!("{identity} does not have the wanted {field} yet, or the update was refused");
            plan.report(Reason::Updating, message);
        }
    }
    plan.children.push(child);
}

/// Adds a child that has not been observed. The status is written even if creating it fails, so it is not ready.
pub fn add_new(sync: &Reconcile<'_>, plan: &mut Plan, child: Value) {
    if sync.observed.is_declared(&child) {
        let message = format!("{} does not exist yet, or belongs to someone else", Identity::of(&child));
        plan.report(Reason::Creating, message);
    }
    plan.children.push(child);
}

/// Reports a child that is held back, since server-side apply would take over the object that has its name.
pub fn report_taken(plan: &mut Plan, identity: &Identity) {
    plan.report(Reason::NameTaken, format!("{identity} belongs to someone else, and is left as it is"));
}

/// Adds each observed child that the plan neither has nor has superseded, so that it is not deleted.
pub fn keep_all_others(plan: &mut Plan, observed: &Observed<'_>) {
    let mut decided: HashSet<Identity> = plan.children.iter().map(Identity::of).collect();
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

/// Returns an observed child in a form that causes no update: what was last applied, or else what it is now.
pub fn unchanged(observed: &ClusterObject<'_>) -> Value {
    let mut child = last_applied(observed).unwrap_or_else(|| observed.whole().clone());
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
