//! The border between [`Value`] and JSON.
//!
//! Starlark turns on `serde_json`'s `arbitrary_precision`, under which a number that reaches any
//! other serde type arrives as a map. So numbers cross here and in `parse`, and nowhere else.

use std::borrow::Cow;
use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::Value as Json;

use super::{Map, Value};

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

/// Compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str(&serde_json::to_string(self).map_err(|_| fmt::Error)?)
    }
}

/// A [`Value`] written as a JSON literal.
macro_rules! literal {
    ($($json:tt)+) => {
        $crate::value::Value::from(serde_json::json!($($json)+))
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
