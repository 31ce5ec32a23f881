//! Parents that keep their expansion.
//!
//! Requests may be stale and responses may be lost, so it takes three syncs to get children:
//!
//! 1. The snapshot is returned. Its name is the same for every replica and definition, so the API server lets exactly
//!    one version of it be created.
//! 2. Once it is observed, its digest goes into the parent's status.
//! 3. Once that status is seen, the children come from the snapshot that has that digest.
//!
//! So no child comes from a snapshot that could still be replaced, and a missing snapshot after step 2 is a loss, not
//! a first sync. A lone run under `Never` has no sibling to disagree with, so it takes steps 2 and 3 in one sync.

use super::admit::{admit, check_size, confine};
use super::children::{self, unchanged};
use super::conditions::{self, NotReady, Reason};
use super::observed::Childless;
use super::reconcile::{Plan, Reconcile};
use super::record::{self, KeptPolicy, Record};
use super::request::ClusterObject;
use super::snapshot::{self, KeptChild, Snapshot};
use super::{launch, resource_ids, runs};
use crate::api::definition::Update;
use crate::data::encoding::sha256;
use crate::data::value::{Map, Value};
use crate::engine::Phase;
use crate::expand::ParentOutcome;
use crate::k8s;

/// A new value of this annotation asks for a fresh expansion.
pub const REFRESH: &str = "krm-expand.dev/refresh";

/// Returns the policy under which the parent's expansion was kept, while that expansion stands. It holds even if the
/// definition's own policy has changed since.
pub fn standing_policy(record: &Record, parent: &Value) -> Option<Update> {
    if !record.is_frozen() {
        return None;
    }
    let metadata = &parent["metadata"];
    let update = if record.update == Some(KeptPolicy::Never) { Update::Never } else { Update::OnParentChange };
    let refresh = metadata["annotations"][REFRESH].text();
    // Removing the annotation asks for nothing.
    let is_refreshed = !refresh.is_empty() && record.refresh.as_deref() != Some(refresh);
    let is_edited = update == Update::OnParentChange && record.generation != metadata["generation"].as_int();
    if (is_refreshed || is_edited) && metadata["deletionTimestamp"].is_null() { None } else { Some(update) }
}

pub fn plan(sync: &Reconcile<'_>) -> Plan {
    let mut plan = Plan::new(sync);
    if !plan.record.is_frozen() {
        plan.record.adopted |= sync.update == Update::Never && launch::has_run_elsewhere(sync);
        plan.record.update = KeptPolicy::of(sync.update);
    }
    if let Err(obstacle) = freeze_and_serve(sync, &mut plan) {
        children::keep_all_others(&mut plan, sync.observed);
        plan.status = earlier_status(sync).into();
        plan.obstacles.push(obstacle);
    }
    plan
}

/// Returns the fields that the definition has put in the status before.
fn earlier_status(sync: &Reconcile<'_>) -> Map {
    let mut status = sync.parent.value["status"].as_map().cloned().unwrap_or_default();
    for key in ["conditions", "expansion", "observedGeneration"] {
        status.remove(key);
    }
    status
}

/// After an `Err`, every child that the plan has not decided on is left as it is.
fn freeze_and_serve(sync: &Reconcile<'_>, plan: &mut Plan) -> Result<(), NotReady> {
    if standing_policy(&plan.record, &sync.parent.value).is_none() {
        freeze(sync, plan)?;
    }
    serve(sync, plan)
}

/// Takes step 1 or 2. It returns `Ok` only if step 3 may follow at once.
fn freeze(sync: &Reconcile<'_>, plan: &mut Plan) -> Result<(), NotReady> {
    if sync.is_being_deleted() {
        return Err(NotReady::new(Reason::Deleting, "the parent is being deleted"));
    }
    let refresh = sync.parent.annotation(REFRESH).unwrap_or_default();
    let generation = if sync.update == Update::Never { &Value::Null } else { &sync.metadata()["generation"] };
    let epoch = sha256(format!("{generation} {}", Value::from(refresh)));
    let mut name = format!("krm-expand-{}-{}", sync.metadata()["uid"].text(), &epoch[..10]);
    if sync.update == Update::Never && !plan.record.is_frozen() && sync.observed.bookkeeping_secret(&name).is_none() {
        // The annotation may have changed before any status was stored. A second snapshot would be a second run.
        if let Some(first) = sync.observed.bookkeeping.iter().find(|secret| open(secret).is_ok()) {
            name = first.identity.name.to_string();
        }
    }
    let Some(secret) = sync.observed.bookkeeping_secret(&name) else {
        store(sync, plan, &name)?;
        return Err(NotReady::new(Reason::Freezing, "the expansion is being stored"));
    };

    let snapshot = open(secret)?;
    for child in &snapshot.children {
        confine(sync, &child.object)?;
    }
    let is_rerun = sync.update == Update::Never && plan.record.is_frozen();
    if is_rerun {
        launch::delete_earlier_runs(sync, plan, &name)?;
    }
    let is_lone_run = matches!(&snapshot.children[..], [child] if runs::runs_once(&child.object));
    plan.record = Record {
        version: Some(record::VERSION),
        update: KeptPolicy::of(sync.update),
        definition: Some(snapshot.definition),
        snapshot: Some(name),
        snapshot_digest: Some(snapshot::digest(secret.whole())),
        generation: sync.metadata()["generation"].as_int(),
        refresh: Some(refresh.to_owned()),
        adopted: plan.record.adopted && !is_rerun,
        baselines: std::mem::take(&mut plan.record.baselines),
        ..Record::default()
    };
    if sync.update == Update::Never && is_lone_run && !is_rerun {
        return Ok(());
    }
    Err(NotReady::new(Reason::Freezing, "the expansion is being recorded"))
}

/// Expands the parent, and adds the snapshot to the plan. If it has runs to start, their ticket goes with it.
fn store(sync: &Reconcile<'_>, plan: &mut Plan, name: &str) -> Result<(), NotReady> {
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
    plan.children.push(secret);
    if sync.update == Update::Never && snapshot.children.iter().any(|child| runs::runs_once(&child.object)) {
        plan.children.push(snapshot::ticket(name, namespace));
    }
    Ok(())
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
        kept.push(KeptChild { id: child.resource_id().unwrap_or_default().to_owned(), object });
    }
    Ok(kept)
}

fn open(secret: &ClusterObject<'_>) -> Result<Snapshot, NotReady> {
    Snapshot::from_secret(secret.whole())
        .ok_or_else(|| damaged(Reason::SnapshotUnreadable, &secret.identity.name, "is damaged, or of a newer format"))
}

fn damaged(reason: Reason, name: &str, fault: &str) -> NotReady {
    let advice = format!("For a fresh expansion, set the annotation {REFRESH} to a new value");
    NotReady::new(reason, format!("the snapshot Secret {name} {fault}; the children are left as they are. {advice}"))
}

/// Takes step 3, and every later sync.
fn serve(sync: &Reconcile<'_>, plan: &mut Plan) -> Result<(), NotReady> {
    let name = plan.record.snapshot.clone().unwrap_or_default();
    let Some(secret) = sync.observed.bookkeeping_secret(&name) else {
        let is_watched = sync.observed.watches("v1", "Secret");
        let fault = if is_watched { "is gone" } else { "cannot be seen until `childKinds` lists Secret" };
        return Err(damaged(Reason::SnapshotLost, &name, fault));
    };
    if plan.record.snapshot_digest != Some(snapshot::digest(secret.whole())) {
        return Err(damaged(Reason::SnapshotEdited, &name, "is not the one that was stored"));
    }
    let snapshot = open(secret)?;
    plan.children.push(unchanged(secret));

    let ids = resource_ids::current(sync, &snapshot);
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
        has_lost_sight |= launch::add_runs(sync, plan, &snapshot, &ids.members, &mut unready);
        report_ignored_edit(sync, plan, &snapshot);
    }
    plan.record.version = Some(record::VERSION);
    conditions::report_unready(plan, &unready);

    plan.status = report.status;
    if has_lost_sight {
        // What a run has reported stays in the status after it has been cleaned up.
        for (key, value) in earlier_status(sync).entries() {
            plan.status.make_map().insert(key, value.clone());
        }
    }
    Ok(())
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
