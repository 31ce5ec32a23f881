//! What is done for a parent that keeps its expansion, in each of the states that `state` lists.

use super::admit::{admit, check_size, confine};
use super::children::{self, unchanged};
use super::conditions::{self, NotReady, Reason};
use super::observed::Childless;
use super::reconcile::{Plan, Reconcile};
use super::record::{self, KeptPolicy, REFRESH, Record};
use super::snapshot::{self, KeptChild, Snapshot};
use super::state::Stored;
use super::{adoption, gate, launch, resource_ids, runs};
use crate::api::definition::Update;
use crate::engine::Phase;
use crate::expand::ParentOutcome;
use crate::k8s;

/// Expands the parent, and adds the snapshot to the plan. Returns why the parent is not ready.
pub fn store(sync: &Reconcile<'_>, plan: &mut Plan, name: &str) -> Result<NotReady, NotReady> {
    let snapshot = Snapshot {
        version: Some(snapshot::VERSION),
        definition: sync.hook.catalog.digest_of(sync.definition).to_owned(),
        generation: sync.metadata()["generation"].as_int(),
        spec_digest: Some(snapshot::spec_digest(&sync.parent.value)),
        children: expand_whole(sync)?,
    };
    let namespace = sync.metadata()["namespace"].as_str().unwrap_or(sync.hook.snapshot_namespace);
    let secret = snapshot
        .to_secret(name, namespace)
        .map_err(|error| NotReady::new(Reason::ExpansionFailed, error.to_string()))?;
    confine(sync, &secret)?;
    check_size(sync, &secret)?;

    // A snapshot without its ticket would look as if its runs had been started, so the ticket comes first.
    let needs_ticket = sync.update == Update::Never && snapshot.children.iter().any(KeptChild::needs_ticket);
    if needs_ticket && sync.observed.bookkeeping_secret(&snapshot::ticket_name(name)).is_none() {
        plan.children.push(snapshot::ticket(name, namespace));
    } else {
        plan.children.push(secret);
    }
    // The next sync says the same of a lone run, which saves a write to the status.
    let is_first_run = !plan.record.is_frozen() && !adoption::has_run_elsewhere(sync, &plan.record);
    match snapshot.lone_run() {
        Some(run) if run.has_gate && is_first_run => Ok(launch::not_started(&run.object)),
        _ => Ok(NotReady::new(Reason::Freezing, "the expansion is being stored")),
    }
}

/// Returns the children that the current definition would keep.
pub fn expand_whole(sync: &Reconcile<'_>) -> Result<Vec<KeptChild>, NotReady> {
    let result = sync.expand(&Childless(sync.observed), Phase::Freeze);
    let mut children = match result.outcome {
        ParentOutcome::Expanded(children) => children,
        ParentOutcome::Waiting { blocked, .. } => return Err(conditions::waiting(&blocked)),
        ParentOutcome::Failed | ParentOutcome::LeftForCluster => {
            return Err(conditions::expansion_failed(&result.diagnostics));
        }
    };
    children.retain(|child| !k8s::is_local_config(&child.value));
    let mut kept = Vec::new();
    for (child, object) in children.iter().zip(admit(sync, &children)?) {
        let has_gate = sync.update == Update::Never
            && runs::runs_once(&object)
            && gate::is_available(&object)
            && sync.is_updated_in_place(&object);
        kept.push(KeptChild { id: child.resource_id().unwrap_or_default().to_owned(), has_gate, object });
    }
    Ok(kept)
}

/// Asks for the snapshot's only child, held back. Returns why the parent is not ready.
pub fn create_lone_run(sync: &Reconcile<'_>, plan: &mut Plan, stored: &Stored<'_>) -> NotReady {
    let run = runs::from_snapshot(sync, &stored.snapshot.children[0].object, &stored.secret.identity.name);
    launch::create_held_back(sync, plan, run)
}

pub fn record(sync: &Reconcile<'_>, plan: &mut Plan, stored: &Stored<'_>) {
    let is_rerun = sync.update == Update::Never && plan.record.is_frozen();
    plan.record = Record {
        version: Some(record::VERSION),
        update: KeptPolicy::of(sync.update),
        definition: Some(stored.snapshot.definition.clone()),
        snapshot: Some(stored.secret.identity.name.to_string()),
        snapshot_digest: Some(snapshot::digest(stored.secret.whole())),
        generation: sync.metadata()["generation"].as_int(),
        refresh: Some(sync.parent.annotation(REFRESH).unwrap_or_default().to_owned()),
        adopted: plan.record.adopted && !is_rerun,
        baselines: std::mem::take(&mut plan.record.baselines),
        ..Record::default()
    };
}

pub fn serve(sync: &Reconcile<'_>, plan: &mut Plan, stored: &Stored<'_>) {
    let snapshot = &stored.snapshot;
    plan.children.push(unchanged(stored.secret));

    let ids = resource_ids::current(sync, snapshot);
    let report = sync.expand(sync.observed, Phase::StatusOnly { live: sync.live(), kept: &ids.members }).live;
    let mut unready = report.unready;
    let mut has_lost_sight = false;
    if let Some(identity) = &ids.unmatched {
        let message = format!("the definition no longer has the resource that made {identity}, so it cannot be judged");
        plan.report(Reason::DefinitionChanged, message);
        has_lost_sight = true;
    }

    for child in &snapshot.children {
        if sync.update != Update::Never || !runs::runs_once(&child.object) {
            children::add(sync, plan, child.object.clone());
        }
    }
    if sync.update == Update::Never {
        has_lost_sight |= launch::add_runs(sync, plan, snapshot, &ids.members, &mut unready);
        report_ignored_edit(sync, plan, snapshot);
    }
    plan.record.version = Some(record::VERSION);
    conditions::report_unready(plan, &unready);

    plan.status = report.status;
    if has_lost_sight {
        // What a run has reported stays in the status after it has been cleaned up.
        for (key, value) in sync.earlier_status().entries() {
            plan.status.make_map().insert(key, value.clone());
        }
    }
}

fn report_ignored_edit(sync: &Reconcile<'_>, plan: &mut Plan, snapshot: &Snapshot) {
    // A new default in the CRD changes only the spec, and an edit that has been undone changes only the generation.
    let is_edited = snapshot.generation.or(plan.record.generation) != sync.metadata()["generation"].as_int()
        && snapshot.spec_digest != Some(snapshot::spec_digest(&sync.parent.value));
    if is_edited && !sync.is_being_deleted() {
        let message = format!(
            "the spec has been edited, and `update: Never` keeps the first expansion. \
             To run again with the new spec, set the annotation {REFRESH} to a new value"
        );
        plan.report(Reason::SpecIgnored, message);
    }
}
