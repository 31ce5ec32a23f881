//! Checks the CEL rules of a CRD for what we can run, but the API server would not accept.

use std::sync::Arc;

use super::Findings;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::lang::cel::{self, Type};
use crate::lang::schema::{ListType, Schema};
use crate::lang::validate::rules::{KEYWORD, OLD_SELF_SLOT, environment_of, has_optional_old_self};

/// The API server's limit on the estimated cost of one rule, for all the values that it may run on.
const COST_LIMIT: f64 = 10_000_000.0;

/// What the lists and maps around a field mean for its rules.
#[derive(Clone, Copy)]
struct Surroundings {
    /// How many values the field can have in one object. It is `None` if a list or a map has no limit.
    most_values: Option<f64>,
    /// Whether the server can tell which old value a new one replaces.
    has_old_value: bool,
}

pub fn check(openapi: &Value, schema: &Schema, path: &FieldPath, findings: &mut Findings) {
    let root = Surroundings { most_values: Some(1.0), has_old_value: true };
    visit(openapi, &Arc::new(schema.clone()), path, root, findings);
}

fn visit(openapi: &Value, schema: &Arc<Schema>, path: &FieldPath, around: Surroundings, findings: &mut Findings) {
    for (index, rule) in openapi[KEYWORD].items().iter().enumerate() {
        check_rule(rule, schema, path.key(KEYWORD).index(index), around, findings);
    }
    for (name, property) in openapi["properties"].entries() {
        if let Some(property_schema) = schema.property(name) {
            visit(property, property_schema, &path.key("properties").key(name), around, findings);
        }
    }
    let most_values = around.most_values.zip(schema.max_size).map(|(outer, size)| outer * size as f64);
    if let Some(items) = &schema.items {
        let has_old_value = around.has_old_value && matches!(schema.list_type, ListType::Map(_));
        visit(&openapi["items"], items, &path.key("items"), Surroundings { most_values, has_old_value }, findings);
    }
    if let Some(values) = &schema.additional {
        let keyword = "additionalProperties";
        visit(&openapi[keyword], values, &path.key(keyword), Surroundings { most_values, ..around }, findings);
    }
}

fn check_rule(rule: &Value, schema: &Arc<Schema>, path: FieldPath, around: Surroundings, findings: &mut Findings) {
    // A rule that does not compile is reported where the schema is compiled.
    let Ok(expression) = cel::compile(rule["rule"].text(), &environment_of(rule, &Type::of(schema))) else { return };
    let source = expression.source();
    if let Some((first, second)) = &expression.mixed_types {
        let message = format!("the rule `{source}` mixes {first} and {second}, which the API server refuses");
        findings.refuse(path.clone(), message, "convert one of them, as with int() or double()");
    }
    let reads_old_value = expression.reads(OLD_SELF_SLOT);
    if reads_old_value && !around.has_old_value {
        let message =
            format!("the rule `{source}` needs the old value, but a list above it has no keys to find that by");
        findings.refuse(path.clone(), message, "make that list a map with keys, or put the rule on the whole list");
    }
    if has_optional_old_self(rule) && !reads_old_value {
        findings.refuse(path.key("optionalOldSelf"), "is set on a rule that does not read `oldSelf`", "leave it out");
    }
    if rule["message"].text().trim().contains('\n') {
        findings.refuse(path.key("message"), "cannot have line breaks", "write it on one line");
    }

    let runs = around.most_values.unwrap_or_else(|| cel::most_values(schema));
    if cel::estimate_cost(&expression, schema) * runs > COST_LIMIT {
        let message = format!("the API server will probably refuse the rule `{source}`, for its estimated cost");
        let hint =
            "limit the lists, maps and strings that it reads or stands in, with maxItems, maxProperties and maxLength";
        findings.warnings.push(FieldError::new(path, message).hint(hint));
    }
}
