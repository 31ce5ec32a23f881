//! What templates do only in a cluster: readiness, and the parent's status.

use std::sync::Arc;

use super::fill::Filler;
use super::node::Node;
use super::run::as_condition;
use super::{Graph, Resource};
use crate::api::definition::Dialect;
use crate::data::value::Value;
use crate::engine::Request;
use crate::k8s::Identity;
use crate::lang::cel::{Budget, Knowledge, Slot, Val};

impl Resource {
    /// Whether `readyWhen` holds for what is in the resource's slot. What cannot be evaluated yet is not ready.
    pub(super) fn is_ready(&self, slot: &Slot<'_>, budget: &Budget) -> bool {
        let is_ready = |member: &Val<'_>| {
            self.ready_when.iter().all(|leaf| {
                leaf.expression.evaluate(&[Ok(member.clone())], budget).and_then(as_condition).unwrap_or(false)
            })
        };
        match slot {
            Ok(Val::List(members)) => members.iter().all(is_ready),
            Ok(object) => is_ready(object),
            Err(_) => false,
        }
    }

    /// Returns the observed children that this resource once made, for a parent that keeps its expansion.
    pub(super) fn read_kept(&self, members: &[&Identity], request: &Request<'_>) -> Option<Val<'_>> {
        let read = |identity: &Identity| Some(self.read(&request.cluster.observed(identity)?, Knowledge::Whole));
        if self.for_each.is_empty() {
            return read(members.first()?);
        }
        Some(Val::list(members.iter().filter_map(|identity| read(identity))))
    }
}

impl Graph {
    /// Returns the parent's status. A field whose expression cannot be evaluated yet is left out.
    pub(super) fn status(&self, slots: &[Slot<'_>], request: &Request<'_>, dialect: Dialect) -> Value {
        let mut status = Filler::new(slots, request.budget, dialect).fill(&self.status).unwrap_or_default();
        if matches!(self.conditions, Node::Constant(_)) {
            return status;
        }
        let slots = [slots, &[Ok(Val::read(&request.parent.value, None, Knowledge::Whole))]].concat();
        let listed = Filler::new(&slots, request.budget, dialect).fill(&self.conditions).unwrap_or_default();
        // Each item gives one condition or a list of them.
        let mut conditions = Vec::new();
        for item in listed.items() {
            if item.as_map().is_some() {
                conditions.push(item.clone());
            } else {
                conditions.extend_from_slice(item.items());
            }
        }
        status.make_map().insert("conditions", conditions);
        status
    }
}

/// Lays what the template now says over the child as it is in the cluster. Lists of equal length merge item by item,
/// so that a port keeps the number that the server gave it.
pub(super) fn overlay(observed: &mut Value, rendered: &Value) {
    // Usually the observed child already has every rendered field, and then nothing needs to be copied.
    if has_all_of(observed, rendered) {
        return;
    }
    match (observed, rendered) {
        (Value::Map(observed), Value::Map(rendered)) => {
            for (key, value) in rendered.entries() {
                overlay(observed.slot(key), value);
            }
        }
        (Value::List(observed), Value::List(rendered)) if observed.len() == rendered.len() => {
            for (observed, rendered) in Arc::make_mut(observed).iter_mut().zip(rendered.iter()) {
                overlay(observed, rendered);
            }
        }
        (observed, rendered) => *observed = rendered.clone(),
    }
}

fn has_all_of(observed: &Value, rendered: &Value) -> bool {
    match (observed, rendered) {
        (Value::Map(observed), Value::Map(rendered)) => rendered
            .entries()
            .iter()
            .all(|(key, value)| observed.get(key).is_some_and(|found| has_all_of(found, value))),
        (Value::List(observed), Value::List(rendered)) if observed.len() == rendered.len() => {
            observed.iter().zip(rendered.iter()).all(|(found, value)| has_all_of(found, value))
        }
        _ => observed == rendered,
    }
}
