//! What kustomize-controller does to an object after the build: it substitutes variables and adds common metadata.

use std::cell::RefCell;
use std::collections::BTreeSet;

use super::Variables;
use crate::data::value::{FieldPath, Map, Value};
use crate::data::yaml;
use crate::diagnostic::{Diagnostics, FieldError};
use crate::k8s::Object;
use crate::lang::envsubst;

const OPT_OUT_HINT: &str =
    "write `$${` for `${`, or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`";

/// Changes `object` as the Flux Kustomization with this `spec` does.
pub fn apply(spec: &Value, variables: &Variables, object: &mut Object, diagnostics: &mut Diagnostics) {
    if variables.are_filled_in(spec) && !envsubst::is_disabled(&object.value) {
        let mut substitution = Substitution::new(variables);
        let changed = substitution.value(&object.value);
        diagnostics.add_problems(substitution.errors, object);
        for warning in substitution.warnings {
            diagnostics.push(warning.in_object(object).into_warning());
        }
        if let Some(value) = changed {
            object.value = value;
        }
    }
    for section in ["labels", "annotations"] {
        for (key, value) in spec["commonMetadata"][section].entries() {
            object.value.map_at(&["metadata", section]).insert(key, value.clone());
        }
    }
}

/// Substitutes the known variables in `value`. It reports nothing, and leaves what is wrong as it is written.
pub fn substitute(value: &Value, variables: &Variables) -> Value {
    if variables.known.is_empty() {
        return value.clone();
    }
    Substitution::new(variables).value(value).unwrap_or_else(|| value.clone())
}

struct Substitution<'v> {
    variables: &'v Variables,
    /// The field that is being substituted.
    field: FieldPath,
    errors: Vec<FieldError>,
    warnings: Vec<FieldError>,
}

impl<'v> Substitution<'v> {
    fn new(variables: &'v Variables) -> Substitution<'v> {
        Substitution { variables, field: FieldPath::root(), errors: Vec::new(), warnings: Vec::new() }
    }

    /// Returns `None` if there is nothing to substitute.
    fn value(&mut self, value: &Value) -> Option<Value> {
        if !has_dollar(value) {
            return None;
        }
        let field = self.field.clone();
        match value {
            Value::List(items) => {
                let mut changed = Vec::with_capacity(items.len());
                for (index, item) in items.iter().enumerate() {
                    self.field = field.index(index);
                    changed.push(self.value(item).unwrap_or_else(|| item.clone()));
                }
                Some(changed.into())
            }
            Value::Map(map) => {
                let mut changed = Map::new();
                for (key, entry) in map.entries() {
                    self.field = field.key(key);
                    let key = self.text(key);
                    changed.insert(&key, self.value(entry).unwrap_or_else(|| entry.clone()));
                }
                Some(changed.into())
            }
            _ => Some(self.scalar(value.text())),
        }
    }

    /// Flux substitutes in YAML text, and reads that again. So a value that needed no quotes may stop being a string,
    /// and the quote marks in a variable's value count as YAML.
    fn scalar(&mut self, written: &str) -> Value {
        if written.contains('\n') {
            return self.text(written).into();
        }
        let in_yaml = as_go_writes_it(written);
        let text = self.text(&in_yaml);
        if text == in_yaml {
            return written.into();
        }
        match yaml::read_value(&format!("value: {text}")) {
            Ok(read) => read["value"].clone(),
            Err(error) => {
                let message = format!("is no longer valid YAML after postBuild: {}", error.message);
                let hint = if in_yaml == written {
                    "put quote marks into the variable's value"
                } else {
                    "Flux puts this text in quotes, so escape the quote marks in the variable's value"
                };
                self.errors.push(FieldError::new(self.field.clone(), message).hint(hint));
                written.into()
            }
        }
    }

    fn text(&mut self, written: &str) -> String {
        let mut text = String::new();
        let mut rest = written;
        while let Some(start) = rest.find('$') {
            text.push_str(&rest[..start]);
            let (reference, after) = rest[start..].split_at(length_of_reference(&rest[start..]));
            text.push_str(&self.reference(reference));
            rest = after;
        }
        text + rest
    }

    fn reference(&mut self, written: &str) -> String {
        let known = &self.variables.known;
        let unset = RefCell::new(BTreeSet::new());
        let or_empty = |name: &str| {
            if !known.contains_key(name) {
                unset.borrow_mut().insert(name.to_owned());
            }
            Some(known.get(name).cloned().unwrap_or_default())
        };
        match envsubst::expand(written, &or_empty) {
            Err(fault) => {
                let error = FieldError::new(self.field.clone(), format!("postBuild would fail: {fault}"));
                self.errors.push(error.hint(OPT_OUT_HINT));
                written.to_owned()
            }
            // The reference stays for the cluster, but a default in it may have variables that are known.
            Ok(_) if unset.borrow().iter().any(|name| self.variables.is_unknown(name)) => {
                format!("${{{}", self.text(&written["${".len()..]))
            }
            Ok(text) => {
                if let Err(fault) = envsubst::expand(written, &|name| known.get(name).cloned()) {
                    let message = format!("{fault}, so postBuild leaves it empty, or fails from Flux 2.9 on");
                    self.warnings.push(FieldError::new(self.field.clone(), message).hint(OPT_OUT_HINT));
                }
                text
            }
        }
    }
}

fn has_dollar(value: &Value) -> bool {
    value.text().contains('$')
        || value.items().iter().any(has_dollar)
        || value.entries().iter().any(|(key, value)| key.contains('$') || has_dollar(value))
}

/// Returns the length of the `$`, `$$` or `${...}` that `text` starts with.
fn length_of_reference(text: &str) -> usize {
    if text.starts_with("$$") {
        return 2;
    }
    if !text.starts_with("${") {
        return 1;
    }
    let mut depth = 0;
    for (offset, letter) in text.char_indices() {
        if text[offset..].starts_with("${") {
            depth += 1;
        } else if letter == '}' {
            depth -= 1;
            if depth == 0 {
                return offset + 1;
            }
        }
    }
    text.len()
}

/// Returns a line of text as a YAML scalar. Go leaves one with a `$` in it plain wherever YAML allows.
fn as_go_writes_it(text: &str) -> String {
    if text.contains(char::is_control) {
        Value::from(text).to_string()
    } else if yaml::read_value(&format!("value: {text}")).is_ok_and(|read| read["value"].text() == text) {
        text.to_owned()
    } else {
        format!("'{}'", text.replace('\'', "''"))
    }
}
