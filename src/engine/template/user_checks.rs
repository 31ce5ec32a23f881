//! A definition's `checks`, which refuse a parent or warn of it in the author's own words.

use super::Leaf;
use super::compile::Builder;
use super::node::Node;
use super::run::{Run, as_condition};
use crate::api::definition as api;
use crate::data::value::{FieldPath, Step};
use crate::diagnostic::{Diagnostic, FieldError, Site, suggest};
use crate::lang::cel::{FunctionSet, Type};
use crate::lang::schema::Schema;

#[derive(Debug)]
pub(super) struct UserCheck {
    condition: Leaf,
    message: Node,
    is_warning: bool,
    /// The field of the parent that the message is about, or the root.
    field: FieldPath,
}

impl UserCheck {
    pub fn leaves(&self) -> Vec<&Leaf> {
        [vec![&self.condition], self.message.leaves()].concat()
    }
}

impl Builder<'_> {
    /// This must run before the resources are declared, since a check cannot read them.
    pub(super) fn user_checks(&mut self) -> Vec<UserCheck> {
        let mut checks = Vec::new();
        for (index, declared) in self.definition.spec.checks.iter().enumerate() {
            let path = self.definition.draft.base.key("checks").index(index);
            if let Some(check) = self.user_check(declared, &path) {
                checks.push(check);
            }
        }
        checks
    }

    fn user_check(&mut self, declared: &api::Check, path: &FieldPath) -> Option<UserCheck> {
        let (key, text) = match (&declared.refuse, &declared.warn) {
            (Some(text), None) => ("refuse", text),
            (None, Some(text)) => ("warn", text),
            _ => {
                self.fail(path.key("when"), "a check needs exactly one of `refuse` and `warn`");
                return None;
            }
        };
        let mut field = FieldPath::root();
        if let Some(written) = &declared.field {
            match parse_field(written, &self.definition.schema) {
                Ok(parsed) => field = parsed,
                Err(problem) => self.problems.push(problem.under(&path.key("field"))),
            }
        }
        let environment = self.environment.with_function_set(FunctionSet::Kro);
        let message = self.compiler(&environment).node(&text.as_str().into(), &path.key(key));
        let condition = self.compiler(&environment).standalone(&declared.when, path.key("when"))?;
        self.problems.extend(check_condition(&condition));
        Some(UserCheck { condition, message, is_warning: key == "warn", field })
    }
}

pub(super) fn check_condition(condition: &Leaf) -> Option<FieldError> {
    let result = &condition.expression.result;
    if Type::Bool.admits(result) || Type::optional(Type::Bool).admits(result) {
        return None;
    }
    Some(FieldError::new(condition.path.clone(), format!("a condition must be bool, but is {result}")))
}

/// Parses a path, which must lead to a field that the schema has.
pub(super) fn parse_field(text: &str, mut schema: &Schema) -> Result<FieldPath, FieldError> {
    let field = FieldPath::parse(text).map_err(|reason| FieldError::new(FieldPath::root(), reason))?;
    for step in field.steps() {
        let inner = match step {
            Step::Key(key) if schema.is_struct() && schema.property(key).is_none() => {
                let error = FieldError::new(FieldPath::root(), format!("the kind has no field `{text}`"));
                return Err(error.maybe_hint(suggest(key, "fields there", schema.property_names())));
            }
            Step::Key(key) => schema.child(key),
            Step::Index(_) => schema.items.as_ref(),
        };
        let Some(inner) = inner else { break };
        schema = inner;
    }
    Ok(field)
}

/// What becomes of a check that cannot be evaluated.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Unanswered {
    Fails,
    /// The hook may have a value, or a field of the parent's metadata, that a build lacks.
    IsLeftForTheCluster,
}

impl Run<'_, '_> {
    /// Returns false if a check has refused the parent. Its resources would then only add errors that mislead.
    pub(super) fn passes_user_checks(&mut self, unanswered: Unanswered) -> bool {
        let parent = self.request.parent;
        let at_parent = |message: &str| Diagnostic::error(message).about(parent).at(Site::name_of(parent));
        for check in &self.graph.checks {
            let mut filler = self.filler();
            let mut message = None;
            if filler.evaluate(&check.condition, as_condition) == Some(true) {
                message = filler.fill(&check.message);
            }
            if unanswered == Unanswered::IsLeftForTheCluster && !filler.failures.is_empty() {
                continue;
            }
            for (leaf, error) in self.root_causes(filler.failures) {
                let failure = at_parent(&error.message).maybe_hint(error.hint.clone());
                self.outcome.diagnostics.push(failure.also("in a check", self.definition.site_at(&leaf.path)));
            }
            let Some(message) = message else { continue };
            let mut diagnostic = at_parent(&message.as_str().map_or_else(|| message.to_string(), str::to_owned));
            if !check.field.is_root() {
                diagnostic = diagnostic.field(&check.field).at(Site::field(parent, check.field.clone()));
            }
            self.outcome.diagnostics.push(if check.is_warning { diagnostic.into_warning() } else { diagnostic });
        }
        !self.outcome.diagnostics.has_errors()
    }
}
