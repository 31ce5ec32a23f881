//! Expands one parent through a compiled graph.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Arc, LazyLock};

use super::node::{Filler, Node};
use super::{FIRST_VARIABLE, Graph, Leaf, PARENT, Resource, Role, VALUES};
use crate::api::declared::Declared;
use crate::data::value::{FieldPath, Str, Value, literal};
use crate::diagnostic::{Diagnostic, Site};
use crate::engine::{ChildOrigin, Outcome, Phase, Query, Request};
use crate::k8s::{Identity, Selector};
use crate::lang::cel::{Error, ErrorKind, Knowledge, Slot, Val};
use crate::lang::schema::Schema;
use crate::lang::validate;

/// As in kro, the `data` of a Secret reads as bytes.
static SECRET: LazyLock<Schema> = LazyLock::new(|| {
    let openapi = literal!({"properties": {"data": {"additionalProperties": {"format": "byte"}}}});
    validate::compile_schema(&openapi, &FieldPath::root(), &mut Vec::new())
});

/// How a resource ended. A worse state spreads to whatever depends on it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
enum State {
    Done,
    Blocked,
    Failed,
    Skipped,
}

type Failures<'g> = Vec<(&'g Leaf, Error)>;

struct Run<'g, 'r> {
    graph: &'g Graph,
    definition: &'g Declared,
    request: &'r Request<'r>,
    slots: Vec<Slot<'g>>,
    /// Why each variable has no value. That is reported only if something reads it. A variable that
    /// fails through another has the other's failures.
    variable_failures: Vec<Failures<'g>>,
    states: Vec<State>,
    /// In a cluster, the resources that do not yet meet their `readyWhen`.
    unready: BTreeSet<usize>,
    /// For a parent that keeps its expansion, its children by resource id.
    kept: Option<BTreeMap<&'r str, Vec<&'r Identity>>>,
    /// Each failure that has been recorded: whether it only blocks, its message and its place.
    recorded: BTreeSet<(bool, String, String)>,
    outcome: Outcome,
}

impl Graph {
    pub fn run(&self, definition: &Declared, request: &Request<'_>) -> Outcome {
        let mut slots = Vec::with_capacity(self.first_resource() + self.resources.len());
        slots.push(Ok(Val::read(&request.parent.value, Some(&definition.schema), Knowledge::Written)));
        slots.push(Ok(Val::read(&request.values.clone(), None, Knowledge::Whole)));
        let states = vec![State::Done; self.resources.len()];
        let mut run = Run {
            graph: self,
            definition,
            request,
            slots,
            variable_failures: Vec::with_capacity(self.variables.len()),
            states,
            unready: BTreeSet::new(),
            kept: match request.phase {
                Phase::StatusOnly { kept, .. } => Some(by_resource_id(kept)),
                _ => None,
            },
            recorded: BTreeSet::new(),
            outcome: Outcome::default(),
        };
        run.outcome.children.reserve(self.resources.len());
        self.variables.iter().for_each(|variable| run.variable(&variable.value));
        run.slots.resize(self.first_resource() + self.resources.len(), Ok(Val::Null));
        for &index in &self.order {
            run.resource(index);
            if request.budget.is_spent() && run.outcome.diagnostics.has_errors() {
                break;
            }
        }
        run.check_that_failures_are_reported();
        if request.phase.reports_status() {
            run.outcome.status = self.status(&run.slots, request, definition.dialect());
            let unready = self.order.iter().filter(|index| run.unready.contains(index));
            run.outcome.unready = unready.map(|index| self.id(*index).to_owned()).collect();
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

fn reported<'a>() -> Slot<'a> {
    Err(Error::of(ErrorKind::Reported, ""))
}

impl<'g> Run<'g, '_> {
    /// Runs `work` over the slots as they are now.
    fn filling<T>(&self, work: impl FnOnce(&mut Filler<'_, 'g, 'g>) -> T) -> (T, Failures<'g>, Vec<&'g Leaf>) {
        let mut filler = Filler::new(&self.slots, self.request.budget, self.definition.dialect());
        (work(&mut filler), filler.failures, filler.empty)
    }

    /// A resource that failed has no child, so it must not go without an error. Under a kept expansion only the
    /// status is wanted, and there a failure just leaves a field out.
    fn check_that_failures_are_reported(&mut self) {
        if self.kept.is_some() || self.outcome.diagnostics.has_errors() || !self.outcome.blocked.is_empty() {
            return;
        }
        if let Some(index) = self.states.iter().position(|state| matches!(state, State::Failed | State::Blocked)) {
            let resource = &self.graph.resources[index];
            self.fail(
                index,
                &resource.path,
                &Error::new(format!("`{}` reads something that has no value", resource.id)),
            );
        }
    }

    fn variable(&mut self, node: &'g Node) {
        let (value, failures, _) = self.filling(|filler| match node {
            Node::Expression(leaf) => filler.evaluate(leaf, Ok),
            _ => filler.fill(node).map(|value| Val::read(&value, None, Knowledge::Whole)),
        });
        self.slots.push(value.filter(|_| failures.is_empty()).map_or_else(reported, Ok));
        let mut causes = Vec::new();
        for (leaf, error) in failures {
            if error.kind == ErrorKind::Reported {
                causes.extend(self.failed_variables(leaf));
            } else {
                causes.push((leaf, error));
            }
        }
        // A cause that is reached in two ways would otherwise double with each variable of a chain.
        let mut seen = BTreeSet::new();
        causes.retain(|(leaf, error)| seen.insert((std::ptr::from_ref(*leaf), error.message.clone())));
        self.variable_failures.push(causes);
    }

    /// The failures of the variables that `leaf` reads.
    fn failed_variables(&self, leaf: &Leaf) -> Failures<'g> {
        let variables = leaf.expression.inputs.iter().filter_map(|(slot, _)| slot.checked_sub(FIRST_VARIABLE));
        variables.filter_map(|variable| self.variable_failures.get(variable)).flatten().cloned().collect()
    }

    fn resource(&mut self, index: usize) {
        let (resource, slot) = (&self.graph.resources[index], self.graph.first_resource() + index);
        if resource.role == Role::Child
            && let Some(kept) = &self.kept
        {
            let members = kept.get(resource.id.as_str()).map_or(&[][..], Vec::as_slice);
            if members.is_empty() && resource.for_each.is_empty() {
                self.states[index] = State::Skipped;
            }
            self.slots[slot] = resource.kept(members, self.request).map_or_else(reported, Ok);
        } else {
            self.render(index);
        }
        let is_gated = self.request.phase.reports_status()
            && !resource.ready_when.is_empty()
            && self.states[index] != State::Skipped;
        if is_gated && !resource.is_ready(&self.slots[slot], self.request.budget) {
            self.unready.insert(index);
        }
    }

    fn render(&mut self, index: usize) {
        let resource = &self.graph.resources[index];
        let earlier_children = self.outcome.children.len();
        let mut inherited = resource.dependencies.iter().map(|other| self.states[*other]).fold(State::Done, worse);
        let awaited = resource
            .dependencies
            .iter()
            .find(|other| self.unready.contains(other))
            .filter(|_| inherited != State::Skipped);
        inherited = worse(inherited, if awaited.is_some() { State::Blocked } else { State::Done });
        self.states[index] = if inherited == State::Skipped { inherited } else { State::Done };
        let value = if inherited != State::Skipped && self.is_included(index) { self.make(index) } else { None };
        if let Some(awaited) = awaited.filter(|_| self.states[index] != State::Skipped) {
            let message = format!("`{}` waits for `{}` to be ready", resource.id, self.graph.id(*awaited));
            self.fail(index, &resource.path, &Error::of(ErrorKind::Unknown, message));
        }
        self.states[index] = worse(self.states[index], inherited);
        if self.states[index] != State::Done {
            self.outcome.children.truncate(earlier_children);
        }
        let value = value.filter(|_| self.states[index] <= State::Blocked);
        self.slots[self.graph.first_resource() + index] = value.map_or_else(|| self.unavailable(index), Ok);
    }

    fn unavailable(&self, index: usize) -> Slot<'g> {
        match self.states[index] {
            State::Blocked => Err(Error::unknown(format!("`{}`", self.graph.id(index)))),
            _ => reported(),
        }
    }

    fn is_included(&mut self, index: usize) -> bool {
        for leaf in &self.graph.resources[index].include_when {
            let (holds, failures, _) = self.filling(|filler| filler.evaluate(leaf, truth));
            self.report(index, failures);
            if holds == Some(false) {
                self.states[index] = State::Skipped;
            }
            if holds != Some(true) {
                return false;
            }
        }
        true
    }

    /// Returns what other resources see under this one's id.
    fn make(&mut self, index: usize) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        if resource.role != Role::Child {
            return self.external(index);
        }
        if resource.for_each.is_empty() {
            return self.child(index, None);
        }
        let dimensions = self.dimensions(index)?;
        let (size, outer) = (dimensions.iter().map(|items| items.len()).product(), self.slots.len());
        let mut members = Vec::new();
        for position in 0..size {
            let mut stride = size;
            for items in &dimensions {
                stride /= items.len();
                self.slots.push(Ok(items[position / stride % items.len()].clone()));
            }
            members.extend(self.child(index, Some((position, size))));
            self.slots.truncate(outer);
            if self.request.budget.is_spent() {
                break;
            }
        }
        Some(Val::list(members))
    }

    fn dimensions(&mut self, index: usize) -> Option<Vec<Arc<Vec<Val<'g>>>>> {
        let (lists, budget) = (&self.graph.resources[index].for_each, self.request.budget);
        let as_list = |value: Val<'g>| match value.force(budget)? {
            Val::List(items) => Ok(items),
            other => Err(Error::new(format!("forEach needs a list, but this is {}", other.type_name()))),
        };
        let (dimensions, mut failures, _) =
            self.filling(|filler| lists.iter().filter_map(|list| filler.evaluate(list, as_list)).collect::<Vec<_>>());
        let size = dimensions.iter().fold(1_usize, |size, items| size.saturating_mul(items.len()));
        if size > self.request.limits.children {
            let error = Error::new(format!(
                "forEach gives {size} children, past the limit of {}",
                self.request.limits.children
            ));
            failures.push((
                &lists[0],
                error.with_hint("split the parent, or raise `limits.children` in the ExpandConfig".to_owned()),
            ));
        }
        let is_whole = failures.is_empty();
        self.report(index, failures);
        is_whole.then_some(dimensions)
    }

    fn fill_body(&mut self, index: usize, member: Option<(usize, usize)>) -> Option<Value> {
        let resource = &self.graph.resources[index];
        let ((value, omitted), failures, empty) =
            self.filling(|filler| (filler.fill(&resource.body), std::mem::take(&mut filler.omitted)));
        for leaf in omitted {
            self.outcome.omitted.entry(ChildOrigin::Resource { index, member }).or_default().insert(leaf.path.clone());
        }
        self.report(index, failures);
        for leaf in empty {
            let error = Error::new(format!("`{}` is empty, so the field is null", leaf.expression.source()));
            let warning = self.diagnostic(resource, leaf, &error).into_warning();
            self.outcome
                .diagnostics
                .push(warning.hint("add `.orValue(…)`, or `.orValue(omit())` to leave the field out"));
        }
        value
    }

    fn child(&mut self, index: usize, member: Option<(usize, usize)>) -> Option<Val<'g>> {
        let (resource, mut child) = (&self.graph.resources[index], self.fill_body(index, member)?);
        if let (Err(problem), State::Done) = (self.request.place(&mut child), self.states[index]) {
            let error = Error::new(format!("{} {}", problem.field, problem.message)).with_hint(problem.hint);
            self.fail(index, &resource.path.join(&problem.field), &error);
        }
        let is_read = resource.has_dependants || self.request.phase.reports_status() && resource.counts_for_status;
        let cluster = self.request.cluster;
        let seen = is_read.then(|| {
            match (resource.needs_observed && cluster.may_have_children())
                .then(|| cluster.observed(&Identity::of(&child)))
                .flatten()
            {
                Some(mut observed) => {
                    super::status::overlay(&mut observed, &child);
                    read(resource, &observed, self.knowledge_of_child())
                }
                None => read(resource, &child, Knowledge::Rendered),
            }
        });
        self.outcome.children.push((child, ChildOrigin::Resource { index, member }));
        Some(seen.unwrap_or(Val::Null))
    }

    fn external(&mut self, index: usize) -> Option<Val<'g>> {
        let resource = &self.graph.resources[index];
        let reference = self.fill_body(index, None).filter(|_| self.states[index] == State::Done)?;
        let (metadata, path) = (&reference["metadata"], resource.path.key("metadata"));
        let namespace = metadata["namespace"].as_str().filter(|namespace| !namespace.is_empty());
        let query = Query {
            api_version: &resource.kind.api_version,
            kind: &resource.kind.kind,
            namespace,
            name: None,
            selector: None,
        };
        if resource.role == Role::External {
            let query = Query {
                namespace: namespace.or(Some(self.request.namespace())),
                name: Some(metadata["name"].text()),
                ..query
            };
            let found = self.request.cluster.find(&query).and_then(|mut found| found.pop());
            if found.is_none() {
                let wanted =
                    Identity { namespace: query.namespace.unwrap_or_default().into(), ..Identity::of(&reference) };
                let error = Error::of(
                    ErrorKind::Unknown,
                    format!(
                        "`{}` refers to {wanted}, which is not {}",
                        resource.id,
                        if self.request.phase.is_in_cluster() { "there yet" } else { "in the input" }
                    ),
                );
                self.fail(
                    index,
                    &path.key("name"),
                    &error.with_hint(
                        "add that object to the input; mark it local-config if it is not to be applied".to_owned(),
                    ),
                );
            }
            return found.map(|object| read(resource, &object, self.knowledge_of_external()));
        }
        let selector = Selector::parse(&metadata["selector"])
            .map_err(|message| self.fail(index, &path.key("selector"), &Error::new(message)))
            .ok()?;
        let Some(found) = self.request.cluster.find(&Query { selector: Some(&selector), ..query }) else {
            self.fail(
                index,
                &path.key("selector"),
                &Error::of(ErrorKind::Unknown, self.request.phase.describe_unknown(&format!("`{}`", resource.id))),
            );
            return None;
        };
        if found.is_empty() {
            let error = Error::new(format!(
                "the selector of `{}` matches nothing in the input, though a cluster may hold more",
                resource.id
            ));
            self.outcome.diagnostics.push(self.about(resource, &path.key("selector"), &error).into_warning());
        }
        Some(Val::list(found.iter().map(|object| read(resource, object, self.knowledge_of_external()))))
    }

    /// Returns how much is known of a child that has been observed.
    fn knowledge_of_child(&self) -> Knowledge {
        if self.request.phase.sees_real_objects() { Knowledge::Whole } else { Knowledge::Written }
    }

    /// Returns how much is known of an object that an `externalRef` has found.
    fn knowledge_of_external(&self) -> Knowledge {
        if self.request.phase.sees_real_objects() { Knowledge::Stored } else { Knowledge::Written }
    }

    /// Words an error of `leaf` for the phase, if the error is about data that cannot be read yet.
    fn message_for_phase(&self, leaf: &Leaf, error: &Error) -> String {
        let Some(subject) = &error.unknown else { return error.message.clone() };
        // A child that is itself blocked or failed is not the cause.
        let is_finished_child = |slot: usize| {
            let Some(index) = self.graph.resource_in(slot) else { return false };
            self.graph.resources[index].role == Role::Child && self.states[index] == State::Done
        };
        let reads_child = match &error.input {
            Some((slot, _)) => is_finished_child(*slot),
            None => leaf.expression.inputs.iter().any(|(slot, _)| is_finished_child(*slot)),
        };
        let phase = self.request.phase;
        if reads_child { phase.describe_unobserved(subject) } else { phase.describe_unknown(subject) }
    }

    fn report(&mut self, index: usize, failures: Failures<'g>) {
        for (leaf, error) in failures {
            if error.kind != ErrorKind::Reported {
                let diagnostic = self.diagnostic(&self.graph.resources[index], leaf, &error);
                // As in kro, what another object lacks it may yet get.
                let reads_objects =
                    || leaf.expression.inputs.iter().any(|(slot, _)| *slot >= self.graph.first_resource());
                let is_pending = error.kind == ErrorKind::Missing
                    && self.request.phase.sees_real_objects()
                    && reads_objects()
                    && !matches!(error.input, Some((PARENT | VALUES, _)));
                self.record(index, if is_pending { ErrorKind::Unknown } else { error.kind }, diagnostic);
                continue;
            }
            // A variable's failure is reported at the variable. A resource's has been already.
            self.report(index, self.failed_variables(leaf));
            if self.states[index] == State::Done {
                self.states[index] = State::Failed;
            }
        }
    }

    fn fail(&mut self, index: usize, path: &FieldPath, error: &Error) {
        let diagnostic = self.about(&self.graph.resources[index], path, error);
        self.record(index, error.kind, diagnostic);
    }

    fn record(&mut self, index: usize, kind: ErrorKind, diagnostic: Diagnostic) {
        let only_blocks = kind == ErrorKind::Unknown;
        self.states[index] = worse(self.states[index], if only_blocks { State::Blocked } else { State::Failed });
        if !self.recorded.insert((only_blocks, diagnostic.message.clone(), diagnostic.related[0].0.clone())) {
            return;
        }
        if only_blocks {
            self.outcome.blocked.push(diagnostic);
        } else {
            self.outcome.diagnostics.push(diagnostic);
        }
    }

    fn diagnostic(&self, resource: &Resource, leaf: &Leaf, error: &Error) -> Diagnostic {
        let mut diagnostic = self.about(resource, &leaf.path, error);
        diagnostic.message = self.message_for_phase(leaf, error);
        match (&error.input, error.kind) {
            (Some((PARENT, field)), kind) => {
                let diagnostic = diagnostic.field(field).at(Site::field(self.request.parent, field.clone()));
                match (kind, field.to_string().as_str()) {
                    (ErrorKind::Unknown, "metadata.namespace") => diagnostic.hint("give the parent a namespace, or set `defaultNamespace` in the ExpandConfig"),
                    (ErrorKind::Unknown, _) => diagnostic.hint("write it in the parent, or derive the value from the name"),
                    _ => diagnostic,
                }
            }
            (Some((VALUES, field)), _) => diagnostic.hint(format!("set `{field}` under `values` in the ExpandConfig, or pass `--set {field}=…`")),
            (_, ErrorKind::Unknown) => diagnostic.hint("compute it from the parent, supply the object with its status in the input, or make the kind `mode: Live`"),
            _ => diagnostic,
        }
    }

    /// An error of the parent's that points at `path` in the definition.
    fn about(&self, resource: &Resource, path: &FieldPath, error: &Error) -> Diagnostic {
        let (draft, parent) = (&self.definition.draft, self.request.parent);
        let within = path.below(&draft.base).unwrap_or_default();
        let entry: FieldPath = within.steps().iter().skip(2).cloned().collect();
        let place = match (path.below(&resource.path), within.steps().first()) {
            (Some(field), _) => format!("in `{}`, at {field}", resource.id),
            (None, Some(crate::data::value::Step::Key(section))) if section == "variables" => format!("in {within}"),
            (None, _) => format!("in `{}`, at {entry}", resource.id),
        };
        let diagnostic =
            Diagnostic::error(&error.message).about(parent).at(Site::name_of(parent)).maybe_hint(error.hint.clone());
        diagnostic.also(place, Site::field(&draft.object, path.clone()))
    }
}

fn worse(a: State, b: State) -> State {
    if b > a { b } else { a }
}

/// An empty optional is false.
pub(super) fn truth(value: Val<'_>) -> crate::lang::cel::Result<bool> {
    match value {
        Val::Bool(flag) => Ok(flag),
        Val::Optional(inner) => inner.map_or(Ok(false), |inner| truth(Val::clone(&inner))),
        other => Err(Error::new(format!("a condition must be bool, but is {}", other.type_name()))),
    }
}

pub(super) fn read<'a>(resource: &Resource, object: &Value, knowledge: Knowledge) -> Val<'a> {
    let is_secret = resource.kind.kind == "Secret" && resource.kind.api_version == "v1";
    Val::read(object, is_secret.then(|| &*SECRET), knowledge)
}
