//! Strings and regular expressions. What is listed but not run here goes to `stock`.

use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;

use regex::Regex;

use super::{Function, Outcome, fail, function};
use crate::data::value::Str;
use crate::lang::cel::{Budget, Error, Result, Val};

const SEARCH: &str = "string.(string) int | string.(string, int) int | list.(dyn) int";
const MAX_CACHED_PATTERNS: usize = 32;
/// Charged on every use, so that the outcome does not depend on what a thread has cached.
const PATTERN_COST: usize = 100;

pub const FUNCTIONS: &[Function] = &[
    function("contains", "string.(string) bool"),
    function("startsWith", "string.(string) bool"),
    function("endsWith", "string.(string) bool"),
    function("lowerAscii", "string.() string"),
    function("upperAscii", "string.() string"),
    function("trim", "string.() string"),
    function("replace", "string.(string, string) string | string.(string, string, int) string"),
    function("split", "string.(string) list<string> | string.(string, int) list<string>"),
    function("join", "list<string>.() string | list<string>.(string) string"),
    function("charAt", "string.(int) string"),
    function("indexOf", SEARCH),
    function("lastIndexOf", SEARCH),
    function("substring", "string.(int) string | string.(int, int) string"),
    function("format", "string.(list) string"),
    function("strings.quote", "(string) string"),
    function("matches", "string.(string) bool | (string, string) bool"),
    function("find", "string.(string) string"),
    function("findAll", "string.(string) list<string> | string.(string, int) list<string>"),
];

pub fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget) -> Outcome<'a> {
    use Val::String as S;
    Some(Ok(match (name, arguments) {
        ("contains", [S(text), S(part)]) => Val::Bool(text.contains(part.as_str())),
        ("startsWith", [S(text), S(part)]) => Val::Bool(text.starts_with(part.as_str())),
        ("endsWith", [S(text), S(part)]) => Val::Bool(text.ends_with(part.as_str())),
        ("lowerAscii", [S(text)]) => Val::string(text.to_ascii_lowercase()),
        ("upperAscii", [S(text)]) => Val::string(text.to_ascii_uppercase()),
        ("trim", [S(text)]) => Val::string(text.trim()),
        ("replace", [S(text), S(old), S(new), rest @ ..]) => {
            let count = text.matches(old.as_str()).take(limit(rest)?).count();
            return Some(
                budget
                    .charge_text(count.saturating_mul(new.len()))
                    .map(|()| Val::string(text.replacen(old.as_str(), new, count))),
            );
        }
        ("split", [S(text), S(separator), rest @ ..]) => return Some(split(text, separator, limit(rest)?, budget)),
        ("join", [Val::List(items)]) => return join(items, "", budget),
        ("join", [Val::List(items), S(separator)]) => return join(items, separator, budget),
        ("matches" | "find" | "findAll", [S(text), S(pattern), rest @ ..]) => {
            let limit = limit(rest)?;
            return Some(
                budget
                    .charge(PATTERN_COST + pattern.len())
                    .and_then(|()| search(name, text, &*regex(pattern)?, limit, budget)),
            );
        }
        _ => return None,
    }))
}

/// An optional count, where a negative one means no limit.
fn limit(rest: &[Val<'_>]) -> Option<usize> {
    match rest {
        [] => Some(usize::MAX),
        [Val::Int(count)] => Some(usize::try_from(*count).unwrap_or(usize::MAX)),
        _ => None,
    }
}

fn split<'a>(text: &str, separator: &str, limit: usize, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(text.matches(separator).count())?;
    if !separator.is_empty() {
        return Ok(Val::list(text.splitn(limit, separator).map(Val::string)));
    }
    let starts: Vec<usize> = text.char_indices().map(|(at, _)| at).take(limit).chain([text.len()]).collect();
    Ok(Val::list(starts.windows(2).map(|pair| Val::string(&text[pair[0]..pair[1]]))))
}

fn join<'a>(items: &[Val<'a>], separator: &str, budget: &Budget) -> Outcome<'a> {
    let mut parts = Vec::with_capacity(items.len());
    for item in items {
        let Val::String(text) = item else {
            return fail(format!("join() needs strings, but found {}", item.type_name()));
        };
        parts.push(text.as_str());
    }
    let size = parts.iter().map(|part| part.len() + separator.len()).sum();
    Some(budget.charge_text(size).map(|()| Val::string(parts.join(separator))))
}

fn search<'a>(name: &str, text: &str, regex: &Regex, limit: usize, budget: &Budget) -> Result<Val<'a>> {
    Ok(match name {
        "matches" => Val::Bool(regex.is_match(text)),
        "find" => Val::string(regex.find(text).map_or("", |found| found.as_str())),
        _ => {
            let found =
                regex.find_iter(text).take(limit).map(|found| budget.charge(2).map(|()| Val::string(found.as_str())));
            Val::list(found.collect::<Result<Vec<_>>>()?)
        }
    })
}

fn regex(pattern: &Str) -> Result<Rc<Regex>> {
    thread_local!(static CACHE: RefCell<HashMap<Str, Rc<Regex>>> = RefCell::default());
    CACHE.with_borrow_mut(|cache| {
        if let Some(regex) = cache.get(pattern) {
            return Ok(regex.clone());
        }
        if cache.len() >= MAX_CACHED_PATTERNS {
            cache.clear();
        }
        let regex = Rc::new(crate::lang::schema::compile_pattern(pattern).map_err(Error::new)?);
        Ok(cache.entry(pattern.clone()).or_insert(regex).clone())
    })
}
