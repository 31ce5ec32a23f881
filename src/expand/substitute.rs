//! Applies `substitute` to a parent, so that a variable can fill a typed field.

use std::collections::BTreeMap;
use std::sync::Arc;

use crate::data::value::{FieldPath, Value};
use crate::data::yaml;
use crate::diagnostic::FieldError;
use crate::lang::envsubst;
use crate::lang::schema::{Kind, Schema};

type Variables = BTreeMap<String, String>;

/// As in Flux, nothing happens without variables or to an object that opts out.
pub fn substitute(parent: &mut Value, schema: &Schema, variables: &Variables) -> Vec<FieldError> {
    let mut problems = Vec::new();
    if !variables.is_empty() && !envsubst::is_disabled(parent) {
        walk(parent, Some(schema), &FieldPath::root(), variables, &mut problems);
    }
    problems
}

fn walk(
    value: &mut Value,
    schema: Option<&Schema>,
    path: &FieldPath,
    variables: &Variables,
    problems: &mut Vec<FieldError>,
) {
    let expand = |text: &str, path: &FieldPath, problems: &mut Vec<FieldError>| {
        let expanded = envsubst::expand(text, &|name| variables.get(name).map(|value| value.replace('\n', "")));
        let hint = "add the variable to `substitute`, give it a default, or write `$${…}` to leave it for Flux";
        expanded.map_err(|fault| problems.push(FieldError::new(path.clone(), fault.to_string()).hint(hint))).ok()
    };
    match value {
        Value::String(text) if text.contains('$') => {
            if let Some(expanded) = expand(text, path, problems).filter(|expanded| expanded != text) {
                *value = retype(text, expanded, schema);
            }
        }
        Value::List(items) => {
            for (index, item) in Arc::make_mut(items).iter_mut().enumerate() {
                walk(item, schema.and_then(|schema| schema.items.as_deref()), &path.index(index), variables, problems);
            }
        }
        Value::Map(map) => {
            for (key, mut value) in std::mem::take(map.entries_mut()) {
                let path = path.key(&key);
                let key = expand(&key, &path, problems).map_or(key, Into::into);
                walk(
                    &mut value,
                    schema.and_then(|schema| schema.child(&key)).map(Arc::as_ref),
                    &path,
                    variables,
                    problems,
                );
                map.insert(&key, value);
            }
        }
        _ => {}
    }
}

/// Flux substitutes in YAML text, so an unquoted result is read again. Unlike there, a field that
/// the schema calls a string stays one.
fn retype(original: &str, expanded: String, schema: Option<&Schema>) -> Value {
    let was_unquoted = yaml::to_string(&original.into()).trim_end() == original;
    let is_quoted = expanded.len() > 1
        && ['"', '\''].iter().any(|quote| expanded.starts_with(*quote) && expanded.ends_with(*quote));
    let may_change = is_quoted || schema.is_none_or(|schema| schema.kind != Kind::String);
    match yaml::read_value(&format!("value: {expanded}")) {
        Ok(read) if was_unquoted && may_change => read["value"].clone(),
        _ => expanded.into(),
    }
}
