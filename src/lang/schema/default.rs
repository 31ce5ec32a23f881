//! Fills in defaults, top-down, as the API server does.

use std::sync::Arc;

use super::Schema;
use crate::data::value::Value;

/// A null that the schema does not allow takes the default, or else is dropped.
pub fn apply(schema: &Schema, value: &mut Value) {
    match value {
        // It may be shared, and would be copied for nothing.
        Value::Map(map)
            if schema.properties.is_empty() && map.entries().iter().all(|(_, value)| value.as_str().is_some()) => {}
        Value::Map(map) if !schema.properties.is_empty() || schema.additional.is_some() => {
            map.entries_mut().retain_mut(|(key, value)| schema.child_at(key).is_none_or(|child| settle(child, value)));
            for (name, property) in &schema.properties {
                if let Some(default) = &property.default
                    && map.get(name).is_none()
                {
                    let mut value = default.clone();
                    apply(property, &mut value);
                    map.insert(name, value);
                }
            }
        }
        Value::List(items) => {
            if let Some(item_schema) = &schema.items {
                Arc::make_mut(items).iter_mut().for_each(|item| _ = settle(item_schema, item));
            }
        }
        _ => {}
    }
}

/// Returns whether the value is worth keeping.
fn settle(schema: &Schema, value: &mut Value) -> bool {
    if value.is_null() && !schema.nullable {
        match &schema.default {
            Some(default) => *value = default.clone(),
            None => return false,
        }
    }
    apply(schema, value);
    true
}
