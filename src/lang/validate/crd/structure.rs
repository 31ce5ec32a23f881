//! Checks that a schema is structural, which the API server demands of a CRD.

use super::Findings;
use crate::data::value::{FieldPath, Value, literal};

const PRESERVE_UNKNOWN: &str = "x-kubernetes-preserve-unknown-fields";
const INT_OR_STRING: &str = "x-kubernetes-int-or-string";
const EMBEDDED: &str = "x-kubernetes-embedded-resource";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";

/// These keywords give a value its shape, so they may not stand inside `allOf`, `anyOf`, `oneOf` or `not`.
const SHAPE_KEYWORDS: [&str; 6] = ["type", "additionalProperties", "default", "title", "description", "nullable"];

pub fn check(root: &Value, path: &FieldPath, findings: &mut Findings) {
    if !matches!(root["type"].text(), "object" | "") {
        findings.refuse(path.key("type"), "must be `object` at the root", "a resource is a map");
    }
    if root.get("additionalProperties").is_some() {
        let hint = "name the fields under `properties`";
        findings.refuse(path.key("additionalProperties"), "cannot stand at the root", hint);
    }
    for (name, _) in root["properties"]["metadata"]["properties"].entries() {
        if !matches!(name.as_str(), "name" | "generateName") {
            let field = path.join(&FieldPath::of(&["properties", "metadata", "properties", name]));
            findings.refuse(
                field,
                "cannot be restricted",
                "of `metadata`, a schema may name only `name` and `generateName`",
            );
        }
    }
    check_node(root, path, findings);
}

fn is_true(schema: &Value, keyword: &str) -> bool {
    schema[keyword] == Value::Bool(true)
}

fn check_node(schema: &Value, path: &FieldPath, findings: &mut Findings) {
    let type_name = schema["type"].text();
    let has_properties = !schema["properties"].entries().is_empty();
    if type_name.is_empty() && !is_true(schema, INT_OR_STRING) && !is_true(schema, PRESERVE_UNKNOWN) {
        let hint = format!("give it a `type`, or `{PRESERVE_UNKNOWN}: true` if it may be anything");
        findings.refuse(path.clone(), "has no type", &hint);
    }
    if type_name == "array" && schema["items"].as_map().is_none() {
        findings.refuse(path.clone(), "is a list with no schema for its items", "add `items`");
    }
    if is_true(schema, "uniqueItems") {
        findings.refuse(path.key("uniqueItems"), "is not allowed in a CRD", &format!("write `{LIST_TYPE}: set`"));
    }
    if has_properties && !schema["additionalProperties"].is_null() && !is_true(schema, "additionalProperties") {
        let hint = "keep one of the two; with `properties` alone, other fields are refused";
        findings.refuse(path.key("additionalProperties"), "cannot stand beside `properties`", hint);
    }
    if schema[PRESERVE_UNKNOWN] == Value::Bool(false) {
        findings.refuse(path.key(PRESERVE_UNKNOWN), "cannot be false", "leave it out");
    }
    if is_true(schema, EMBEDDED) && (type_name != "object" || !(has_properties || is_true(schema, PRESERVE_UNKNOWN))) {
        let hint = format!("give it `type: object`, and `properties` or `{PRESERVE_UNKNOWN}: true`");
        findings.refuse(path.key(EMBEDDED), "needs an object with fields", &hint);
    }
    check_list_type(schema, path, findings);
    check_combinators(schema, path, findings);

    for (name, property) in schema["properties"].entries() {
        check_node(property, &path.key("properties").key(name), findings);
    }
    for keyword in ["items", "additionalProperties"] {
        if schema[keyword].as_map().is_some() {
            check_node(&schema[keyword], &path.key(keyword), findings);
        }
    }
}

fn check_list_type(schema: &Value, path: &FieldPath, findings: &mut Findings) {
    let list_type = schema[LIST_TYPE].text();
    let items = &schema["items"];
    if !list_type.is_empty() && schema["type"].text() != "array" {
        findings.refuse(path.key(LIST_TYPE), "applies only to a list", "leave it out");
    }
    if list_type != "map" && !schema[LIST_KEYS].items().is_empty() {
        findings.refuse(
            path.key(LIST_KEYS),
            "applies only to a list of the type `map`",
            &format!("add `{LIST_TYPE}: map`"),
        );
    }
    if matches!(list_type, "map" | "set") && is_true(items, "nullable") {
        findings.refuse(path.key("items"), format!("cannot be nullable in a {list_type}"), "leave out `nullable`");
    }
    let has_merged_items = match items["type"].text() {
        "object" => items["x-kubernetes-map-type"].text() != "atomic",
        "array" => matches!(items[LIST_TYPE].text(), "map" | "set"),
        _ => false,
    };
    if list_type == "set" && has_merged_items {
        let hint = "use a list of the type `map`, with the fields that tell its items apart as its keys";
        findings.refuse(path.clone(), "is a set, whose items must be scalars or atomic", hint);
    }
    if list_type != "map" {
        return;
    }
    for key in schema[LIST_KEYS].items() {
        let property = &items["properties"][key.text()];
        let key_path = path.key("items").key("properties").key(key.text());
        if property.is_null() || matches!(property["type"].text(), "object" | "array") || is_true(property, "nullable")
        {
            findings.refuse(key_path, "is a key of its list", "make it a string, a number or a boolean of each item");
        } else if property.get("default").is_none() && !items["required"].items().contains(key) {
            findings.refuse(
                key_path,
                "is a key of its list, but may be missing",
                "make it required, or give it a default",
            );
        }
    }
}

fn check_combinators(schema: &Value, path: &FieldPath, findings: &mut Findings) {
    // This is the one place where alternatives may have types.
    let int_or_string = literal!([{"type": "integer"}, {"type": "string"}]);
    for keyword in ["allOf", "anyOf", "oneOf"] {
        if keyword == "anyOf" && schema[keyword] == int_or_string {
            continue;
        }
        for (index, alternative) in schema[keyword].items().iter().enumerate() {
            check_alternative(alternative, &path.key(keyword).index(index), findings);
        }
    }
    if let Some(forbidden) = schema.get("not") {
        check_alternative(forbidden, &path.key("not"), findings);
    }
}

fn check_alternative(schema: &Value, path: &FieldPath, findings: &mut Findings) {
    for (keyword, value) in schema.entries() {
        let is_unset = value.is_null() || (keyword != "default" && *value == Value::Bool(false));
        if !is_unset && (SHAPE_KEYWORDS.contains(&keyword.as_str()) || keyword.starts_with("x-kubernetes-")) {
            let message = "cannot stand inside `allOf`, `anyOf`, `oneOf` or `not`";
            findings.refuse(path.key(keyword), message, "move it to the schema outside them");
        }
    }
    check_combinators(schema, path, findings);
    for (name, property) in schema["properties"].entries() {
        check_alternative(property, &path.key("properties").key(name), findings);
    }
    if let Some(items) = schema.get("items") {
        check_alternative(items, &path.key("items"), findings);
    }
}
