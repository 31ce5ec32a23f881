//! Parents under `update: Always`, whose children follow the current definition.

use std::mem::take;

use super::admit::admit;
use super::reconcile::{Plan, Reconcile};
use super::record::{self, Record};
use super::{actions, children, conditions};
use crate::engine::Phase;
use crate::expand::{ParentOutcome, ParentResult};

pub fn serve(sync: &Reconcile<'_>, plan: &mut Plan) {
    let ParentResult { outcome, diagnostics, live, .. } = sync.expand(sync.observed, Phase::Sync(sync.live()));
    plan.status = live.status.clone();
    plan.resync_after = live.resync_after;
    plan.holds_finalizer = live.holds_finalizer;

    let admitted = match outcome {
        ParentOutcome::Expanded(children) => {
            conditions::report_unready(plan, &live.unready);
            admit(sync, &children)
        }
        ParentOutcome::Waiting { ready, blocked } => {
            plan.obstacles.push(conditions::waiting(&blocked));
            admit(sync, &ready)
        }
        ParentOutcome::Failed | ParentOutcome::LeftForCluster => Err(conditions::expansion_failed(&diagnostics)),
    };
    let wanted = match admitted {
        Ok(wanted) => wanted,
        Err(failure) => {
            plan.obstacles.push(failure);
            plan.holds_finalizer = sync.hook.catalog.needs_finalizer(sync.definition);
            children::keep_all_others(plan, sync.observed);
            return;
        }
    };

    plan.record = Record {
        version: Some(record::VERSION),
        definition: Some(sync.hook.catalog.digest_of(sync.definition).to_owned()),
        baselines: take(&mut plan.record.baselines),
        ..Record::default()
    };
    for child in wanted {
        children::add(sync, plan, child);
    }
    if live.is_blocked {
        // A child that is waiting is still wanted. Leaving it out would get it deleted.
        children::keep_all_others(plan, sync.observed);
        // An Action that has run, and now cannot be worked out, may have something to delete.
        plan.holds_finalizer |= sync.observed.children.iter().any(|child| actions::takes_results(&child.head));
    }
}
