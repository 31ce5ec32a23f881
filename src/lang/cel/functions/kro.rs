//! The functions that kro adds to CEL. They give the same results as kro's.

use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use md5::Md5;
use sha2::{Digest, Sha256};

use super::overload::*;
use super::{Function, Invocation, function, json};
use crate::data::value::{Map, Value};
use crate::lang::cel::budget::NEW_MAP_COST;
use crate::lang::cel::val::{Entries, MapKey};
use crate::lang::cel::{Budget, Error, Knowledge, Result, Val};

const CONDITION: DeclaredType = DeclaredType::Map(&STRING);
const TEXT_TO_BYTES: &[Overload] = &[global(&[STRING], BYTES)];
const MERGE: &[Overload] = &[method(MAP, &[MAP], MAP)];

pub const FUNCTIONS: &[Function] = &[
    function("base64.encode", &[global(&[BYTES], STRING)], |call| Ok(Val::string(STANDARD.encode(call.bytes(0)?)))),
    function("base64.decode", TEXT_TO_BYTES, base64_decode),
    function("random.seededString", &[global(&[INT, STRING], STRING)], seeded_string),
    function("random.seededInt", &[global(&[INT, INT, STRING], INT)], seeded_int),
    function("hash.fnv64a", TEXT_TO_BYTES, fnv64a),
    function("hash.sha256", TEXT_TO_BYTES, |call| Ok(Val::Bytes(Sha256::digest(call.text(0)?)[..].into()))),
    function("hash.md5", TEXT_TO_BYTES, |call| Ok(Val::Bytes(Md5::digest(call.text(0)?)[..].into()))),
    function("json.marshal", &[global(&[DYN], STRING)], json::marshal).lazy(),
    function("json.encode", &[global(&[DYN], STRING)], json::encode).lazy(),
    function("json.unmarshal", &[global(&[STRING], DYN)], json::unmarshal),
    function("merge", MERGE, merge),
    function("deepMerge", MERGE, |call| deep_merge(call.map(0)?, call.map(1)?, call.budget)),
    function("lists.setAtIndex", &[global(&[LIST, INT, DYN], LIST)], |call| splice(call, 1, Some(call.value(2)?))),
    function("lists.insertAtIndex", &[global(&[LIST, INT, DYN], LIST)], |call| splice(call, 0, Some(call.value(2)?))),
    function("lists.removeAtIndex", &[global(&[LIST, INT], SAME_AS_FIRST)], |call| splice(call, 1, None)),
];

/// Only templates have this function.
pub const OMIT: &[Function] = &[function("omit", &[global(&[], DYN)], |_| Ok(Val::Omit))];

/// Only status conditions have these functions.
pub const RUNTIME: &[Function] = &[
    function("runtime.newCondition", &[global(&[MAP], CONDITION)], new_condition),
    function("runtime.condition", &[global(&[MAP, STRING], CONDITION)], find_condition).lazy(),
];

const CONDITION_FIELDS: [&str; 4] = ["type", "status", "reason", "message"];

/// Padding is optional, and line breaks are ignored.
fn base64_decode<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?.replace(['\r', '\n'], "");
    match STANDARD_NO_PAD.decode(text.trim_end_matches('=')) {
        Ok(bytes) => Ok(Val::Bytes(bytes.into())),
        Err(_) => Err(Error::new("base64.decode() got text that is not base64")),
    }
}

/// Each four bytes of the seed's hash pick a digit or a letter. As in kro, the text repeats every eight characters.
fn seeded_string<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let length = call.int(0)?;
    let seed = call.text(1)?;
    if length <= 0 {
        return Err(Error::new("random.seededString() needs a positive length"));
    }
    let length = usize::try_from(length).unwrap_or(usize::MAX);
    call.budget.charge_text(length)?;
    let digest = Sha256::digest(seed);
    let (words, _) = digest.as_chunks::<4>();
    let characters = words.iter().filter_map(|word| char::from_digit(u32::from_be_bytes(*word) % 36, 36));
    Ok(Val::string(characters.cycle().take(length).collect::<String>()))
}

/// Gives a number that is at least `min` and less than `max`.
fn seeded_int<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let min = call.int(0)?;
    let max = call.int(1)?;
    let seed = call.text(2)?;
    if min >= max {
        return Err(Error::new("random.seededInt() needs min < max"));
    }
    let digest = Sha256::digest(seed);
    let (words, _) = digest.as_chunks::<8>();
    let offset = u64::from_be_bytes(words[0]) % max.abs_diff(min);
    Ok(Val::Int(min.wrapping_add_unsigned(offset)))
}

fn fnv64a<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    const OFFSET_BASIS: u64 = 0xcbf2_9ce4_8422_2325;
    const PRIME: u64 = 0x100_0000_01b3;
    let mut hash = OFFSET_BASIS;
    for byte in call.text(0)?.bytes() {
        hash = (hash ^ u64::from(byte)).wrapping_mul(PRIME);
    }
    Ok(Val::Bytes(hash.to_be_bytes().into()))
}

fn merge<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let base = call.map(0)?;
    let overlay = call.map(1)?;
    call.budget.charge(NEW_MAP_COST + base.len() + overlay.len())?;
    let mut merged = base.clone();
    for (key, value) in overlay {
        merged.insert(key.clone(), value.clone());
    }
    Ok(Val::Map(Arc::new(merged)))
}

/// Where both sides have a map under one key, those maps are merged too. Anywhere else the overlay wins.
fn deep_merge<'a>(base: &Entries<'a>, overlay: &Entries<'a>, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(NEW_MAP_COST + base.len() + overlay.len())?;
    let mut merged = base.clone();
    for (key, overlay_value) in overlay {
        if let Some(base_value) = base.get(key)
            && let Val::Map(nested_base) = base_value.clone().force(budget)?
            && let Val::Map(nested_overlay) = overlay_value.clone().force(budget)?
        {
            merged.insert(key.clone(), deep_merge(&nested_base, &nested_overlay, budget)?);
        } else {
            merged.insert(key.clone(), overlay_value.clone());
        }
    }
    Ok(Val::Map(Arc::new(merged)))
}

/// Copies the list in the first argument. At the index in the second argument, the copy lacks `removed_count` items
/// and has the `inserted` one.
fn splice<'a>(call: &Invocation<'_, 'a>, removed_count: usize, inserted: Option<&Val<'a>>) -> Result<Val<'a>> {
    let items = call.list(0)?;
    let index = call.int(1)?;
    let max_index = items.len() as i64 - removed_count as i64;
    if index < 0 || index > max_index {
        let name = call.function.name;
        return Err(Error::new(format!("{name}(): index {index} is outside a list of {} items", items.len())));
    }
    let (before, after) = items.split_at(index as usize);
    Ok(Val::list(before.iter().chain(inserted).chain(&after[removed_count..]).cloned()))
}

fn new_condition<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let mut fields = Map::new();
    for entry in call.map(0)? {
        match entry {
            (MapKey::String(key), Val::String(text)) if CONDITION_FIELDS.contains(&key.as_str()) => {
                fields.insert(key, text.clone());
            }
            _ => return Err(Error::new("a condition has only the strings type, status, reason and message")),
        }
    }
    let condition = Value::from(fields);
    if condition["type"].text().is_empty() || !matches!(condition["status"].text(), "True" | "False" | "Unknown") {
        return Err(Error::new("a condition needs a type, and a status of \"True\", \"False\" or \"Unknown\""));
    }
    Ok(complete_condition(&condition))
}

/// Gives the object's condition of the wanted type. If it has none, every field of the result is empty.
fn find_condition<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let wanted_type = call.text(1)?;
    let object = call.value(0)?.clone().into_value(call.budget)?.unwrap_or_default();
    let conditions = object["status"]["conditions"].items();
    let found = conditions.iter().find(|condition| condition["type"].text() == wanted_type);
    Ok(complete_condition(found.unwrap_or(&Value::Null)))
}

/// Returns a condition with exactly the four fields. One that `source` lacks is an empty string.
fn complete_condition<'a>(source: &Value) -> Val<'a> {
    let fields = CONDITION_FIELDS.map(|field| (field.into(), source[field].text().into()));
    Val::read(&Map::from_unique(fields.into()).into(), None, Knowledge::Whole)
}
