//! Checks a value against a schema and reports every error.

use std::collections::HashMap;

use crate::data::value::{FieldPath, Map, Step, Value};
use crate::diagnostic::{Code, FieldError, did_you_mean, suggest};
use crate::k8s::QUANTITY_PATTERN;
use crate::lang::metadata::embedded_resource_errors;
use crate::lang::schema::{Kind, ListType, Schema, format_accepts};

/// A message quotes at most this many bytes of a value.
const MAX_QUOTED_BYTES: usize = 80;

/// Returns every error in `value`. Unknown fields are errors, as they are under kubectl's strict validation.
pub fn validate(schema: &Schema, value: &Value) -> Vec<FieldError> {
    let mut validator = Validator { errors: Vec::new(), blocking_errors: 0, rule_cost: 0 };
    validator.check(schema, value);
    validator.errors
}

struct Validator {
    errors: Vec<FieldError>,
    /// The number of errors that stop the CEL rules of the enclosing values from running. A rule relies on the
    /// types, formats, required fields and size limits below it.
    blocking_errors: usize,
    /// The work that CEL rules have done so far.
    rule_cost: u64,
}

impl Validator {
    /// Reports an error in the value that is being checked.
    fn report(&mut self, message: impl Into<String>) {
        self.errors.push(FieldError::new(FieldPath::root(), message));
    }

    fn check(&mut self, schema: &Schema, value: &Value) {
        if value.is_null() && (schema.nullable || schema.kind == Kind::Any) {
            if !schema.enum_values.is_empty() {
                self.report_not_in_enum(schema, value);
            }
            return;
        }
        if !has_type(value, schema.kind) {
            self.blocking_errors += 1;
            self.errors.push(wrong_type(schema.kind, value).with_code(Code::WrongType));
            return;
        }

        let blocking_errors_before = self.blocking_errors;
        match value {
            Value::Map(_) | Value::List(_) | Value::Bool(_) if schema.format == "quantity" => {
                self.report(format!("must be a quantity such as 500m or 2Gi, but is {}", value.type_name()));
            }
            Value::Map(map) => self.check_map(schema, map),
            Value::List(items) => self.check_list(schema, items),
            Value::String(text) => self.check_string(schema, text),
            Value::Int(number) => self.check_number(schema, *number as f64, value),
            Value::Float(number) => self.check_number(schema, *number, value),
            Value::Null | Value::Bool(_) => {}
        }
        if !schema.enum_values.is_empty() && !schema.enum_values.contains(value) {
            self.report_not_in_enum(schema, value);
        }
        self.check_combinators(schema, value);
        if let Some(rules) = &schema.rules
            && self.blocking_errors == blocking_errors_before
        {
            self.errors.extend(rules.check(schema, value, &mut self.rule_cost));
        }
    }

    /// Checks a field or a list item, and then puts `step` in front of the path of each new error. So a valid value
    /// costs no path at all.
    fn check_member(&mut self, step: impl Fn() -> Step, schema: &Schema, value: &Value) {
        let errors_before = self.errors.len();
        self.check(schema, value);
        for error in &mut self.errors[errors_before..] {
            error.field = FieldPath::from_iter([step()]).join(&error.field);
        }
    }

    fn check_map(&mut self, schema: &Schema, map: &Map) {
        self.check_size(schema, map.len(), "entries");
        if schema.is_embedded_resource {
            self.errors.extend(embedded_resource_errors(&map.clone().into()));
        }
        let mut unknown_keys = Vec::new();
        for (key, value) in map.entries() {
            if let Some(child) = schema.child_at(key) {
                self.check_member(|| Step::Key(key.clone()), child, value);
            } else if schema.is_struct() {
                self.errors.push(unknown_field(key, schema));
                unknown_keys.push(key);
            }
        }
        for name in &schema.required {
            if map.get(name).is_some() {
                continue;
            }
            self.blocking_errors += 1;
            // A misspelt field is one mistake, and it has been reported as an unknown field.
            if !unknown_keys.iter().any(|key| is_misspelling_of(key, name, schema)) {
                let error = FieldError::new(FieldPath::root().key(name), "is required");
                self.errors.push(error.hint(format!("add `{name}`")));
            }
        }
    }

    fn check_list(&mut self, schema: &Schema, items: &[Value]) {
        self.check_size(schema, items.len(), "items");
        let mut index_by_identity = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            if let Some(item_schema) = &schema.items {
                self.check_member(|| Step::Index(index), item_schema, item);
            }
            let identity: Value = match &schema.list_type {
                ListType::Atomic => continue,
                ListType::Set => item.sorted(),
                ListType::Map(keys) => keys.iter().map(|key| item[key].clone()).collect(),
            };
            if let Some(earlier) = index_by_identity.insert(identity.to_string(), index) {
                let repeated = match &schema.list_type {
                    ListType::Map(keys) => keys.join(" and "),
                    ListType::Atomic | ListType::Set => "value".to_owned(),
                };
                let message = format!("must be unique, but has the same {repeated} as item {earlier}");
                self.errors.push(FieldError::new(FieldPath::root().index(index), message));
            }
        }
    }

    fn check_string(&mut self, schema: &Schema, text: &str) {
        // Counting characters takes a pass over the text, and most strings have no limit.
        if schema.min_size.is_some() || schema.max_size.is_some() {
            self.check_size(schema, text.chars().count(), "characters");
        }
        if let Some((pattern, regex)) = &schema.pattern
            && !regex.is_match(text)
        {
            let requirement = if pattern == QUANTITY_PATTERN {
                "be a quantity such as 500m or 2Gi".to_owned()
            } else {
                format!("match the pattern {pattern}")
            };
            self.report(format!("must {requirement}, but is {}", abbreviate(&text.into())));
        }
        if !schema.format.is_empty() && !format_accepts(&schema.format, text) {
            self.blocking_errors += 1;
            self.report(format!("must be in the format `{}`", schema.format.trim_end_matches("-or-empty")));
        }
    }

    fn check_number(&mut self, schema: &Schema, number: f64, value: &Value) {
        if !number.is_finite() {
            self.report("must be a finite number");
            return;
        }
        if let Some(minimum) = schema.minimum
            && (number < minimum.limit || (minimum.exclusive && number == minimum.limit))
        {
            let relation = if minimum.exclusive { "above" } else { "at least" };
            self.report(format!("must be {relation} {}, but is {value}", minimum.limit));
        }
        // A large integer may be above the limit and yet round to it.
        let is_above =
            |limit: f64| number > limit || value.as_int().is_some_and(|exact| i128::from(exact) > limit.ceil() as i128);
        if let Some(maximum) = schema.maximum
            && (is_above(maximum.limit) || (maximum.exclusive && number == maximum.limit))
        {
            let relation = if maximum.exclusive { "below" } else { "at most" };
            self.report(format!("must be {relation} {}, but is {value}", maximum.limit));
        }
        if let Some(divisor) = schema.multiple_of
            && !is_multiple(value, number, divisor)
        {
            self.report(format!("must be a multiple of {divisor}, but is {value}"));
        }
        // The API server ignores `int32` in a CRD. This format comes from our table of built-in kinds.
        if schema.format == "strict-int32" && !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number) {
            let error = FieldError::new(FieldPath::root(), format!("must fit in 32 bits, but is {value}"));
            self.errors.push(error.with_code(Code::Overflow));
        }
    }

    fn check_size(&mut self, schema: &Schema, size: usize, unit: &str) {
        if let Some(min_size) = schema.min_size
            && size < min_size
        {
            self.report(format!("must have at least {min_size} {unit}, but has {size}"));
        }
        if let Some(max_size) = schema.max_size
            && size > max_size
        {
            self.blocking_errors += 1;
            self.report(format!("must have at most {max_size} {unit}, but has {size}"));
        }
    }

    fn report_not_in_enum(&mut self, schema: &Schema, value: &Value) {
        self.blocking_errors += 1;
        let allowed: Vec<String> = schema.enum_values.iter().map(Value::to_string).collect();
        let message = format!("must be one of {}, but is {}", allowed.join(", "), abbreviate(value));
        let hint = did_you_mean(value.text(), schema.enum_values.iter().filter_map(Value::as_str));
        self.errors.push(FieldError::new(FieldPath::root(), message).maybe_hint(hint).with_code(Code::NotInEnum));
    }

    /// Checks `allOf`, `anyOf`, `oneOf` and `not`.
    #[inline]
    fn check_combinators(&mut self, schema: &Schema, value: &Value) {
        for part in &schema.all_of {
            self.check(part, value);
        }
        if !schema.any_of.is_empty() {
            self.check_alternatives(&schema.any_of, usize::MAX, "at least one", value);
        }
        if !schema.one_of.is_empty() {
            self.check_alternatives(&schema.one_of, 1, "exactly one", value);
        }
        if let Some(forbidden) = &schema.not
            && validate(forbidden, value).is_empty()
        {
            self.report("must not match the schema under `not`");
        }
    }

    /// Checks that `value` matches at least one of the alternatives, and at most `max_matches` of them.
    fn check_alternatives(&mut self, alternatives: &[Schema], max_matches: usize, requirement: &str, value: &Value) {
        let mut first_errors = Vec::new();
        for alternative in alternatives {
            if let Some(error) = validate(alternative, value).into_iter().next() {
                first_errors.push(error);
            }
        }
        let matches = alternatives.len() - first_errors.len();
        if (1..=max_matches).contains(&matches) {
            return;
        }
        let message = format!("must match {requirement} of its alternatives, but matches {matches}");
        let mut error = FieldError::new(FieldPath::root(), message);
        if matches == 0 {
            let describe = |error: &FieldError| format!("{} {}", error.field, error.message).trim().to_owned();
            let reasons: Vec<String> = first_errors.iter().map(describe).collect();
            error = error.hint(format!("either {}", reasons.join(", or ")));
        }
        self.errors.push(error);
    }
}

pub fn unknown_field(key: &str, schema: &Schema) -> FieldError {
    let error = FieldError::new(FieldPath::root().key(key), "unknown field").at_key().with_code(Code::UnknownField);
    error.maybe_hint(suggest(key, "fields here", schema.property_names()))
}

/// Returns whether `name` is the property that gets suggested in place of the unknown `key`.
fn is_misspelling_of(key: &str, name: &str, schema: &Schema) -> bool {
    let suggestion_of_name = did_you_mean(key, [name]);
    suggestion_of_name.is_some() && suggestion_of_name == did_you_mean(key, schema.property_names())
}

/// Integers are checked exactly, and other numbers with a tolerance for rounding.
fn is_multiple(value: &Value, number: f64, divisor: f64) -> bool {
    if let (Value::Int(integer), Value::Int(integer_divisor)) = (value, Value::number(divisor)) {
        return integer % integer_divisor == 0;
    }
    let quotient = number / divisor;
    (quotient - quotient.round()).abs() <= 1e-9
}

fn has_type(value: &Value, kind: Kind) -> bool {
    match kind {
        Kind::Any => true,
        Kind::Object => matches!(value, Value::Map(_)),
        Kind::Array => matches!(value, Value::List(_)),
        Kind::String => matches!(value, Value::String(_)),
        Kind::Integer => matches!(value, Value::Int(_)),
        Kind::Number => matches!(value, Value::Int(_) | Value::Float(_)),
        Kind::Boolean => matches!(value, Value::Bool(_)),
        Kind::IntOrString => matches!(value, Value::Int(_) | Value::String(_)),
    }
}

fn wrong_type(kind: Kind, value: &Value) -> FieldError {
    let expected = kind.description();
    let found = match value {
        Value::Null | Value::List(_) | Value::Map(_) => value.type_name().to_owned(),
        scalar => format!("{} ({})", scalar.type_name(), abbreviate(scalar)),
    };
    let error = FieldError::new(FieldPath::root(), format!("must be {expected}, but is {found}"));
    match (kind, value) {
        (Kind::String, Value::Bool(_)) => {
            error.hint("put it in quotes: unquoted, YAML reads words such as `no`, `on` and `y` as booleans")
        }
        (Kind::String, Value::Int(_) | Value::Float(_)) => {
            error.hint("put it in quotes: unquoted, YAML reads it as a number, so 1.10 becomes 1.1")
        }
        (Kind::IntOrString, Value::Float(_)) => error.hint("put it in quotes"),
        (_, Value::String(text)) if text.contains("${") => {
            error.hint("give the variable under `substitute` in the ExpandConfig")
        }
        (Kind::Boolean, Value::String(_)) => error.hint("write true or false, without quotes"),
        (Kind::Integer | Kind::Number, Value::String(text)) if text.parse::<f64>().is_ok() => {
            error.hint("remove the quotes")
        }
        _ => error,
    }
}

fn abbreviate(value: &Value) -> String {
    let text = value.to_string();
    if text.len() <= MAX_QUOTED_BYTES {
        return text;
    }
    format!("{}…", &text[..text.floor_char_boundary(MAX_QUOTED_BYTES)])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;
    use crate::lang::validate::compile_schema;

    fn errors(openapi: &Value, value: &Value) -> Vec<String> {
        let mut schema_errors = Vec::new();
        let schema = compile_schema(openapi, &FieldPath::root(), &mut schema_errors);
        assert_eq!(schema_errors, []);
        validate(&schema, value).iter().map(|error| format!("{}: {}", error.field, error.message)).collect()
    }

    #[test]
    fn a_misspelt_required_field_is_one_error() {
        let openapi = literal!({"type": "object", "required": ["port"], "properties": {"port": {}, "ports": {}}});
        assert_eq!(errors(&openapi, &literal!({"prot": 1})), ["prot: unknown field"]);
        // This key is close to `port`, but closer to `ports`.
        assert_eq!(errors(&openapi, &literal!({"portss": 1})), ["portss: unknown field", "port: is required"]);
    }

    #[test]
    fn rules_do_not_run_on_a_value_of_the_wrong_type() {
        let openapi = literal!({
            "type": "object",
            "properties": {"count": {"type": "integer"}},
            "x-kubernetes-validations": [{"rule": "self.count > 1", "fieldPath": ".count"}],
        });
        assert_eq!(errors(&openapi, &literal!({"count": 1})), ["count: fails the rule `self.count > 1`"]);
        assert_eq!(errors(&openapi, &literal!({"count": null})), ["count: must be an integer, but is null"]);
    }

    #[test]
    fn the_rules_of_one_object_share_a_cost_limit() {
        // Each item costs a little more than four tenths of the limit.
        let rule = "lists.range(1000).all(i, self.trim().trim() != '')";
        let openapi = literal!({"items": {"type": "string", "x-kubernetes-validations": [{"rule": rule}]}});
        let items = Value::from(vec![Value::from("a".repeat(8000)); 3]);
        let expected =
            format!("[2]: the rule `{rule}` could not be checked: CEL work passed the limit of 10000000 units");
        assert_eq!(errors(&openapi, &items), [expected]);
    }
}
