//! Why a resource is left out: its `includeWhen` is false, or it reads a resource that is left out.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::compile::Builder;
use super::fill::Filler;
use super::run::{ResourceState, Run, as_condition};
use super::{Leaf, Resource, Role};
use crate::api::definition::Dialect;
use crate::engine::Skip;
use crate::lang::cel::{Error, ErrorKind, Val};

/// The reasons are worded when the definition is compiled, so that a run only has to pick one.
#[derive(Debug, Default)]
pub(super) struct Skips {
    /// There is one for each condition of `includeWhen`.
    pub by_condition: Vec<Arc<Skip>>,
    /// There is one for each resource whose absence skips this one, by its index.
    pub by_dependency: BTreeMap<usize, Arc<Skip>>,
    /// This is what an expression gets that reads the skipped resource.
    pub error: Option<Error>,
}

impl Builder<'_> {
    pub(super) fn skips_of(&self, resource: &Resource) -> Skips {
        let id = &resource.id;
        let skip = |leaf: &Leaf, reason: String| {
            Arc::new(Skip { id: id.to_string(), reason, site: self.definition.site_at(&leaf.path) })
        };
        let hint = format!("read it only where `included({id})` is true");
        let error = Error::of(ErrorKind::Skipped, format!("`{id}` is skipped, so it cannot be read")).with_hint(hint);
        let mut skips = Skips { error: Some(error), ..Skips::default() };
        for leaf in &resource.include_when {
            skips.by_condition.push(skip(leaf, format!("`{}` is false", leaf.expression.source())));
        }
        for leaf in resource.leaves() {
            for (slot, _) in &leaf.expression.inputs {
                // An expression that asks whether a resource is included deals with its absence itself.
                if let Some(index) = self.resource_in(*slot)
                    && !leaf.expression.asks_about.contains(slot)
                {
                    let reason = format!("it names `{}`, which is skipped", self.definition.spec.resources[index].id);
                    skips.by_dependency.entry(index).or_insert_with(|| skip(leaf, reason));
                }
            }
        }
        skips
    }
}

impl Run<'_, '_> {
    /// Skips the resource if it reads one that is skipped. Returns whether it has.
    pub(super) fn skip_with_dependency(&mut self, index: usize) -> bool {
        let resource = &self.graph.resources[index];
        let mut dependencies = resource.skips.by_dependency.iter();
        let Some((other, skip)) = dependencies.find(|(other, _)| self.states[**other] == ResourceState::Skipped) else {
            return false;
        };
        self.states[index] = ResourceState::Skipped;
        self.outcome.skipped.push(skip.clone());

        let is_wanted = self.definition.dialect() == Dialect::Expander && !self.request.phase.is_in_cluster();
        if is_wanted && self.could_be_made(resource) {
            let other = self.graph.id(*other);
            let message =
                format!("`{}` is skipped only because it names `{other}` in a branch that is not taken", resource.id);
            let mut warning = self.diagnostic_at(resource, &resource.path, &Error::new(message)).into_warning();
            warning.related[0] = (format!("`{other}` is named here"), skip.site.clone());
            let hint = format!(
                "to keep `{}`, test `included({other})` in that expression; to skip it, say so in its `includeWhen`",
                resource.id
            );
            self.outcome.diagnostics.push(warning.hint(hint));
        }
        true
    }

    /// Whether the resource's own conditions hold, and its template can be filled in without the skipped resources.
    fn could_be_made(&self, resource: &Resource) -> bool {
        if resource.role != Role::Child {
            return false;
        }
        let budget = self.request.budget;
        let holds = |leaf: &Leaf| leaf.expression.evaluate(&self.slots, budget).and_then(as_condition).unwrap_or(false);
        if !resource.include_when.iter().all(holds) {
            return false;
        }
        // The first member stands for a collection.
        let mut slots = self.slots.clone();
        for leaf in &resource.for_each {
            match leaf.expression.evaluate(&self.slots, budget).and_then(|list| list.force(budget)) {
                Ok(Val::List(items)) if !items.is_empty() => slots.push(Ok(items[0].clone())),
                _ => return false,
            }
        }
        let mut filler = Filler::new(&slots, budget, self.definition.dialect());
        filler.fill(&resource.body);
        filler.failures.is_empty()
    }
}
