//! Spells texts and values as a template or as CEL has them.

use crate::data::pattern::{Part, Pattern};
use crate::data::value::{Map, Value};

const NAME_AND_NAMESPACE: [&str; 2] = ["schema.metadata.name", "schema.metadata.namespace"];

pub fn expression(code: &str) -> Value {
    format!("${{{code}}}").into()
}

/// Returns a pattern as the text of a template. `field` is the CEL of its third word.
pub fn text_of(pattern: &Pattern, field: &str) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => escape(text),
        Part::Variable(number) => format!("${{{}}}", NAME_AND_NAMESPACE.get(*number).unwrap_or(&field)),
    };
    pattern.0.iter().map(part).collect()
}

/// Returns a pattern as CEL.
pub fn sum_of(pattern: &Pattern) -> String {
    let part = |part: &Part| match part {
        Part::Text(text) => quoted(text),
        Part::Variable(number) => NAME_AND_NAMESPACE[*number].to_owned(),
    };
    pattern.0.iter().map(part).collect::<Vec<_>>().join(" + ")
}

/// Returns a string of CEL. Single quotes need no escapes in YAML's double ones.
pub fn quoted(text: &str) -> String {
    let json = Value::from(text).to_string();
    if json.contains(['\'', '\\']) { json } else { format!("'{text}'") }
}

/// Returns a template that gives a value. Each of `words` in its strings becomes the expression for that word.
pub fn template_of(value: &Value, words: &[Option<String>]) -> Value {
    match value {
        Value::String(text) => text_of(&Pattern::of(text, words), "").into(),
        Value::List(items) => items.iter().map(|item| template_of(item, words)).collect(),
        Value::Map(map) => {
            let entries = map.entries().iter().map(|(key, inner)| (escape(key).into(), template_of(inner, words)));
            Map::from_entries(entries.collect()).into()
        }
        other => other.clone(),
    }
}

/// Writes each `${VAR}` of Flux's as `${"${VAR}"}`, so that it reaches the child as it is.
fn escape(text: &str) -> String {
    let mut pieces = text.split("${");
    let mut escaped = pieces.next().unwrap_or_default().to_owned();
    for piece in pieces {
        let is_simple = |name: &str| name.chars().all(|it| it.is_ascii_graphic() && !matches!(it, '"' | '\\'));
        escaped += &match piece.split_once('}').filter(|(name, _)| is_simple(name)) {
            Some((name, rest)) => format!("${{\"${{{name}}}\"}}{rest}"),
            None => format!("${{\"${{\"}}{piece}"),
        };
    }
    escaped
}
