//! JSON Schemas for yaml-language-server.

use std::collections::BTreeSet;

use crate::api::kinds;
use crate::data::value::{Map, Value, literal};
use crate::expand::definition::{Catalog, Definition};
use crate::lang::schema::DEPRECATED;

const DIALECT: &str = "http://json-schema.org/draft-07/schema#";
const ALWAYS_REQUIRED: [&str; 3] = ["apiVersion", "kind", "metadata"];

/// Returns the schema of one defined kind.
pub fn editor_schema(definition: &Definition) -> Value {
    let mut required = Vec::from(ALWAYS_REQUIRED.map(Value::from));
    for name in definition.openapi["required"].items() {
        if !ALWAYS_REQUIRED.contains(&name.text()) {
            required.push(name.clone());
        }
    }
    let mut schema = literal!({"$schema": DIALECT, "title": definition.kind()});
    schema.deep_merge(&to_json_schema(&definition.openapi));
    schema.deep_merge(&literal!({
        "required": required,
        "properties": {
            "apiVersion": {"const": definition.api_version},
            "kind": {"const": definition.kind()},
            "metadata": {"type": "object", "required": ["name"], "additionalProperties": true},
            "status": {},
        },
    }));
    if let Some(advice) = &definition.spec.schema.deprecated {
        mark_deprecated(schema.map_at(&["properties", "apiVersion"]), advice);
    }
    schema
}

/// The first keyword is JSON Schema's, and the second is the one that editors show.
fn mark_deprecated(schema: &mut Map, advice: &str) {
    schema.insert("deprecated", true);
    schema.insert("deprecationMessage", advice);
}

/// Returns one schema for a whole repository. It checks the defined kinds and ours, and accepts all others.
pub fn combined_schema(definitions: &[&Definition], catalogs: &[&Catalog]) -> Value {
    let mut branches = Vec::new();
    for definition in definitions {
        branches.push(only_for_its_kind(editor_schema(definition)));
    }
    for kind in kinds::ALL.iter() {
        branches.push(only_for_its_kind(kind.json_schema()));
    }

    // In a group of ours, a kind or a version that nothing defines is a mistake.
    let groups: BTreeSet<&str> = definitions.iter().map(|definition| definition.group()).collect();
    for group in groups {
        let (mut kinds, mut versions) = (BTreeSet::new(), BTreeSet::new());
        for definition in definitions.iter().filter(|definition| definition.group() == group) {
            kinds.insert(definition.kind());
            versions.insert(definition.api_version.clone());
        }
        for crds in catalogs.iter().map(|catalog| &catalog.crds) {
            for (_, kind) in crds.kinds().filter(|(other, _)| *other == group) {
                kinds.insert(kind);
                let served = crds.get(group, kind).map_or(&[][..], |crd| crd.value["spec"]["versions"].items());
                versions.extend(served.iter().map(|version| format!("{group}/{}", version["name"].text())));
            }
        }
        let in_group = literal!({"type": "string", "pattern": format!("^{}/", group.replace('.', "\\."))});
        branches.push(literal!({
            "if": {"required": ["apiVersion"], "properties": {"apiVersion": in_group}},
            "then": {"properties": {"apiVersion": {"enum": versions}, "kind": {"enum": kinds}}},
        }));
    }
    // Editors offer these while the two fields are typed.
    let offered = |values: BTreeSet<&str>| literal!({"anyOf": [{"enum": values}, {}]});
    let properties = literal!({
        "apiVersion": offered(definitions.iter().map(|definition| definition.api_version.as_str()).collect()),
        "kind": offered(definitions.iter().map(|definition| definition.kind()).collect()),
    });
    literal!({"$schema": DIALECT, "properties": properties, "allOf": branches})
}

/// Wraps the schema of a kind in a condition, so that documents of other kinds pass.
fn only_for_its_kind(mut schema: Value) -> Value {
    schema.make_map().remove("$schema");
    let condition = literal!({
        "required": ["apiVersion", "kind"],
        "properties": {
            "apiVersion": {"const": schema["properties"]["apiVersion"]["const"]},
            "kind": {"const": schema["properties"]["kind"]["const"]},
        },
    });
    literal!({"if": condition, "then": schema})
}

/// Translates the OpenAPI 3.0 dialect of Kubernetes into JSON Schema.
fn to_json_schema(openapi: &Value) -> Value {
    let mut schema = openapi.clone();
    let Some(map) = schema.as_map_mut() else { return schema };
    map.entries_mut().retain(|(key, _)| !key.starts_with("x-") && !key.starts_with("exclusive") && key != "nullable");
    for (key, value) in map.entries_mut() {
        match key.as_str() {
            "properties" => {
                for (_, field) in value.make_map().entries_mut() {
                    *field = to_json_schema(field);
                }
            }
            "items" | "additionalProperties" => *value = to_json_schema(value),
            _ => {}
        }
    }

    if let Some(advice) = openapi[DEPRECATED].as_str() {
        mark_deprecated(map, advice);
    }
    let is_set = |flag: &str| openapi[flag] == Value::Bool(true);
    let accepts_unknown_fields = openapi.get("additionalProperties").is_some()
        || is_set("x-kubernetes-preserve-unknown-fields")
        || is_set("x-kubernetes-embedded-resource");
    if openapi["type"].text() == "object" && !accepts_unknown_fields {
        map.insert("additionalProperties", false);
    }
    if is_set("x-kubernetes-int-or-string") {
        map.insert("type", literal!(["integer", "string"]));
    } else if is_set("nullable") && openapi.get("type").is_some() {
        map.insert("type", literal!([openapi["type"], "null"]));
    }
    // In OpenAPI 3.0 these keywords are flags beside the bound. In JSON Schema they hold the bound.
    for (exclusive, inclusive) in [("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")] {
        if is_set(exclusive)
            && let Some(bound) = map.remove(inclusive)
        {
            map.insert(exclusive, bound);
        }
    }
    if openapi["x-kubernetes-list-type"].text() == "set" {
        map.insert("uniqueItems", true);
    }
    // A required field that has a default may be left out.
    if let Some(required) = openapi.get("required") {
        let has_no_default = |name: &&Value| openapi["properties"][name.text()].get("default").is_none();
        map.insert("required", required.items().iter().filter(has_no_default).cloned().collect::<Value>());
    }
    schema
}
