//! Update methods: how a child is changed when something else is wanted.
//!
//! Metacontroller carries out only `InPlace` and `OnDelete`. It would recreate a child for whatever the API server has
//! normalised, and its rolling update stalls after the first child of a namespaced parent. So the hook does the rest.

use std::collections::HashSet;

use super::children::unchanged;
use super::reconcile::{Plan, Reconcile};
use super::request::ClusterObject;
use super::runs::is_run_once;
use crate::api::definition::{ConditionCheck, Update, UpdateMethod, UpdateStrategy};
use crate::data::value::Value;
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::{Identity, group_of};

fn update_method(catalog: &Catalog, definition: &Definition, api_version: &str, kind: &str) -> UpdateMethod {
    match catalog.update_strategy(definition, api_version, kind) {
        Some(strategy) => strategy.method,
        None if is_run_once(api_version, kind) => UpdateMethod::Recreate,
        None => UpdateMethod::InPlace,
    }
}

/// Returns the method that the CompositeController must have for a kind of child.
pub fn controllers_method(catalog: &Catalog, definition: &Definition, api_version: &str, kind: &str) -> UpdateMethod {
    // The release of a run is an update.
    if definition.spec.update == Update::Never && is_run_once(api_version, kind) {
        return UpdateMethod::InPlace;
    }
    match update_method(catalog, definition, api_version, kind) {
        UpdateMethod::InPlace | UpdateMethod::RollingInPlace => UpdateMethod::InPlace,
        UpdateMethod::OnDelete | UpdateMethod::Recreate | UpdateMethod::RollingRecreate => UpdateMethod::OnDelete,
    }
}

impl Reconcile<'_> {
    pub fn method_of(&self, child: &Value) -> UpdateMethod {
        update_method(self.hook.catalog, self.definition, child["apiVersion"].text(), child["kind"].text())
    }

    pub fn is_recreated_by_hook(&self, child: &Value) -> bool {
        matches!(self.method_of(child), UpdateMethod::Recreate | UpdateMethod::RollingRecreate)
    }

    /// Returns false if the calling controller has another method than `InPlace` for the child's kind.
    pub fn is_updated_in_place(&self, child: &Value) -> bool {
        let resource = self.hook.catalog.plural(group_of(child["apiVersion"].text()), child["kind"].text());
        let mut rules = self.request.controller()["spec"]["childResources"].items().iter();
        let rule = rules.find(|rule| rule["apiVersion"] == child["apiVersion"] && rule["resource"].text() == resource);
        rule.is_none_or(|rule| rule["updateStrategy"]["method"].text() == "InPlace")
    }
}

/// Of the children that the plan changes under a rolling method, keeps all but one of each kind for a later sync.
pub fn pace_changes(sync: &Reconcile<'_>, plan: &mut Plan) {
    let mut changes: Vec<(&ClusterObject<'_>, Option<Value>)> = Vec::new();
    for wanted in std::mem::take(&mut plan.rolling_updates) {
        if let Some(child) = sync.observed.child(&Identity::of(&wanted)) {
            changes.push((child, Some(wanted)));
        }
    }
    for identity in &plan.superseded {
        // The runs that a refresh replaces all go at once.
        if let Some(child) = sync.observed.child(identity)
            && sync.method_of(&child.head) == UpdateMethod::RollingRecreate
            && sync.update != Update::Never
        {
            changes.push((child, None));
        }
    }
    // The order is fixed, so that a sync from a stale cache picks the same child again.
    changes.sort_by_key(|(child, _)| (!child.is_being_deleted(), &child.identity));

    let mut kinds_seen = HashSet::new();
    let mut decided = Vec::new();
    for (child, wanted) in changes {
        let is_first = kinds_seen.insert((&child.identity.group, &child.identity.kind));
        if is_first && are_others_healthy(sync, plan, child) {
            decided.extend(wanted);
        } else {
            decided.push(unchanged(child));
        }
    }
    plan.children.append(&mut decided);
}

/// Whether every child of that kind that needs no change exists and passes the status checks.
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
    // A child that was updated in place has the conditions of its old form until its controller has seen the new one.
    let seen_generation = child["status"]["observedGeneration"].as_int();
    if seen_generation.is_some() && seen_generation < child["metadata"]["generation"].as_int() {
        return false;
    }
    let meets = |condition: &Value, check: &ConditionCheck| {
        condition["type"].text() == check.type_
            && check.status.as_ref().is_none_or(|status| condition["status"].text() == status)
            && check.reason.as_ref().is_none_or(|reason| condition["reason"].text() == reason)
    };
    let conditions = child["status"]["conditions"].items();
    strategy.status_checks.conditions.iter().all(|check| conditions.iter().any(|condition| meets(condition, check)))
}
