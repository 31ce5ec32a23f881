//! Sizes, conversions, times and optionals. What is listed but not run here goes to `stock`.

use chrono::SecondsFormat;

use super::{Function, Outcome, fail, function};
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Budget, Val};

const CALENDAR: &str = "timestamp.() int | timestamp.(string) int";
const CLOCK: &str = "timestamp.() int | timestamp.(string) int | duration.() int";

pub const FUNCTIONS: &[Function] = &[
    function(
        "size",
        "(string) int | (bytes) int | (list) int | (map) int | string.() int | bytes.() int | list.() int | map.() int",
    ),
    function(
        "string",
        "(string) string | (int) string | (uint) string | (double) string | (bool) string | (bytes) string \
         | (duration) string | (timestamp) string | (ip) string | (cidr) string",
    ),
    function("int", "(int) int | (uint) int | (double) int | (string) int | (timestamp) int"),
    function("uint", "(uint) uint | (int) uint | (double) uint | (string) uint"),
    function("double", "(double) double | (int) double | (uint) double | (string) double"),
    function("bool", "(bool) bool | (string) bool"),
    function("bytes", "(bytes) bytes | (string) bytes"),
    function("duration", "(duration) duration | (string) duration"),
    function("timestamp", "(timestamp) timestamp | (string) timestamp | (int) timestamp"),
    function("dyn", "(dyn) dyn"),
    function("type", "(dyn) type"),
    function("getFullYear", CALENDAR),
    function("getMonth", CALENDAR),
    function("getDayOfYear", CALENDAR),
    function("getDayOfMonth", CALENDAR),
    function("getDate", CALENDAR),
    function("getDayOfWeek", CALENDAR),
    function("getHours", CLOCK),
    function("getMinutes", CLOCK),
    function("getSeconds", CLOCK),
    function("getMilliseconds", CLOCK),
    function("optional.of", "(dyn) optional"),
    function("optional.ofNonZeroValue", "(dyn) optional"),
    function("optional.none", "() optional"),
    function("optional.unwrap", "(list) list"),
    function("unwrapOpt", "list.() list"),
    function("hasValue", "optional.() bool"),
    function("value", "optional.() item"),
];

/// Functions that need no more of a list or map than they would get without converting it.
pub fn takes_data(name: &str) -> bool {
    matches!(name, "size" | "dyn" | "type" | "optional.of" | "json.marshal" | "runtime.condition")
}

pub fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget) -> Outcome<'a> {
    Some(Ok(match (name, arguments) {
        ("size", [Val::String(text)]) => {
            return Some(budget.charge(text.len() / 64).map(|()| Val::count(text.chars().count())));
        }
        ("size", [Val::Bytes(bytes)]) => Val::count(bytes.len()),
        ("size", [Val::List(items)]) => Val::count(items.len()),
        ("size", [Val::Map(entries)]) => Val::count(entries.len()),
        ("size", [Val::Data(data)]) => Val::count(data.value.items().len() + data.value.entries().len()),
        ("string", [Val::Bytes(bytes)]) => match std::str::from_utf8(bytes) {
            Ok(text) => Val::string(text),
            Err(_) => return fail("string() got bytes that are not UTF-8; use base64.encode() or \"%x\".format()"),
        },
        ("string", [value]) => Val::string(text_of(value)?),
        ("int", [Val::String(text)]) => match text.parse() {
            Ok(number) => Val::Int(number),
            Err(_) => return fail(format!("int() cannot read {:?}", text.as_str())),
        },
        ("double", [Val::Int(number)]) => Val::Double(*number as f64),
        ("bytes", [Val::String(text)]) => Val::Bytes(text.as_bytes().into()),
        ("dyn", [value]) => value.clone(),
        (_, [value]) if name == value.type_name() => value.clone(),
        ("type", [value]) => Val::Type(value.type_name()),
        ("optional.of", [value]) => Val::optional(Some(value.clone())),
        ("optional.ofNonZeroValue", [value]) => Val::optional((!is_zero(value)).then(|| value.clone())),
        ("optional.none", []) => Val::Optional(None),
        ("optional.unwrap" | "unwrapOpt", [Val::List(items)]) => {
            let inner = items
                .iter()
                .map(|item| if let Val::Optional(inner) = item { Some(inner.as_deref().cloned()) } else { None });
            Val::list(inner.collect::<Option<Vec<_>>>()?.into_iter().flatten())
        }
        ("hasValue", [Val::Optional(inner)]) => Val::Bool(inner.is_some()),
        ("value", [Val::Optional(Some(inner))]) => Val::clone(inner),
        ("value", [Val::Optional(None)]) => return fail("value() was called on an empty optional; use orValue()"),
        _ => return None,
    }))
}

fn text_of(value: &Val<'_>) -> Option<String> {
    Some(match value {
        Val::String(text) => text.to_string(),
        Val::Bool(flag) => flag.to_string(),
        Val::Int(number) => number.to_string(),
        Val::UInt(number) => number.to_string(),
        Val::Double(number) => go_float(*number),
        Val::Duration(duration) => format!("{}s", duration.as_seconds_f64()),
        Val::Timestamp(time) => {
            let text = time.to_rfc3339_opts(SecondsFormat::Nanos, true);
            let (seconds, rest) = text.split_once('.')?;
            format!("{seconds}{}{}", format!(".{}", &rest[..9]).trim_end_matches('0').trim_end_matches('.'), &rest[9..])
        }
        Val::Opaque(opaque) => match &**opaque {
            Opaque::Ip(address) => address.to_string(),
            Opaque::Cidr(network) => network.to_string(),
            _ => return None,
        },
        _ => return None,
    })
}

/// Go's `%g`, which cel-go uses: a million is `1e+06`.
fn go_float(number: f64) -> String {
    let scientific = format!("{number:e}");
    match scientific.split_once('e').and_then(|(digits, exponent)| Some((digits, exponent.parse::<i32>().ok()?))) {
        Some((digits, exponent)) if !(-4..6).contains(&exponent) => format!("{digits}e{exponent:+03}"),
        _ if number.is_infinite() => if number > 0.0 { "+Inf" } else { "-Inf" }.to_owned(),
        _ => number.to_string(),
    }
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
