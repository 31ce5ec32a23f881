//! Starts the runs of a parent under `update: Never`, at most once.
//!
//! A run may finish and be deleted between two syncs, so its absence proves nothing. It is therefore asked for in one
//! response only, and that response leaves two traces:
//!
//! - It leaves out the *ticket*, an empty Secret that was created with the snapshot. Metacontroller deletes before it
//!   creates, so the ticket is gone even if Metacontroller stops just after it has created the run.
//! - It lists the run under `started` in the status, in case deleting the ticket fails or is not yet seen.
//!
//! A sync that sees either trace does not ask again. If creating the run has failed, the parent says `RunUnknown`.

use std::collections::{BTreeMap, BTreeSet};

use super::admit::confine;
use super::children::{self, unchanged};
use super::conditions::{self, NotReady, Reason};
use super::kept::REFRESH;
use super::reconcile::{Plan, Reconcile};
use super::record::Outcome;
use super::runs::{self, runs_once};
use super::snapshot::{self, Snapshot};
use crate::data::value::{Str, Value};
use crate::k8s::Identity;

/// With this annotation, the user vouches that the parent's work has been done.
const ALREADY_RAN: &str = "krm-expand.dev/already-ran";
const RESTORED_BY_VELERO: &str = "velero.io/restore-name";

/// Whether a parent that is not yet frozen was served by another hook or policy, or has come from a backup.
pub fn has_run_elsewhere(sync: &Reconcile<'_>) -> bool {
    if let Some(record) = &sync.stored {
        return record.update.is_none() && record.definition.is_some();
    }
    let mut runs = sync.observed.children.iter().filter(|child| runs_once(&child.head));
    is_vouched_for(sync)
        || !sync.metadata()["labels"][RESTORED_BY_VELERO].is_null()
        || !sync.parent.value["status"]["observedGeneration"].is_null()
        || runs.any(|run| run.annotation(runs::ANNOTATION).is_none())
}

fn is_vouched_for(sync: &Reconcile<'_>) -> bool {
    sync.parent.annotation(ALREADY_RAN) == Some("true")
}

/// After a refresh, deletes the runs that did not come from the new snapshot. It fails until they are gone.
pub fn delete_earlier_runs(sync: &Reconcile<'_>, plan: &mut Plan, snapshot_name: &str) -> Result<(), NotReady> {
    for child in &sync.observed.children {
        if runs_once(&child.head) && child.annotation(runs::ANNOTATION) != Some(snapshot_name) {
            plan.superseded.push(child.identity.clone());
        }
    }
    if plan.superseded.is_empty() {
        return Ok(());
    }
    Err(NotReady::new(Reason::Restarting, "the earlier run is being deleted"))
}

/// Starts the snapshot's runs, or keeps and reports those that have been started. Returns whether any is gone.
///
/// `members` are the snapshot's children with their resource ids. `unready` lists the resources that do not meet
/// their `readyWhen`, and loses those whose runs are gone.
pub fn add_runs(
    sync: &Reconcile<'_>,
    plan: &mut Plan,
    snapshot: &Snapshot,
    members: &[(Str, Identity)],
    unready: &mut Vec<String>,
) -> bool {
    let wanted: Vec<&Value> =
        snapshot.children.iter().map(|child| &child.object).filter(|run| runs_once(run)).collect();
    let identities: BTreeSet<Identity> = wanted.iter().map(|run| Identity::of(run)).collect();
    if plan.record.version.is_none() && snapshot.version.is_none() {
        migrate_from_version_1(sync, plan, &identities);
    }
    if may_start(sync, plan, snapshot, &identities) {
        start(sync, plan, &wanted);
        return false;
    }

    let mut members_per_id: BTreeMap<&str, usize> = BTreeMap::new();
    for (id, _) in members {
        *members_per_id.entry(id).or_default() += 1;
    }
    let mut remaining_ids = BTreeSet::new();
    let mut is_any_gone = false;
    for (id, identity) in members {
        if identities.contains(identity) && sync.observed.child(identity).is_none() {
            is_any_gone = true;
            report_absent(sync, plan, identity);
            continue;
        }
        remaining_ids.insert(id.as_str());
        if identities.contains(identity) {
            // In a collection, it may be another member that is not ready.
            let is_unready = members_per_id[id.as_str()] == 1 && unready.iter().any(|unready| id == unready.as_str());
            keep(sync, plan, identity, is_unready);
        }
    }
    if plan.record.adopted {
        for child in &sync.observed.children {
            if runs_once(&child.head) && !identities.contains(&child.identity) {
                plan.children.push(unchanged(child));
            }
        }
    }
    if is_any_gone {
        unready.retain(|id| remaining_ids.contains(id.as_str()));
    }
    is_any_gone
}

/// Version 1 asked for a run in every sync after step 2, and recorded it only once it had been seen.
fn migrate_from_version_1(sync: &Reconcile<'_>, plan: &mut Plan, runs: &BTreeSet<Identity>) {
    let earlier_reason = conditions::earlier_reason(&sync.parent.value);
    if earlier_reason == Reason::Freezing.as_str() {
        return;
    }
    let was_ready = conditions::was_ready(&sync.parent.value);
    for identity in runs {
        plan.record.started.insert(identity.to_string());
        if was_ready && sync.observed.child(identity).is_none() {
            plan.record.outcomes.insert(identity.to_string(), Outcome::Succeeded);
        }
    }
}

fn may_start(sync: &Reconcile<'_>, plan: &Plan, snapshot: &Snapshot, runs: &BTreeSet<Identity>) -> bool {
    let ticket = sync.observed.bookkeeping_secret(&ticket_name(plan));
    let has_ticket = snapshot.version.is_none() || ticket.is_some_and(|ticket| !ticket.is_being_deleted());
    has_ticket
        && plan.record.started.is_empty()
        && !plan.record.adopted
        && !sync.is_being_deleted()
        && runs.iter().all(|identity| sync.observed.child(identity).is_none())
}

fn ticket_name(plan: &Plan) -> String {
    snapshot::ticket_name(plan.record.snapshot.as_deref().unwrap_or_default())
}

/// Asks for all runs at once. If one of them is sure not to be created, the ticket is saved for a later sync.
fn start(sync: &Reconcile<'_>, plan: &mut Plan, wanted: &[&Value]) {
    let earlier_obstacles = plan.obstacles.len();
    for run in wanted {
        let identity = Identity::of(run);
        if let Err(refusal) = confine(sync, run) {
            plan.obstacles.push(refusal);
        } else if sync.observed.is_taken(&identity) {
            children::report_taken(plan, &identity);
        }
    }
    if plan.obstacles.len() > earlier_obstacles {
        if let Some(ticket) = sync.observed.bookkeeping_secret(&ticket_name(plan)) {
            plan.children.push(unchanged(ticket));
        }
        return;
    }
    for run in wanted {
        let mut run = Value::clone(run);
        children::remove_copied_marks(sync, &mut run);
        runs::mark(&mut run, plan.record.snapshot.as_deref().unwrap_or_default());
        plan.record.started.insert(Identity::of(&run).to_string());
        children::add_new(sync, plan, run);
    }
}

/// Returns an observed run unchanged, and records how it has ended.
fn keep(sync: &Reconcile<'_>, plan: &mut Plan, identity: &Identity, is_unready: bool) {
    let Some(run) = sync.observed.child(identity) else { return };
    let name = identity.to_string();
    plan.children.push(unchanged(run));
    plan.record.started.insert(name.clone());

    let origin = run.annotation(runs::ANNOTATION);
    if !plan.record.adopted && origin.is_some() && origin != plan.record.snapshot.as_deref() {
        let message = format!("{name} is from before the last refresh. To run again, set {REFRESH} to a new value");
        return plan.report(Reason::Outdated, message);
    }
    match runs::outcome(run.whole()) {
        Some(Outcome::Succeeded) if is_unready => plan.record.outcomes.insert(name, Outcome::NotReady),
        Some(outcome) => plan.record.outcomes.insert(name, outcome),
        // A Workflow may be retried.
        None => plan.record.outcomes.remove(&name),
    };
}

fn report_absent(sync: &Reconcile<'_>, plan: &mut Plan, identity: &Identity) {
    // The annotation says nothing about a run that a refresh has asked for.
    let is_first_run = plan.record.adopted || plan.record.refresh.as_deref().is_none_or(str::is_empty);
    let (reason, fault) = match plan.record.outcomes.get(&identity.to_string()) {
        Some(Outcome::Succeeded) => return,
        Some(Outcome::Failed) => (Reason::JobFailed, "failed, and has been deleted"),
        Some(Outcome::NotReady) => (Reason::NotReady, "was deleted before it was ready"),
        None if is_vouched_for(sync) && is_first_run => return,
        None if plan.record.adopted => (Reason::RunUnknown, "may have run before this hook took over"),
        None => (Reason::RunUnknown, "is not there: it could not be created, or was deleted before it was seen to end"),
    };
    let advice = format!("It is not started again unless you set the annotation {REFRESH} to a new value");
    plan.report(reason, format!("{identity} {fault}. {advice}"));
}
