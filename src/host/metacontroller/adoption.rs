//! Parents under `Never` whose work has been done without this hook.

use super::reconcile::Reconcile;
use super::record::Record;
use super::{compare, runs};

/// With this annotation, the user vouches that the parent's work has been done.
pub const ALREADY_RAN: &str = "krm-expand.dev/already-ran";
const RESTORED_BY_VELERO: &str = "velero.io/restore-name";

/// Whether a parent that is not yet frozen was served by another hook or policy, or has come from a backup.
pub fn is_adopted(sync: &Reconcile<'_>) -> bool {
    if let Some(record) = &sync.stored {
        return record.adopted || (record.update.is_none() && record.definition.is_some());
    }
    let mut runs = sync.observed.children.iter().filter(|child| runs::runs_once(&child.head));
    sync.parent.annotation(ALREADY_RAN) == Some("true")
        || !sync.metadata()["labels"][RESTORED_BY_VELERO].is_null()
        || sync.served_generation().is_some()
        || runs.any(|run| run.annotation(compare::ORIGIN).is_none())
}

/// The annotation says nothing about a run that a refresh has asked for.
pub fn is_vouched_for(sync: &Reconcile<'_>, record: &Record) -> bool {
    let is_first_run = record.adopted || record.refresh.as_deref().is_none_or(str::is_empty);
    is_first_run && sync.parent.annotation(ALREADY_RAN) == Some("true")
}

pub fn has_run_elsewhere(sync: &Reconcile<'_>, record: &Record) -> bool {
    record.adopted || is_vouched_for(sync, record)
}
