//! The Kubernetes libraries for quantities and semantic versions, which share their comparison functions.

use std::cmp::Ordering;

use semver::Version;

use super::overload::*;
use super::{Function, Invocation, function};
use crate::k8s::Quantity;
use crate::lang::cel::val::Opaque;
use crate::lang::cel::{Error, Result, Val};

const QUANTITY: DeclaredType = DeclaredType::Opaque("quantity");
const SEMVER: DeclaredType = DeclaredType::Opaque("semver");
const ARITHMETIC: &[Overload] = &[method(QUANTITY, &[QUANTITY], QUANTITY), method(QUANTITY, &[INT], QUANTITY)];
const SIGN: &[Overload] = &[method(QUANTITY, &[], INT), global(&[QUANTITY], INT)];
const VERSION_PART: &[Overload] = &[method(SEMVER, &[], INT)];
const ORDER_TEST: &[Overload] = &[method(QUANTITY, &[QUANTITY], BOOL), method(SEMVER, &[SEMVER], BOOL)];
const ORDER: &[Overload] = &[method(QUANTITY, &[QUANTITY], INT), method(SEMVER, &[SEMVER], INT)];

pub const FUNCTIONS: &[Function] = &[
    // Quantities
    function("quantity", &[global(&[STRING], QUANTITY)], quantity),
    function("isQuantity", &[global(&[STRING], BOOL)], |call| Ok(Val::Bool(Quantity::parse(call.text(0)?).is_some()))),
    function("add", ARITHMETIC, |call| add_multiple(call, 1)),
    function("sub", ARITHMETIC, |call| add_multiple(call, -1)),
    function("sign", SIGN, |call| Ok(Val::Int(call.quantity(0)?.sign()))),
    function("isInteger", &[method(QUANTITY, &[], BOOL)], is_integer),
    function("asInteger", &[method(QUANTITY, &[], INT)], as_integer),
    function("asApproximateFloat", &[method(QUANTITY, &[], DOUBLE)], as_float),
    // Semantic versions
    function("semver", &[global(&[STRING], SEMVER), global(&[STRING, BOOL], SEMVER)], semver),
    function("isSemver", &[global(&[STRING], BOOL), global(&[STRING, BOOL], BOOL)], is_semver),
    function("major", VERSION_PART, |call| Ok(Val::Int(call.semver(0)?.major as i64))),
    function("minor", VERSION_PART, |call| Ok(Val::Int(call.semver(0)?.minor as i64))),
    function("patch", VERSION_PART, |call| Ok(Val::Int(call.semver(0)?.patch as i64))),
    // Comparisons
    function("isLessThan", ORDER_TEST, |call| Ok(Val::Bool(compare(call)?.is_lt()))),
    function("isGreaterThan", ORDER_TEST, |call| Ok(Val::Bool(compare(call)?.is_gt()))),
    function("compareTo", ORDER, |call| Ok(Val::Int(compare(call)? as i64))),
];

fn quantity<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    match Quantity::parse(text) {
        Some(quantity) => Ok(Val::opaque(Opaque::Quantity(quantity))),
        None => Err(Error::new(format!("{text:?} is not a quantity such as 500m or 2Gi"))),
    }
}

/// Adds the argument, times `multiplier`, to the receiver.
fn add_multiple<'a>(call: &Invocation<'_, 'a>, multiplier: i128) -> Result<Val<'a>> {
    let quantity = call.quantity(0)?;
    let operand = match call.value(1)? {
        Val::Int(number) => Quantity::from_integer(*number),
        _ => call.quantity(1)?,
    };
    match quantity.plus(operand, multiplier) {
        Some(result) => Ok(Val::opaque(Opaque::Quantity(result))),
        None => Err(does_not_fit(call, quantity)),
    }
}

fn is_integer<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Bool(call.quantity(0)?.as_integer().is_some()))
}

fn as_integer<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let quantity = call.quantity(0)?;
    match quantity.as_integer() {
        Some(number) => Ok(Val::Int(number)),
        None => Err(does_not_fit(call, quantity)),
    }
}

fn as_float<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Double(call.quantity(0)?.as_float()))
}

fn does_not_fit(call: &Invocation<'_, '_>, quantity: Quantity) -> Error {
    Error::new(format!("{}() of the quantity {quantity} is not a whole number that fits", call.function.name))
}

fn semver<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match parse_version_argument(call)? {
        Some(version) => Ok(Val::opaque(Opaque::Semver(version))),
        None => Err(Error::new(format!("{:?} is not a semantic version such as 1.2.3", call.text(0)?))),
    }
}

fn is_semver<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    Ok(Val::Bool(parse_version_argument(call)?.is_some()))
}

/// Parses the first argument, and normalises it first if the second is true. Returns `None` if it is not a version.
fn parse_version_argument(call: &Invocation<'_, '_>) -> Result<Option<Version>> {
    let text = call.text(0)?;
    let normalises = call.has_argument(1) && call.bool(1)?;
    Ok(if normalises { parse_normalised(text) } else { Version::parse(text).ok() })
}

/// Drops a leading `v` and leading zeroes, fills in a missing minor or patch number, and parses the result.
fn parse_normalised(text: &str) -> Option<Version> {
    let text = text.strip_prefix('v').unwrap_or(text);
    let (core, suffix) = text.split_at(text.find(['-', '+']).unwrap_or(text.len()));
    let mut numbers = Vec::new();
    for part in core.split('.') {
        numbers.push(part.parse::<u64>().ok()?.to_string());
    }
    if suffix.is_empty() && numbers.len() < 3 {
        numbers.resize(3, "0".to_owned());
    }
    Version::parse(&(numbers.join(".") + suffix)).ok()
}

fn compare(call: &Invocation<'_, '_>) -> Result<Ordering> {
    match (call.opaque(0)?, call.opaque(1)?) {
        (Opaque::Quantity(left), Opaque::Quantity(right)) => Ok(left.cmp(right)),
        (Opaque::Semver(left), Opaque::Semver(right)) => Ok(left.cmp_precedence(right)),
        _ => Err(call.no_overload()),
    }
}
