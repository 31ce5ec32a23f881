//! Compiles and runs `x-kubernetes-validations`, which are CEL rules about `self`.

use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Budget, Environment, Expression, FunctionSet, Knowledge, Slot, Type, Val};
use crate::lang::schema::{Schema, ValidationRules};

/// kro writes this `message` into every rule that it makes from a `validation` marker, and so do we.
pub const KRO_RULE_MESSAGE: &str = "validation failed";

/// All the rules of one object may cost this much together. The figure is the API server's.
const COST_LIMIT: u64 = 10_000_000;
pub(super) const KEYWORD: &str = "x-kubernetes-validations";
/// `self` is declared first, and `oldSelf` second.
pub(super) const OLD_SELF_SLOT: usize = 1;

#[derive(Debug)]
struct CelRules(Vec<CelRule>);

#[derive(Debug)]
struct CelRule {
    condition: Expression,
    message: String,
    message_expression: Option<Expression>,
    /// The field that a failure is reported at, relative to `self`.
    field: FieldPath,
}

/// Compiles the rules in `openapi`, for values that have the shape of `schema`. Returns `None` if none can run.
pub fn compile_rules(
    schema: &Schema,
    openapi: &Value,
    path: &FieldPath,
    errors: &mut Vec<FieldError>,
) -> Option<Arc<dyn ValidationRules>> {
    let written_rules = openapi[KEYWORD].items();
    if written_rules.is_empty() {
        return None;
    }
    let self_type = Type::of(&Arc::new(schema.clone()));
    let mut rules = Vec::new();
    for (index, written) in written_rules.iter().enumerate() {
        if let Some(rule) = CelRule::compile(written, &self_type, &path.key(KEYWORD).index(index), errors) {
            rules.push(rule);
        }
    }
    if rules.is_empty() { None } else { Some(Arc::new(CelRules(rules))) }
}

/// Returns the variables and functions of one rule.
pub(super) fn environment_of(rule: &Value, self_type: &Type) -> Environment {
    let old_self_type = if has_optional_old_self(rule) { Type::optional(self_type.clone()) } else { self_type.clone() };
    let mut environment = Environment::new(FunctionSet::ApiServer);
    environment.declare("self", self_type.clone());
    environment.declare("oldSelf", old_self_type);
    environment
}

pub(super) fn has_optional_old_self(rule: &Value) -> bool {
    rule["optionalOldSelf"] == Value::Bool(true)
}

impl ValidationRules for CelRules {
    fn check(&self, schema: &Schema, value: &Value, cost_so_far: &mut u64) -> Vec<FieldError> {
        let budget = Budget::partly_spent(COST_LIMIT, *cost_so_far);
        let slots = [Ok(Val::read(value, Some(schema), Knowledge::Whole)), Ok(Val::Optional(None))];
        let mut errors = Vec::new();
        for rule in &self.0 {
            let message = match rule.condition.evaluate(&slots, &budget) {
                Ok(Val::Bool(true)) => continue,
                Ok(_) => rule.failure_message(&slots, &budget),
                Err(error) => format!("the rule `{}` could not be checked: {}", rule.condition.source(), error.message),
            };
            errors.push(FieldError::new(rule.field.clone(), message));
        }
        *cost_so_far = budget.spent();
        errors
    }
}

impl CelRule {
    /// Returns `None` for a rule that has an error or that needs `oldSelf`. We check objects as the API server does
    /// on creation, when there is no old object.
    fn compile(written: &Value, self_type: &Type, path: &FieldPath, errors: &mut Vec<FieldError>) -> Option<CelRule> {
        let environment = environment_of(written, self_type);
        let mut compile_field = |key: &str, expected: Type| match cel::compile(written[key].text(), &environment)
            .and_then(|compiled| compiled.expect(&expected))
        {
            Ok(expression) => Some(expression),
            Err(error) => {
                errors.push(error.at(path.key(key)));
                None
            }
        };
        let condition = compile_field("rule", Type::Bool)?;
        let mut message_expression = None;
        if written.get("messageExpression").is_some() {
            message_expression = compile_field("messageExpression", Type::String);
        }
        if condition.reads(OLD_SELF_SLOT) && !has_optional_old_self(written) {
            return None;
        }

        // Where the rule has no message of its author's, the user is shown the rule itself.
        let message = match written["message"].text() {
            "" => format!("fails the rule `{}`", condition.source()),
            KRO_RULE_MESSAGE => format!("{KRO_RULE_MESSAGE}: `{}`", condition.source()),
            message => message.to_owned(),
        };
        let field = FieldPath::parse(written["fieldPath"].text()).unwrap_or_default();
        Some(CelRule { condition, message, message_expression, field })
    }

    /// Returns the result of `messageExpression`, or the fixed message if that fails or is blank.
    fn failure_message(&self, slots: &[Slot<'_>], budget: &Budget) -> String {
        if let Some(expression) = &self.message_expression
            && let Ok(Val::String(message)) = expression.evaluate(slots, budget)
            && !message.trim().is_empty()
        {
            return message.to_string();
        }
        self.message.clone()
    }
}
