//! Starts the runs of a parent under `update: Never`, exactly once.
//!
//! A run is created held back, and is asked for until it is observed. Then its uid goes into the status, and once a
//! request shows that status, the run with that uid is released. So a run that is absent and not in the status has
//! never run, and one that is in the status is never asked for again. `ticket` starts the runs that have no gate.

use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::adoption::{self, ALREADY_RAN};
use super::children::{self, unchanged, unchanged_run};
use super::conditions::{NotReady, Reason};
use super::reconcile::{Plan, Reconcile};
use super::record::{Outcome, REFRESH, Record};
use super::request::ClusterObject;
use super::runs::{self, runs_once};
use super::snapshot::{KeptChild, Snapshot};
use super::{compare, gate, ticket, untouched};
use crate::data::value::{Str, Value};
use crate::k8s::Identity;

/// A release that takes less than this many seconds is not worth a write to the parent's status.
const USUAL_RELEASE_SECONDS: i64 = 300;

enum RunState<'a> {
    NotCreated,
    /// It is held back, and the status does not have its uid.
    HeldBack(&'a ClusterObject<'a>),
    /// It is held back, and the status has its uid.
    Recorded(&'a ClusterObject<'a>),
    Started(&'a ClusterObject<'a>),
    /// It may have run, and is not there. An object that is held back in its place is deleted.
    Gone,
}

impl<'a> RunState<'a> {
    fn of(sync: &Reconcile<'a>, record: &Record, kept: &KeptChild) -> RunState<'a> {
        let identity = Identity::of(&kept.object);
        let name = identity.to_string();
        let is_started = record.started.contains(&name) || adoption::has_run_elsewhere(sync, record);
        let when_absent = if kept.has_gate && !is_started { RunState::NotCreated } else { RunState::Gone };
        let Some(run) = sync.observed.child(&identity) else { return when_absent };
        if !gate::is_held(run) || runs::outcome(run.whole()).is_some() {
            return RunState::Started(run);
        }
        match record.uids.get(&name) {
            Some(uid) if uid == run.uid() => RunState::Recorded(run),
            None if run.annotation(compare::ORIGIN) == record.snapshot.as_deref() => RunState::HeldBack(run),
            _ => when_absent,
        }
    }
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
    let is_ticket_used_now = ticket::start_runs(sync, plan, snapshot);
    let snapshot_name = plan.record.snapshot.clone().unwrap_or_default();
    let mut members_per_id: BTreeMap<&str, usize> = BTreeMap::new();
    for (id, _) in members {
        *members_per_id.entry(id).or_default() += 1;
    }
    let mut remaining_ids = BTreeSet::new();
    let mut is_any_gone = false;
    for (kept, (id, identity)) in snapshot.children.iter().zip(members) {
        if !runs_once(&kept.object) || (is_ticket_used_now && kept.needs_ticket()) {
            remaining_ids.insert(id.as_str());
            continue;
        }
        let wanted = runs::from_snapshot(sync, &kept.object, &snapshot_name);
        match RunState::of(sync, &plan.record, kept) {
            RunState::NotCreated => {
                let obstacle = create_held_back(sync, plan, wanted);
                plan.obstacles.push(obstacle);
            }
            RunState::HeldBack(run) => {
                note_start(plan, run);
                plan.children.push(unchanged_run(run, &wanted));
                plan.obstacles.push(not_released(sync, run));
            }
            RunState::Recorded(run) => release(sync, plan, run, &wanted),
            RunState::Started(run) => {
                // In a collection, it may be another member that is not ready.
                let is_unready =
                    members_per_id[id.as_str()] == 1 && unready.iter().any(|unready| id == unready.as_str());
                keep(plan, run, &wanted, is_unready);
            }
            RunState::Gone => {
                is_any_gone = true;
                report_gone(sync, plan, kept, identity);
                continue;
            }
        }
        remaining_ids.insert(id.as_str());
    }
    if plan.record.adopted {
        let own: BTreeSet<&Identity> = members.iter().map(|(_, identity)| identity).collect();
        for child in &sync.observed.children {
            if runs_once(&child.head) && !own.contains(&child.identity) {
                plan.children.push(unchanged(child));
            }
        }
    }
    if is_any_gone {
        unready.retain(|id| remaining_ids.contains(id.as_str()));
    }
    is_any_gone
}

pub fn not_started(run: &Value) -> NotReady {
    let message = format!("{} has not run yet; it starts as soon as the cluster lets it be created", Identity::of(run));
    NotReady::new(Reason::NotStarted, message)
}

/// Asks for the run unless that is of no use, and returns why the parent is not ready.
pub fn create_held_back(sync: &Reconcile<'_>, plan: &mut Plan, mut run: Value) -> NotReady {
    if sync.is_being_deleted() {
        return NotReady::new(Reason::Deleting, "the parent is being deleted");
    }
    if let Err(refusal) = children::check_creation(sync, &run).and_then(|()| check_release(sync, &run)) {
        return refusal;
    }
    let obstacle = not_started(&run);
    gate::hold(&mut run);
    plan.children.push(run);
    obstacle
}

fn check_release(sync: &Reconcile<'_>, run: &Value) -> Result<(), NotReady> {
    if sync.is_updated_in_place(run) {
        return Ok(());
    }
    let message = format!(
        "{} has not run, and cannot be released, since the controller does not update its kind in place. \
         Apply the output of `install` again, or if the kind is no longer under `Never`, set {REFRESH} to a new value",
        Identity::of(run)
    );
    Err(NotReady::new(Reason::ChildRefused, message))
}

/// With a uid on record, no other object of that name is ever released.
fn note_start(plan: &mut Plan, run: &ClusterObject<'_>) {
    plan.record.started.insert(run.identity.to_string());
    plan.record.uids.entry(run.identity.to_string()).or_insert_with(|| run.uid().to_owned());
}

fn release(sync: &Reconcile<'_>, plan: &mut Plan, run: &ClusterObject<'_>, wanted: &Value) {
    let mut child = unchanged_run(run, wanted);
    if !sync.is_being_deleted() {
        gate::release(&mut child, run.whole(), sync.now);
        if children::is_applied_server_side(run) {
            untouched::forbid_creation(&mut child, run.whole());
        }
    }
    plan.children.push(child);
    plan.obstacles.push(not_released(sync, run));
}

fn not_released(sync: &Reconcile<'_>, run: &ClusterObject<'_>) -> NotReady {
    if let Err(refusal) = check_release(sync, &run.head) {
        return refusal;
    }
    let created = run.head["metadata"]["creationTimestamp"].text().parse::<Timestamp>().unwrap_or(sync.now);
    let is_overdue = sync.now.as_second() - created.as_second() > USUAL_RELEASE_SECONDS;
    let message = format!("{} has not run yet; it starts as soon as the cluster lets it be released", run.identity);
    NotReady::new(if is_overdue { Reason::NotStarted } else { Reason::Releasing }, message)
}

/// Returns an observed run unchanged, and records how it has ended.
fn keep(plan: &mut Plan, run: &ClusterObject<'_>, wanted: &Value, is_unready: bool) {
    let name = run.identity.to_string();
    let origin = run.annotation(compare::ORIGIN);
    let is_from_snapshot = origin == plan.record.snapshot.as_deref();
    plan.children.push(if is_from_snapshot { unchanged_run(run, wanted) } else { unchanged(run) });
    note_start(plan, run);

    if !plan.record.adopted && origin.is_some() && !is_from_snapshot {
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

fn report_gone(sync: &Reconcile<'_>, plan: &mut Plan, kept: &KeptChild, identity: &Identity) {
    let name = identity.to_string();
    // Flux removes an annotation that kubectl has set, so what the user has vouched for goes into the status.
    if adoption::is_vouched_for(sync, &plan.record) {
        plan.record.started.insert(name.clone());
        plan.record.outcomes.entry(name.clone()).or_insert(Outcome::Succeeded);
    }
    let (reason, fault) = match plan.record.outcomes.get(&name) {
        Some(Outcome::Succeeded) => return,
        Some(Outcome::Failed) => (Reason::JobFailed, "failed, and has been deleted"),
        Some(Outcome::NotReady) => (Reason::NotReady, "was deleted before it was ready"),
        None if plan.record.adopted => (Reason::RunUnknown, "may have run before this hook took over"),
        None if kept.has_gate => (Reason::RunUnknown, "was created, and was deleted before it was seen to end"),
        None => (Reason::RunUnknown, "is not there: it could not be created, or was deleted before it was seen to end"),
    };
    let mut advice = format!("It is not started again unless you set the annotation {REFRESH} to a new value");
    if reason == Reason::RunUnknown {
        advice += &format!(". If it has succeeded, set {ALREADY_RAN} to \"true\"");
    }
    plan.report(reason, format!("{identity} {fault}. {advice}"));
}
