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
    if variables.is_empty() || envsubst::is_disabled(parent) {
        return Vec::new();
    }
    let mut substitution = Substitution { variables, is_lenient: false, problems: Vec::new() };
    substitution.walk(parent, Some(schema), &FieldPath::root());
    substitution.problems
}

/// Applies the variables to an object that is looked up. A text that reads none of them, or one that is not set, is
/// left for Flux.
pub fn substitute_known(object: &mut Value, variables: &Variables) {
    if !variables.is_empty() && !envsubst::is_disabled(object) {
        Substitution { variables, is_lenient: true, problems: Vec::new() }.walk(object, None, &FieldPath::root());
    }
}

struct Substitution<'a> {
    is_lenient: bool,
    variables: &'a Variables,
    problems: Vec<FieldError>,
}

impl Substitution<'_> {
    fn walk(&mut self, value: &mut Value, schema: Option<&Schema>, path: &FieldPath) {
        match value {
            Value::String(text) if text.contains('$') => {
                if let Some(expanded) = self.expand(text, path)
                    && expanded != text.as_str()
                {
                    // No schema tells which fields of a looked-up object may stop being strings.
                    *value = if self.is_lenient { expanded.into() } else { retype(text, expanded, schema) };
                }
            }
            Value::List(items) => {
                let item_schema = schema.and_then(|schema| schema.items.as_deref());
                for (index, item) in Arc::make_mut(items).iter_mut().enumerate() {
                    self.walk(item, item_schema, &path.index(index));
                }
            }
            Value::Map(map) => {
                // Keys are substituted too, so the map is built again.
                for (key, mut value) in std::mem::take(map.entries_mut()) {
                    let path = path.key(&key);
                    let key = self.expand(&key, &path).map_or(key, Into::into);
                    let value_schema = schema.and_then(|schema| schema.child(&key)).map(Arc::as_ref);
                    self.walk(&mut value, value_schema, &path);
                    map.insert(&key, value);
                }
            }
            _ => {}
        }
    }

    /// Returns the text with its variables replaced, or `None` if it is to stay as it is.
    fn expand(&mut self, text: &str, path: &FieldPath) -> Option<String> {
        if self.is_lenient && !envsubst::variables_in(text).iter().any(|name| self.variables.contains_key(name)) {
            return None;
        }
        match envsubst::expand(text, &|name| self.variables.get(name).map(|value| value.replace('\n', ""))) {
            Ok(expanded) => Some(expanded),
            Err(error) => {
                let hint = "add the variable to `substitute`, give it a default, or write `$${…}` to leave it for Flux";
                self.problems.push(FieldError::new(path.clone(), error.to_string()).hint(hint));
                None
            }
        }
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
