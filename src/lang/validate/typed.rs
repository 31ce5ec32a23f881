//! Reads our own kinds into Rust types. The input is first checked against a schema that is generated from the type,
//! because a schema reports every error with its path, and serde reports only the first.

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

/// Returns the JSON Schema of `T`, with every reference inlined.
pub fn json_schema<T: JsonSchema>() -> Value {
    let generator = SchemaSettings::draft07().with(|settings| settings.inline_subschemas = true).into_generator();
    generator.into_root_schema_for::<T>().to_value().into()
}

/// Reads `value` as a `T`. A field that is null counts as absent.
pub fn parse_typed<T: JsonSchema + DeserializeOwned + 'static>(value: &Value) -> Result<T, Vec<FieldError>> {
    let schema = compiled_schema::<T>();
    let mut value = value.clone();
    apply_defaults(&schema, &mut value);
    let errors = validate(&schema, &value);
    if !errors.is_empty() {
        return Err(errors);
    }
    let parsed = serde_json::to_value(&value).and_then(serde_json::from_value);
    parsed.map_err(|error| vec![FieldError::new(FieldPath::root(), error.to_string())])
}

/// Returns the schema of `T`, which is compiled only once in a process.
fn compiled_schema<T: JsonSchema + 'static>() -> Arc<Schema> {
    static CACHE: Mutex<BTreeMap<TypeId, Arc<Schema>>> = Mutex::new(BTreeMap::new());
    let mut cache = CACHE.lock().unwrap_or_else(PoisonError::into_inner);
    let schema = cache.entry(TypeId::of::<T>()).or_insert_with(|| {
        let openapi = to_structural(&json_schema::<T>());
        Arc::new(compile_schema(&openapi, &FieldPath::root(), &mut Vec::new()))
    });
    schema.clone()
}

/// Rewrites the few things that `schemars` expresses differently from a Kubernetes structural schema.
fn to_structural(schema: &Value) -> Value {
    // An optional struct is `anyOf` the struct and null.
    if let Some(non_null) = schema["anyOf"].items().iter().find(|branch| branch["type"].text() != "null") {
        return to_structural(non_null);
    }
    let mut converted = schema.clone();
    let Some(keywords) = converted.as_map_mut() else { return converted };

    // An enum with documented variants is `oneOf` several constants.
    if let Some(Value::List(branches)) = keywords.remove("oneOf") {
        let mut variants = Vec::new();
        for branch in branches.iter() {
            variants.extend_from_slice(branch["enum"].items());
            if let Some(constant) = branch.get("const") {
                variants.push(constant.clone());
            }
        }
        keywords.insert("enum", variants);
    }
    if let Some(constant) = keywords.remove("const") {
        keywords.insert("enum", vec![constant]);
    }
    // An optional scalar has a list of types, such as `[string, null]`.
    if let Some(first_type) = schema["type"].items().first() {
        keywords.insert("type", first_type.clone());
    }
    // JSON Schema allows unknown fields unless it says otherwise, and a structural schema does the opposite.
    if schema["type"].text() == "object" && schema.get("additionalProperties").is_none() {
        keywords.insert("x-kubernetes-preserve-unknown-fields", true);
    }

    if let Some(Value::Map(properties)) = keywords.get_mut("properties") {
        for (_, property) in properties.entries_mut() {
            *property = to_structural(property);
        }
    }
    for keyword in ["items", "additionalProperties"] {
        if let Some(subschema) = keywords.get_mut(keyword) {
            *subschema = to_structural(subschema);
        }
    }
    converted
}
