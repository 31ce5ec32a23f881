//! An object as a cluster would store it, for expressions that read one before it exists.
//!
//! The prediction has notes on two kinds of field, under keys that no real field has. A field that the server *drops*
//! is absent, though a plain read still gives what was written. A field that the server *assigns* is unknown, and so is
//! the whole value of any map or list that has one.

use std::sync::Arc;

use crate::data::value::{Map, Step, Value};
use crate::k8s::stored;

const DROPPED: &str = "\0dropped ";
const ASSIGNED: &str = "\0assigned ";

/// Returns the stored form of `written`, with notes.
pub fn predict(written: &Value) -> Value {
    let mut predicted = stored::as_stored(written);
    if let Some(status) = written.get("status") {
        predicted.make_map().insert("status", status.clone());
    }
    note_dropped(&mut predicted, written);
    for field in stored::assigned_fields(&predicted) {
        let mut owner_path = field.clone();
        if let Some(Step::Key(name)) = owner_path.pop()
            && predicted.at(&field).is_none()
            && let Some(Value::Map(owner)) = predicted.at_mut(&owner_path)
        {
            owner.insert(&format!("{ASSIGNED}{name}"), Value::Null);
        }
    }
    // An object without labels or annotations can still have them copied.
    for section in ["labels", "annotations"] {
        if predicted["metadata"].get(section).is_none() {
            predicted.map_at(&["metadata"]).insert(&format!("{DROPPED}{section}"), Map::new());
        }
    }
    predicted
}

fn note_dropped(predicted: &mut Value, written: &Value) {
    if let Value::List(items) = predicted {
        for (item, written_item) in Arc::make_mut(items).iter_mut().zip(written.items()) {
            note_dropped(item, written_item);
        }
    }
    let Value::Map(fields) = predicted else { return };
    for (key, written_field) in written.entries() {
        match fields.get_mut(key) {
            Some(field) => note_dropped(field, written_field),
            None => fields.insert(&format!("{DROPPED}{key}"), written_field.clone()),
        }
    }
}

pub(super) fn is_note(key: &str) -> bool {
    key.starts_with('\0')
}

/// Returns what was written in a field of the map that the server drops.
pub(super) fn dropped<'a>(map: &'a Value, key: &str) -> Option<&'a Value> {
    map.get(&format!("{DROPPED}{key}"))
}

pub(super) fn is_assigned(map: &Value, key: &str) -> bool {
    map.get(&format!("{ASSIGNED}{key}")).is_some()
}

/// Returns the name of a field of the map that the server assigns.
pub(super) fn first_assigned(map: &Value) -> Option<&str> {
    map.entries().iter().find_map(|(key, _)| key.strip_prefix(ASSIGNED))
}

/// Returns the value without its notes, or the name of a field in it that the server assigns.
pub(super) fn whole(value: &Value) -> Result<Value, &str> {
    if let Some(name) = first_assigned(value) {
        return Err(name);
    }
    match value {
        Value::List(items) => items.iter().map(whole).collect(),
        Value::Map(map) => {
            let mut entries = Vec::with_capacity(map.len());
            for (key, entry) in map.entries().iter().filter(|(key, _)| !is_note(key)) {
                entries.push((key.clone(), whole(entry)?));
            }
            Ok(Map::from_unique(entries).into())
        }
        scalar => Ok(scalar.clone()),
    }
}
