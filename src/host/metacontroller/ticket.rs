//! Starts the runs that have no gate, at most once.
//!
//! Such a run may finish and be deleted between two syncs, so its absence proves nothing. It is therefore asked for in
//! one response only, and that response leaves two traces:
//!
//! - It leaves out the *ticket*, an empty Secret that was created before the snapshot. Metacontroller deletes before
//!   it creates, so the ticket is gone even if Metacontroller stops just after it has created the run.
//! - It lists the run under `started` in the status, in case deleting the ticket fails or is not yet seen.
//!
//! A sync that sees either trace does not ask again. If creating the run has failed, the parent says `RunUnknown`.

use super::children::{self, unchanged};
use super::conditions::{self, Reason};
use super::reconcile::{Plan, Reconcile};
use super::record::Outcome;
use super::snapshot::{self, KeptChild, Snapshot};
use super::{adoption, runs};
use crate::k8s::Identity;

/// Asks for all the runs that have no gate, if that has never been done. Returns false if it is too late for that.
pub fn start_runs(sync: &Reconcile<'_>, plan: &mut Plan, snapshot: &Snapshot) -> bool {
    let wanted: Vec<&KeptChild> = snapshot.children.iter().filter(|child| child.needs_ticket()).collect();
    let identities: Vec<Identity> = wanted.iter().map(|run| Identity::of(&run.object)).collect();
    if plan.record.version.is_none() && snapshot.version.is_none() {
        migrate_from_version_1(sync, plan, &identities);
    }
    let name = plan.record.snapshot.clone().unwrap_or_default();
    let ticket = sync.observed.bookkeeping_secret(&snapshot::ticket_name(&name));
    let has_ticket = snapshot.version.is_none() || ticket.is_some_and(|ticket| !ticket.is_being_deleted());
    let has_started =
        |run: &Identity| plan.record.started.contains(&run.to_string()) || sync.observed.child(run).is_some();
    if !has_ticket
        || identities.iter().any(has_started)
        || adoption::has_run_elsewhere(sync, &plan.record)
        || sync.is_being_deleted()
    {
        return false;
    }

    // If one of the runs is sure not to be created, the ticket is saved for a later sync.
    if let Some(refusal) = wanted.iter().find_map(|run| children::check_creation(sync, &run.object).err()) {
        plan.obstacles.push(refusal);
        plan.children.extend(ticket.map(unchanged));
        return true;
    }
    for run in wanted {
        plan.record.started.insert(Identity::of(&run.object).to_string());
        children::add_new(plan, runs::from_snapshot(sync, &run.object, &name));
    }
    true
}

/// Version 1 asked for a run in every sync after the snapshot was recorded, and listed it only once it had been seen.
fn migrate_from_version_1(sync: &Reconcile<'_>, plan: &mut Plan, runs: &[Identity]) {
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
