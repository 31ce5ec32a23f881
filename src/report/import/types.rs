//! Chooses the SimpleSchema type of a field.

use crate::data::value::{FieldPath, Value};
use crate::lang::schema::apply_defaults;
use crate::lang::simple_schema::borrowed_type;
use crate::lang::validate::{compile_schema, validate};

/// `schema` is that of the place in a child, or null. Returns `None` if no type takes all the values.
pub fn of(values: &[&Value], schema: &Value) -> Option<String> {
    let all = |test: fn(&Value) -> bool| values.iter().all(|value| test(value));
    let borrowed = if schema["format"].text() == "quantity" {
        Some("quantity".to_owned())
    } else if schema.get("x-kubernetes-int-or-string").is_some() && !all(|value| value.as_int().is_some()) {
        Some("int-or-string".to_owned())
    } else {
        schema["title"].as_str().filter(|_| schema.get("properties").is_some()).map(|title| format!("k8s.{title}"))
    };
    if let Some(name) = borrowed.filter(|name| takes_unchanged(name, values)) {
        return Some(name);
    }

    let name = if all(|value| value.as_str().is_some()) {
        "string"
    } else if all(|value| value.as_int().is_some()) {
        "integer"
    } else if all(|value| value.as_bool().is_some()) {
        "boolean"
    } else if all(|value| value.as_f64().is_some()) {
        "float"
    } else if all(|value| value.as_int().is_some() || value.as_str().is_some()) {
        "int-or-string"
    } else if all(|value| matches!(value, Value::List(_))) {
        let items: Vec<&Value> = values.iter().flat_map(|value| value.items()).collect();
        return Some(format!("[]{}", of(&items, &schema["items"])?));
    } else if all(|value| value.as_map().is_some()) {
        let holds_text = all(|map| map.entries().iter().all(|(_, value)| value.as_str().is_some()));
        if holds_text && schema["additionalProperties"]["type"].text() == "string" {
            "map[string]string"
        } else {
            "object"
        }
    } else {
        return None;
    };
    Some(name.to_owned())
}

/// A type of Kubernetes may fill in a default, or refuse a variable of Flux's.
fn takes_unchanged(name: &str, values: &[&Value]) -> bool {
    let Ok(openapi) = borrowed_type(name, &|_, _, _| None) else { return false };
    let schema = compile_schema(&openapi, &FieldPath::root(), &mut Vec::new());
    values.iter().all(|value| {
        let mut defaulted = (*value).clone();
        apply_defaults(&schema, &mut defaulted);
        defaulted == **value && validate(&schema, value).is_empty()
    })
}
