//! Values while an expression runs, and their way back to plain data.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, SecondsFormat, TimeDelta};

use super::read::Data;
use super::{Budget, Error, Result};
use crate::data::value::{Map, Str, Value};
use crate::k8s::Quantity;
use crate::lang::schema::Url;

#[derive(Clone, Debug)]
pub enum Val<'a> {
    Null,
    Bool(bool),
    Int(i64),
    UInt(u64),
    Double(f64),
    String(Str),
    Bytes(Arc<[u8]>),
    Duration(TimeDelta),
    Timestamp(DateTime<FixedOffset>),
    List(Arc<Vec<Val<'a>>>),
    /// Sorted, so that iteration is the same on every run and every host.
    Map(Arc<BTreeMap<Key, Val<'a>>>),
    /// A list or map of the input, converted only as far as it is read.
    Data(Data<'a>),
    Optional(Option<Arc<Val<'a>>>),
    Type(&'static str),
    Opaque(Arc<Opaque>),
    Omit,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Key {
    Bool(bool),
    Int(i64),
    UInt(u64),
    String(Str),
}

#[derive(Debug, PartialEq)]
pub enum Opaque {
    Quantity(Quantity),
    Url(Url),
    Ip(IpAddr),
    Cidr(ipnet::IpNet),
    Semver(semver::Version),
    /// A name format of the API server's `format` library.
    Format(Str),
}

impl<'a> Val<'a> {
    pub fn string(text: impl Into<Str>) -> Val<'a> {
        Val::String(text.into())
    }

    pub fn list(items: impl IntoIterator<Item = Val<'a>>) -> Val<'a> {
        Val::List(Arc::new(items.into_iter().collect()))
    }

    pub fn optional(inner: Option<Val<'a>>) -> Val<'a> {
        Val::Optional(inner.map(Arc::new))
    }

    pub fn opaque(inner: Opaque) -> Val<'a> {
        Val::Opaque(Arc::new(inner))
    }

    pub fn count(count: usize) -> Val<'a> {
        Val::Int(count as i64)
    }

    pub fn type_name(&self) -> &'static str {
        match self {
            Val::Null => "null_type",
            Val::Bool(_) => "bool",
            Val::Int(_) => "int",
            Val::UInt(_) => "uint",
            Val::Double(_) => "double",
            Val::String(_) => "string",
            Val::Bytes(_) => "bytes",
            Val::Duration(_) => "duration",
            Val::Timestamp(_) => "timestamp",
            Val::List(_) | Val::Data(Data { value: Value::List(_), .. }) => "list",
            Val::Map(_) | Val::Data(_) => "map",
            Val::Optional(_) => "optional_type",
            Val::Type(_) => "type",
            Val::Omit => "omit",
            Val::Opaque(opaque) => match **opaque {
                Opaque::Quantity(_) => "quantity",
                Opaque::Url(_) => "url",
                Opaque::Ip(_) => "ip",
                Opaque::Cidr(_) => "cidr",
                Opaque::Semver(_) => "semver",
                Opaque::Format(_) => "format",
            },
        }
    }

    pub fn to_key(&self) -> Result<Key> {
        match self {
            Val::Bool(flag) => Ok(Key::Bool(*flag)),
            Val::Int(number) => Ok(Key::Int(*number)),
            Val::UInt(number) => Ok(Key::UInt(*number)),
            Val::String(text) => Ok(Key::String(text.clone())),
            other => Err(Error::new(format!("{} cannot be the key of a map", other.type_name()))),
        }
    }

    /// The value as a field of an object, or `None` for `omit()`.
    pub fn into_value(self, budget: &Budget) -> Result<Option<Value>> {
        match self {
            Val::String(text) => Ok(Some(Value::String(text))),
            Val::Data(data) => Ok(Some(data.value)),
            other => other.to_value(budget, &|_| {
                Err(Error::new("bytes cannot be written to an object")
                    .with_hint("use base64.encode() or string()".to_owned()))
            }),
        }
    }

    pub(super) fn to_value(&self, budget: &Budget, bytes: &dyn Fn(&[u8]) -> Result<Value>) -> Result<Option<Value>> {
        budget.charge(1)?;
        Ok(Some(match self {
            Val::Omit => return Ok(None),
            Val::Optional(Some(inner)) => return inner.to_value(budget, bytes),
            Val::Null | Val::Optional(None) => Value::Null,
            Val::Bool(flag) => Value::Bool(*flag),
            Val::Int(number) => Value::Int(*number),
            Val::UInt(number) => Value::Int(
                i64::try_from(*number).map_err(|_| Error::new(format!("{number} is too large for an object")))?,
            ),
            Val::Double(number) if number.is_finite() => Value::number(*number),
            Val::Double(number) => return Err(Error::new(format!("{number} cannot be written to an object"))),
            Val::String(text) => text.clone().into(),
            Val::Bytes(raw) => bytes(raw)?,
            Val::Duration(duration) => go_duration(*duration).into(),
            Val::Timestamp(time) => time.to_utc().to_rfc3339_opts(SecondsFormat::Secs, true).into(),
            Val::Data(data) => data.value.clone(),
            Val::List(items) => {
                items.iter().filter_map(|item| item.to_value(budget, bytes).transpose()).collect::<Result<_>>()?
            }
            Val::Map(entries) => {
                let mut converted = Vec::with_capacity(entries.len());
                for (key, value) in entries.iter() {
                    let Key::String(key) = key else {
                        return Err(Error::new("the keys of a map in an object must be strings")
                            .with_hint("use string()".to_owned()));
                    };
                    converted.extend(value.to_value(budget, bytes)?.map(|value| (key.clone(), value)));
                }
                Map::from_unique(converted).into()
            }
            Val::Type(_) | Val::Opaque(_) => {
                let error = Error::new(format!("a value of type {} cannot be written to an object", self.type_name()));
                return Err(error.with_hint("convert it first, for example with string() or asInteger()".to_owned()));
            }
        }))
    }
}

impl<'a> From<&Key> for Val<'a> {
    fn from(key: &Key) -> Val<'a> {
        match key {
            Key::Bool(flag) => Val::Bool(*flag),
            Key::Int(number) => Val::Int(*number),
            Key::UInt(number) => Val::UInt(*number),
            Key::String(text) => Val::String(text.clone()),
        }
    }
}

/// As Go prints a duration: `1h0m0s`, `1.5s`, `20ms`.
fn go_duration(duration: TimeDelta) -> String {
    let nanos =
        (i128::from(duration.num_seconds()) * 1_000_000_000 + i128::from(duration.subsec_nanos())).unsigned_abs();
    let decimal = |amount: u128, digits: u32| {
        let text =
            format!("{}.{:0width$}", amount / 10u128.pow(digits), amount % 10u128.pow(digits), width = digits as usize);
        text.trim_end_matches('0').trim_end_matches('.').to_owned()
    };
    let (minutes, seconds) = (nanos / 60_000_000_000, decimal(nanos % 60_000_000_000, 9));
    let text = match nanos {
        1..1_000 => format!("{nanos}ns"),
        1_000..1_000_000 => format!("{}µs", decimal(nanos, 3)),
        1_000_000..1_000_000_000 => format!("{}ms", decimal(nanos, 6)),
        _ if minutes >= 60 => format!("{}h{}m{seconds}s", minutes / 60, minutes % 60),
        _ if minutes > 0 => format!("{minutes}m{seconds}s"),
        _ => format!("{seconds}s"),
    };
    if duration < TimeDelta::zero() { format!("-{text}") } else { text }
}
