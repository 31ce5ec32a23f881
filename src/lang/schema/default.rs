//! Fills in defaults from the top down, as the API server does.

use std::sync::Arc;

use super::Schema;
use crate::data::value::{Map, Value};

/// Gives each missing field its default. A null that the schema does not allow takes the default too, and if there
/// is none, its field is dropped.
pub fn apply_defaults(schema: &Schema, value: &mut Value) {
    match value {
        Value::Map(map) => apply_to_map(schema, map),
        Value::List(items) => {
            if let Some(item_schema) = &schema.items {
                for item in Arc::make_mut(items) {
                    // A null item stays in its list, where validation reports it.
                    apply_to_member(item_schema, item);
                }
            }
        }
        _ => {}
    }
}

fn apply_to_map(schema: &Schema, map: &mut Map) {
    // Changing a shared map copies it, so a map that cannot gain a default, such as labels, is left alone.
    if schema.properties.is_empty()
        && (schema.additional.is_none() || map.entries().iter().all(|(_, value)| value.as_str().is_some()))
    {
        return;
    }
    map.entries_mut().retain_mut(|(key, value)| match schema.child_at(key) {
        Some(child) => apply_to_member(child, value),
        None => true,
    });
    for (name, property) in &schema.properties {
        if let Some(default) = &property.default
            && map.get(name).is_none()
        {
            let mut value = default.clone();
            apply_defaults(property, &mut value);
            map.insert(name, value);
        }
    }
}

/// Defaults a field or a list item. Returns false if it is a null that is not allowed and has no default.
fn apply_to_member(schema: &Schema, value: &mut Value) -> bool {
    if value.is_null() && !schema.nullable {
        let Some(default) = &schema.default else { return false };
        *value = default.clone();
    }
    apply_defaults(schema, value);
    true
}
