//! The `key=value` markers that follow `|` in a SimpleSchema field.

use std::sync::Arc;

use crate::data::value::{FieldPath, Map, Value, literal};
use crate::diagnostic::{FieldError, suggest};
use crate::lang::validate::KRO_RULE_MESSAGE;

const MARKERS: &str = "required default description minimum maximum validation enum immutable pattern uniqueItems \
    minLength maxLength minItems maxItems listType listMapKey";
const LIST_TYPE: &str = "x-kubernetes-list-type";
const LIST_KEYS: &str = "x-kubernetes-list-map-keys";
const RULES: &str = "x-kubernetes-validations";

fn fault(message: impl Into<String>) -> FieldError {
    FieldError::new(FieldPath::root(), message)
}

/// Writes the markers into `schema`, and returns whether they make the field required.
pub fn apply_markers(text: &str, schema: &mut Map) -> Result<bool, FieldError> {
    let mut required = false;
    for word in words(text)? {
        let Some((key, value)) = word.split_once('=') else {
            let hint = match word {
                "|" => "one `|` is enough: separate markers with spaces",
                _ => "write `key=value` with no space around `=`, and put a value of several words in double quotes",
            };
            return Err(fault(format!("the marker `{word}` has no value")).hint(hint));
        };
        match key {
            "required" => required |= boolean(key, &unquote(value))?,
            _ => apply(key, &unquote(value), schema)?,
        }
    }
    if schema.get(LIST_KEYS).is_some() && schema.get(LIST_TYPE) != Some(&"map".into()) {
        return Err(fault("`listMapKey` needs `listType=map`"));
    }
    Ok(required)
}

/// Splits at white space that is outside double quotes and brackets.
fn words(text: &str) -> Result<Vec<&str>, FieldError> {
    let (mut quoted, mut escaped, mut depth, mut closed_too_many) = (false, false, 0, false);
    let is_gap = |character: char| {
        match character {
            _ if escaped => escaped = false,
            '\\' if quoted => escaped = true,
            '"' => quoted = !quoted,
            '[' | '{' if !quoted => depth += 1,
            ']' | '}' if !quoted => depth -= 1,
            _ => {}
        }
        closed_too_many |= depth < 0;
        character.is_whitespace() && !quoted && depth == 0
    };
    let words: Vec<&str> = text.split(is_gap).filter(|word| !word.is_empty()).collect();
    if quoted || depth != 0 || closed_too_many {
        return Err(fault("the markers have an unbalanced quote or bracket"));
    }
    if words.is_empty() || text.ends_with(char::is_whitespace) {
        return Err(fault("a marker is missing at the end").hint("remove the trailing `|` or white space"));
    }
    Ok(words)
}

/// Only `\"` and `\\` are escapes, so a pattern keeps its backslashes.
fn unquote(value: &str) -> String {
    match value.strip_prefix('"').and_then(|rest| rest.strip_suffix('"')) {
        Some(inner) => inner.split("\\\\").map(|part| part.replace("\\\"", "\"")).collect::<Vec<_>>().join("\\"),
        None => value.to_owned(),
    }
}

fn apply(key: &str, value: &str, schema: &mut Map) -> Result<(), FieldError> {
    let kind = schema.get("type").map_or("", Value::text).to_owned();
    let needed = match key {
        "minLength" | "maxLength" | "pattern" => "string",
        "minItems" | "maxItems" | "uniqueItems" | "listType" | "listMapKey" => "array",
        "enum" if kind != "integer" => "string",
        _ => &kind,
    };
    if needed != kind {
        return Err(fault(format!("the marker `{key}` does not apply to a field of type {kind}")));
    }
    match key {
        "pattern" | "validation" if value.trim().is_empty() => return Err(fault(format!("`{key}` is empty"))),
        "description" | "pattern" => schema.insert(key, value),
        "default" => schema.insert(key, default(&kind, value)?),
        "minimum" | "maximum" => schema.insert(key, number(key, value)?),
        "minLength" | "maxLength" | "minItems" | "maxItems" => schema.insert(key, integer(key, value)?),
        "enum" => schema.insert(key, choices(&kind, value)?),
        "validation" => append(schema, RULES, literal!({"rule": value, "message": KRO_RULE_MESSAGE})),
        "immutable" if boolean(key, value)? => {
            append(schema, RULES, literal!({"rule": "self == oldSelf", "message": "field is immutable"}));
        }
        "uniqueItems" if boolean(key, value)? => set_list_type(schema, "set")?,
        "immutable" | "uniqueItems" => {}
        "listType" => set_list_type(schema, value)?,
        "listMapKey" => append(schema, LIST_KEYS, value.into()),
        _ => {
            return Err(fault(format!("unknown marker `{key}`")).maybe_hint(suggest(
                key,
                "markers",
                MARKERS.split_whitespace(),
            )));
        }
    }
    Ok(())
}

fn append(schema: &mut Map, key: &str, item: Value) {
    match schema.slot(key) {
        Value::List(items) => Arc::make_mut(items).push(item),
        slot => *slot = vec![item].into(),
    }
}

fn set_list_type(schema: &mut Map, list_type: &str) -> Result<(), FieldError> {
    match schema.get(LIST_TYPE).map(Value::text) {
        Some(earlier) if earlier != list_type => {
            Err(fault(format!("the list cannot be both `{earlier}` and `{list_type}`")))
        }
        _ => {
            schema.insert(LIST_TYPE, list_type);
            // The API server wants the members of a set to be replaced whole.
            if let Some(items) =
                schema.get_mut("items").filter(|items| list_type == "set" && items["type"].text() == "object")
            {
                items.make_map().insert("x-kubernetes-map-type", "atomic");
            }
            Ok(())
        }
    }
}

fn default(kind: &str, value: &str) -> Result<Value, FieldError> {
    let json = |text: &str| {
        serde_json::from_str(text)
            .map_err(|_| fault(format!("the default `{value}` is not valid as JSON for a field of type {kind}")))
    };
    match kind {
        "string" => json(&format!("\"{value}\"")),
        "integer" => integer("default", value),
        "number" => number("default", value),
        "boolean" => boolean("default", value).map(Value::Bool),
        _ => json(value),
    }
}

fn choices(kind: &str, value: &str) -> Result<Value, FieldError> {
    let choice = |text: &str| match text.trim() {
        "" => Err(fault("`enum` has an empty item")),
        text if kind == "integer" => integer("enum", text),
        text => Ok(text.into()),
    };
    value.split(',').map(choice).collect()
}

fn integer(key: &str, value: &str) -> Result<Value, FieldError> {
    value.parse().map(Value::Int).map_err(|_| fault(format!("`{key}` must be an integer, not `{value}`")))
}

fn number(key: &str, value: &str) -> Result<Value, FieldError> {
    let parsed = value.parse::<f64>().ok().filter(|number| number.is_finite());
    parsed.map(Value::number).ok_or_else(|| fault(format!("`{key}` must be a number, not `{value}`")))
}

fn boolean(key: &str, value: &str) -> Result<bool, FieldError> {
    match value {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(false),
        _ => Err(fault(format!("`{key}` must be true or false, not `{value}`"))),
    }
}
