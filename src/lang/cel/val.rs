//! The values that a running expression computes with, and their conversion back to plain data.

use std::collections::BTreeMap;
use std::net::IpAddr;
use std::sync::Arc;

use chrono::{DateTime, FixedOffset, SecondsFormat, TimeDelta};

use super::functions::NamedFormat;
use super::read::InputData;
use super::{Budget, Error, Result};
use crate::data::value::{Map, Str, Value};
use crate::k8s::Quantity;
use crate::lang::schema::Url;

/// A CEL value, named as in cel-go. It has more types than [`Value`], which holds only what JSON can. The lifetime is
/// that of the schemas that describe the input.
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
    Map(Arc<Entries<'a>>),
    /// A list or map of the input, which is converted only as far as it is read.
    Data(InputData<'a>),
    Optional(Option<Arc<Val<'a>>>),
    /// A type as a value, such as the result of `type(1)`.
    Type(&'static str),
    Opaque(Arc<Opaque>),
    /// The result of `omit()`.
    Omit,
}

/// The entries of a map are sorted, so that iteration is the same on every run and every host.
pub type Entries<'a> = BTreeMap<MapKey, Val<'a>>;

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MapKey {
    Bool(bool),
    Int(i64),
    UInt(u64),
    String(Str),
}

/// The key under which [`Val::by_namespace`] has every object.
pub(super) const ALL_NAMESPACES: MapKey = MapKey::Bool(true);

/// A value of a type that one of the Kubernetes libraries adds.
#[derive(Debug, PartialEq)]
pub enum Opaque {
    Quantity(Quantity),
    Url(Url),
    Ip(IpAddr),
    Cidr(ipnet::IpNet),
    Semver(semver::Version),
    Format(NamedFormat),
    /// A regular expression that was written as a constant, and so has been compiled beforehand.
    Pattern(Pattern),
}

#[derive(Debug)]
pub struct Pattern(pub regex::Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Pattern) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

/// A function that decides what becomes of bytes, which plain data has no type for.
type BytesEncoder = fn(&[u8]) -> Result<Value>;

impl<'a> Val<'a> {
    pub fn string(text: impl Into<Str>) -> Val<'a> {
        Val::String(text.into())
    }

    pub fn list(items: impl IntoIterator<Item = Val<'a>>) -> Val<'a> {
        Val::List(Arc::new(items.into_iter().collect()))
    }

    /// Returns the variable behind `objects()`. Each object comes with its namespace.
    pub fn by_namespace(objects: impl Iterator<Item = (Str, Val<'a>)>) -> Val<'a> {
        let mut lists: BTreeMap<MapKey, Vec<Val<'a>>> = BTreeMap::new();
        for (namespace, object) in objects {
            lists.entry(MapKey::String(namespace)).or_default().push(object.clone());
            lists.entry(ALL_NAMESPACES).or_default().push(object);
        }
        Val::Map(Arc::new(lists.into_iter().map(|(key, list)| (key, Val::list(list))).collect()))
    }

    pub fn optional(inner: Option<Val<'a>>) -> Val<'a> {
        Val::Optional(inner.map(Arc::new))
    }

    pub(super) fn opaque(inner: Opaque) -> Val<'a> {
        Val::Opaque(Arc::new(inner))
    }

    /// Returns a size or an index as an `int`.
    pub(super) fn from_usize(number: usize) -> Val<'a> {
        Val::Int(number as i64)
    }

    pub(super) fn is_list(&self) -> bool {
        matches!(self, Val::List(_) | Val::Data(InputData { value: Value::List(_), .. }))
    }

    pub(super) fn is_map(&self) -> bool {
        matches!(self, Val::Map(_) | Val::Data(InputData { value: Value::Map(_), .. }))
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
            Val::List(_) | Val::Data(InputData { value: Value::List(_), .. }) => "list",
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
                Opaque::Pattern(_) => "string",
            },
        }
    }

    pub(super) fn to_key(&self) -> Result<MapKey> {
        match self {
            Val::Bool(flag) => Ok(MapKey::Bool(*flag)),
            Val::Int(number) => Ok(MapKey::Int(*number)),
            Val::UInt(number) => Ok(MapKey::UInt(*number)),
            Val::String(text) => Ok(MapKey::String(text.clone())),
            other => Err(Error::new(format!("{} cannot be the key of a map", other.type_name()))),
        }
    }

    /// Converts the value so that it can be a field of an object. Returns `None` for `omit()`.
    pub fn into_value(self, budget: &Budget) -> Result<Option<Value>> {
        match self {
            Val::String(text) => Ok(Some(Value::String(text))),
            Val::Data(data) => data.into_whole().map(Some),
            other => other.to_value(budget, refuse_bytes),
        }
    }

    /// Converts the value to plain data. Returns `None` for `omit()`.
    pub(super) fn to_value(&self, budget: &Budget, encode_bytes: BytesEncoder) -> Result<Option<Value>> {
        budget.charge(1)?;
        let value = match self {
            Val::Omit => return Ok(None),
            Val::Optional(Some(inner)) => return inner.to_value(budget, encode_bytes),
            Val::Null | Val::Optional(None) => Value::Null,
            Val::Bool(flag) => Value::Bool(*flag),
            Val::Int(number) => Value::Int(*number),
            Val::UInt(number) => match i64::try_from(*number) {
                Ok(signed) => Value::Int(signed),
                Err(_) => return Err(Error::new(format!("{number} is too large for an object"))),
            },
            Val::Double(number) if number.is_finite() => Value::number(*number),
            Val::Double(number) => return Err(Error::new(format!("{number} cannot be written to an object"))),
            Val::String(text) => text.clone().into(),
            Val::Bytes(bytes) => encode_bytes(bytes)?,
            Val::Duration(duration) => format_go_duration(*duration).into(),
            Val::Timestamp(time) => time.to_utc().to_rfc3339_opts(SecondsFormat::Secs, true).into(),
            Val::Data(data) => data.clone().into_whole()?,
            Val::List(items) => list_to_value(items, budget, encode_bytes)?,
            Val::Map(entries) => map_to_value(entries, budget, encode_bytes)?,
            Val::Type(_) | Val::Opaque(_) => {
                let error = Error::new(format!("a value of type {} cannot be written to an object", self.type_name()));
                return Err(error.with_hint("convert it first, for example with string() or asInteger()".to_owned()));
            }
        };
        Ok(Some(value))
    }
}

impl<'a> From<&MapKey> for Val<'a> {
    fn from(key: &MapKey) -> Val<'a> {
        match key {
            MapKey::Bool(flag) => Val::Bool(*flag),
            MapKey::Int(number) => Val::Int(*number),
            MapKey::UInt(number) => Val::UInt(*number),
            MapKey::String(text) => Val::String(text.clone()),
        }
    }
}

fn refuse_bytes(_: &[u8]) -> Result<Value> {
    Err(Error::new("bytes cannot be written to an object").with_hint("use base64.encode() or string()".to_owned()))
}

fn list_to_value(items: &[Val<'_>], budget: &Budget, encode_bytes: BytesEncoder) -> Result<Value> {
    let mut converted = Vec::with_capacity(items.len());
    for item in items {
        if let Some(item) = item.to_value(budget, encode_bytes)? {
            converted.push(item);
        }
    }
    Ok(converted.into())
}

fn map_to_value(entries: &Entries<'_>, budget: &Budget, encode_bytes: BytesEncoder) -> Result<Value> {
    let mut converted = Vec::with_capacity(entries.len());
    for (key, value) in entries {
        let MapKey::String(key) = key else {
            let error = Error::new("the keys of a map in an object must be strings");
            return Err(error.with_hint("use string()".to_owned()));
        };
        if let Some(value) = value.to_value(budget, encode_bytes)? {
            converted.push((key.clone(), value));
        }
    }
    Ok(Map::from_unique(converted).into())
}

/// Formats a duration as Go does: `1h0m0s`, `1.5s`, `20ms`.
fn format_go_duration(duration: TimeDelta) -> String {
    const NANOS_PER_MINUTE: u128 = 60_000_000_000;
    let signed_nanos = i128::from(duration.num_seconds()) * 1_000_000_000 + i128::from(duration.subsec_nanos());
    let sign = if signed_nanos < 0 { "-" } else { "" };
    let nanos = signed_nanos.unsigned_abs();
    let minutes = nanos / NANOS_PER_MINUTE;
    let seconds = format_decimal(nanos % NANOS_PER_MINUTE, 9);
    match nanos {
        1..1_000 => format!("{sign}{nanos}ns"),
        1_000..1_000_000 => format!("{sign}{}µs", format_decimal(nanos, 3)),
        1_000_000..1_000_000_000 => format!("{sign}{}ms", format_decimal(nanos, 6)),
        _ if minutes >= 60 => format!("{sign}{}h{}m{seconds}s", minutes / 60, minutes % 60),
        _ if minutes > 0 => format!("{sign}{minutes}m{seconds}s"),
        _ => format!("{sign}{seconds}s"),
    }
}

/// Puts a decimal point before the last `decimals` digits of `number`, and drops trailing zeroes.
fn format_decimal(number: u128, decimals: u32) -> String {
    let unit = 10_u128.pow(decimals);
    let text = format!("{}.{:0width$}", number / unit, number % unit, width = decimals as usize);
    text.trim_end_matches('0').trim_end_matches('.').to_owned()
}
