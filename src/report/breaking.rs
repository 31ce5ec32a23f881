//! Finds the changes between two sets of definitions that could make a valid parent invalid, or change its meaning.

use crate::data::value::{FieldPath, Step, Value};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::definition::Definition;

const LOWER_BOUNDS: [&str; 4] = ["minimum", "minLength", "minItems", "minProperties"];
const UPPER_BOUNDS: [&str; 4] = ["maximum", "maxLength", "maxItems", "maxProperties"];
/// Any new value of these may refuse something.
const OTHER_CONSTRAINTS: [&str; 3] = ["pattern", "format", "multipleOf"];

/// Returns a warning for each breaking change. Only the schemas are compared, and not the children.
pub fn breaking_changes(old: &[&Definition], new: &[&Definition]) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    for before in old {
        let name = format!("{} of {}", before.kind(), before.api_version);
        let Some(after) =
            new.iter().find(|after| after.kind() == before.kind() && after.api_version == before.api_version)
        else {
            warnings.push(Diagnostic::warning(format!("{name} is gone")));
            continue;
        };
        let mut changes = Vec::new();
        if before.scope != after.scope {
            changes.push("its scope has changed".to_owned());
        }
        if before.spec.mode != after.spec.mode {
            changes.push("its mode has changed".to_owned());
        }
        compare(&before.openapi, &after.openapi, &FieldPath::root(), &mut changes);
        for change in changes {
            warnings.push(Diagnostic::warning(format!("{name}: {change}")));
        }
    }
    warnings
}

fn compare(old: &Value, new: &Value, path: &FieldPath, changes: &mut Vec<String>) {
    if matches!(path.steps(), [Step::Key(key)] if key == "status") {
        return;
    }
    let subject = if path.is_root() { "the object".to_owned() } else { format!("`{path}`") };
    if !is_same_or_wider_type(old, new) {
        return changes.push(format!("{subject} has another type"));
    }
    for change in new_constraints(old, new) {
        changes.push(format!("{subject} {change}"));
    }
    for name in new["required"].items() {
        let is_optional = |schema: &Value| {
            !schema["required"].items().contains(name) || schema["properties"][name.text()].get("default").is_some()
        };
        if is_optional(old) && !is_optional(new) {
            changes.push(format!("`{}` is now required", path.key(name.text())));
        }
    }
    for (name, field) in old["properties"].entries() {
        match new["properties"].get(name).or(new.get("additionalProperties")) {
            Some(new_field) => compare(field, new_field, &path.key(name), changes),
            None if keeps_unknown(new) => {}
            None => changes.push(format!("`{}` is gone", path.key(name))),
        }
    }
    for (keyword, inner_path) in [("items", path.index(0)), ("additionalProperties", path.key("*"))] {
        if let (Some(old_inner), Some(new_inner)) = (old.get(keyword), new.get(keyword)) {
            compare(old_inner, new_inner, &inner_path, changes);
        }
    }
}

fn keeps_unknown(schema: &Value) -> bool {
    schema["x-kubernetes-preserve-unknown-fields"] == Value::Bool(true)
}

fn is_same_or_wider_type(old: &Value, new: &Value) -> bool {
    let is_int_or_string = |schema: &Value| schema["x-kubernetes-int-or-string"] == Value::Bool(true);
    if is_int_or_string(new) {
        return is_int_or_string(old) || matches!(old["type"].text(), "integer" | "string");
    }
    match (old["type"].text(), new["type"].text()) {
        ("object", "object") if keeps_unknown(old) => keeps_unknown(new),
        ("object", "object") if old.get("additionalProperties").is_some() => {
            new.get("additionalProperties").is_some() || keeps_unknown(new)
        }
        (_, "") | ("integer", "number") => true,
        (old_type, new_type) => old_type == new_type,
    }
}

/// Returns each change to the constraints or the default of one field, worded to follow the field's name.
fn new_constraints(old: &Value, new: &Value) -> Vec<String> {
    let mut changes = Vec::new();
    for (keyword, value) in new.entries() {
        let earlier = old[keyword.as_str()].as_f64();
        let is_stricter = if LOWER_BOUNDS.contains(&keyword.as_str()) {
            earlier.is_none() || value.as_f64() > earlier
        } else if UPPER_BOUNDS.contains(&keyword.as_str()) {
            earlier.is_none() || value.as_f64() < earlier
        } else {
            OTHER_CONSTRAINTS.contains(&keyword.as_str()) && old[keyword.as_str()] != *value
        };
        if is_stricter {
            changes.push(format!("now has {keyword} {value}"));
        }
    }
    if let Some(allowed) = new.get("enum") {
        let is_kept = |value: &Value| allowed.items().contains(value);
        if old.get("enum").is_none() || !old["enum"].items().iter().all(is_kept) {
            changes.push(format!("now allows only {allowed}"));
        }
    }
    let list_type = &new["x-kubernetes-list-type"];
    if matches!(list_type.text(), "set" | "map") && *list_type != old["x-kubernetes-list-type"] {
        changes.push("must now have unique items".to_owned());
    }
    for rule in new["x-kubernetes-validations"].items() {
        if !old["x-kubernetes-validations"].items().iter().any(|earlier| earlier["rule"] == rule["rule"]) {
            changes.push(format!("has the new rule `{}`", rule["rule"].text()));
        }
    }
    // A structure gets an empty default from its fields, which are compared by themselves.
    let is_implied = old.get("properties").is_some() && old["default"].entries().is_empty();
    if let Some(earlier) = old.get("default")
        && !is_implied
        && new["default"] != *earlier
    {
        changes.push(format!("no longer defaults to {earlier}"));
    }
    changes
}
