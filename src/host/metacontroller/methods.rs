//! Update methods: how a child is changed when something else is wanted.
//!
//! Metacontroller carries out the methods that delete nothing. The hook carries out `Recreate` and `RollingRecreate`
//! itself, because Metacontroller would recreate a child for whatever the API server has normalised.

use std::collections::HashSet;

use super::children::unchanged;
use super::reconcile::{Plan, Reconcile};
use super::request::ClusterObject;
use super::runs::is_run_once;
use crate::api::definition::{ConditionCheck, Update, UpdateMethod, UpdateStrategy};
use crate::data::value::Value;
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::Identity;

pub fn update_method(catalog: &Catalog, definition: &Definition, api_version: &str, kind: &str) -> UpdateMethod {
    match catalog.update_strategy(definition, api_version, kind) {
        Some(strategy) => strategy.method,
        None if is_run_once(api_version, kind) => UpdateMethod::Recreate,
        None => UpdateMethod::InPlace,
    }
}

impl Reconcile<'_> {
    pub fn method_of(&self, child: &Value) -> UpdateMethod {
        update_method(self.hook.catalog, self.definition, child["apiVersion"].text(), child["kind"].text())
    }

    pub fn is_recreated_by_hook(&self, child: &Value) -> bool {
        matches!(self.method_of(child), UpdateMethod::Recreate | UpdateMethod::RollingRecreate)
    }
}

/// Of the children that the plan replaces under `RollingRecreate`, keeps all but one of each kind for a later sync.
pub fn pace_replacements(sync: &Reconcile<'_>, plan: &mut Plan) {
    if sync.update == Update::Never {
        return;
    }
    let mut outdated: Vec<&ClusterObject<'_>> = Vec::new();
    for identity in &plan.superseded {
        if let Some(child) = sync.observed.child(identity)
            && sync.method_of(&child.head) == UpdateMethod::RollingRecreate
        {
            outdated.push(child);
        }
    }
    // The order is fixed, so that a sync from a stale cache picks the same child again.
    outdated.sort_by_key(|child| (!child.is_being_deleted(), &child.identity));

    let mut kinds_seen = HashSet::new();
    let mut held_back = Vec::new();
    for child in outdated {
        let is_first = kinds_seen.insert((&child.identity.group, &child.identity.kind));
        if !is_first || !are_others_healthy(sync, plan, child) {
            held_back.push(unchanged(child));
        }
    }
    plan.children.append(&mut held_back);
}

/// Whether every child of that kind that needs no replacing exists and passes the status checks.
fn are_others_healthy(sync: &Reconcile<'_>, plan: &Plan, next: &ClusterObject<'_>) -> bool {
    let (api_version, kind) = (next.head["apiVersion"].text(), next.head["kind"].text());
    let Some(strategy) = sync.hook.catalog.update_strategy(sync.definition, api_version, kind) else { return true };
    let mut others =
        plan.children.iter().filter(|child| child["kind"].text() == kind && child["apiVersion"].text() == api_version);
    others.all(|wanted| {
        let observed = sync.observed.child(&Identity::of(wanted));
        observed.is_some_and(|child| !child.is_being_deleted() && passes(strategy, child.whole()))
    })
}

fn passes(strategy: &UpdateStrategy, child: &Value) -> bool {
    let meets = |condition: &Value, check: &ConditionCheck| {
        condition["type"].text() == check.type_
            && check.status.as_ref().is_none_or(|status| condition["status"].text() == status)
            && check.reason.as_ref().is_none_or(|reason| condition["reason"].text() == reason)
    };
    let conditions = child["status"]["conditions"].items();
    strategy.status_checks.conditions.iter().all(|check| conditions.iter().any(|condition| meets(condition, check)))
}
