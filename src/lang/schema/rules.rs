//! `x-kubernetes-validations`: CEL rules over `self`.

use std::sync::Arc;

use super::Schema;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Budget, Dialect, Environment, Expression, Type, Val};

/// What all the rules of one object may cost together: the API server's own figure.
const BUDGET: u64 = 10_000_000;
const OLD_SELF: usize = 1;

#[derive(Clone, Debug)]
pub struct Rule {
    test: Arc<Expression>,
    message: String,
    message_expression: Option<Arc<Expression>>,
    field: FieldPath,
}

pub fn budget() -> Budget {
    Budget::new(BUDGET)
}

/// A rule that compares with `oldSelf` is checked but not kept: as on creation, there is no old object.
pub fn compile(schema: &Schema, openapi: &Value, path: &FieldPath, problems: &mut Vec<FieldError>) -> Vec<Rule> {
    let mut rules = Vec::new();
    for (index, rule) in openapi["x-kubernetes-validations"].items().iter().enumerate() {
        let path = path.key("x-kubernetes-validations").index(index);
        let own = Type::of(&Arc::new(schema.clone()));
        let runs_on_creation = rule["optionalOldSelf"] == Value::Bool(true);
        let mut environment = Environment::new(Dialect::ApiServer);
        environment.declare("self", own.clone());
        environment.declare("oldSelf", if runs_on_creation { Type::optional(own) } else { own });
        let mut compile = |key: &str, expected: Type| {
            let compiled =
                cel::compile(rule[key].text(), &environment).and_then(|expression| expression.expect(&expected));
            compiled.map_err(|error| problems.push(error.at(path.key(key)))).ok().map(Arc::new)
        };
        let Some(test) = compile("rule", Type::Bool) else { continue };
        let message_expression = rule.get("messageExpression").and_then(|_| compile("messageExpression", Type::String));
        if runs_on_creation || !test.reads(OLD_SELF) {
            let message = match rule["message"].text() {
                "" => format!("fails the rule `{}`", test.source()),
                "validation failed" => format!("validation failed: `{}`", test.source()),
                message => message.to_owned(),
            };
            rules.push(Rule {
                test,
                message,
                message_expression,
                field: FieldPath::parse(rule["fieldPath"].text()).unwrap_or_default(),
            });
        }
    }
    rules
}

pub fn check(schema: &Schema, value: &Value, budget: &Budget) -> Vec<FieldError> {
    let slots = [Ok(Val::read(value, Some(schema), cel::Knowledge::Whole)), Ok(Val::Optional(None))];
    let failure = |rule: &Rule| match rule.test.evaluate(&slots, budget) {
        Ok(Val::Bool(true)) => None,
        Ok(_) => match rule.message_expression.as_ref().map(|message| message.evaluate(&slots, budget)) {
            Some(Ok(Val::String(message))) if !message.trim().is_empty() => Some(message.to_string()),
            _ => Some(rule.message.clone()),
        },
        Err(error) => Some(format!("the rule `{}` could not be checked: {}", rule.test.source(), error.message)),
    };
    schema.rules.iter().filter_map(|rule| Some(FieldError::new(rule.field.clone(), failure(rule)?))).collect()
}
