//! Reads the `key=value` markers that follow `|` in a SimpleSchema field.

use std::sync::Arc;

use super::Notation;
use crate::data::value::{FieldPath, Map, Value, literal};
use crate::diagnostic::{FieldError, suggest};
use crate::lang::schema::{DEPRECATED, SECRET};
use crate::lang::validate::KRO_RULE_MESSAGE;

const MARKERS: &str = "required default description minimum maximum validation enum immutable pattern uniqueItems \
    minLength maxLength minItems maxItems listType listMapKey deprecated message secret";
const INT_OR_STRING: &str = "int-or-string";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_MAP_KEYS: &str = "x-kubernetes-list-map-keys";
const VALIDATIONS: &str = "x-kubernetes-validations";

/// Makes an error without a path. The caller knows the field, and adds it.
fn marker_error(message: impl Into<String>) -> FieldError {
    FieldError::new(FieldPath::root(), message)
}

/// Writes the markers into `schema`, and returns whether they make the field required.
pub fn apply_markers(text: &str, notation: Notation<'_>, schema: &mut Map) -> Result<bool, FieldError> {
    let mut is_required = false;
    let mut previous_key = "";
    for marker in split_markers(text)? {
        let Some((key, value)) = marker.split_once('=') else {
            let hint = if marker == "|" {
                "one `|` is enough: separate markers with spaces"
            } else {
                "write `key=value` with no space around `=`, and put a value of several words in double quotes"
            };
            return Err(marker_error(format!("the marker `{marker}` has no value")).hint(hint));
        };
        let value = unquote(value);
        if key == "required" {
            is_required |= parse_boolean(key, &value)?;
        } else if matches!(key, "deprecated" | "message" | "secret") && matches!(notation, Notation::Kro) {
            return Err(
                marker_error(format!("unknown marker `{key}`")).hint("kro has no such marker, but an `Expander` has")
            );
        } else if key == "message" && previous_key != "validation" {
            return Err(marker_error("`message` must directly follow the `validation` that it belongs to"));
        } else {
            apply_marker(key, &value, schema)?;
        }
        previous_key = key;
    }
    if schema.get(LIST_MAP_KEYS).is_some() && schema.get(LIST_TYPE).map(Value::text) != Some("map") {
        return Err(marker_error("`listMapKey` needs `listType=map`"));
    }
    Ok(is_required)
}

/// Splits the text at white space that is outside double quotes and brackets.
fn split_markers(text: &str) -> Result<Vec<&str>, FieldError> {
    let unbalanced = || marker_error("the markers have an unbalanced quote or bracket");
    let mut markers = Vec::new();
    let mut marker_start = 0;
    let mut in_quotes = false;
    let mut is_escaped = false;
    let mut bracket_depth = 0;
    for (offset, character) in text.char_indices() {
        if is_escaped {
            is_escaped = false;
        } else if character == '"' {
            in_quotes = !in_quotes;
        } else if in_quotes {
            is_escaped = character == '\\';
        } else if matches!(character, '[' | '{') {
            bracket_depth += 1;
        } else if matches!(character, ']' | '}') {
            if bracket_depth == 0 {
                return Err(unbalanced());
            }
            bracket_depth -= 1;
        } else if character.is_whitespace() && bracket_depth == 0 {
            if marker_start < offset {
                markers.push(&text[marker_start..offset]);
            }
            marker_start = offset + character.len_utf8();
        }
    }
    if in_quotes || bracket_depth != 0 {
        return Err(unbalanced());
    }
    if marker_start == text.len() {
        return Err(marker_error("a marker is missing at the end").hint("remove the trailing `|` or white space"));
    }
    markers.push(&text[marker_start..]);
    Ok(markers)
}

/// Removes the double quotes around a value. Only `\"` and `\\` are escapes, so a pattern keeps its backslashes.
fn unquote(value: &str) -> String {
    let Some(quoted) = value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) else {
        return value.to_owned();
    };
    let parts: Vec<String> = quoted.split(r"\\").map(|part| part.replace(r#"\""#, "\"")).collect();
    parts.join(r"\")
}

fn apply_marker(key: &str, value: &str, schema: &mut Map) -> Result<(), FieldError> {
    let untyped = if schema.get("x-kubernetes-int-or-string").is_some() { INT_OR_STRING } else { "any" };
    let field_type = schema.get("type").map_or(untyped, Value::text).to_owned();
    if !applies_to(key, &field_type) {
        return Err(marker_error(format!("the marker `{key}` does not apply to a field of type {field_type}")));
    }
    match key {
        "pattern" | "validation" | "message" | "deprecated" if value.trim().is_empty() => {
            return Err(marker_error(format!("`{key}` is empty")));
        }
        "deprecated" if parse_boolean(key, value).is_ok() => {
            return Err(
                marker_error("`deprecated` takes the advice for users").hint(r#"write deprecated="use hostname""#)
            );
        }
        "deprecated" => schema.insert(DEPRECATED, value),
        "message" if value.contains(['\r', '\n']) => return Err(marker_error("`message` must be one line")),
        "message" => {
            if let Value::List(rules) = schema.slot(VALIDATIONS)
                && let Some(rule) = Arc::make_mut(rules).last_mut()
            {
                rule.make_map().insert("message", value);
            }
        }
        "description" | "pattern" => schema.insert(key, value),
        "default" => schema.insert(key, parse_default(&field_type, value)?),
        "minimum" | "maximum" => schema.insert(key, parse_number(key, value)?),
        "minLength" | "maxLength" | "minItems" | "maxItems" => schema.insert(key, parse_integer(key, value)?),
        "enum" => schema.insert(key, parse_enum(&field_type, value)?),
        "validation" => append(schema, VALIDATIONS, literal!({"rule": value, "message": KRO_RULE_MESSAGE})),
        "immutable" => {
            if parse_boolean(key, value)? {
                append(schema, VALIDATIONS, literal!({"rule": "self == oldSelf", "message": "field is immutable"}));
            }
        }
        "secret" => schema.insert(SECRET, parse_boolean(key, value)?),
        "uniqueItems" => {
            if parse_boolean(key, value)? {
                set_list_type(schema, "set")?;
            }
        }
        "listType" => set_list_type(schema, value)?,
        "listMapKey" => append(schema, LIST_MAP_KEYS, value.into()),
        _ => {
            let hint = suggest(key, "markers", MARKERS.split_whitespace());
            return Err(marker_error(format!("unknown marker `{key}`")).maybe_hint(hint));
        }
    }
    Ok(())
}

fn applies_to(key: &str, field_type: &str) -> bool {
    match key {
        "minLength" | "maxLength" | "pattern" => field_type == "string",
        "minItems" | "maxItems" | "uniqueItems" | "listType" | "listMapKey" => field_type == "array",
        "enum" => field_type == "string" || field_type == "integer",
        "minimum" | "maximum" => field_type != INT_OR_STRING,
        _ => true,
    }
}

/// Adds an item to the list under `keyword`, and starts that list if there is none.
fn append(schema: &mut Map, keyword: &str, item: Value) {
    match schema.slot(keyword) {
        Value::List(items) => Arc::make_mut(items).push(item),
        slot => *slot = vec![item].into(),
    }
}

fn set_list_type(schema: &mut Map, list_type: &str) -> Result<(), FieldError> {
    if let Some(earlier) = schema.get(LIST_TYPE).map(Value::text)
        && earlier != list_type
    {
        return Err(marker_error(format!("the list cannot be both `{earlier}` and `{list_type}`")));
    }
    schema.insert(LIST_TYPE, list_type);
    // The API server requires that the objects in a set are replaced whole.
    if list_type == "set"
        && let Some(items) = schema.get_mut("items")
        && items["type"].text() == "object"
    {
        items.make_map().insert("x-kubernetes-map-type", "atomic");
    }
    Ok(())
}

fn parse_default(field_type: &str, value: &str) -> Result<Value, FieldError> {
    let parse_json = |json: &str| {
        serde_json::from_str(json).map_err(|_| {
            marker_error(format!("the default `{value}` is not valid as JSON for a field of type {field_type}"))
        })
    };
    match field_type {
        "string" => parse_json(&format!("\"{value}\"")),
        INT_OR_STRING => Ok(parse_integer("default", value).unwrap_or_else(|_| value.into())),
        "integer" => parse_integer("default", value),
        "number" => parse_number("default", value),
        "boolean" => parse_boolean("default", value).map(Value::Bool),
        _ => parse_json(value),
    }
}

fn parse_enum(field_type: &str, value: &str) -> Result<Value, FieldError> {
    let mut allowed = Vec::new();
    for item in value.split(',').map(str::trim) {
        if item.is_empty() {
            return Err(marker_error("`enum` has an empty item"));
        }
        allowed.push(if field_type == "integer" { parse_integer("enum", item)? } else { item.into() });
    }
    Ok(allowed.into())
}

fn parse_integer(key: &str, value: &str) -> Result<Value, FieldError> {
    match value.parse() {
        Ok(integer) => Ok(Value::Int(integer)),
        Err(_) => Err(marker_error(format!("`{key}` must be an integer, not `{value}`"))),
    }
}

fn parse_number(key: &str, value: &str) -> Result<Value, FieldError> {
    match value.parse::<f64>() {
        Ok(number) if number.is_finite() => Ok(Value::number(number)),
        _ => Err(marker_error(format!("`{key}` must be a number, not `{value}`"))),
    }
}

/// Accepts the spellings that Go's `strconv.ParseBool` accepts.
fn parse_boolean(key: &str, value: &str) -> Result<bool, FieldError> {
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(marker_error(format!("`{key}` must be true or false, not `{value}`"))),
    }
}
