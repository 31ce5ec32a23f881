//! The list libraries of cel-go and Kubernetes.

use std::cmp::Ordering;
use std::collections::HashSet;

use super::overload::*;
use super::strings::search_text;
use super::{Function, Invocation, function};
use crate::lang::cel::expr::Operator;
use crate::lang::cel::{Budget, Error, Result, Val, operators};

/// The search functions have the same names for strings and lists.
const SEARCH: &[Overload] =
    &[method(STRING, &[STRING], INT), method(STRING, &[STRING, INT], INT), method(LIST, &[DYN], INT)];
const OPTIONAL_ITEM: &[Overload] = &[method(LIST, &[], DeclaredType::Optional(&ITEM_OF_FIRST))];

pub const FUNCTIONS: &[Function] = &[
    function("lists.range", &[global(&[INT], DeclaredType::List(&INT))], range),
    function("slice", &[method(LIST, &[INT, INT], SAME_AS_FIRST)], slice),
    function("flatten", &[method(LIST, &[], LIST), method(LIST, &[INT], LIST)], flatten),
    function("sort", &[method(LIST, &[], SAME_AS_FIRST)], sort),
    function("distinct", &[method(LIST, &[], SAME_AS_FIRST)], distinct),
    function("reverse", &[method(LIST, &[], SAME_AS_FIRST), method(STRING, &[], STRING)], reverse),
    function("first", OPTIONAL_ITEM, |call| Ok(Val::optional(call.list(0)?.first().cloned()))),
    function("last", OPTIONAL_ITEM, |call| Ok(Val::optional(call.list(0)?.last().cloned()))),
    function("indexOf", SEARCH, index_of),
    function("lastIndexOf", SEARCH, last_index_of),
    function("isSorted", &[method(LIST, &[], BOOL)], is_sorted),
    function("sum", &[method(LIST, &[], ITEM_OF_FIRST)], sum),
    function("min", &[method(LIST, &[], ITEM_OF_FIRST)], |call| extreme(call, Ordering::Less)),
    function("max", &[method(LIST, &[], ITEM_OF_FIRST)], |call| extreme(call, Ordering::Greater)),
];

fn range<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let count = call.int(0)?.max(0);
    call.budget.charge(usize::try_from(count).unwrap_or(usize::MAX))?;
    Ok(Val::list((0..count).map(Val::Int)))
}

fn slice<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let items = call.list(0)?;
    let start = call.int(1)?;
    let end = call.int(2)?;
    if start < 0 || start > end || end > items.len() as i64 {
        return Err(Error::new(format!("slice({start}, {end}) does not fit a list of {} items", items.len())));
    }
    Ok(Val::list(items[start as usize..end as usize].iter().cloned()))
}

fn flatten<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let items = call.list(0)?;
    let depth = if call.has_argument(1) { call.int(1)? } else { 1 };
    if depth < 0 {
        return Err(Error::new("flatten() needs a depth that is not negative"));
    }
    let mut flat = Vec::new();
    flatten_into(&mut flat, items, depth, call.budget)?;
    Ok(Val::list(flat))
}

fn flatten_into<'a>(flat: &mut Vec<Val<'a>>, items: &[Val<'a>], depth: i64, budget: &Budget) -> Result<()> {
    budget.charge(items.len())?;
    for item in items {
        if depth > 0
            && item.is_list()
            && let Val::List(nested_items) = item.clone().force(budget)?
        {
            flatten_into(flat, &nested_items, depth - 1, budget)?;
        } else {
            flat.push(item.clone());
        }
    }
    Ok(())
}

fn sort<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let keyed_items = call.list(0)?.iter().map(|item| (item.clone(), item.clone()));
    operators::sort(keyed_items.collect(), call.budget)
}

fn distinct<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let mut kept = Vec::new();
    // Most lists hold strings, and a set spares them the quadratic search.
    let mut seen_strings = HashSet::new();
    for item in call.list(0)? {
        let is_new = match item {
            Val::String(text) => seen_strings.insert(text.as_str()),
            _ => !operators::list_contains(&kept, item, call.budget)?,
        };
        if is_new {
            kept.push(item.clone());
        }
    }
    Ok(Val::list(kept))
}

fn reverse<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    match call.value(0)? {
        Val::List(items) => Ok(Val::list(items.iter().rev().cloned())),
        Val::String(text) => Ok(Val::string(text.chars().rev().collect::<String>())),
        _ => Err(call.no_overload()),
    }
}

fn index_of<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let [Val::List(items), wanted] = call.arguments else { return search_text(call, false) };
    match operators::position(items.iter().cloned(), wanted, call.budget)? {
        Some(index) => Ok(Val::from_usize(index)),
        None => Ok(Val::Int(-1)),
    }
}

fn last_index_of<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let [Val::List(items), wanted] = call.arguments else { return search_text(call, true) };
    match operators::position(items.iter().rev().cloned(), wanted, call.budget)? {
        Some(index_from_end) => Ok(Val::from_usize(items.len() - 1 - index_from_end)),
        None => Ok(Val::Int(-1)),
    }
}

fn is_sorted<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    for pair in call.list(0)?.windows(2) {
        if compare(&pair[0], &pair[1])? == Ordering::Greater {
            return Ok(Val::Bool(false));
        }
    }
    Ok(Val::Bool(true))
}

fn sum<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let Some((first, rest)) = call.list(0)?.split_first() else { return Ok(Val::Int(0)) };
    let mut total = first.clone();
    for item in rest {
        total = operators::binary(Operator::Add, total, item.clone(), call.budget)?;
    }
    Ok(total)
}

/// Returns the least item for `Ordering::Less`, and the greatest for `Ordering::Greater`.
fn extreme<'a>(call: &Invocation<'_, 'a>, direction: Ordering) -> Result<Val<'a>> {
    let items = call.list(0)?;
    let Some(mut best) = items.first() else {
        return Err(Error::new(format!("{}() was called on an empty list", call.function.name)));
    };
    // The first item is compared with itself too, so that a single item without an order is an error.
    for item in items {
        if compare(item, best)? == direction {
            best = item;
        }
    }
    Ok(best.clone())
}

fn compare(left: &Val<'_>, right: &Val<'_>) -> Result<Ordering> {
    operators::compare(left, right)
        .ok_or_else(|| Error::new(format!("{} and {} have no order", left.type_name(), right.type_name())))
}
