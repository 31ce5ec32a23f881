//! Functions for strings and regular expressions. Those that also apply to lists, such as `indexOf`, are in `lists`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;

use super::overload::*;
use super::{Function, Invocation, function, stock_function};
use crate::data::value::Str;
use crate::lang::cel::val::{Opaque, Pattern};
use crate::lang::cel::{Error, Result, Val};
use crate::lang::schema::compile_computed_pattern;

const MAX_CACHED_PATTERNS: usize = 32;
/// Every use of a pattern costs this much, so that the outcome does not depend on what a thread has cached.
const PATTERN_COST: usize = 100;
const COST_PER_MATCH: usize = 2;

const PREDICATE: &[Overload] = &[method(STRING, &[STRING], BOOL)];
const TRANSFORM: &[Overload] = &[method(STRING, &[], STRING)];
/// In the next two, the last parameter limits the number of replacements or results.
const REPLACE: &[Overload] =
    &[method(STRING, &[STRING, STRING], STRING), method(STRING, &[STRING, STRING, INT], STRING)];
const INTO_PARTS: &[Overload] = &[method(STRING, &[STRING], STRING_LIST), method(STRING, &[STRING, INT], STRING_LIST)];

pub const FUNCTIONS: &[Function] = &[
    function("contains", PREDICATE, |call| Ok(Val::Bool(call.text(0)?.contains(call.text(1)?)))),
    function("startsWith", PREDICATE, |call| Ok(Val::Bool(call.text(0)?.starts_with(call.text(1)?)))),
    function("endsWith", PREDICATE, |call| Ok(Val::Bool(call.text(0)?.ends_with(call.text(1)?)))),
    function("lowerAscii", TRANSFORM, |call| Ok(Val::string(call.text(0)?.to_ascii_lowercase()))),
    function("upperAscii", TRANSFORM, |call| Ok(Val::string(call.text(0)?.to_ascii_uppercase()))),
    function("trim", TRANSFORM, |call| Ok(Val::string(call.text(0)?.trim()))),
    function("replace", REPLACE, replace),
    function("split", INTO_PARTS, split),
    function("join", &[method(STRING_LIST, &[], STRING), method(STRING_LIST, &[STRING], STRING)], join),
    stock_function("charAt", &[method(STRING, &[INT], STRING)]),
    stock_function("substring", &[method(STRING, &[INT], STRING), method(STRING, &[INT, INT], STRING)]),
    stock_function("format", &[method(STRING, &[LIST], STRING)]),
    stock_function("strings.quote", &[global(&[STRING], STRING)]),
    function("matches", &[method(STRING, &[STRING], BOOL), global(&[STRING, STRING], BOOL)], matches).with_pattern(),
    function("find", &[method(STRING, &[STRING], STRING)], find).with_pattern(),
    function("findAll", INTO_PARTS, find_all).with_pattern(),
];

/// Reads an argument that limits a count. If it is left out or negative, there is no limit.
fn limit_argument(call: &Invocation<'_, '_>, index: usize) -> Result<usize> {
    if !call.has_argument(index) {
        return Ok(usize::MAX);
    }
    Ok(usize::try_from(call.int(index)?).unwrap_or(usize::MAX))
}

fn replace<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    let old = call.text(1)?;
    let new = call.text(2)?;
    let count = text.matches(old).take(limit_argument(call, 3)?).count();
    call.budget.charge_text(count.saturating_mul(new.len()))?;
    Ok(Val::string(text.replacen(old, new, count)))
}

fn split<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    let separator = call.text(1)?;
    let limit = limit_argument(call, 2)?;
    call.budget.charge(text.matches(separator).count())?;
    if !separator.is_empty() {
        return Ok(Val::list(text.splitn(limit, separator).map(Val::string)));
    }
    // As in Go, an empty separator splits between the characters, with no empty part at either end.
    let mut boundaries: Vec<usize> = text.char_indices().map(|(offset, _)| offset).take(limit).collect();
    boundaries.push(text.len());
    Ok(Val::list(boundaries.windows(2).map(|pair| Val::string(&text[pair[0]..pair[1]]))))
}

fn join<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let items = call.list(0)?;
    let separator = if call.has_argument(1) { call.text(1)? } else { "" };
    let mut parts = Vec::with_capacity(items.len());
    for item in items {
        let Val::String(text) = item else {
            return Err(Error::new(format!("join() needs strings, but found {}", item.type_name())));
        };
        parts.push(text.as_str());
    }
    call.budget.charge_text(parts.iter().map(|part| part.len() + separator.len()).sum())?;
    Ok(Val::string(parts.join(separator)))
}

fn matches<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    with_pattern(call, |regex| Ok(Val::Bool(regex.is_match(text))))
}

fn find<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    with_pattern(call, |regex| Ok(Val::string(regex.find(text).map_or("", |found| found.as_str()))))
}

fn find_all<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    let limit = limit_argument(call, 2)?;
    with_pattern(call, |regex| {
        let mut results = Vec::new();
        for found in regex.find_iter(text).take(limit) {
            call.budget.charge(COST_PER_MATCH)?;
            results.push(Val::string(found.as_str()));
        }
        Ok(Val::list(results))
    })
}

/// Searches with the regular expression in the second argument.
fn with_pattern<'a>(call: &Invocation<'_, 'a>, search: impl FnOnce(&Regex) -> Result<Val<'a>>) -> Result<Val<'a>> {
    if let Val::Opaque(opaque) = call.value(1)?
        && let Opaque::Pattern(Pattern(regex)) = &**opaque
    {
        call.budget.charge(PATTERN_COST)?;
        return search(regex);
    }
    search(&*computed_pattern(call)?)
}

/// Finds a text in another, counting in characters. An offset past the end finds nothing, as in cel-go.
pub(super) fn search_text<'a>(call: &Invocation<'_, 'a>, is_backwards: bool) -> Result<Val<'a>> {
    let (text, wanted) = (call.text(0)?, call.text(1)?);
    let length = text.chars().count();
    let mut offset = None;
    if call.has_argument(2) {
        let given = call.int(2)?;
        offset = Some(usize::try_from(given).map_err(|_| Error::new(format!("the offset {given} is negative")))?);
    }
    if wanted.is_empty() {
        return Ok(Val::from_usize(offset.unwrap_or(if is_backwards { length } else { 0 }).min(length)));
    }
    let start = match offset.map(|offset| text.char_indices().nth(offset)) {
        Some(Some((start, _))) => start,
        Some(None) => return Ok(Val::Int(-1)),
        None if is_backwards => text.len(),
        None => 0,
    };
    let found = if is_backwards {
        text[..text.floor_char_boundary(start + wanted.len())].rfind(wanted)
    } else {
        text[start..].find(wanted).map(|distance| start + distance)
    };
    Ok(found.map_or(Val::Int(-1), |position| Val::from_usize(text[..position].chars().count())))
}

/// Compiles the second argument as a regular expression, or takes it from this thread's cache.
fn computed_pattern(call: &Invocation<'_, '_>) -> Result<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<HashMap<Str, Rc<Regex>>> = RefCell::default());
    let pattern = call.string(1)?;
    call.budget.charge(PATTERN_COST + pattern.len())?;
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        if cache.len() >= MAX_CACHED_PATTERNS {
            cache.clear();
        }
        let regex = Rc::new(compile_computed_pattern(pattern).map_err(Error::new)?);
        cache.insert(pattern.clone(), regex.clone());
        Ok(regex)
    })
}
