//! Converts between [`Value`] and JSON. `serde_json` does all the reading and writing.
//!
//! Starlark turns on `serde_json`'s `arbitrary_precision` feature for the whole build. With it, a number that is not
//! a 64-bit integer reaches a visitor as a map with one private key. This module turns such a map back into a number.
//! No other code should pass numbers from `serde_json` to another serde format.

use std::borrow::Cow;
use std::fmt;

use serde::de::{self, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Number, Value as Json};

use super::{Map, Value};

/// The only key of the map in which `serde_json` passes the digits of a number.
const NUMBER_KEY: &str = "$serde_json::private::Number";

impl From<Json> for Value {
    fn from(json: Json) -> Value {
        match json {
            Json::Null => Value::Null,
            Json::Bool(flag) => Value::Bool(flag),
            Json::Number(number) => from_number(&number),
            Json::String(text) => text.into(),
            Json::Array(items) => items.into_iter().map(Value::from).collect(),
            Json::Object(entries) => {
                let entries = entries.into_iter().map(|(key, value)| (key.into(), value.into()));
                Map::from_unique(entries.collect()).into()
            }
        }
    }
}

fn from_number(number: &Number) -> Value {
    match number.as_i64() {
        Some(integer) => Value::Int(integer),
        None => Value::number(number.as_f64().unwrap_or(f64::INFINITY)),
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

/// If a key repeats in one object, its last value wins, as it does in Go.
impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        input.deserialize_any(ValueVisitor)
    }
}

/// Builds a [`Value`] directly, with no `serde_json::Value` in between.
struct ValueVisitor;

impl<'de> Visitor<'de> for ValueVisitor {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("any JSON value")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(Value::Bool(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(Value::Int(number))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        match i64::try_from(number) {
            Ok(integer) => Ok(Value::Int(integer)),
            Err(_) => Ok(Value::number(number as f64)),
        }
    }

    fn visit_i128<E>(self, number: i128) -> Result<Value, E> {
        Ok(Value::number(number as f64))
    }

    fn visit_u128<E>(self, number: u128) -> Result<Value, E> {
        Ok(Value::number(number as f64))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Value, E> {
        Ok(Value::number(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Value, E> {
        Ok(text.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut items: Vec<Value> = Vec::new();
        while let Some(item) = input.next_element()? {
            items.push(item);
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut input: A) -> Result<Value, A::Error> {
        let mut entries = Vec::new();
        while let Some((key, value)) = input.next_entry()? {
            let Value::String(key) = key else {
                return Err(de::Error::custom("a key must be a string"));
            };
            entries.push((key, value));
        }
        if let [(key, Value::String(digits))] = entries.as_slice()
            && key == NUMBER_KEY
            && let Ok(number) = digits.parse::<Number>()
        {
            return Ok(from_number(&number));
        }
        Ok(Map::from_entries(entries).into())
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
    /// Appends the value to `out` as compact JSON.
    pub fn write_json(&self, out: &mut String) {
        out.push_str(&self.to_string());
    }
}

/// A value prints as compact JSON.
impl fmt::Display for Value {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let json = serde_json::to_string(self).map_err(|_| fmt::Error)?;
        out.write_str(&json)
    }
}

/// Makes a [`Value`] from a JSON literal, with the syntax of `serde_json::json!`.
macro_rules! literal {
    ($($json:tt)+) => {
        $crate::data::value::Value::from(serde_json::json!($($json)+))
    };
}
pub(crate) use literal;

#[cfg(test)]
mod tests {
    use super::*;

    fn read(text: &str) -> Value {
        serde_json::from_str(text).unwrap()
    }

    #[test]
    fn numbers_cross_unchanged() {
        let text = r#"[3,-1,1.5,9007199254740993,{"n":0.25}]"#;
        let value = read(text);
        assert_eq!(value.items()[3], Value::Int(9_007_199_254_740_993));
        assert_eq!(value.items()[2], Value::Float(1.5));
        assert_eq!(value.to_string(), text);
        assert_eq!(serde_json::from_value::<Value>(serde_json::to_value(&value).unwrap()).unwrap(), value);
    }

    #[test]
    fn a_number_is_the_same_from_text_and_from_a_serde_json_value() {
        for (text, expected) in [
            ("1.0", Value::Int(1)),
            ("-0", Value::Int(0)),
            ("2.5e3", Value::Int(2500)),
            ("0.10", Value::Float(0.1)),
            ("9223372036854775808", Value::Float(2f64.powi(63))),
            ("100000000000000000000", Value::Float(1e20)),
            ("-100000000000000000000", Value::Float(-1e20)),
        ] {
            assert_eq!(read(text), expected, "{text}");
            let json: Json = serde_json::from_str(text).unwrap();
            assert_eq!(serde_json::from_value::<Value>(json).unwrap(), expected, "{text}");
        }
    }

    #[test]
    fn the_last_value_of_a_repeated_key_wins_in_small_and_wide_objects() {
        assert_eq!(read(r#"{"a": 1, "b": 2, "a": 3}"#).to_string(), r#"{"a":3,"b":2}"#);
        let entries: Vec<String> = (0..300).map(|number| format!(r#""k{}": {number}"#, number % 100)).collect();
        let wide = read(&format!("{{{}}}", entries.join(",")));
        assert_eq!(wide.entries().len(), 100);
        assert_eq!(wide["k7"], Value::Int(207));
    }

    #[test]
    fn an_object_that_only_resembles_a_private_number_stays_an_object() {
        for text in [r#"{"$serde_json::private::Number":"x"}"#, r#"{"$serde_json::private::Number":"1","b":2}"#] {
            assert_eq!(read(text).to_string(), text);
        }
    }
}
