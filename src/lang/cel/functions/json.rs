//! The JSON functions, which read and write just what Go's do.

use std::io;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use serde::Serialize;

use super::Invocation;
use super::standard::format_go_timestamp;
use crate::data::value::Value;
use crate::lang::cel::val::{Entries, MapKey};
use crate::lang::cel::{Budget, Error, Knowledge, Result, Val};

/// Go's JSON encoder escapes these characters, so that its output is safe inside HTML.
const ESCAPED_BY_GO: [char; 5] = ['<', '>', '&', '\u{2028}', '\u{2029}'];
/// A double holds every integer up to this one exactly.
const MAX_EXACT_INTEGER: u64 = (1 << 53) - 1;

/// This is kro's own function.
pub(super) fn marshal<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    write_json(call.value(0)?, call.budget)
}

/// This is cel-go's function, which follows the JSON form of protocol buffers.
pub(super) fn encode<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    write_json(&in_protobuf_form(call.value(0)?.clone(), call.budget)?, call.budget)
}

/// Turns durations, times and large integers into the strings that stand for them.
fn in_protobuf_form<'a>(value: Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(1)?;
    Ok(match value.force(budget)? {
        Val::Int(number) if number.unsigned_abs() > MAX_EXACT_INTEGER => Val::string(number.to_string()),
        Val::UInt(number) if number > MAX_EXACT_INTEGER => Val::string(number.to_string()),
        Val::Duration(duration) => Val::string(format!("{}s", duration.as_seconds_f64())),
        Val::Timestamp(time) => Val::string(format_go_timestamp(&time)),
        Val::List(items) => {
            Val::list(items.iter().map(|item| in_protobuf_form(item.clone(), budget)).collect::<Result<Vec<_>>>()?)
        }
        Val::Map(entries) => {
            let mut converted = Entries::new();
            for (key, entry) in entries.iter() {
                converted.insert(key.clone(), in_protobuf_form(entry.clone(), budget)?);
            }
            Val::Map(Arc::new(converted))
        }
        other => other,
    })
}

/// Writes JSON with sorted keys, and with bytes as base64.
fn write_json<'a>(value: &Val<'_>, budget: &Budget) -> Result<Val<'a>> {
    let value = value.to_value(budget, |bytes| Ok(STANDARD.encode(bytes).into()))?.unwrap_or_default();
    charge_recursively(&value, budget)?;
    let mut serializer = serde_json::Serializer::with_formatter(Vec::new(), GoNumbers);
    value.sorted().serialize(&mut serializer).map_err(|error| Error::new(error.to_string()))?;
    let mut json = String::from_utf8_lossy(&serializer.into_inner()).into_owned();
    for character in ESCAPED_BY_GO {
        json = json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    }
    budget.charge_text(json.len())?;
    Ok(Val::string(json))
}

/// Go writes an exponent only for a number that is very large or very small.
struct GoNumbers;

impl serde_json::ser::Formatter for GoNumbers {
    fn write_f64<W: ?Sized + io::Write>(&mut self, out: &mut W, number: f64) -> io::Result<()> {
        if (1e-6..1e21).contains(&number.abs()) {
            return write!(out, "{number}");
        }
        out.write_all(format!("{number:e}").replace('e', "e+").replace("+-", "-").as_bytes())
    }
}

/// Charges for every part of a value. Parts may be shared, so a value can be far larger than what building it cost.
pub(super) fn charge_recursively(value: &Value, budget: &Budget) -> Result<()> {
    budget.charge(1)?;
    budget.charge_text(value.text().len())?;
    for item in value.items() {
        charge_recursively(item, budget)?;
    }
    for (key, entry) in value.entries() {
        budget.charge_text(key.len())?;
        charge_recursively(entry, budget)?;
    }
    Ok(())
}

pub(super) fn unmarshal<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    call.budget.charge(text.len())?;
    match serde_json::from_str(text) {
        Ok(value) => Ok(from_json(&value)),
        Err(error) => Err(Error::new(format!("json.unmarshal() got text that is not JSON: {error}"))),
    }
}

/// As in Go, every JSON number becomes a double.
fn from_json<'a>(value: &Value) -> Val<'a> {
    match value {
        Value::Int(number) => Val::Double(*number as f64),
        Value::List(items) => Val::list(items.iter().map(from_json)),
        Value::Map(map) => {
            let entries = map.entries().iter().map(|(key, value)| (MapKey::String(key.clone()), from_json(value)));
            Val::Map(Arc::new(entries.collect()))
        }
        scalar => Val::read(scalar, None, Knowledge::Whole),
    }
}
