//! The border between [`Value`] and JSON.
//!
//! Starlark turns on `serde_json`'s `arbitrary_precision`, under which a number that reaches any
//! other serde type arrives as a map. So numbers cross here and nowhere else.

use std::borrow::Cow;
use std::fmt;

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::{Map, Str, Value};

impl From<Json> for Value {
    fn from(json: Json) -> Value {
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(flag),
            Json::Number(number) => match number.as_i64() {
                Some(whole) => Value::Int(whole),
                None => Value::number(number.as_f64().unwrap_or(f64::INFINITY)),
            },
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().map(Value::from).collect(),
            Json::Object(entries) => {
                Map::from_unique(entries.into_iter().map(|(key, value)| (key.into(), value.into())).collect()).into()
            }
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, out: S) -> Result<S::Ok, S::Error> {
        match self {
            Value::Null => out.serialize_unit(),
            Value::Bool(flag) => out.serialize_bool(*flag),
            Value::Int(number) => out.serialize_i64(*number),
            Value::Float(number) => out.serialize_f64(*number),
            Value::String(text) => out.serialize_str(text),
            Value::List(items) => out.collect_seq(items.iter()),
            Value::Map(map) => out.collect_map(map.entries().iter().map(|(key, value)| (key.as_str(), value))),
        }
    }
}

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        Json::deserialize(input).map(Value::from)
    }
}

impl schemars::JsonSchema for Value {
    fn schema_name() -> Cow<'static, str> {
        "Value".into()
    }

    fn inline_schema() -> bool {
        true
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        schemars::json_schema!({})
    }
}

impl Value {
    /// Compact JSON. Only what needs care goes through `serde_json`.
    pub fn write_json(&self, out: &mut String) {
        match self {
            Value::String(text) => write_text(text, out),
            Value::Int(number) => out.push_str(itoa::Buffer::new().format(*number)),
            Value::List(items) => write_all(['[', ']'], items, out, Value::write_json),
            Value::Map(map) => write_all(['{', '}'], map.entries(), out, |(key, value), out| {
                write_text(key, out);
                out.push(':');
                value.write_json(out);
            }),
            other => out.push_str(&serde_json::to_string(other).unwrap_or_default()),
        }
    }
}

fn write_all<T>([open, close]: [char; 2], items: &[T], out: &mut String, write: impl Fn(&T, &mut String)) {
    out.push(open);
    for (position, item) in items.iter().enumerate() {
        if position > 0 {
            out.push(',');
        }
        write(item, out);
    }
    out.push(close);
}

fn write_text(text: &Str, out: &mut String) {
    if text.is_word() || text.bytes().all(|byte| byte >= b' ' && byte != b'"' && byte != b'\\') {
        out.push('"');
        text.push_to(out);
        out.push('"');
    } else {
        out.push_str(&serde_json::to_string(text.as_str()).unwrap_or_default());
    }
}

impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut json = String::new();
        self.write_json(&mut json);
        out.write_str(&json)
    }
}

/// A [`Value`] written as a JSON literal.
macro_rules! literal {
    ($($json:tt)+) => {
        $crate::data::value::Value::from(serde_json::json!($($json)+))
    };
}
pub(crate) use literal;

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_cross_unchanged() {
        let text = r#"[3,-1,1.5,9007199254740993,{"n":0.25}]"#;
        let value: Value = serde_json::from_str(text).unwrap();
        assert_eq!(value.items()[3], Value::Int(9_007_199_254_740_993));
        assert_eq!(value.items()[2], Value::Float(1.5));
        assert_eq!(value.to_string(), text);
        assert_eq!(serde_json::from_value::<Value>(serde_json::to_value(&value).unwrap()).unwrap(), value);
    }
}
