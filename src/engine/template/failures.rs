//! Turns the failures of a run's expressions into errors, or into blocked fields where only data is missing.

use std::collections::BTreeSet;

use super::fill::Failures;
use super::run::{ResourceState, Run};
use super::{FIRST_VARIABLE, Leaf, PARENT, Resource, Role, VALUES};
use crate::data::value::{FieldPath, Step};
use crate::diagnostic::{Diagnostic, Site};
use crate::lang::cel::{Error, ErrorKind};

impl<'g> Run<'g, '_> {
    /// A resource that failed has no child, so it must not go without an error. Under a kept expansion only the
    /// status is wanted, and there a failure just leaves a field out.
    pub(super) fn check_that_failures_are_reported(&mut self) {
        let is_reported = self.outcome.diagnostics.has_errors() || !self.outcome.blocked.is_empty();
        if is_reported || self.request.phase.is_status_only() {
            return;
        }
        let has_no_child = |state: &ResourceState| matches!(state, ResourceState::Failed | ResourceState::Blocked);
        if let Some(index) = self.states.iter().position(has_no_child) {
            let resource = &self.graph.resources[index];
            let error = Error::new(format!("`{}` reads something that has no value", resource.id));
            self.fail(index, &resource.path, &error);
        }
    }

    /// Replaces each failure that comes from reading a failed variable by that variable's own failures.
    pub(super) fn root_causes(&self, failures: Failures<'g>) -> Failures<'g> {
        let mut causes = Vec::new();
        for (leaf, error) in failures {
            if error.kind == ErrorKind::Reported {
                causes.extend(self.failures_of_variables(leaf));
            } else {
                causes.push((leaf, error));
            }
        }
        // A cause that is reached in two ways would otherwise double with each variable of a chain.
        let mut seen = BTreeSet::new();
        causes.retain(|(leaf, error)| seen.insert((std::ptr::from_ref(*leaf), error.message.clone())));
        causes
    }

    /// Returns the failures of the variables that `leaf` reads.
    fn failures_of_variables(&self, leaf: &Leaf) -> Failures<'g> {
        let mut failures = Vec::new();
        for (slot, _) in &leaf.expression.inputs {
            if let Some(variable) = slot.checked_sub(FIRST_VARIABLE)
                && let Some(causes) = self.variable_failures.get(variable)
            {
                failures.extend_from_slice(causes);
            }
        }
        failures
    }

    /// Records the failures of a resource's expressions.
    pub(super) fn report(&mut self, index: usize, failures: Failures<'g>) {
        for (leaf, error) in failures {
            if error.kind == ErrorKind::Reported {
                // A variable's failure is reported now, at the variable. A resource's has been reported already.
                self.report(index, self.failures_of_variables(leaf));
                if self.states[index] == ResourceState::Done {
                    self.states[index] = ResourceState::Failed;
                }
            } else {
                let diagnostic = self.diagnostic_of_expression(&self.graph.resources[index], leaf, &error);
                self.record(index, error.kind == ErrorKind::Unknown || self.is_pending(leaf, &error), diagnostic);
            }
        }
    }

    /// Whether the error is about a field that an object in the cluster lacks. As in kro, it may yet get it.
    fn is_pending(&self, leaf: &Leaf, error: &Error) -> bool {
        error.kind == ErrorKind::Missing
            && self.request.phase.sees_real_objects()
            && !matches!(error.input, Some((PARENT | VALUES, _)))
            && leaf.expression.inputs.iter().any(|(slot, _)| *slot >= self.graph.first_resource())
    }

    /// Records a failure of the resource, at `path` in the definition.
    pub(super) fn fail(&mut self, index: usize, path: &FieldPath, error: &Error) {
        let diagnostic = self.diagnostic_at(&self.graph.resources[index], path, error);
        self.record(index, error.kind == ErrorKind::Unknown, diagnostic);
    }

    fn record(&mut self, index: usize, only_blocks: bool, diagnostic: Diagnostic) {
        let state = if only_blocks { ResourceState::Blocked } else { ResourceState::Failed };
        self.states[index] = self.states[index].max(state);
        // The members of a collection, and the readers of a variable, would repeat one failure many times.
        let (place, _) = &diagnostic.related[0];
        if !self.recorded.insert((only_blocks, diagnostic.message.clone(), place.clone())) {
            return;
        }
        if only_blocks {
            self.outcome.blocked.push(diagnostic);
        } else {
            self.outcome.diagnostics.push(diagnostic);
        }
    }

    fn diagnostic_of_expression(&self, resource: &Resource, leaf: &Leaf, error: &Error) -> Diagnostic {
        let mut diagnostic = self.diagnostic_at(resource, &leaf.path, error);
        if let Some(subject) = &error.unknown {
            diagnostic.message = if self.reads_finished_child(leaf, error) {
                self.request.phase.describe_unobserved(subject)
            } else {
                self.request.phase.describe_unknown(subject)
            };
        }
        let is_unknown = error.kind == ErrorKind::Unknown;
        match &error.input {
            Some((PARENT, field)) => {
                let mut diagnostic = diagnostic.field(field).at(Site::field(self.request.parent, field.clone()));
                if !is_unknown {
                    diagnostic
                } else if *field == FieldPath::of(&["metadata", "namespace"]) {
                    diagnostic.message = "is read by the definition, but is not set when the parent expands".to_owned();
                    diagnostic.hint(crate::engine::NAMESPACE_HINT)
                } else {
                    diagnostic.hint("write it in the parent, or derive the value from the name")
                }
            }
            Some((VALUES, field)) => {
                let advice = format!("set `{field}` under `values` in the ExpandConfig");
                diagnostic.hint(format!("{advice}, or pass `--set {field}=…`")).in_browser(advice)
            }
            _ if is_unknown => diagnostic.hint(
                "compute it from the parent, supply the object with its status in the input, or make the kind `mode: Live`",
            ),
            _ => diagnostic,
        }
    }

    /// Whether the failed read was of one of the parent's own children, which is not itself waiting for something.
    fn reads_finished_child(&self, leaf: &Leaf, error: &Error) -> bool {
        let is_finished_child = |slot: usize| {
            let Some(index) = self.graph.resource_in(slot) else { return false };
            self.graph.resources[index].role == Role::Child && self.states[index] == ResourceState::Done
        };
        match &error.input {
            Some((slot, _)) => is_finished_child(*slot),
            None => leaf.expression.inputs.iter().any(|(slot, _)| is_finished_child(*slot)),
        }
    }

    /// Returns an error of the parent that also points at `path` in the definition.
    pub(super) fn diagnostic_at(&self, resource: &Resource, path: &FieldPath, error: &Error) -> Diagnostic {
        let draft = &self.definition.draft;
        let parent = self.request.parent;
        let in_spec = path.below(&draft.base).unwrap_or_default();
        let place = if let Some(field) = path.below(&resource.path) {
            format!("in `{}`, at {field}", resource.id)
        } else if matches!(in_spec.steps().first(), Some(Step::Key(section)) if section == "variables") {
            format!("in {in_spec}")
        } else if let [Step::Key(section), Step::Index(_), in_library @ ..] = in_spec.steps()
            && section == "imports"
        {
            format!("in a library, at {}", in_library.iter().cloned().collect::<FieldPath>())
        } else {
            // The first two steps are `resources` and the index, for which the id stands.
            let in_entry: FieldPath = in_spec.steps().iter().skip(2).cloned().collect();
            format!("in `{}`, at {in_entry}", resource.id)
        };
        Diagnostic::error(&error.message)
            .about(parent)
            .at(Site::name_of(parent))
            .maybe_hint(error.hint.clone())
            .also(place, self.definition.site_at(path))
    }
}
