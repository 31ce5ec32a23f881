//! JSON Schemas for yaml-language-server.

use crate::api::kinds;
use crate::data::value::{Value, literal};
use crate::expand::definition::Definition;

const DIALECT: &str = "http://json-schema.org/draft-07/schema#";

pub fn editor_schema(definition: &Definition) -> Value {
    let mut schema = literal!({"$schema": DIALECT, "title": definition.kind()});
    schema.deep_merge(&convert(&definition.openapi));
    let required = ["apiVersion", "kind", "metadata"].map(Value::from).into_iter();
    let own = definition.openapi["required"]
        .items()
        .iter()
        .filter(|name| !matches!(name.text(), "apiVersion" | "kind" | "metadata"));
    schema.deep_merge(&literal!({
        "required": required.chain(own.cloned()).collect::<Value>(),
        "properties": {
            "apiVersion": {"const": definition.api_version},
            "kind": {"const": definition.kind()},
            "metadata": {"type": "object", "required": ["name"], "additionalProperties": true},
            "status": {},
        },
    }));
    schema
}

/// One schema for a whole repository: it checks our kinds and the defined ones, and accepts all others.
pub fn combined_schema(definitions: &[&Definition]) -> Value {
    let schemas = definitions
        .iter()
        .map(|definition| editor_schema(definition))
        .chain(kinds::ALL.iter().map(kinds::Kind::json_schema));
    let cases = schemas.map(|mut schema| {
        schema.make_map().remove("$schema");
        let (api_version, kind) = (&schema["properties"]["apiVersion"]["const"], &schema["properties"]["kind"]["const"]);
        let test = literal!({"required": ["apiVersion", "kind"], "properties": {"apiVersion": {"const": api_version}, "kind": {"const": kind}}});
        literal!({"if": test, "then": schema})
    });
    literal!({"$schema": DIALECT, "allOf": cases.collect::<Value>()})
}

/// Says in JSON Schema what Kubernetes says in its own way.
fn convert(openapi: &Value) -> Value {
    let mut schema = openapi.clone();
    let Some(map) = schema.as_map_mut() else { return schema };
    map.entries_mut().retain(|(key, _)| !key.starts_with("x-") && !key.starts_with("exclusive") && key != "nullable");
    for (key, value) in map.entries_mut() {
        match key.as_str() {
            "properties" => value.make_map().entries_mut().iter_mut().for_each(|(_, field)| *field = convert(field)),
            "items" | "additionalProperties" => *value = convert(value),
            _ => {}
        }
    }
    let is = |key: &str| openapi[key] == Value::Bool(true);
    if openapi["type"].text() == "object"
        && openapi.get("additionalProperties").is_none()
        && !is("x-kubernetes-preserve-unknown-fields")
        && !is("x-kubernetes-embedded-resource")
    {
        map.insert("additionalProperties", false);
    }
    if is("x-kubernetes-int-or-string") {
        map.insert("type", literal!(["integer", "string"]));
    } else if is("nullable") && openapi.get("type").is_some() {
        map.insert("type", literal!([openapi["type"], "null"]));
    }
    for (flag, bound) in
        [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")].into_iter().filter(|(flag, _)| is(flag))
    {
        map.remove(bound).into_iter().for_each(|limit| map.insert(flag, limit));
    }
    if openapi["x-kubernetes-list-type"].text() == "set" {
        map.insert("uniqueItems", true);
    }
    // A required field that has a default may be left out.
    let required =
        openapi["required"].items().iter().filter(|name| openapi["properties"][name.text()].get("default").is_none());
    if map.get("required").is_some() {
        map.insert("required", required.cloned().collect::<Value>());
    }
    schema
}
