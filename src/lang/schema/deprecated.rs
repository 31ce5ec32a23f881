//! Finds the deprecated fields that a value uses.

use super::Schema;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;

/// `value` must be as the user wrote it, since a default is no use of a field.
pub fn deprecated_fields(schema: &Schema, value: &Value) -> Vec<FieldError> {
    let mut found = Vec::new();
    if schema.has_deprecated {
        collect(schema, value, FieldPath::root(), &mut found);
    }
    found
}

fn collect(schema: &Schema, value: &Value, path: FieldPath, found: &mut Vec<FieldError>) {
    if let Some(advice) = &schema.deprecated
        && !value.is_null()
    {
        found.push(FieldError::new(path, format!("is deprecated: {advice}")).at_key());
        return;
    }
    for (key, field) in value.entries() {
        if let Some(field_schema) = schema.child(key)
            && field_schema.has_deprecated
        {
            collect(field_schema, field, path.key(key), found);
        }
    }
    if let Some(item_schema) = &schema.items {
        for (index, item) in value.items().iter().enumerate() {
            collect(item_schema, item, path.index(index), found);
        }
    }
}
