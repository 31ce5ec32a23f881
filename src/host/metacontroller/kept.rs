//! Parents that keep their expansion.
//!
//! Requests may be stale and responses may be lost, so it takes three syncs to get children:
//!
//! 1. The snapshot is returned. Its name is the same for every replica and definition, so the API
//!    server lets exactly one version of it be created.
//! 2. Once it is observed, its digest goes into the parent's status.
//! 3. Once that status is seen, the children come from the snapshot that has that digest.
//!
//! So no child comes from a snapshot that could still be replaced, and a missing snapshot after
//! step 2 is a loss, not a first sync.

use super::children::{admit, as_it_is, check_size, confine, keep_the_rest, runs_once};
use super::conditions::NotReady;
use super::observed::Childless;
use super::snapshot::{self, Kept, Snapshot};
use super::{Plan, Reconcile, failure};
use crate::api::definition::Update;
use crate::data::encoding::sha256;
use crate::data::value::{Map, Str, Value};
use crate::engine::Phase;
use crate::expand::ParentOutcome;
use crate::k8s::Identity;

/// A new value asks for a fresh expansion.
const REFRESH: &str = "krm-expand.dev/refresh";
/// On a restored parent: its work has been done.
const ALREADY_RAN: &str = "krm-expand.dev/already-ran";
const RESTORED_BY_VELERO: &str = "velero.io/restore-name";

pub fn plan(sync: &Reconcile<'_>) -> Plan {
    let (parent, old) = (&sync.parent.value, &sync.parent.value["status"]["expansion"]);
    let mut plan = Plan { record: old.as_map().cloned().unwrap_or_default(), ..Plan::default() };
    if sync.update == Update::Never && has_run_elsewhere(parent) {
        plan.record.insert("adopted", true);
    }
    // Our status must never look like someone else's.
    if plan.record.get("snapshotDigest").is_none() {
        plan.record.insert("update", format!("{:?}", sync.update));
    }
    let is_current = recorded_update(parent).is_some();
    let outcome = if is_current { serve(sync, old, &mut plan) } else { freeze(sync, old, &mut plan) };
    if let Err(trouble) = outcome {
        let is_superseded = |child: &Value| trouble.reason == "Restarting" && runs_once(child);
        keep_the_rest(&mut plan.children, sync.observed.all(), |child| !is_superseded(child));
        plan.status = Map::from_unique(
            parent["status"].entries().iter().filter(|(key, _)| key != "observedGeneration").cloned().collect(),
        )
        .into();
        plan.status.make_map().remove("conditions");
        plan.trouble = Some(trouble);
    }
    plan
}

/// Another hook has served this parent, or it came from a backup.
fn has_run_elsewhere(parent: &Value) -> bool {
    let (status, metadata) = (&parent["status"], &parent["metadata"]);
    let is_marked =
        metadata["annotations"][ALREADY_RAN].text() == "true" || !metadata["labels"][RESTORED_BY_VELERO].is_null();
    status["expansion"].is_null() && (is_marked || !status["observedGeneration"].is_null())
        || status["expansion"]["snapshotDigest"].is_null()
            && status["expansion"]["update"].is_null()
            && !status["expansion"]["definition"].is_null()
}

fn refresh(sync: &Reconcile<'_>) -> Value {
    sync.parent.annotation(REFRESH).unwrap_or_default().into()
}

/// The policy under which the parent's expansion was kept, while that expansion stands. It holds
/// even if the definition's own policy has changed since.
pub fn recorded_update(parent: &Value) -> Option<Update> {
    let (record, metadata) = (&parent["status"]["expansion"], &parent["metadata"]);
    let update = if record["update"].text() == "Never" { Update::Never } else { Update::OnParentChange };
    // Removing the annotation asks for nothing.
    let is_refreshed = !["", record["refresh"].text()].contains(&metadata["annotations"][REFRESH].text());
    let is_outdated = is_refreshed || update != Update::Never && record["generation"] != metadata["generation"];
    (!record["snapshotDigest"].is_null() && (!is_outdated || !metadata["deletionTimestamp"].is_null()))
        .then_some(update)
}

/// Steps 1 and 2. It always ends in a trouble, since the children must wait for step 3.
fn freeze(sync: &Reconcile<'_>, old: &Value, plan: &mut Plan) -> Result<(), NotReady> {
    if sync.is_being_deleted() {
        return Err(NotReady::waiting("Deleting", "the parent is being deleted".into()));
    }
    let metadata = &sync.parent.value["metadata"];
    let generation = if sync.update == Update::Never { &Value::Null } else { &metadata["generation"] };
    let epoch = sha256(format!("{generation} {}", refresh(sync)));
    let name = format!("krm-expand-{}-{}", metadata["uid"].text(), &epoch[..10]);
    let Some(secret) = stored(sync, &name) else {
        plan.children.push(expand_into_secret(sync, &name)?);
        return Err(NotReady::waiting("Freezing", "the expansion is being stored".into()));
    };
    let snapshot = open(secret)?;
    snapshot.children.iter().try_for_each(|kept| confine(sync, &kept.object))?;
    let is_rerun = sync.update == Update::Never && !old["snapshotDigest"].is_null();
    if is_rerun && sync.observed.children.iter().any(runs_once) {
        return Err(NotReady::waiting("Restarting", "the earlier run is being deleted".into()));
    }
    if is_rerun {
        ["started", "adopted"].into_iter().for_each(|key| _ = plan.record.remove(key));
    }
    let entries = [
        ("definition", snapshot.definition.into()),
        ("snapshot", name.into()),
        ("snapshotDigest", snapshot::digest(secret).into()),
    ];
    for (key, value) in entries.into_iter().chain([
        ("generation", metadata["generation"].clone()),
        ("refresh", refresh(sync)),
        ("update", format!("{:?}", sync.update).into()),
    ]) {
        plan.record.insert(key, value);
    }
    Err(NotReady::waiting("Freezing", "the expansion is being recorded".into()))
}

fn stored<'a>(sync: &Reconcile<'a>, name: &str) -> Option<&'a Value> {
    sync.observed.snapshots.iter().find(|secret| secret["metadata"]["name"].text() == name)
}

fn open(secret: &Value) -> Result<Snapshot, NotReady> {
    Snapshot::from_secret(secret).ok_or_else(|| {
        damaged("SnapshotUnreadable", secret["metadata"]["name"].text(), "is damaged, or of a newer format")
    })
}

fn damaged(reason: &'static str, name: &str, fault: &str) -> NotReady {
    NotReady::failure(
        reason,
        format!(
            "the snapshot Secret {name} {fault}; the children are left as they are. For a fresh expansion, set the annotation {REFRESH} to a new value"
        ),
    )
}

fn expand_into_secret(sync: &Reconcile<'_>, name: &str) -> Result<Value, NotReady> {
    let result = sync.expand(&Childless(sync.observed), Phase::Freeze);
    let children = match result.outcome {
        ParentOutcome::Expanded(children) => children,
        ParentOutcome::Waiting { blocked, .. } => return Err(super::conditions::waiting(&blocked)),
        ParentOutcome::Failed | ParentOutcome::LeftForCluster => return Err(failure(&result.diagnostics)),
    };
    let ids = children
        .iter()
        .filter(|child| !crate::k8s::is_local_config(&child.value))
        .map(|child| child.resource_id().unwrap_or_default().to_owned());
    let children = ids.zip(admit(sync, &children)?).map(|(id, object)| Kept { id, object }).collect();
    let snapshot = Snapshot { definition: sync.hook.catalog.digest_of(sync.definition).to_owned(), children };
    let namespace = sync.parent.value["metadata"]["namespace"].as_str().unwrap_or(sync.hook.snapshot_namespace);
    let secret =
        snapshot.to_secret(name, namespace).map_err(|error| NotReady::failure("ExpansionFailed", error.to_string()))?;
    confine(sync, &secret).and_then(|()| check_size(sync, &secret)).map(|()| secret)
}

/// Step 3.
fn serve(sync: &Reconcile<'_>, record: &Value, plan: &mut Plan) -> Result<(), NotReady> {
    let name = record["snapshot"].text();
    let secret = stored(sync, name).ok_or_else(|| damaged("SnapshotLost", name, "is gone"))?;
    if snapshot::digest(secret) != record["snapshotDigest"].text() {
        return Err(damaged("SnapshotEdited", name, "is not the one that was stored"));
    }
    let snapshot = open(secret)?;
    let (is_never, is_adopted) = (sync.update == Update::Never, record["adopted"] == Value::Bool(true));
    let mut started = record["started"].items().to_vec();
    plan.children.push(as_it_is(secret));
    for Kept { object, .. } in &snapshot.children {
        let identity = Identity::of(object);
        let (observed, label) = (sync.observed.get(&identity), Value::from(identity.to_string()));
        let is_once = is_never && runs_once(object);
        match observed {
            // Under another version it would look omitted, and be deleted.
            Some(observed) if is_once || observed["apiVersion"] != object["apiVersion"] => {
                plan.children.push(as_it_is(observed))
            }
            None if is_once && (is_adopted || started.contains(&label)) => {}
            // It could not be seen to have run, so it would be created again and again.
            None if is_once && !sync.observed.is_declared(object) => plan.trouble = confine(sync, object).err(),
            _ => plan.children.push(object.clone()),
        }
        started.extend((is_once && observed.is_some() && !started.contains(&label)).then_some(label));
    }
    keep_the_rest(&mut plan.children, sync.observed.children.iter(), |child| is_adopted && runs_once(child));
    let is_gone =
        |kept: &Kept| is_never && runs_once(&kept.object) && sync.observed.get(&Identity::of(&kept.object)).is_none();
    let has_left_a_result = (is_adopted || !started.is_empty()) && snapshot.children.iter().any(is_gone);
    if !started.is_empty() {
        plan.record.insert("started", started);
    }
    let members: Vec<(Str, Identity)> =
        snapshot.children.iter().map(|kept| (kept.id.as_str().into(), Identity::of(&kept.object))).collect();
    let report = sync.expand(sync.observed, Phase::StatusOnly { live: sync.live(), kept: &members }).live;
    // What a Job or Workflow reported stays in the status after it has been cleaned up.
    plan.status = if has_left_a_result { sync.parent.value["status"].clone() } else { Map::new().into() };
    report
        .status
        .entries()
        .iter()
        .filter(|(key, _)| !has_left_a_result || sync.parent.value["status"].get(key).is_none())
        .for_each(|(key, value)| plan.status.make_map().insert(key, value.clone()));
    if !has_left_a_result {
        plan.trouble = plan.trouble.take().or_else(|| super::conditions::unready(&report));
    }
    Ok(())
}
