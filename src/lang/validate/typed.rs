//! Our own kinds are Rust types. Their schemas are generated from those, and check the input.

use std::any::TypeId;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

use schemars::JsonSchema;
use schemars::generate::SchemaSettings;
use serde::Deserialize;
use serde::de::DeserializeOwned;

use super::{compile_schema, validate};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::lang::schema::{Schema, apply_defaults};

/// An object of one of our kinds.
#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[allow(dead_code, reason = "the fields other than `spec` are here for the schema")]
pub struct Envelope<Spec> {
    api_version: String,
    kind: String,
    #[serde(default)]
    metadata: Value,
    pub spec: Option<Spec>,
    #[serde(default)]
    status: Value,
}

/// The JSON Schema of `T`, without references.
pub fn json_schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<T>().to_value().into()
}

/// Reads `value` as a `T`. A null counts as absent.
pub fn parse_typed<T: JsonSchema + DeserializeOwned + 'static>(value: &Value) -> Result<T, Vec<FieldError>> {
    static COMPILED: Mutex<BTreeMap<TypeId, Arc<Schema>>> = Mutex::new(BTreeMap::new());
    let compile = || compile_schema(&structural(&json_schema::<T>()), &FieldPath::root(), &mut Vec::new()).into();
    let schema = COMPILED
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .entry(TypeId::of::<T>())
        .or_insert_with(compile)
        .clone();
    let mut value = value.clone();
    apply_defaults(&schema, &mut value);
    let problems = validate(&schema, &value);
    if !problems.is_empty() {
        return Err(problems);
    }
    let parsed = serde_json::to_value(&value).and_then(serde_json::from_value);
    parsed.map_err(|error| vec![FieldError::new(FieldPath::root(), error.to_string())])
}

/// Rewrites the few things that `schemars` says in a way that Kubernetes schemas do not.
fn structural(schema: &Value) -> Value {
    let is_null = |branch: &&Value| branch["type"].text() == "null";
    if let Some(present) = schema["anyOf"].items().iter().find(|branch| !is_null(branch)) {
        return structural(present);
    }
    let mut converted = schema.clone();
    let Some(map) = converted.as_map_mut() else { return converted };
    if let Some(Value::List(branches)) = map.remove("oneOf") {
        let names = branches.iter().flat_map(|branch| branch["enum"].items().iter().chain(branch.get("const")));
        map.insert("enum", names.cloned().collect::<Value>());
    }
    if let Some(only) = map.remove("const") {
        map.insert("enum", vec![only]);
    }
    if let Some(kind) = schema["type"].items().first() {
        map.insert("type", kind.clone());
    }
    if schema["type"].text() == "object" && schema.get("additionalProperties").is_none() {
        map.insert("x-kubernetes-preserve-unknown-fields", true);
    }
    for (key, value) in map.entries_mut() {
        match (key.as_str(), value) {
            ("properties", Value::Map(properties)) => {
                properties.entries_mut().iter_mut().for_each(|(_, property)| *property = structural(property));
            }
            ("items" | "additionalProperties", nested) => *nested = structural(nested),
            _ => {}
        }
    }
    converted
}
