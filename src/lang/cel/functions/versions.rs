//! The Kubernetes libraries for quantities and semantic versions, which share their comparisons.

use semver::Version;

use super::{Function, Outcome, fail, function};
use crate::k8s::Quantity;
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Budget, Val};

const COMPARISON: &str = "quantity.(quantity) bool | semver.(semver) bool";
const ARITHMETIC: &str = "quantity.(quantity) quantity | quantity.(int) quantity";

pub const FUNCTIONS: &[Function] = &[
    function("quantity", "(string) quantity"),
    function("isQuantity", "(string) bool"),
    function("add", ARITHMETIC),
    function("sub", ARITHMETIC),
    function("sign", "quantity.() int | (quantity) int"),
    function("isInteger", "quantity.() bool"),
    function("asInteger", "quantity.() int"),
    function("asApproximateFloat", "quantity.() double"),
    function("semver", "(string) semver | (string, bool) semver"),
    function("isSemver", "(string) bool | (string, bool) bool"),
    function("major", "semver.() int"),
    function("minor", "semver.() int"),
    function("patch", "semver.() int"),
    function("isLessThan", COMPARISON),
    function("isGreaterThan", COMPARISON),
    function("compareTo", "quantity.(quantity) int | semver.(semver) int"),
];

pub fn call<'a>(name: &str, arguments: &[Val<'a>], _: &Budget) -> Outcome<'a> {
    match (name, arguments) {
        ("quantity", [Val::String(text)]) => match Quantity::parse(text) {
            Some(quantity) => Some(Ok(Val::opaque(Opaque::Quantity(quantity)))),
            None => fail(format!("{:?} is not a quantity such as 500m or 2Gi", text.as_str())),
        },
        ("isQuantity", [Val::String(text)]) => Some(Ok(Val::Bool(Quantity::parse(text).is_some()))),
        ("semver" | "isSemver", [Val::String(text), rest @ ..]) => {
            match version(text, matches!(rest, [Val::Bool(true)])) {
                parsed if name == "isSemver" => Some(Ok(Val::Bool(parsed.is_some()))),
                Some(version) => Some(Ok(Val::opaque(Opaque::Semver(version)))),
                None => fail(format!("{:?} is not a semantic version such as 1.2.3", text.as_str())),
            }
        }
        ("isLessThan" | "isGreaterThan" | "compareTo", [Val::Opaque(left), Val::Opaque(right)]) => {
            let order = match (&**left, &**right) {
                (Opaque::Quantity(a), Opaque::Quantity(b)) => a.cmp(b),
                (Opaque::Semver(a), Opaque::Semver(b)) => a.cmp_precedence(b),
                _ => return None,
            };
            Some(Ok(match name {
                "isLessThan" => Val::Bool(order.is_lt()),
                "isGreaterThan" => Val::Bool(order.is_gt()),
                _ => Val::Int(order as i64),
            }))
        }
        (_, [Val::Opaque(receiver), rest @ ..]) => match (&**receiver, name) {
            (Opaque::Quantity(quantity), _) => quantity_method(name, *quantity, rest),
            (Opaque::Semver(version), "major") => Some(Ok(Val::Int(version.major as i64))),
            (Opaque::Semver(version), "minor") => Some(Ok(Val::Int(version.minor as i64))),
            (Opaque::Semver(version), "patch") => Some(Ok(Val::Int(version.patch as i64))),
            _ => None,
        },
        _ => None,
    }
}

fn quantity_method<'a>(name: &str, quantity: Quantity, rest: &[Val<'a>]) -> Outcome<'a> {
    let result = match (name, rest) {
        ("sign", []) => Some(Val::Int(quantity.sign())),
        ("isInteger", []) => Some(Val::Bool(quantity.as_integer().is_some())),
        ("asInteger", []) => quantity.as_integer().map(Val::Int),
        ("asApproximateFloat", []) => Some(Val::Double(quantity.as_float())),
        ("add" | "sub", [other]) => {
            let other = match other {
                Val::Int(number) => Quantity::from_integer(*number),
                Val::Opaque(other) if let Opaque::Quantity(other) = **other => other,
                _ => return None,
            };
            quantity.plus(other, if name == "add" { 1 } else { -1 }).map(|sum| Val::opaque(Opaque::Quantity(sum)))
        }
        _ => return None,
    };
    result.map(Ok).or_else(|| fail(format!("{name}() of the quantity {quantity} is not a whole number that fits")))
}

/// Normalising drops a leading `v` and leading zeroes, and fills in a missing minor or patch.
fn version(text: &str, normalise: bool) -> Option<Version> {
    if !normalise {
        return Version::parse(text).ok();
    }
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers = core
        .split('.')
        .map(|part| part.parse::<u64>().ok().map(|number| number.to_string()))
        .collect::<Option<Vec<_>>>()?;
    if suffix.is_empty() && numbers.len() < 3 {
        numbers.resize(3, "0".into());
    }
    Version::parse(&(numbers.join(".") + suffix)).ok()
}
