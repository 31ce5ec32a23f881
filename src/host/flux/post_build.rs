//! What kustomize-controller does to an object after the build: it substitutes variables and adds common metadata.

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};

use crate::data::value::{FieldPath, Map, Value};
use crate::data::yaml;
use crate::diagnostic::{Diagnostics, FieldError};
use crate::k8s::Object;
use crate::lang::envsubst;

const OPT_OUT_HINT: &str =
    "write `$${` for `${`, or annotate the object `kustomize.toolkit.fluxcd.io/substitute: disabled`";

/// Changes `object` as the Flux Kustomization with this `spec` does.
pub fn apply(spec: &Value, object: &mut Object, diagnostics: &mut Diagnostics) {
    let post_build = &spec["postBuild"];
    let mut variables = BTreeMap::new();
    for (name, value) in post_build["substitute"].entries() {
        let text = value.as_str().map_or_else(|| value.to_string(), |text| text.replace('\n', ""));
        variables.insert(name.to_string(), text);
    }
    let is_active = !variables.is_empty() || post_build["substituteStrategy"].text() == "Always";
    if is_active && !envsubst::is_disabled(&object.value) {
        let mut substitution = Substitution::new(&variables, !post_build["substituteFrom"].items().is_empty());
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

/// Substitutes those of `variables` that occur in `value`, and leaves any other as it is written.
pub fn substitute_known(value: &Value, variables: &BTreeMap<String, String>) -> Value {
    Substitution::new(variables, true).value(value).unwrap_or_else(|| value.clone())
}

struct Substitution<'v> {
    variables: &'v BTreeMap<String, String>,
    /// Is true if the cluster has further variables, so that one that is not set here may be set there.
    keeps_unknown: bool,
    /// The field that is being substituted.
    field: FieldPath,
    errors: Vec<FieldError>,
    warnings: Vec<FieldError>,
}

impl<'v> Substitution<'v> {
    fn new(variables: &'v BTreeMap<String, String>, keeps_unknown: bool) -> Substitution<'v> {
        Substitution { variables, keeps_unknown, field: FieldPath::root(), errors: Vec::new(), warnings: Vec::new() }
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

    /// Flux substitutes in YAML text, so a value that needed no quotes is read again and may stop being a string.
    fn scalar(&mut self, written: &str) -> Value {
        let text = self.text(written);
        if text == written || !needs_no_quotes(written) {
            return text.into();
        }
        match yaml::read_value(&format!("value: {text}")) {
            Ok(read) => read["value"].clone(),
            Err(error) => {
                let message = format!("is no longer valid YAML after postBuild: {}", error.message);
                let hint = "put quote marks into the variable's value";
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
        let unset = RefCell::new(BTreeSet::new());
        let look_up = |name: &str| {
            if !self.variables.contains_key(name) {
                unset.borrow_mut().insert(name.to_owned());
            }
            self.variables.get(name).cloned()
        };
        let expanded = envsubst::expand(written, &look_up);
        let unset = unset.into_inner();
        let or_empty = |name: &str| Some(self.variables.get(name).cloned().unwrap_or_default());
        match envsubst::expand(written, &or_empty) {
            Err(fault) => {
                let error = FieldError::new(self.field.clone(), format!("postBuild would fail: {fault}"));
                self.errors.push(error.hint(OPT_OUT_HINT));
                written.to_owned()
            }
            Ok(_) if self.keeps_unknown && !unset.is_empty() => written.to_owned(),
            Ok(text) => {
                if let Err(fault) = expanded {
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

/// Whether Go writes a string with a `$` in it as a plain scalar. It does so wherever YAML allows.
fn needs_no_quotes(text: &str) -> bool {
    !text.contains(['\n', '\t'])
        && yaml::read_value(&format!("value: {text}")).is_ok_and(|read| read["value"].text() == text)
}
