//! The functions that kro adds, giving the same results as it does.

use std::collections::BTreeMap;
use std::sync::Arc;

use base64::Engine as _;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use sha2::{Digest, Sha256};

use super::{Function, Outcome, fail, function};
use crate::data::value::{Map, Value};
use crate::lang::cel::val::Key;
use crate::lang::cel::{Budget, Error, Knowledge, Result, Val};

pub const FUNCTIONS: &[Function] = &[
    function("base64.encode", "(bytes) string"),
    function("base64.decode", "(string) bytes"),
    function("random.seededString", "(int, string) string"),
    function("random.seededInt", "(int, int, string) int"),
    function("hash.fnv64a", "(string) bytes"),
    function("hash.sha256", "(string) bytes"),
    function("hash.md5", "(string) bytes"),
    function("json.marshal", "(dyn) string"),
    function("json.unmarshal", "(string) dyn"),
    function("merge", "map.(map) map"),
    function("deepMerge", "map.(map) map"),
    function("lists.setAtIndex", "(list, int, dyn) list"),
    function("lists.insertAtIndex", "(list, int, dyn) list"),
    function("lists.removeAtIndex", "(list, int) same"),
];
pub const OMIT: &[Function] = &[function("omit", "() dyn")];
pub const RUNTIME: &[Function] = &[
    function("runtime.newCondition", "(map) map<string>"),
    function("runtime.condition", "(map, string) map<string>"),
];

const CONDITION_FIELDS: [&str; 4] = ["type", "status", "reason", "message"];

type Entries<'a> = BTreeMap<Key, Val<'a>>;

pub fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget) -> Outcome<'a> {
    use Val::{Int, String as S};
    let bytes = |bytes: &[u8]| Ok(Val::Bytes(bytes.into()));
    Some(match (name, arguments) {
        ("omit", []) => Ok(Val::Omit),
        ("base64.encode", [Val::Bytes(raw)]) => Ok(Val::string(STANDARD.encode(raw))),
        ("base64.decode", [S(text)]) => {
            match STANDARD_NO_PAD.decode(text.replace(['\r', '\n'], "").trim_end_matches('=')) {
                Ok(raw) => bytes(&raw),
                Err(_) => return fail("base64.decode() got text that is not base64"),
            }
        }
        ("random.seededString", [Int(length), S(seed)]) => seeded_string(*length, seed, budget),
        ("random.seededInt", [Int(least), Int(bound), S(_)]) if least >= bound => {
            return fail("random.seededInt() needs min < max");
        }
        ("random.seededInt", [Int(least), Int(bound), S(seed)]) => {
            let number = u64::from_be_bytes(Sha256::digest(seed.as_bytes()).as_chunks::<8>().0[0]);
            Ok(Int(least.wrapping_add_unsigned(number % bound.abs_diff(*least))))
        }
        ("hash.fnv64a", [S(text)]) => {
            let hash = text
                .bytes()
                .fold(0xcbf2_9ce4_8422_2325_u64, |hash, byte| (hash ^ u64::from(byte)).wrapping_mul(0x100_0000_01b3));
            bytes(&hash.to_be_bytes())
        }
        ("hash.sha256", [S(text)]) => bytes(&Sha256::digest(text.as_bytes())),
        ("hash.md5", [S(text)]) => bytes(&md5::Md5::digest(text.as_bytes())),
        ("json.marshal", [value]) => marshal(value, budget),
        ("json.unmarshal", [S(text)]) => budget.charge(text.len()).and_then(|()| match serde_json::from_str(text) {
            Ok(value) => Ok(with_doubles(&value)),
            Err(error) => Err(Error::new(format!("json.unmarshal() got text that is not JSON: {error}"))),
        }),
        ("merge" | "deepMerge", [Val::Map(base), Val::Map(over)]) => merge(base, over, name == "deepMerge", budget),
        (_, [Val::List(items), Int(index), item @ ..]) if name.ends_with("AtIndex") => edit(name, items, *index, item),
        ("runtime.newCondition", [Val::Map(fields)]) => new_condition(fields),
        ("runtime.condition", [object, S(wanted)]) => condition(object, wanted, budget),
        _ => return None,
    })
}

/// As in kro, the text repeats every eight characters.
fn seeded_string<'a>(length: i64, seed: &str, budget: &Budget) -> Result<Val<'a>> {
    let length = usize::try_from(length).ok().filter(|length| *length > 0);
    let length = length.ok_or_else(|| Error::new("random.seededString() needs a positive length"))?;
    budget.charge_text(length)?;
    let digest = Sha256::digest(seed.as_bytes());
    let characters =
        digest.as_chunks::<4>().0.iter().filter_map(|word| char::from_digit(u32::from_be_bytes(*word) % 36, 36));
    Ok(Val::string(characters.cycle().take(length).collect::<String>()))
}

/// Go's JSON: keys sorted, and characters that matter to HTML escaped.
fn marshal<'a>(value: &Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let value = value.to_value(budget, &|bytes| Ok(STANDARD.encode(bytes).into()))?.unwrap_or_default();
    charge_whole(&value, budget)?;
    let json = value.sorted().to_string();
    let escape = |json: String, character: char| json.replace(character, &format!("\\u{:04x}", u32::from(character)));
    Ok(Val::string(['<', '>', '&', '\u{2028}', '\u{2029}'].into_iter().fold(json, escape)))
}

fn charge_whole(value: &Value, budget: &Budget) -> Result<()> {
    budget.charge(1 + value.text().len() / 8)?;
    value.items().iter().try_for_each(|item| charge_whole(item, budget))?;
    value
        .entries()
        .iter()
        .try_for_each(|(key, value)| budget.charge_text(key.len()).and_then(|()| charge_whole(value, budget)))
}

fn with_doubles<'a>(value: &Value) -> Val<'a> {
    match value {
        Value::Int(number) => Val::Double(*number as f64),
        Value::List(items) => Val::list(items.iter().map(with_doubles)),
        Value::Map(map) => Val::Map(Arc::new(
            map.entries().iter().map(|(key, value)| (Key::String(key.clone()), with_doubles(value))).collect(),
        )),
        scalar => Val::read(scalar, None, Knowledge::Whole),
    }
}

fn merge<'a>(base: &Entries<'a>, over: &Entries<'a>, deep: bool, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(16 + base.len() + over.len())?;
    let mut merged = base.clone();
    for (key, value) in over {
        let below = base.get(key).filter(|_| deep).map(|below| below.clone().force(budget)).transpose()?;
        let value = match (below, deep.then(|| value.clone().force(budget)).transpose()?) {
            (Some(Val::Map(base)), Some(Val::Map(over))) => merge(&base, &over, deep, budget)?,
            _ => value.clone(),
        };
        merged.insert(key.clone(), value);
    }
    Ok(Val::Map(Arc::new(merged)))
}

fn edit<'a>(name: &str, items: &[Val<'a>], index: i64, item: &[Val<'a>]) -> Result<Val<'a>> {
    let removed = usize::from(name != "lists.insertAtIndex");
    let at = usize::try_from(index).ok().filter(|at| at + removed <= items.len());
    let at =
        at.ok_or_else(|| Error::new(format!("{name}(): index {index} is outside a list of {} items", items.len())))?;
    Ok(Val::list([&items[..at], item, &items[at + removed..]].concat()))
}

fn new_condition<'a>(fields: &Entries<'a>) -> Result<Val<'a>> {
    let mut condition = Map::new();
    for (key, value) in fields {
        match (key, value) {
            (Key::String(key), Val::String(text)) if CONDITION_FIELDS.contains(&key.as_str()) => {
                condition.insert(key, text.clone())
            }
            _ => return Err(Error::new("a condition has only the strings type, status, reason and message")),
        }
    }
    let condition = Value::from(condition);
    if condition["type"].text().is_empty() || !matches!(condition["status"].text(), "True" | "False" | "Unknown") {
        return Err(Error::new("a condition needs a type, and a status of \"True\", \"False\" or \"Unknown\""));
    }
    Ok(as_condition(&condition))
}

fn condition<'a>(object: &Val<'a>, wanted: &str, budget: &Budget) -> Result<Val<'a>> {
    let object = object.clone().into_value(budget)?.unwrap_or_default();
    let found = object["status"]["conditions"].items().iter().find(|condition| condition["type"].text() == wanted);
    Ok(as_condition(found.unwrap_or(&Value::Null)))
}

fn as_condition<'a>(source: &Value) -> Val<'a> {
    let fields = CONDITION_FIELDS.map(|field| (field.into(), source[field].text().into()));
    Val::read(&Map::from_unique(fields.into()).into(), None, Knowledge::Whole)
}
