//! Where a parent stands. Each sync works that out once, from the parent's status and its observed children.
//!
//! Requests may be stale and responses may be lost, so a parent that keeps its expansion is frozen in steps:
//!
//! 1. `Storing` returns the snapshot. Its name is the same for every replica and definition, so the API server lets
//!    exactly one version of it be created.
//! 2. `Recording` has observed it, and puts its digest into the parent's status.
//! 3. `Serving` has seen that status, and makes the children from the snapshot that has that digest.
//!
//! So no child comes from a snapshot that could still be replaced, and a missing snapshot after step 2 is a loss, not
//! a first sync. A lone run has no sibling to disagree with, so it does not wait for step 3.

use super::admit::confine;
use super::conditions::{NotReady, Reason};
use super::reconcile::Reconcile;
use super::record::{REFRESH, Record};
use super::request::ClusterObject;
use super::snapshot::{self, Snapshot};
use super::{adoption, compare, runs};
use crate::api::definition::Update;
use crate::data::encoding::sha256;
use crate::data::value::Value;
use crate::k8s::Identity;

pub enum State<'a> {
    /// The children follow the current definition.
    Following,
    /// No snapshot of this name has been observed.
    Storing(String),
    /// The snapshot holds a lone run with a gate, which has not been observed.
    CreatingLoneRun(Stored<'a>),
    /// The snapshot holds a lone run, and is recorded and served in one sync.
    RecordingLoneRun(Stored<'a>),
    /// After a refresh, these runs of the earlier snapshot are still there.
    Restarting(Vec<Identity>),
    Recording(Stored<'a>),
    Serving(Stored<'a>),
    /// Nothing can be done but to keep the children as they are.
    Stopped(NotReady),
}

/// A snapshot that has been observed.
pub struct Stored<'a> {
    pub secret: &'a ClusterObject<'a>,
    pub snapshot: Snapshot,
}

impl<'a> State<'a> {
    pub fn of(sync: &Reconcile<'a>, record: &Record) -> State<'a> {
        let state = if sync.update == Update::Always {
            Ok(State::Following)
        } else if record.standing_policy(&sync.parent.value).is_some() {
            recorded_snapshot(sync, record).map(State::Serving)
        } else {
            before_it_is_frozen(sync, record)
        };
        state.unwrap_or_else(State::Stopped)
    }
}

fn before_it_is_frozen<'a>(sync: &Reconcile<'a>, record: &Record) -> Result<State<'a>, NotReady> {
    if sync.is_being_deleted() {
        return Err(NotReady::new(Reason::Deleting, "the parent is being deleted"));
    }
    let name = snapshot_name(sync, record);
    let Some(secret) = sync.observed.bookkeeping_secret(&name) else { return Ok(State::Storing(name)) };
    let stored = open(secret)?;
    for child in &stored.snapshot.children {
        confine(sync, &child.object)?;
    }
    if sync.update != Update::Never {
        return Ok(State::Recording(stored));
    }
    if record.is_frozen() {
        let mut earlier_runs = Vec::new();
        for child in &sync.observed.children {
            if runs::runs_once(&child.head) && child.annotation(compare::ORIGIN) != Some(&name) {
                earlier_runs.push(child.identity.clone());
            }
        }
        return Ok(if earlier_runs.is_empty() { State::Recording(stored) } else { State::Restarting(earlier_runs) });
    }
    let Some(run) = stored.snapshot.lone_run() else { return Ok(State::Recording(stored)) };
    let is_observed = sync.observed.child(&Identity::of(&run.object)).is_some();
    if run.has_gate && !is_observed && !adoption::has_run_elsewhere(sync, record) {
        Ok(State::CreatingLoneRun(stored))
    } else {
        Ok(State::RecordingLoneRun(stored))
    }
}

fn snapshot_name(sync: &Reconcile<'_>, record: &Record) -> String {
    let refresh = sync.parent.annotation(REFRESH).unwrap_or_default();
    let generation = if sync.update == Update::Never { &Value::Null } else { &sync.metadata()["generation"] };
    let epoch = sha256(format!("{generation} {}", Value::from(refresh)));
    let name = format!("krm-expand-{}-{}", sync.metadata()["uid"].text(), &epoch[..10]);
    if sync.update == Update::Never && !record.is_frozen() && sync.observed.bookkeeping_secret(&name).is_none() {
        // The annotation may have changed before any status was stored. A second snapshot would be a second run.
        if let Some(first) = sync.observed.bookkeeping.iter().find(|secret| open(secret).is_ok()) {
            return first.identity.name.to_string();
        }
    }
    name
}

fn recorded_snapshot<'a>(sync: &Reconcile<'a>, record: &Record) -> Result<Stored<'a>, NotReady> {
    let name = record.snapshot.as_deref().unwrap_or_default();
    let Some(secret) = sync.observed.bookkeeping_secret(name) else {
        let is_watched = sync.observed.watches("v1", "Secret");
        let fault = if is_watched { "is gone" } else { "cannot be seen until `childKinds` lists Secret" };
        return Err(damaged(Reason::SnapshotLost, name, fault));
    };
    if record.snapshot_digest != Some(snapshot::digest(secret.whole())) {
        return Err(damaged(Reason::SnapshotEdited, name, "is not the one that was stored"));
    }
    open(secret)
}

fn open<'a>(secret: &'a ClusterObject<'a>) -> Result<Stored<'a>, NotReady> {
    match Snapshot::from_secret(secret.whole()) {
        Some(snapshot) => Ok(Stored { secret, snapshot }),
        None => Err(damaged(Reason::SnapshotUnreadable, &secret.identity.name, "is damaged, or of a newer format")),
    }
}

fn damaged(reason: Reason, name: &str, fault: &str) -> NotReady {
    let advice = format!("For a fresh expansion, set the annotation {REFRESH} to a new value");
    NotReady::new(reason, format!("the snapshot Secret {name} {fault}; the children are left as they are. {advice}"))
}
