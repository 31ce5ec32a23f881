//! Expands one parent through a compiled graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use super::fill::{Failures, Filler};
use super::node::Node;
use super::user_checks::Unanswered;
use super::{Graph, Leaf, Resource, Role};
use crate::api::declared::Declared;
use crate::data::value::{Str, Value};
use crate::diagnostic::Diagnostics;
use crate::engine::{ChildOrigin, Outcome, Phase, Request};
use crate::k8s::Identity;
use crate::lang::cel::{Error, ErrorKind, Knowledge, Slot, Val};

/// How a resource ended. It takes on the state of a resource that it reads, if that comes later in this list.
/// `skips` tells when that holds for `Skipped`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum ResourceState {
    Done,
    Blocked,
    Failed,
    Skipped,
}

/// The state of one parent's expansion. A parameter called `index` is always an index of the graph's resources.
pub(super) struct Run<'g, 'r> {
    pub graph: &'g Graph,
    pub definition: &'g Declared,
    pub request: &'r Request<'r>,
    pub slots: Vec<Slot<'g>>,
    /// Why each variable has no value. That is reported only if something reads it. A variable that
    /// fails through another has the other's failures.
    pub variable_failures: Vec<Failures<'g>>,
    pub states: Vec<ResourceState>,
    /// In a cluster, the resources that do not yet meet their `readyWhen`.
    unready: BTreeSet<usize>,
    /// The `externalRef`s that the cluster has been asked for.
    pub has_looked_up: BTreeSet<usize>,
    /// For a parent that keeps its expansion, its children by resource id.
    kept: Option<BTreeMap<&'r str, Vec<&'r Identity>>>,
    /// Each failure that has been recorded: whether it only blocks, its message and its place.
    pub recorded: BTreeSet<(bool, String, String)>,
    pub outcome: Outcome,
}

impl Graph {
    /// Returns a run that has evaluated the variables, and nothing else.
    fn start<'g, 'r>(&'g self, definition: &'g Declared, request: &'r Request<'r>) -> Run<'g, 'r> {
        let slot_count = self.first_resource() + self.resources.len();
        let mut slots = Vec::with_capacity(slot_count);
        slots.push(Ok(Val::read(&request.parent.value, Some(&self.parent_schema), Knowledge::Written)));
        slots.push(Ok(Val::read(request.values, None, Knowledge::Whole)));
        let mut run = Run {
            graph: self,
            definition,
            request,
            slots,
            variable_failures: Vec::with_capacity(self.variables.len()),
            states: vec![ResourceState::Done; self.resources.len()],
            unready: BTreeSet::new(),
            has_looked_up: BTreeSet::new(),
            kept: match request.phase {
                Phase::StatusOnly { kept, .. } => Some(by_resource_id(kept)),
                _ => None,
            },
            recorded: BTreeSet::new(),
            outcome: Outcome::default(),
        };
        for variable in &self.variables {
            run.evaluate_variable(&variable.value);
        }
        run
    }

    /// Runs only the definition's `checks`, on a parent that is to expand in a cluster.
    pub fn check(&self, definition: &Declared, request: &Request<'_>) -> Diagnostics {
        let mut run = self.start(definition, request);
        run.passes_user_checks(Unanswered::IsLeftForTheCluster);
        run.outcome.diagnostics
    }

    pub fn run(&self, definition: &Declared, request: &Request<'_>) -> Outcome {
        let mut run = self.start(definition, request);
        run.outcome.children.reserve(self.resources.len());
        // A kept expansion has passed the checks of its own time.
        if !request.phase.is_status_only() && !run.passes_user_checks(Unanswered::Fails) {
            return run.outcome;
        }
        run.slots.resize(self.first_resource() + self.resources.len(), Ok(Val::Null));
        for &index in &self.order {
            run.evaluate_resource(index);
            if request.budget.is_spent() && run.outcome.diagnostics.has_errors() {
                break;
            }
        }
        run.check_that_failures_are_reported();

        if matches!(request.phase, Phase::Customize) {
            for (index, resource) in self.resources.iter().enumerate() {
                let is_blocked = resource.role != Role::Child && run.states[index] == ResourceState::Blocked;
                if is_blocked && !run.has_looked_up.contains(&index) {
                    run.outcome.missed_reads.push(resource.read_site(definition));
                }
            }
        }

        if request.phase.reports_status() {
            run.outcome.status = self.status(&run.slots, request, definition.dialect());
            for index in &self.order {
                if run.unready.contains(index) {
                    run.outcome.unready.push(self.id(*index).to_owned());
                }
            }
        }
        run.outcome
    }
}

fn by_resource_id(members: &[(Str, Identity)]) -> BTreeMap<&str, Vec<&Identity>> {
    let mut grouped: BTreeMap<&str, Vec<&Identity>> = BTreeMap::new();
    for (id, identity) in members {
        grouped.entry(id).or_default().push(identity);
    }
    grouped
}

/// Returns the error in the slot of something that has failed, so that its readers do not report it again.
fn already_reported() -> Error {
    Error::of(ErrorKind::Reported, "")
}

impl<'g> Run<'g, '_> {
    pub(super) fn filler(&self) -> Filler<'_, 'g, 'g> {
        Filler::new(&self.slots, self.request.budget, self.definition.dialect())
    }

    fn evaluate_variable(&mut self, node: &'g Node) {
        let mut filler = self.filler();
        let value = match node {
            Node::Expression(leaf) => filler.evaluate(leaf, Ok),
            _ => filler.fill(node).map(|value| Val::read(&value, None, Knowledge::Whole)),
        };
        let failures = filler.failures;
        self.slots.push(match value {
            Some(value) if failures.is_empty() => Ok(value),
            _ => Err(already_reported()),
        });
        self.variable_failures.push(self.root_causes(failures));
    }

    fn evaluate_resource(&mut self, index: usize) {
        let resource = &self.graph.resources[index];
        let slot = self.graph.first_resource() + index;
        if resource.role == Role::Child
            && let Some(kept) = &self.kept
        {
            let members = kept.get(resource.id.as_str()).map_or(&[][..], Vec::as_slice);
            if members.is_empty() && resource.for_each.is_empty() {
                self.states[index] = ResourceState::Skipped;
            }
            self.slots[slot] = resource.read_kept(members, self.request).ok_or_else(already_reported);
        } else {
            self.slots[slot] = self.render(index);
        }
        if self.states[index] == ResourceState::Skipped
            && let Some(error) = &resource.skips.error
        {
            self.slots[slot] = Err(error.clone());
        }

        let must_be_ready = self.request.phase.reports_status()
            && !resource.ready_when.is_empty()
            && self.states[index] != ResourceState::Skipped;
        if must_be_ready && !resource.is_ready(&self.slots[slot], self.request.budget) {
            self.unready.insert(index);
        }
    }

    /// Makes the resource's children, and returns what other resources see under its id.
    fn render(&mut self, index: usize) -> Slot<'g> {
        let resource = &self.graph.resources[index];
        if self.skip_with_dependency(index) {
            return Ok(Val::Null);
        }
        let states = resource.dependencies.iter().map(|other| self.states[*other]);
        let inherited = states.filter(|state| *state != ResourceState::Skipped).max().unwrap_or(ResourceState::Done);

        // A resource that reads a blocked or failed one is still evaluated, so that its own errors come in this run.
        let earlier_children = self.outcome.children.len();
        let value = if self.is_included(index) { self.make(index) } else { None };
        if self.states[index] != ResourceState::Skipped
            && let Some(&awaited) = resource.dependencies.iter().find(|other| self.unready.contains(other))
        {
            let message = format!("`{}` waits for `{}` to be ready", resource.id, self.graph.id(awaited));
            self.fail(index, &resource.path, &Error::of(ErrorKind::Unknown, message));
        }
        self.states[index] = self.states[index].max(inherited);
        if self.states[index] != ResourceState::Done {
            self.outcome.children.truncate(earlier_children);
        }

        match (self.states[index], value) {
            (ResourceState::Done | ResourceState::Blocked, Some(value)) => Ok(value),
            (ResourceState::Skipped, _) => Ok(Val::Null),
            (ResourceState::Blocked, None) => Err(Error::unknown(format!("`{}`", resource.id))),
            _ => Err(already_reported()),
        }
    }

    /// Evaluates `includeWhen`. A condition that is false marks the resource as skipped.
    fn is_included(&mut self, index: usize) -> bool {
        let resource = &self.graph.resources[index];
        for (leaf, skip) in resource.include_when.iter().zip(&resource.skips.by_condition) {
            let mut filler = self.filler();
            let holds = filler.evaluate(leaf, as_condition);
            self.report(index, filler.failures);
            if holds == Some(false) {
                self.outcome.skipped.push(skip.clone());
                self.states[index] = ResourceState::Skipped;
            }
            if holds != Some(true) {
                return false;
            }
        }
        true
    }

    fn make(&mut self, index: usize) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        match resource.role {
            Role::External => self.find_external(index),
            Role::ExternalList => self.find_external_list(index),
            Role::Child if resource.for_each.is_empty() => self.make_child(index, None),
            Role::Child => self.make_collection(index),
        }
    }

    /// Makes a child for each combination of items. The last list of `forEach` changes fastest.
    fn make_collection(&mut self, index: usize) -> Option<Val<'g>> {
        let lists = self.evaluate_for_each(index)?;
        let size = lists.iter().map(|items| items.len()).product();
        let first_iterator = self.slots.len();
        let mut members = Vec::new();
        for position in 0..size {
            let mut stride = size;
            for items in &lists {
                stride /= items.len();
                self.slots.push(Ok(items[position / stride % items.len()].clone()));
            }
            if let Some(member) = self.make_child(index, Some((position, size))) {
                members.push(member);
            }
            self.slots.truncate(first_iterator);
            if self.request.budget.is_spent() {
                break;
            }
        }
        Some(Val::list(members))
    }

    fn evaluate_for_each(&mut self, index: usize) -> Option<Vec<Arc<Vec<Val<'g>>>>> {
        let leaves = &self.graph.resources[index].for_each;
        let budget = self.request.budget;
        let as_list = |value: Val<'g>| match value.force(budget)? {
            Val::List(items) => Ok(items),
            other => Err(Error::new(format!("forEach needs a list, but this is {}", other.type_name()))),
        };
        let mut filler = self.filler();
        let lists: Vec<_> = leaves.iter().filter_map(|leaf| filler.evaluate(leaf, as_list)).collect();
        let mut failures = filler.failures;

        let size = lists.iter().fold(1_usize, |size, items| size.saturating_mul(items.len()));
        let limit = self.request.limits.children;
        if size > limit {
            let error = Error::new(format!("forEach gives {size} children, past the limit of {limit}"))
                .with_hint("split the parent, or raise `limits.children` in the ExpandConfig".to_owned());
            failures.push((&leaves[0], error));
        }
        if failures.is_empty() {
            return Some(lists);
        }
        self.report(index, failures);
        None
    }

    /// Fills in the template or the `externalRef`. `member` is the position in a collection, and its size.
    pub(super) fn fill_body(&mut self, index: usize, member: Option<(usize, usize)>) -> Option<Value> {
        let resource = &self.graph.resources[index];
        let mut filler = self.filler();
        let value = filler.fill(&resource.body);
        let Filler { failures, empty, omitted, .. } = filler;
        for leaf in omitted {
            self.outcome.omitted.entry(ChildOrigin::Resource { index, member }).or_default().insert(leaf.path.clone());
        }
        self.report(index, failures);
        for leaf in empty {
            self.warn_of_null(resource, leaf);
        }
        value
    }

    fn warn_of_null(&mut self, resource: &Resource, leaf: &Leaf) {
        let error = Error::new(format!("`{}` is empty, so the field is null", leaf.expression.source()));
        let warning = self.diagnostic_at(resource, &leaf.path, &error).into_warning();
        self.outcome.diagnostics.push(warning.hint("add `.orValue(…)`, or `.orValue(omit())` to leave the field out"));
    }

    /// Adds one child to the outcome, and returns what expressions see of it.
    fn make_child(&mut self, index: usize, member: Option<(usize, usize)>) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        let mut child = self.fill_body(index, member)?;
        if let Err(problem) = self.request.set_namespace(&mut child)
            && self.states[index] == ResourceState::Done
        {
            let error = Error::new(format!("{} {}", problem.field, problem.message)).with_hint(problem.hint);
            self.fail(index, &resource.path.join(&problem.field), &error);
        }
        let is_read = resource.has_dependants || (self.request.phase.reports_status() && resource.counts_for_status);
        let seen = if is_read { self.read_child(resource, &child) } else { Val::Null };
        self.outcome.children.push((child, ChildOrigin::Resource { index, member }));
        Some(seen)
    }
}

/// Converts the result of a condition. An empty optional is false.
pub(super) fn as_condition(value: Val<'_>) -> Result<bool, Error> {
    match value {
        Val::Bool(flag) => Ok(flag),
        Val::Optional(None) => Ok(false),
        Val::Optional(Some(inner)) => as_condition(Val::clone(&inner)),
        other => Err(Error::new(format!("a condition must be bool, but is {}", other.type_name()))),
    }
}
