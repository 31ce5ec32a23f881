//! The list libraries of cel-go and Kubernetes.

use std::cmp::Ordering;

use super::{Function, Outcome, function};
use crate::lang::cel::expr::Operator;
use crate::lang::cel::operators::{binary, compare, position, sort};
use crate::lang::cel::{Budget, Error, Result, Val};

pub const FUNCTIONS: &[Function] = &[
    function("slice", "list.(int, int) same"),
    function("flatten", "list.() list | list.(int) list"),
    function("sort", "list.() same"),
    function("distinct", "list.() same"),
    function("reverse", "list.() same | string.() string"),
    function("lists.range", "(int) list<int>"),
    function("first", "list.() optional<item>"),
    function("last", "list.() optional<item>"),
    function("isSorted", "list.() bool"),
    function("sum", "list.() item"),
    function("min", "list.() item"),
    function("max", "list.() item"),
];

pub fn call<'a>(name: &str, arguments: &[Val<'a>], budget: &Budget) -> Outcome<'a> {
    if let ("lists.range", [Val::Int(count)]) = (name, arguments) {
        return Some(budget.charge((*count).max(0) as usize).map(|()| Val::list((0..*count).map(Val::Int))));
    }
    let [Val::List(items), rest @ ..] = arguments else { return None };
    let index = |found: Option<usize>| found.map_or(Val::Int(-1), Val::count);
    Some(match (name, rest) {
        ("slice", [Val::Int(start), Val::Int(end)]) => slice(items, *start, *end),
        ("flatten", []) => flatten(items, 1, budget).map(Val::list),
        ("flatten", [Val::Int(depth)]) if *depth < 0 => Err(Error::new("flatten() needs a depth that is not negative")),
        ("flatten", [Val::Int(depth)]) => flatten(items, *depth, budget).map(Val::list),
        ("sort", []) => sort(items.iter().map(|item| (item.clone(), item.clone())).collect(), budget),
        ("distinct", []) => distinct(items, budget),
        ("reverse", []) => Ok(Val::list(items.iter().rev().cloned())),
        ("first", []) => Ok(Val::optional(items.first().cloned())),
        ("last", []) => Ok(Val::optional(items.last().cloned())),
        ("indexOf", [wanted]) => position(items.iter().cloned(), wanted, budget).map(index),
        ("lastIndexOf", [wanted]) => position(items.iter().rev().cloned(), wanted, budget)
            .map(|found| index(found.map(|back| items.len() - 1 - back))),
        ("isSorted", []) => items
            .windows(2)
            .try_fold(true, |sorted, pair| Ok(sorted && order(&pair[0], &pair[1])?.is_le()))
            .map(Val::Bool),
        ("sum", []) => match items.split_first() {
            Some((first, rest)) => {
                rest.iter().try_fold(first.clone(), |sum, item| binary(Operator::Add, sum, item.clone(), budget))
            }
            None => Ok(Val::Int(0)),
        },
        ("min", []) => extreme(name, items, Ordering::Less),
        ("max", []) => extreme(name, items, Ordering::Greater),
        _ => return None,
    })
}

fn slice<'a>(items: &[Val<'a>], start: i64, end: i64) -> Result<Val<'a>> {
    let part =
        usize::try_from(start).ok().zip(usize::try_from(end).ok()).and_then(|(start, end)| items.get(start..end));
    let part =
        part.ok_or_else(|| Error::new(format!("slice({start}, {end}) does not fit a list of {} items", items.len())))?;
    Ok(Val::list(part.iter().cloned()))
}

fn flatten<'a>(items: &[Val<'a>], depth: i64, budget: &Budget) -> Result<Vec<Val<'a>>> {
    budget.charge(items.len())?;
    let mut flat = Vec::new();
    for item in items {
        match (depth > 0 && item.type_name() == "list").then(|| item.clone().force(budget)).transpose()? {
            Some(Val::List(inner)) => flat.extend(flatten(&inner, depth - 1, budget)?),
            _ => flat.push(item.clone()),
        }
    }
    Ok(flat)
}

fn distinct<'a>(items: &[Val<'a>], budget: &Budget) -> Result<Val<'a>> {
    let (mut kept, mut strings) = (Vec::new(), std::collections::HashSet::new());
    for item in items {
        let is_new = match item {
            Val::String(text) => strings.insert(text.as_str()),
            _ => position(kept.iter().cloned(), item, budget)?.is_none(),
        };
        kept.extend(is_new.then(|| item.clone()));
    }
    Ok(Val::list(kept))
}

fn order(left: &Val<'_>, right: &Val<'_>) -> Result<Ordering> {
    compare(left, right)
        .ok_or_else(|| Error::new(format!("{} and {} have no order", left.type_name(), right.type_name())))
}

fn extreme<'a>(name: &str, items: &[Val<'a>], wanted: Ordering) -> Result<Val<'a>> {
    let first = items.first().ok_or_else(|| Error::new(format!("{name}() was called on an empty list")))?;
    items.iter().try_fold(first, |best, item| Ok(if order(item, best)? == wanted { item } else { best })).cloned()
}
