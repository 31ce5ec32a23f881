//! Reads JSON straight into a [`Value`].

use std::collections::HashMap;
use std::fmt;

use serde::de::{Error, MapAccess, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use super::{Map, Str, Value};

/// Under `arbitrary_precision`, a number that is no plain integer arrives as a map with this key.
const NUMBER: &str = "$serde_json::private::Number";

struct Reader;

impl<'de> Deserialize<'de> for Value {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Value, D::Error> {
        input.deserialize_any(Reader)
    }
}

impl<'de> Visitor<'de> for Reader {
    type Value = Value;

    fn expecting(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Value, E> {
        Ok(flag.into())
    }

    fn visit_i64<E>(self, number: i64) -> Result<Value, E> {
        Ok(number.into())
    }

    fn visit_u64<E>(self, number: u64) -> Result<Value, E> {
        Ok(i64::try_from(number).map_or(Value::Float(number as f64), Value::Int))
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

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Value, A::Error> {
        std::iter::from_fn(|| items.next_element::<Value>().transpose()).collect()
    }

    /// Of two equal keys, the later wins.
    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let (mut entries, mut positions) = (Vec::<(Str, Value)>::new(), None::<HashMap<Str, usize>>);
        while let Some(key) = map.next_key::<Value>()? {
            let Value::String(key) = key else { return Err(A::Error::custom("a key must be a string")) };
            if key == NUMBER && entries.is_empty() {
                return map.next_value::<String>()?.parse().map(Value::number).map_err(A::Error::custom);
            }
            let position = match entries.len() {
                ..24 => entries.iter().position(|(other, _)| *other == key),
                size => {
                    let positions =
                        positions.get_or_insert_with(|| entries.iter().map(|(key, _)| key.clone()).zip(0..).collect());
                    Some(*positions.entry(key.clone()).or_insert(size)).filter(|position| *position < size)
                }
            };
            let value = map.next_value::<Value>()?;
            match position {
                Some(position) => entries[position].1 = value,
                None => entries.push((key, value)),
            }
        }
        Ok(Map::from_unique(entries).into())
    }
}
