//! CEL's standard functions for sizes, conversions, times and optionals.

use chrono::{DateTime, FixedOffset, SecondsFormat};

use super::overload::*;
use super::{Function, Invocation, function};
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Error, Result, Val, stock};
use crate::lang::schema::parse_go_duration;

/// Counting characters is cheaper than building text, so this many bytes cost one unit.
const COUNTED_BYTES_PER_UNIT: usize = 64;

const SIZE: &[Overload] = &[
    global(&[STRING], INT),
    global(&[BYTES], INT),
    global(&[LIST], INT),
    global(&[MAP], INT),
    method(STRING, &[], INT),
    method(BYTES, &[], INT),
    method(LIST, &[], INT),
    method(MAP, &[], INT),
];
const TO_STRING: &[Overload] = &[
    global(&[STRING], STRING),
    global(&[INT], STRING),
    global(&[UINT], STRING),
    global(&[DOUBLE], STRING),
    global(&[BOOL], STRING),
    global(&[BYTES], STRING),
    global(&[DURATION], STRING),
    global(&[TIMESTAMP], STRING),
    global(&[IP], STRING),
    global(&[CIDR], STRING),
];
const TO_INT: &[Overload] = &[
    global(&[INT], INT),
    global(&[UINT], INT),
    global(&[DOUBLE], INT),
    global(&[STRING], INT),
    global(&[TIMESTAMP], INT),
    global(&[DURATION], INT),
];
const TO_UINT: &[Overload] =
    &[global(&[UINT], UINT), global(&[INT], UINT), global(&[DOUBLE], UINT), global(&[STRING], UINT)];
const TO_DOUBLE: &[Overload] =
    &[global(&[DOUBLE], DOUBLE), global(&[INT], DOUBLE), global(&[UINT], DOUBLE), global(&[STRING], DOUBLE)];
const TO_TIMESTAMP: &[Overload] =
    &[global(&[TIMESTAMP], TIMESTAMP), global(&[STRING], TIMESTAMP), global(&[INT], TIMESTAMP)];
/// The string is a time zone.
const DATE_PART: &[Overload] = &[method(TIMESTAMP, &[], INT), method(TIMESTAMP, &[STRING], INT)];
const TIME_PART: &[Overload] =
    &[method(TIMESTAMP, &[], INT), method(TIMESTAMP, &[STRING], INT), method(DURATION, &[], INT)];

pub const FUNCTIONS: &[Function] = &[
    function("size", SIZE, size).lazy(),
    // Conversions
    function("string", TO_STRING, to_string),
    function("int", TO_INT, to_int),
    function("uint", TO_UINT, convert),
    function("double", TO_DOUBLE, to_double),
    function("bool", &[global(&[BOOL], BOOL), global(&[STRING], BOOL)], to_bool),
    function("bytes", &[global(&[BYTES], BYTES), global(&[STRING], BYTES)], to_bytes),
    function("duration", &[global(&[DURATION], DURATION), global(&[STRING], DURATION)], to_duration),
    function("timestamp", TO_TIMESTAMP, convert),
    function("dyn", &[global(&[DYN], DYN)], |call| call.value(0).cloned()).lazy(),
    function("type", &[global(&[DYN], DeclaredType::Opaque("type"))], type_of).lazy(),
    // Times
    function("getFullYear", DATE_PART, time_part),
    function("getMonth", DATE_PART, time_part),
    function("getDayOfYear", DATE_PART, time_part),
    function("getDayOfMonth", DATE_PART, time_part),
    function("getDate", DATE_PART, time_part),
    function("getDayOfWeek", DATE_PART, time_part),
    function("getHours", TIME_PART, time_part),
    function("getMinutes", TIME_PART, time_part),
    function("getSeconds", TIME_PART, time_part),
    function("getMilliseconds", TIME_PART, time_part),
    // Optionals
    function("optional.of", &[global(&[DYN], OPTIONAL)], optional_of).lazy(),
    function("optional.ofNonZeroValue", &[global(&[DYN], OPTIONAL)], optional_of_non_zero),
    function("optional.none", &[global(&[], OPTIONAL)], |_| Ok(Val::Optional(None))),
    function("optional.unwrap", &[global(&[LIST], LIST)], unwrap_optionals),
    function("unwrapOpt", &[method(LIST, &[], LIST)], unwrap_optionals),
    function("hasValue", &[method(OPTIONAL, &[], BOOL)], |call| Ok(Val::Bool(call.optional(0)?.is_some()))),
    function("value", &[method(OPTIONAL, &[], ITEM_OF_FIRST)], optional_value),
];

fn size<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let size = match call.value(0)? {
        Val::String(text) => {
            call.budget.charge(text.len() / COUNTED_BYTES_PER_UNIT)?;
            text.chars().count()
        }
        Val::Bytes(bytes) => bytes.len(),
        Val::List(items) => items.len(),
        Val::Map(entries) => entries.len(),
        Val::Data(data) => data.size()?,
        _ => return Err(call.no_overload()),
    };
    Ok(Val::from_usize(size))
}

fn type_of<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Type(call.value(0)?.type_name()))
}

/// Runs a conversion, which is named after the type that it gives. A value of that type is returned as it is.
fn convert<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let value = call.value(0)?;
    if value.type_name() == call.function.name { Ok(value.clone()) } else { call.run_in_stock_library() }
}

fn to_int<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match call.value(0)? {
        Val::String(text) => text.parse().map(Val::Int).map_err(|_| unreadable(call, text)),
        Val::Duration(duration) => {
            duration.num_nanoseconds().map(Val::Int).ok_or_else(|| Error::new("integer overflow"))
        }
        _ => convert(call),
    }
}

fn unreadable(call: &Invocation<'_, '_>, text: &str) -> Error {
    Error::new(format!("{}() cannot read {text:?}", call.function.name))
}

fn to_double<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match call.value(0)? {
        Val::Int(number) => Ok(Val::Double(*number as f64)),
        // Go allows an underscore between two digits.
        Val::String(text) if text.contains('_') => {
            let is_between_digits = |(at, _): (usize, &str)| {
                text[..at].ends_with(|before: char| before.is_ascii_digit())
                    && text[at + 1..].starts_with(|after: char| after.is_ascii_digit())
            };
            let number = text.replace('_', "").parse().ok().filter(|_| text.match_indices('_').all(is_between_digits));
            number.map(Val::Double).ok_or_else(|| unreadable(call, text))
        }
        _ => convert(call),
    }
}

fn to_bool<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let Val::String(text) = call.value(0)? else { return convert(call) };
    match text.as_str() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Ok(Val::Bool(true)),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Ok(Val::Bool(false)),
        _ => Err(unreadable(call, text)),
    }
}

fn to_duration<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let Val::String(text) = call.value(0)? else { return convert(call) };
    parse_go_duration(text).map(Val::Duration).ok_or_else(|| unreadable(call, text))
}

/// Without a time zone as its argument, a part of a time is taken in UTC, whatever offset the time was written with.
fn time_part<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let [Val::Timestamp(time)] = call.arguments else { return call.run_in_stock_library() };
    stock::call(call.function.name, true, &[Val::Timestamp(time.to_utc().into())], call.budget)
}

fn to_bytes<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match call.value(0)? {
        Val::String(text) => Ok(Val::Bytes(text.as_bytes().into())),
        _ => convert(call),
    }
}

fn to_string<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = match call.value(0)? {
        Val::String(text) => return Ok(Val::String(text.clone())),
        Val::Bytes(bytes) => return bytes_to_string(bytes),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::UInt(number) => number.to_string(),
        Val::Double(number) => format_go_float(*number),
        Val::Duration(duration) => format!("{}s", duration.as_seconds_f64()),
        Val::Timestamp(time) => format_go_timestamp(time),
        Val::Opaque(opaque) if let Opaque::Ip(address) = &**opaque => address.to_string(),
        Val::Opaque(opaque) if let Opaque::Cidr(range) = &**opaque => range.to_string(),
        _ => return Err(call.no_overload()),
    };
    Ok(Val::string(text))
}

fn bytes_to_string<'a>(bytes: &[u8]) -> Result<Val<'a>> {
    match std::str::from_utf8(bytes) {
        Ok(text) => Ok(Val::string(text)),
        Err(_) => Err(Error::new("string() got bytes that are not UTF-8; use base64.encode() or \"%x\".format()")),
    }
}

/// Formats a number with Go's `%g`, as cel-go does, so that a million is `1e+06`.
fn format_go_float(number: f64) -> String {
    if number.is_infinite() {
        return if number > 0.0 { "+Inf".to_owned() } else { "-Inf".to_owned() };
    }
    if let Some((digits, exponent)) = format!("{number:e}").split_once('e')
        && let Ok(exponent) = exponent.parse::<i32>()
        && !(-4..6).contains(&exponent)
    {
        return format!("{digits}e{exponent:+03}");
    }
    number.to_string()
}

/// Formats a time with Go's `RFC3339Nano`, which drops the trailing zeroes of the fraction.
pub(super) fn format_go_timestamp(time: &DateTime<FixedOffset>) -> String {
    let text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
    let (clock_time, zone) = text.split_at(text.rfind(['Z', '+', '-']).unwrap_or(text.len()));
    format!("{}{zone}", clock_time.trim_end_matches('0').trim_end_matches('.'))
}

fn optional_of<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::optional(Some(call.value(0)?.clone())))
}

fn optional_of_non_zero<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    if is_zero(call.value(0)?) { Ok(Val::Optional(None)) } else { optional_of(call) }
}

fn is_zero(value: &Val<'_>) -> bool {
    match value {
        Val::Null | Val::Bool(false) | Val::Int(0) | Val::UInt(0) => true,
        Val::Double(number) => *number == 0.0,
        Val::String(text) => text.is_empty(),
        Val::Bytes(bytes) => bytes.is_empty(),
        Val::List(items) => items.is_empty(),
        Val::Map(entries) => entries.is_empty(),
        Val::Duration(duration) => duration.is_zero(),
        _ => false,
    }
}

fn optional_value<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match call.optional(0)? {
        Some(content) => Ok(content.clone()),
        None => Err(Error::new("value() was called on an empty optional; use orValue()")),
    }
}

/// Returns the contents of a list of optionals, and leaves out the empty ones.
fn unwrap_optionals<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let mut contents = Vec::new();
    for item in call.list(0)? {
        match item {
            Val::Optional(Some(content)) => contents.push(Val::clone(content)),
            Val::Optional(None) => {}
            other => {
                let name = call.function.name;
                return Err(Error::new(format!("{name}() needs optionals, but found {}", other.type_name())));
            }
        }
    }
    Ok(Val::list(contents))
}
