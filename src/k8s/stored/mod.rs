//! Predicts the object that an API server stores for the one that it is given.
//!
//! The server reads a built-in kind into Go structs. That drops nulls and most empty values, respells quantities, and
//! fills in defaults. What depends on the cluster, such as a Service's address, is not predicted.

mod assigned;
mod defaults;

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

pub use assigned::assigned_fields;

use super::{Quantity, builtin, secret};
use crate::data::value::{Map, Value};

/// Go has no pointer for these booleans and numbers, so `false` and 0 mean that they are not set.
const UNSET_WHEN_ZERO: [&str; 21] = [
    "failureThreshold",
    "globalDefault",
    "healthCheckNodePort",
    "hostIPC",
    "hostNetwork",
    "hostPID",
    "hostPort",
    "initialDelaySeconds",
    "minReadySeconds",
    "nodePort",
    "paused",
    "periodSeconds",
    "preserveUnknownFields",
    "publishNotReadyAddresses",
    "readOnly",
    "stdin",
    "stdinOnce",
    "successThreshold",
    "targetPort",
    "timeoutSeconds",
    "tty",
];

/// Go has a pointer for these strings, so an empty one is a value.
const SET_WHEN_EMPTY: [&str; 7] = [
    "appProtocol",
    "ingressClassName",
    "loadBalancerClass",
    "runtimeClassName",
    "storageClassName",
    "timeZone",
    "volumeAttributesClassName",
];

#[derive(Clone, Copy)]
enum Quantities {
    AsStored,
    /// Equal amounts get one spelling, though the server stores `1Ki` and `1024` as they are.
    ByAmount,
}

/// Returns the object as it would be stored, without a status.
pub fn as_stored(object: &Value) -> Value {
    with_merged_string_data(convert_object(object, Quantities::AsStored))
}

/// Returns just the fields that are written, each with the spelling that the server would give its value.
pub fn respelt(object: &Value) -> Value {
    let mut respelt = object.clone();
    take_spellings(&mut respelt, &for_validation(object));
    respelt
}

fn take_spellings(written: &mut Value, stored: &Value) {
    match written {
        Value::Map(map) => {
            for (key, field) in map.entries_mut() {
                take_spellings(field, &stored[key.as_str()]);
            }
        }
        Value::List(items) => {
            for (item, stored_item) in Arc::make_mut(items).iter_mut().zip(stored.items()) {
                take_spellings(item, stored_item);
            }
        }
        Value::Null => {}
        scalar if stored.as_str().is_some_and(|text| !text.is_empty()) && scalar.as_str() != Some("") => {
            *scalar = stored.clone();
        }
        _ => {}
    }
}

/// Returns a form that is equal for two objects if the API server sees no change between them.
pub fn for_comparison(object: &Value) -> Value {
    with_merged_string_data(convert_object(object, Quantities::ByAmount))
}

/// Returns the object as the API server validates it, with each field still in the place where it was written.
pub fn for_validation(object: &Value) -> Value {
    convert_object(object, Quantities::AsStored)
}

fn convert_object(object: &Value, quantities: Quantities) -> Value {
    let mut object = object.clone();
    if let Some(schema) = builtin::openapi(object["apiVersion"].text(), object["kind"].text()) {
        convert(&schema, &mut object, quantities);
    } else if let Some(metadata) = object.get_mut("metadata")
        && let Some(schema) = builtin::openapi_of_type("meta.v1.ObjectMeta")
    {
        convert(&schema, metadata, quantities);
    }
    object
}

fn convert(schema: &Value, value: &mut Value, quantities: Quantities) {
    match value {
        Value::List(items) => {
            for item in Arc::make_mut(items) {
                convert_member(&schema["items"], item, quantities);
            }
        }
        Value::Map(_) if schema.get("properties").is_some() => convert_struct(schema, value, quantities),
        Value::Map(map) => {
            for (_, entry) in map.entries_mut() {
                convert_member(&schema["additionalProperties"], entry, quantities);
            }
        }
        _ if schema["format"].text() == "quantity" => respell_quantity(value, quantities),
        Value::Int(number) if schema["format"].text() == "strict-int32" => *number = i64::from(*number as i32),
        Value::String(text) if schema["format"].text() == "byte-or-empty" => {
            *text = text.replace(['\r', '\n'], "").into();
        }
        _ => {}
    }
}

/// In a list or a map, a null becomes the zero value of its type.
fn convert_member(schema: &Value, value: &mut Value, quantities: Quantities) {
    if value.is_null() {
        match (schema["type"].text(), schema["format"].text()) {
            (_, "quantity") => *value = "0".into(),
            ("string", _) => *value = "".into(),
            ("integer", _) => *value = Value::Int(0),
            ("object", _) => *value = Map::new().into(),
            _ => {}
        }
    }
    convert(schema, value, quantities);
}

fn convert_struct(schema: &Value, value: &mut Value, quantities: Quantities) {
    let properties = &schema["properties"];
    let fields = value.make_map();
    fields.entries_mut().retain(|(name, field)| !is_unset(name, field, schema));
    for name in schema["x-always-stored"].items() {
        if fields.get(name.text()).is_none() {
            fields.insert(name.text(), Map::new());
        }
    }
    if properties.get("metadata").is_some() {
        fields.remove("status");
    }
    for (name, property) in properties.entries() {
        if let Some(default) = property.get("default")
            && fields.get(name).is_none()
        {
            fields.insert(name, default.clone());
        }
    }
    defaults::fill_in(schema["title"].text(), value);
    for (name, field) in value.make_map().entries_mut() {
        convert(&properties[name.as_str()], field, quantities);
    }
}

fn is_unset(name: &str, value: &Value, owner: &Value) -> bool {
    let schema = &owner["properties"][name];
    match value {
        Value::Null => true,
        Value::Bool(false) | Value::Int(0) => UNSET_WHEN_ZERO.contains(&name),
        Value::String(text) => text.is_empty() && !SET_WHEN_EMPTY.contains(&name),
        Value::List(items) => items.is_empty(),
        Value::Map(map) => map.is_empty() && schema.get("additionalProperties").is_some(),
        Value::Bool(true) | Value::Int(_) | Value::Float(_) => false,
    }
}

fn respell_quantity(value: &mut Value, quantities: Quantities) {
    let text = value.as_str().map_or_else(|| value.to_string(), |text| text.trim().to_owned());
    let respelt = match quantities {
        Quantities::AsStored => Quantity::respell(&text),
        Quantities::ByAmount => Quantity::parse(&text).map(|quantity| quantity.to_string()),
    };
    if let Some(respelt) = respelt {
        *value = respelt.into();
    }
}

/// A Secret's `stringData` is only a way to write its `data`.
fn with_merged_string_data(mut object: Value) -> Value {
    if secret::is_secret(&object)
        && object["stringData"].as_map().is_some()
        && let Some(string_data) = object.make_map().remove("stringData")
    {
        for (key, value) in string_data.entries() {
            let text = value.as_str().map_or_else(|| value.to_string(), str::to_owned);
            // Flux decrypts such a value before the server sees it.
            let encoded = if super::sops::is_ciphertext(&text) { text } else { STANDARD.encode(text) };
            object.map_at(&["data"]).insert(key, encoded);
        }
    }
    object
}
