//! The border between plain data and Starlark values.

use anyhow::{Result, anyhow};
use starlark::collections::SmallMap;
use starlark::values::dict::{Dict, DictRef};
use starlark::values::float::StarlarkFloat;
use starlark::values::list::{AllocList, ListRef};
use starlark::values::structs::StructRef;
use starlark::values::tuple::TupleRef;
use starlark::values::{Heap, UnpackValue, Value as Star, ValueLike};

use crate::data::value::{FieldPath, MAX_DEPTH, Map, Step, Value};

/// An error shows at most this many steps of its path.
const MAX_STEPS_SHOWN: usize = 12;

/// The keys of each dict are sorted, since hosts differ in the order that they send.
pub fn to_starlark<'v>(value: &Value, heap: Heap<'v>) -> Star<'v> {
    match value {
        Value::Null => Star::new_none(),
        Value::Bool(flag) => Star::new_bool(*flag),
        Value::Int(number) => heap.alloc(*number),
        Value::Float(number) => heap.alloc(*number),
        Value::String(text) => heap.alloc(text.as_str()),
        Value::List(items) => heap.alloc(AllocList(items.iter().map(|item| to_starlark(item, heap)))),
        Value::Map(map) => {
            let mut entries = SmallMap::with_capacity(map.len());
            for (key, value) in map.sorted() {
                entries
                    .insert_hashed_unique_unchecked(heap.alloc_str(key).get_hashed_value(), to_starlark(value, heap));
            }
            heap.alloc(Dict::new(entries))
        }
    }
}

pub fn from_starlark(value: Star<'_>) -> Result<Value> {
    convert(value, 0).map_err(|error| {
        let (steps, message) = *error;
        let path: FieldPath = steps.into_iter().rev().take(MAX_STEPS_SHOWN).collect();
        if path.is_root() { anyhow!(message) } else { anyhow!("at {path}: {message}") }
    })
}

/// A path, with its innermost step first, and a message. They are boxed so that a result is no larger than a value.
type ConversionError = Box<(Vec<Step>, String)>;
type Converted<T> = std::result::Result<T, ConversionError>;

#[inline(always)]
fn convert(value: Star<'_>, depth: usize) -> Converted<Value> {
    match value.unpack_str() {
        Some(text) => Ok(text.into()),
        None => convert_other(value, depth),
    }
}

fn convert_other(value: Star<'_>, depth: usize) -> Converted<Value> {
    let fail = |message: String| Err(Box::new((Vec::new(), message)));
    if let Some(number) = value.unpack_i32() {
        Ok(Value::Int(number.into()))
    } else if depth > MAX_DEPTH {
        fail(format!("the value holds itself, or nests deeper than the limit of {MAX_DEPTH}"))
    } else if let Some(dict) = DictRef::from_value(value) {
        map(dict.iter(), depth)
    } else if let Some(items) = ListRef::from_value(value) {
        list(items.content(), depth)
    } else if let Some(items) = TupleRef::from_value(value) {
        list(items.content(), depth)
    } else if let Some(flag) = value.unpack_bool() {
        Ok(flag.into())
    } else if value.is_none() {
        Ok(Value::Null)
    } else if let Some(number) = value.downcast_ref::<StarlarkFloat>() {
        Ok(Value::number(number.0))
    } else if let Some(fields) = StructRef::from_value(value) {
        map(fields.iter().map(|(key, value)| (key.to_value(), value)), depth)
    } else {
        match i64::unpack_value(value) {
            Ok(Some(number)) => Ok(number.into()),
            Ok(None) => fail(format!("a {} is not data", value.get_type())),
            Err(_) => fail("this integer does not fit in 64 bits".to_owned()),
        }
    }
}

fn list(items: &[Star<'_>], depth: usize) -> Converted<Value> {
    let mut converted = Vec::with_capacity(items.len());
    for (index, item) in items.iter().enumerate() {
        converted.push(convert(*item, depth + 1).map_err(|error| under(error, Step::Index(index)))?);
    }
    Ok(converted.into())
}

fn map<'v>(entries: impl ExactSizeIterator<Item = (Star<'v>, Star<'v>)>, depth: usize) -> Converted<Value> {
    // The spare capacity is for the keys that a child's metadata is about to gain.
    let mut converted = Vec::with_capacity(entries.len() + 2);
    for (key, value) in entries {
        let key = key
            .unpack_str()
            .ok_or_else(|| (Vec::new(), format!("keys must be strings, but one is of type {}", key.get_type())))?;
        converted.push((key.into(), convert(value, depth + 1).map_err(|error| under(error, Step::Key(key.into())))?));
    }
    Ok(Map::from_unique(converted).into())
}

#[cold]
fn under(mut error: ConversionError, step: Step) -> ConversionError {
    error.0.push(step);
    error
}
