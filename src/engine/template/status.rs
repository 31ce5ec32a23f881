//! What templates do only in a cluster: readiness, and the parent's status.

use super::node::{Filler, Node};
use super::run::{read, truth};
use super::{Graph, Resource};
use crate::api::definition::Dialect;
use crate::data::value::Value;
use crate::engine::Request;
use crate::k8s::Identity;
use crate::lang::cel::{Budget, Knowledge, Slot, Val};

impl Resource {
    /// `seen` is what its id stands for. Whatever cannot be evaluated yet is not ready.
    pub(super) fn is_ready(&self, seen: &Slot<'_>, budget: &Budget) -> bool {
        let holds = |member: &Val<'_>| {
            self.ready_when
                .iter()
                .all(|leaf| leaf.expression.evaluate(&[Ok(member.clone())], budget).and_then(truth).unwrap_or(false))
        };
        match seen {
            Ok(Val::List(members)) => members.iter().all(holds),
            Ok(one) => holds(one),
            Err(_) => false,
        }
    }

    /// For a parent that keeps its expansion: the observed children that this resource once made.
    pub(super) fn kept<'a>(&self, members: &[&Identity], request: &Request<'_>) -> Option<Val<'a>> {
        let mut observed =
            members.iter().map(|identity| Some(read(self, &request.cluster.observed(identity)?, Knowledge::Whole)));
        if self.for_each.is_empty() { observed.next()? } else { Some(Val::list(observed.flatten())) }
    }
}

impl Graph {
    /// A field whose expression cannot be evaluated yet is left out.
    pub(super) fn status(&self, slots: &[Slot<'_>], request: &Request<'_>, dialect: Dialect) -> Value {
        let mut status = Filler::new(slots, request.budget, dialect).fill(&self.status).unwrap_or_default();
        if !matches!(self.conditions, Node::Constant(_)) {
            let slots = [slots, &[Ok(Val::read(&request.parent.value, None, Knowledge::Whole))]].concat();
            let listed = Filler::new(&slots, request.budget, dialect).fill(&self.conditions).unwrap_or_default();
            let flat = listed
                .items()
                .iter()
                .flat_map(|item| if item.as_map().is_some() { std::slice::from_ref(item) } else { item.items() });
            status.make_map().insert("conditions", flat.cloned().collect::<Value>());
        }
        status
    }
}

/// The child as it is in the cluster, with what the template now says laid over it. Lists of equal
/// length merge item by item, so that a port keeps the number that the server gave it.
pub(super) fn overlay(observed: &mut Value, rendered: &Value) {
    // In a steady state it does, and then nothing needs to be copied.
    if holds(observed, rendered) {
        return;
    }
    match (observed, rendered) {
        (Value::Map(observed), Value::Map(rendered)) => {
            rendered.entries().iter().for_each(|(key, value)| overlay(observed.slot(key), value))
        }
        (Value::List(observed), Value::List(rendered)) if observed.len() == rendered.len() => {
            std::sync::Arc::make_mut(observed)
                .iter_mut()
                .zip(rendered.iter())
                .for_each(|(observed, rendered)| overlay(observed, rendered));
        }
        (observed, rendered) => *observed = rendered.clone(),
    }
}

fn holds(observed: &Value, rendered: &Value) -> bool {
    match (observed, rendered) {
        (Value::Map(observed), Value::Map(rendered)) => {
            rendered.entries().iter().all(|(key, value)| observed.get(key).is_some_and(|held| holds(held, value)))
        }
        (Value::List(observed), Value::List(rendered)) if observed.len() == rendered.len() => {
            observed.iter().zip(rendered.iter()).all(|(held, value)| holds(held, value))
        }
        _ => observed == rendered,
    }
}
