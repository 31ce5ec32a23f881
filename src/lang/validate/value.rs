//! Checks a value against a schema and reports every fault.

use std::collections::{HashMap, HashSet};

use crate::data::value::{FieldPath, Map, Step, Value};
use crate::diagnostic::{FieldError, suggest};
use crate::lang::schema::{Kind, ListType, Schema, format_accepts};

/// Unknown fields are faults, as under kubectl's strict validation.
pub fn validate(schema: &Schema, value: &Value) -> Vec<FieldError> {
    let mut check = Check { problems: Vec::new(), malformed: 0, rule_cost: 0 };
    check.value(schema, value);
    check.problems
}

struct Check {
    problems: Vec<FieldError>,
    /// Counts the faults after which a rule above could not be trusted to run.
    malformed: usize,
    rule_cost: u64,
}

impl Check {
    fn fail(&mut self, message: String) {
        self.problems.push(FieldError::new(FieldPath::root(), message));
    }

    fn value(&mut self, schema: &Schema, value: &Value) {
        if value.is_null() && (schema.nullable || schema.kind == Kind::Any) {
            if !schema.choices.is_empty() {
                self.choice(schema, value);
            }
            return;
        }
        if let Some(expected) = mismatch(schema.kind, value) {
            self.malformed += 1;
            return self.problems.push(wrong_type(schema, expected, value));
        }
        let malformed = self.malformed;
        match value {
            Value::Map(map) => self.map(schema, map),
            Value::List(items) => self.list(schema, items),
            Value::String(text) => self.string(schema, text),
            _ => value.as_f64().into_iter().for_each(|number| self.number(schema, number, value)),
        }
        if !schema.choices.is_empty() && !schema.choices.contains(value) {
            self.choice(schema, value);
        }
        if schema.all_of.len() + schema.any_of.len() + schema.one_of.len() > 0 || schema.not.is_some() {
            self.branches(schema, value);
        }
        if let Some(rules) = &schema.rules
            && self.malformed == malformed
        {
            self.problems.extend(rules.check(schema, value, &mut self.rule_cost));
        }
    }

    fn under(&mut self, step: impl Fn() -> Step, schema: &Schema, value: &Value) {
        // The steps of a path are added on the way back, and only to what went wrong.
        let known = self.problems.len();
        self.value(schema, value);
        for problem in &mut self.problems[known..] {
            problem.field = FieldPath::from_iter([step()]).join(&problem.field);
        }
    }

    fn map(&mut self, schema: &Schema, map: &Map) {
        self.size(schema, || map.len(), "entries");
        let mut hints = HashSet::new();
        for (key, value) in map.entries() {
            match schema.child_at(key) {
                Some(child) => self.under(|| Step::Key(key.clone()), child, value),
                None if schema.is_struct() => {
                    let hint = suggest(key, "fields here", schema.property_names());
                    hints.extend(hint.clone());
                    self.problems
                        .push(FieldError::new(FieldPath::root().key(key), "unknown field").at_key().maybe_hint(hint));
                }
                None => {}
            }
        }
        for name in schema.required.iter().filter(|name| map.get(name).is_none()) {
            self.malformed += 1;
            // A misspelt field is one mistake, not two.
            if !hints.contains(&format!("did you mean `{name}`?")) {
                self.problems
                    .push(FieldError::new(FieldPath::root().key(name), "is required").hint(format!("add `{name}`")));
            }
        }
    }

    fn list(&mut self, schema: &Schema, items: &[Value]) {
        self.size(schema, || items.len(), "items");
        let mut seen = HashMap::new();
        for (index, item) in items.iter().enumerate() {
            if let Some(item_schema) = &schema.items {
                self.under(|| Step::Index(index), item_schema, item);
            }
            let (what, key) = match &schema.list_type {
                ListType::Atomic => continue,
                ListType::Set => ("value".to_owned(), item.sorted()),
                ListType::Map(keys) => (keys.join(" and "), keys.iter().map(|key| item[key].clone()).collect()),
            };
            if let Some(first) = seen.insert(key.to_string(), index) {
                let message = format!("must be unique, but has the same {what} as item {first}");
                self.problems.push(FieldError::new(FieldPath::root().index(index), message));
            }
        }
    }

    fn string(&mut self, schema: &Schema, text: &str) {
        self.size(schema, || text.chars().count(), "characters");
        if let Some((pattern, _)) = schema.pattern.as_ref().filter(|(_, regex)| !regex.is_match(text)) {
            self.fail(format!("must match the pattern {pattern}, but is {}", brief(&text.into())));
        }
        if !schema.format.is_empty() && !format_accepts(&schema.format, text) {
            self.malformed += 1;
            self.fail(format!("must be in the format `{}`", schema.format.trim_end_matches("-or-empty")));
        }
    }

    fn number(&mut self, schema: &Schema, number: f64, value: &Value) {
        if !number.is_finite() {
            return self.fail("must be a finite number".into());
        }
        if let Some(bound) =
            schema.minimum.filter(|bound| number < bound.limit || bound.exclusive && number == bound.limit)
        {
            self.fail(format!(
                "must be {} {}, but is {value}",
                if bound.exclusive { "above" } else { "at least" },
                bound.limit
            ));
        }
        if let Some(bound) =
            schema.maximum.filter(|bound| number > bound.limit || bound.exclusive && number == bound.limit)
        {
            self.fail(format!(
                "must be {} {}, but is {value}",
                if bound.exclusive { "below" } else { "at most" },
                bound.limit
            ));
        }
        if let Some(step) = schema.multiple_of.filter(|step| !is_multiple(value, number, *step)) {
            self.fail(format!("must be a multiple of {step}, but is {value}"));
        }
        if schema.format == "int32" && !(f64::from(i32::MIN)..=f64::from(i32::MAX)).contains(&number) {
            self.fail(format!("must fit in 32 bits, but is {value}"));
        }
    }

    fn size(&mut self, schema: &Schema, size: impl Fn() -> usize, unit: &str) {
        if let Some(least) = schema.min_size.filter(|least| size() < *least) {
            self.fail(format!("must have at least {least} {unit}, but has {}", size()));
        }
        if let Some(most) = schema.max_size.filter(|most| size() > *most) {
            self.malformed += 1;
            self.fail(format!("must have at most {most} {unit}, but has {}", size()));
        }
    }

    fn choice(&mut self, schema: &Schema, value: &Value) {
        self.malformed += 1;
        let choices: Vec<String> = schema.choices.iter().map(Value::to_string).collect();
        let problem = FieldError::new(
            FieldPath::root(),
            format!("must be one of {}, but is {}", choices.join(", "), brief(value)),
        );
        let hint = crate::diagnostic::did_you_mean(value.text(), schema.choices.iter().filter_map(Value::as_str));
        self.problems.push(problem.maybe_hint(hint).with_code(crate::diagnostic::Code::NotInEnum));
    }

    fn branches(&mut self, schema: &Schema, value: &Value) {
        schema.all_of.iter().for_each(|branch| self.value(branch, value));
        for (branches, most, rule) in [(&schema.any_of, usize::MAX, "at least one"), (&schema.one_of, 1, "exactly one")]
        {
            let faults: Vec<FieldError> =
                branches.iter().filter_map(|branch| validate(branch, value).into_iter().next()).collect();
            let matched = branches.len() - faults.len();
            if !branches.is_empty() && !(1..=most).contains(&matched) {
                let faults: Vec<_> =
                    faults.iter().map(|fault| format!("{} {}", fault.field, fault.message).trim().to_owned()).collect();
                let problem = FieldError::new(
                    FieldPath::root(),
                    format!("must match {rule} of its alternatives, but matches {matched}"),
                );
                self.problems
                    .push(problem.maybe_hint((matched == 0).then(|| format!("either {}", faults.join(", or ")))));
            }
        }
        if schema.not.as_ref().is_some_and(|forbidden| validate(forbidden, value).is_empty()) {
            self.fail("must not match the schema under `not`".into());
        }
    }
}

fn is_multiple(value: &Value, number: f64, step: f64) -> bool {
    match (value, Value::number(step)) {
        (Value::Int(whole), Value::Int(step)) => whole % step == 0,
        _ => (number / step - (number / step).round()).abs() <= 1e-9,
    }
}

/// What was expected, if `value` is not of `kind`.
fn mismatch(kind: Kind, value: &Value) -> Option<&'static str> {
    let (fits, expected) = match kind {
        Kind::Any => return None,
        Kind::Object => (matches!(value, Value::Map(_)), "a map"),
        Kind::Array => (matches!(value, Value::List(_)), "a list"),
        Kind::String => (matches!(value, Value::String(_)), "a string"),
        Kind::Integer => (matches!(value, Value::Int(_)), "an integer"),
        Kind::Number => (matches!(value, Value::Int(_) | Value::Float(_)), "a number"),
        Kind::Boolean => (matches!(value, Value::Bool(_)), "true or false"),
        Kind::IntOrString if matches!(value, Value::Int(_) | Value::String(_)) => return None,
        Kind::IntOrString => (false, "an integer or a string"),
    };
    (!fits).then_some(expected)
}

fn wrong_type(schema: &Schema, expected: &str, value: &Value) -> FieldError {
    let found = match value {
        Value::Null | Value::List(_) | Value::Map(_) => value.type_name().to_owned(),
        scalar => format!("{} ({})", scalar.type_name(), brief(scalar)),
    };
    let hint = match (schema.kind, value) {
        (Kind::String, Value::Bool(_)) => {
            "put it in quotes: unquoted, YAML reads words such as `no`, `on` and `y` as booleans"
        }
        (Kind::String, Value::Int(_) | Value::Float(_)) => {
            "put it in quotes: unquoted, YAML reads it as a number, so 1.10 becomes 1.1"
        }
        (Kind::Boolean, Value::String(text)) if !text.contains("${") => "write true or false, without quotes",
        (Kind::Integer | Kind::Number, Value::String(text)) if text.parse::<f64>().is_ok() => "remove the quotes",
        (_, Value::String(text)) if text.contains("${") => "give the variable under `substitute` in the ExpandConfig",
        _ => "",
    };
    FieldError::new(FieldPath::root(), format!("must be {expected}, but is {found}"))
        .maybe_hint((!hint.is_empty()).then(|| hint.to_owned()))
}

fn brief(value: &Value) -> String {
    let text = value.to_string();
    if text.len() > 80 { format!("{}…", &text[..text.floor_char_boundary(80)]) } else { text }
}
