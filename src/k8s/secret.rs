//! Which parts of a Secret may be shown.

use crate::data::value::{FieldPath, Step, Value};

/// This stands in place of a value that must not be shown.
pub const MASK: &str = "(secret)";

/// The fields of a Secret that hold none of its data. Any other may, even if it is misspelt.
pub const PUBLIC_FIELDS: [&str; 6] = ["apiVersion", "kind", "metadata", "type", "immutable", "sops"];

pub fn is_secret(object: &Value) -> bool {
    object["kind"].text() == "Secret" && object["apiVersion"].text() == "v1"
}

/// Returns true if `field` is among the data of a Secret, which may be `object` or be embedded in it.
pub fn is_data(object: &Value, field: &FieldPath) -> bool {
    let mut value = object;
    for step in field.steps() {
        match step {
            Step::Key(key) if is_secret(value) && !PUBLIC_FIELDS.contains(&key.as_str()) => return true,
            Step::Key(key) => value = &value[key.as_str()],
            Step::Index(index) => value = value.items().get(*index).unwrap_or(&Value::Null),
        }
    }
    false
}

/// Returns the fields that hold the data of a Secret in `value`, at any depth.
pub fn data_fields(value: &Value) -> Vec<FieldPath> {
    let mut fields = Vec::new();
    for (index, item) in value.items().iter().enumerate() {
        fields.extend(data_fields(item).iter().map(|field| FieldPath::root().index(index).join(field)));
    }
    for (key, entry) in value.entries() {
        if is_secret(value) && !PUBLIC_FIELDS.contains(&key.as_str()) {
            fields.push(FieldPath::of(&[key]));
        } else {
            fields.extend(data_fields(entry).iter().map(|field| FieldPath::of(&[key]).join(field)));
        }
    }
    fields
}

/// Returns every scalar at or under the `fields` of `object`, with its path.
pub fn scalars_at<'a>(object: &'a Value, fields: &[FieldPath]) -> Vec<(FieldPath, &'a Value)> {
    let mut pending: Vec<(FieldPath, &Value)> =
        fields.iter().filter_map(|field| Some((field.clone(), object.at(field)?))).collect();
    let mut scalars = Vec::new();
    while let Some((path, value)) = pending.pop() {
        match value {
            Value::Null => {}
            Value::List(items) => pending.extend(items.iter().enumerate().map(|(at, item)| (path.index(at), item))),
            Value::Map(map) => pending.extend(map.entries().iter().map(|(key, entry)| (path.key(key), entry))),
            _ => scalars.push((path, value)),
        }
    }
    scalars
}

/// Returns the value that `object` has at `field`, as it may be shown.
pub fn shown(object: &Value, field: &FieldPath, value: &Value) -> Value {
    // Several tools keep a JSON copy of a whole Secret in an annotation.
    let may_be_copy = is_secret(object) && value.to_string().contains('{');
    if may_be_copy || is_data(object, field) || !data_fields(value).is_empty() { MASK.into() } else { value.clone() }
}
