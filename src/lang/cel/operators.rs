//! Arithmetic, comparison and indexing of values.

use std::cmp::Ordering;
use std::sync::Arc;

use cel::common::ast::operators as parser_names;

use super::check::no_operator;
use super::expr::Operator;
use super::read::Lookup;
use super::val::{Entries, MapKey, Opaque};
use super::{Budget, Error, Result, Val, stock};
use crate::lang::schema::ListType;

/// Comparing text is much cheaper than building it, so this many bytes cost one unit.
const COMPARED_BYTES_PER_UNIT: usize = 256;
const SORT_COST_PER_ITEM: usize = 4;

fn overflow() -> Error {
    Error::new("integer overflow")
}

pub fn negate(operand: Val<'_>) -> Result<Val<'_>> {
    match operand {
        Val::Int(number) => number.checked_neg().map(Val::Int).ok_or_else(overflow),
        Val::Double(number) => Ok(Val::Double(-number)),
        other => Err(Error::new(format!("`-` does not apply to {}", other.type_name()))),
    }
}

pub fn binary<'a>(operator: Operator, left: Val<'a>, right: Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let is_ordered = |is_wanted: fn(Ordering) -> bool| match compare(&left, &right) {
        Some(ordering) => Ok(is_wanted(ordering)),
        // Two numbers have no order only if one is NaN, and every comparison with NaN is false.
        None if as_number(&left).is_some() && as_number(&right).is_some() => Ok(false),
        None => Err(no_operator(operator, left.type_name(), right.type_name())),
    };
    let result = match operator {
        Operator::Equal => equal(&left, &right, budget)?,
        Operator::NotEqual => !equal(&left, &right, budget)?,
        Operator::Less => is_ordered(Ordering::is_lt)?,
        Operator::LessOrEqual => is_ordered(Ordering::is_le)?,
        Operator::Greater => is_ordered(Ordering::is_gt)?,
        Operator::GreaterOrEqual => is_ordered(Ordering::is_ge)?,
        Operator::In => contains(right, &left, budget)?,
        Operator::Add | Operator::Subtract | Operator::Multiply | Operator::Divide | Operator::Remainder => {
            return arithmetic(operator, left, right, budget);
        }
    };
    Ok(Val::Bool(result))
}

fn arithmetic<'a>(operator: Operator, left: Val<'a>, right: Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let list_type = list_type(&left);
    match (operator, left.force(budget)?, right.force(budget)?) {
        (_, Val::Int(left), Val::Int(right)) => integer_arithmetic(operator, left, right).map(Val::Int),
        (_, Val::UInt(left), Val::UInt(right)) => integer_arithmetic(operator, left, right).map(Val::UInt),
        (Operator::Add, Val::Double(left), Val::Double(right)) => Ok(Val::Double(left + right)),
        (Operator::Subtract, Val::Double(left), Val::Double(right)) => Ok(Val::Double(left - right)),
        (Operator::Multiply, Val::Double(left), Val::Double(right)) => Ok(Val::Double(left * right)),
        (Operator::Divide, Val::Double(left), Val::Double(right)) => Ok(Val::Double(left / right)),
        (Operator::Add, Val::String(left), Val::String(right)) => {
            budget.charge_text(left.len() + right.len())?;
            Ok(Val::string([left.as_str(), right.as_str()].concat()))
        }
        (Operator::Add, Val::Bytes(left), Val::Bytes(right)) => {
            budget.charge_text(left.len() + right.len())?;
            Ok(Val::Bytes([&*left, &*right].concat().into()))
        }
        (Operator::Add, Val::List(left), Val::List(right)) => concatenate(&left, &right, list_type, budget),
        (Operator::Add, left, right) if is_time(&left) && is_time(&right) => {
            stock::call(parser_names::ADD, false, &[left, right], budget)
        }
        (Operator::Subtract, left, right) if is_time(&left) && is_time(&right) => {
            stock::call(parser_names::SUBSTRACT, false, &[left, right], budget)
        }
        (_, left, right) => Err(no_operator(operator, left.type_name(), right.type_name())),
    }
}

fn is_time(value: &Val<'_>) -> bool {
    matches!(value, Val::Duration(_) | Val::Timestamp(_))
}

/// Computes in 128 bits, and fails if the result does not fit the type of the operands.
fn integer_arithmetic<T: Into<i128> + TryFrom<i128>>(operator: Operator, left: T, right: T) -> Result<T> {
    let left: i128 = left.into();
    let right: i128 = right.into();
    let result = match operator {
        Operator::Add => left + right,
        Operator::Subtract => left - right,
        Operator::Multiply => left.checked_mul(right).ok_or_else(overflow)?,
        Operator::Divide if right != 0 => left / right,
        Operator::Remainder if right != 0 => left % right,
        _ => return Err(Error::new("division by zero")),
    };
    T::try_from(result).map_err(|_| overflow())
}

/// Only a list of the input can be a Kubernetes set or keyed list, because only the input has a schema.
fn list_type<'a>(value: &Val<'a>) -> &'a ListType {
    match value {
        Val::Data(data) if let Some(schema) = data.schema => &schema.list_type,
        _ => &ListType::Atomic,
    }
}

/// On a Kubernetes set, `+` is a union. On a keyed list, it replaces the items that have the same keys.
fn concatenate<'a>(left: &[Val<'a>], right: &[Val<'a>], list_type: &ListType, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(left.len() + right.len())?;
    if *list_type == ListType::Atomic {
        return Ok(Val::List(Arc::new([left, right].concat())));
    }
    let mut items = left.to_vec();
    for item in right {
        let identities = items.iter().map(|existing| item_identity(existing, list_type));
        match position(identities, &item_identity(item, list_type), budget)? {
            Some(index) => items[index] = item.clone(),
            None => items.push(item.clone()),
        }
    }
    Ok(Val::List(Arc::new(items)))
}

/// Returns what tells an item from the others in its list: its key fields, or else the whole item.
fn item_identity<'a>(item: &Val<'a>, list_type: &ListType) -> Val<'a> {
    let ListType::Map(keys) = list_type else { return item.clone() };
    Val::list(keys.iter().map(|key| match lookup(item, &Val::String(key.clone())) {
        Lookup::Found(value) => value,
        Lookup::Absent | Lookup::Unknown => Val::Null,
    }))
}

/// Returns the index of the first item that equals `wanted`.
pub fn position<'a>(items: impl Iterator<Item = Val<'a>>, wanted: &Val<'a>, budget: &Budget) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(&item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

pub fn list_contains<'a>(items: &[Val<'a>], wanted: &Val<'a>, budget: &Budget) -> Result<bool> {
    Ok(position(items.iter().cloned(), wanted, budget)?.is_some())
}

/// Evaluates `wanted in container`.
fn contains<'a>(container: Val<'a>, wanted: &Val<'a>, budget: &Budget) -> Result<bool> {
    if container.is_map() {
        return match (lookup(&container, wanted), wanted) {
            (Lookup::Found(_), _) => Ok(true),
            (Lookup::Unknown, Val::String(key)) => Err(Error::unknown(format!("whether {:?} is set", key.as_str()))),
            _ => Ok(false),
        };
    }
    match container.force(budget)? {
        Val::List(items) => list_contains(&items, wanted, budget),
        other => Err(no_operator(Operator::In, wanted.type_name(), other.type_name())),
    }
}

/// Looks up a key in a map or an index in a list.
pub fn lookup<'a>(container: &Val<'a>, key: &Val<'a>) -> Lookup<'a> {
    let found = match (container, key) {
        (Val::Data(data), Val::String(name)) if container.is_map() => return data.field(name),
        (Val::Data(data), _) => item_at(data.value.items(), key).map(|item| data.read_item(item)),
        (Val::List(items), _) => item_at(items, key).cloned(),
        (Val::Map(entries), _) => value_at(entries, key).cloned(),
        _ => None,
    };
    match found {
        Some(value) => Lookup::Found(value),
        None => Lookup::Absent,
    }
}

fn item_at<'i, T>(items: &'i [T], index: &Val<'_>) -> Option<&'i T> {
    items.get(usize::try_from(as_whole_number(index)?).ok()?)
}

fn value_at<'e, 'a>(entries: &'e Entries<'a>, key: &Val<'_>) -> Option<&'e Val<'a>> {
    if let Ok(exact_key) = key.to_key()
        && let Some(value) = entries.get(&exact_key)
    {
        return Some(value);
    }
    // In CEL, `1`, `1u` and `1.0` are the same key.
    let number = as_whole_number(key)?;
    if let Some(value) = entries.get(&MapKey::Int(number)) {
        return Some(value);
    }
    entries.get(&MapKey::UInt(u64::try_from(number).ok()?))
}

fn as_number(value: &Val<'_>) -> Option<f64> {
    match value {
        Val::Int(number) => Some(*number as f64),
        Val::UInt(number) => Some(*number as f64),
        Val::Double(number) => Some(*number),
        _ => None,
    }
}

fn as_whole_number(value: &Val<'_>) -> Option<i64> {
    let number = as_number(value)?;
    if number.fract() == 0.0 { Some(number as i64) } else { None }
}

/// Returns `None` if the two values have no order.
pub fn compare(left: &Val<'_>, right: &Val<'_>) -> Option<Ordering> {
    match (left, right) {
        (Val::Int(left), Val::Int(right)) => Some(left.cmp(right)),
        (Val::UInt(left), Val::UInt(right)) => Some(left.cmp(right)),
        (Val::Int(left), Val::UInt(right)) => Some(i128::from(*left).cmp(&i128::from(*right))),
        (Val::UInt(left), Val::Int(right)) => Some(i128::from(*left).cmp(&i128::from(*right))),
        (Val::Bool(left), Val::Bool(right)) => Some(left.cmp(right)),
        (Val::String(left), Val::String(right)) => Some(left.cmp(right)),
        (Val::Bytes(left), Val::Bytes(right)) => Some(left.cmp(right)),
        (Val::Duration(left), Val::Duration(right)) => Some(left.cmp(right)),
        (Val::Timestamp(left), Val::Timestamp(right)) => Some(left.cmp(right)),
        _ => as_number(left)?.partial_cmp(&as_number(right)?),
    }
}

fn equal<'a>(left: &Val<'a>, right: &Val<'a>, budget: &Budget) -> Result<bool> {
    budget.charge(1)?;
    let list_type = list_type(left);
    match (left.clone().force(budget)?, right.clone().force(budget)?) {
        (Val::Omit, _) | (_, Val::Omit) => Err(Error::new("omit() cannot be compared")),
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => Ok(true),
        (Val::Optional(Some(left)), Val::Optional(Some(right))) => equal(&left, &right, budget),
        (Val::Type(left), Val::Type(right)) => Ok(left == right),
        (Val::String(left), Val::String(right)) => {
            budget.charge(left.len().min(right.len()) / COMPARED_BYTES_PER_UNIT)?;
            Ok(left == right)
        }
        (Val::Opaque(left), Val::Opaque(right)) => match (&*left, &*right) {
            // Two versions that differ only in their build metadata are equal.
            (Opaque::Semver(left), Opaque::Semver(right)) => Ok(left.cmp_precedence(right).is_eq()),
            _ => Ok(left == right),
        },
        (Val::List(left), Val::List(right)) => lists_equal(&left, &right, list_type, budget),
        (Val::Map(left), Val::Map(right)) => maps_equal(&left, &right, budget),
        (left, right) => Ok(compare(&left, &right) == Some(Ordering::Equal)),
    }
}

/// The order of the items does not count in a Kubernetes set or keyed list.
fn lists_equal<'a>(left: &[Val<'a>], right: &[Val<'a>], list_type: &ListType, budget: &Budget) -> Result<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    for (left_item, right_item) in left.iter().zip(right) {
        let has_match = match list_type {
            ListType::Atomic => equal(left_item, right_item, budget)?,
            ListType::Set | ListType::Map(_) => list_contains(right, left_item, budget)?,
        };
        if !has_match {
            return Ok(false);
        }
    }
    Ok(true)
}

fn maps_equal<'a>(left: &Entries<'a>, right: &Entries<'a>, budget: &Budget) -> Result<bool> {
    if left.len() != right.len() {
        return Ok(false);
    }
    for (key, left_value) in left {
        let Some(right_value) = value_at(right, &key.into()) else { return Ok(false) };
        if !equal(left_value, right_value, budget)? {
            return Ok(false);
        }
    }
    Ok(true)
}

/// Takes pairs of a sort key and an item, and returns the sorted items. Items with equal keys keep their order.
pub fn sort<'a>(mut keyed_items: Vec<(Val<'a>, Val<'a>)>, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(SORT_COST_PER_ITEM * keyed_items.len())?;
    for (key, _) in &keyed_items {
        let (first_key, _) = &keyed_items[0];
        let has_order = compare(key, key).is_some();
        if !has_order || key.type_name() != first_key.type_name() {
            return Err(Error::new("only values of one type that has an order can be sorted"));
        }
    }
    keyed_items.sort_by(|(left, _), (right, _)| compare(left, right).unwrap_or(Ordering::Equal));
    Ok(Val::list(keyed_items.into_iter().map(|(_, item)| item)))
}
