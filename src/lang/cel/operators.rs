//! Arithmetic, comparison and indexing.

use std::cmp::Ordering;

use super::check::no_operator;
use super::expr::Operator;
use super::read::Lookup;
use super::val::{Key, Opaque};
use super::{Budget, Error, Result, Val, stock};
use crate::lang::schema::ListType;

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
    let order = |test: fn(Ordering) -> bool| match compare(&left, &right) {
        Some(order) => Ok(test(order)),
        None if as_number(&left).and(as_number(&right)).is_some() => Ok(false),
        None => Err(no_operator(operator, left.type_name(), right.type_name())),
    };
    let flag = match operator {
        Operator::Equal => equal(&left, &right, budget)?,
        Operator::NotEqual => !equal(&left, &right, budget)?,
        Operator::Less => order(Ordering::is_lt)?,
        Operator::LessOrEqual => order(Ordering::is_le)?,
        Operator::Greater => order(Ordering::is_gt)?,
        Operator::GreaterOrEqual => order(Ordering::is_ge)?,
        Operator::In => contains(right, &left, budget)?,
        _ => return arithmetic(operator, left, right, budget),
    };
    Ok(Val::Bool(flag))
}

fn arithmetic<'a>(operator: Operator, left: Val<'a>, right: Val<'a>, budget: &Budget) -> Result<Val<'a>> {
    let list_type = list_type(&left);
    match (operator, left.force(budget)?, right.force(budget)?) {
        (_, Val::Int(a), Val::Int(b)) => {
            integers(operator, a.into(), b.into())?.try_into().map(Val::Int).map_err(|_| overflow())
        }
        (_, Val::UInt(a), Val::UInt(b)) => {
            integers(operator, a.into(), b.into())?.try_into().map(Val::UInt).map_err(|_| overflow())
        }
        (Operator::Add, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a + b)),
        (Operator::Subtract, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a - b)),
        (Operator::Multiply, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a * b)),
        (Operator::Divide, Val::Double(a), Val::Double(b)) => Ok(Val::Double(a / b)),
        (Operator::Add, Val::String(a), Val::String(b)) => {
            budget.charge_text(a.len() + b.len())?;
            Ok(Val::string([a.as_str(), b.as_str()].concat()))
        }
        (Operator::Add, Val::Bytes(a), Val::Bytes(b)) => {
            budget.charge_text(a.len() + b.len())?;
            Ok(Val::Bytes([&*a, &*b].concat().into()))
        }
        (Operator::Add, Val::List(a), Val::List(b)) => concatenate(&a, &b, list_type, budget),
        (Operator::Add | Operator::Subtract, a @ (Val::Duration(_) | Val::Timestamp(_)), b) => {
            stock::call(Operator::ALL[operator as usize].1, false, &[a, b], budget)
        }
        (_, a, b) => Err(no_operator(operator, a.type_name(), b.type_name())),
    }
}

fn integers(operator: Operator, a: i128, b: i128) -> Result<i128> {
    match operator {
        Operator::Add => Ok(a + b),
        Operator::Subtract => Ok(a - b),
        Operator::Multiply => a.checked_mul(b).ok_or_else(overflow),
        _ if b == 0 => Err(Error::new("division by zero")),
        Operator::Divide => Ok(a / b),
        _ => Ok(a % b),
    }
}

fn list_type<'a>(value: &Val<'a>) -> &'a ListType {
    match value {
        Val::Data(data) => data.schema.map_or(&ListType::Atomic, |schema| &schema.list_type),
        _ => &ListType::Atomic,
    }
}

/// On a Kubernetes set `+` is a union, and on a keyed list it replaces the items with the same keys.
fn concatenate<'a>(left: &[Val<'a>], right: &[Val<'a>], list_type: &ListType, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(left.len() + right.len())?;
    let identity = |item: &Val<'a>| match list_type {
        ListType::Map(keys) => Val::list(keys.iter().map(|key| match lookup(item, &Val::String(key.clone())) {
            Lookup::Found(value) => value,
            _ => Val::Null,
        })),
        _ => item.clone(),
    };
    let mut items = left.to_vec();
    for item in right {
        let known = if *list_type == ListType::Atomic { &[] } else { &items[..] };
        match position(known.iter().map(identity), &identity(item), budget)? {
            Some(index) => items[index] = item.clone(),
            None => items.push(item.clone()),
        }
    }
    Ok(Val::list(items))
}

pub fn position<'a>(items: impl Iterator<Item = Val<'a>>, wanted: &Val<'a>, budget: &Budget) -> Result<Option<usize>> {
    for (index, item) in items.enumerate() {
        if equal(&item, wanted, budget)? {
            return Ok(Some(index));
        }
    }
    Ok(None)
}

fn contains<'a>(container: Val<'a>, wanted: &Val<'a>, budget: &Budget) -> Result<bool> {
    if container.type_name() == "map" {
        return match (lookup(&container, wanted), wanted) {
            (Lookup::Unknown, Val::String(key)) => Err(Error::unknown(format!("whether {:?} is set", key.as_str()))),
            (found, _) => Ok(matches!(found, Lookup::Found(_))),
        };
    }
    match container.force(budget)? {
        Val::List(items) => Ok(position(items.iter().cloned(), wanted, budget)?.is_some()),
        other => Err(no_operator(Operator::In, wanted.type_name(), other.type_name())),
    }
}

pub fn lookup<'a>(container: &Val<'a>, key: &Val<'a>) -> Lookup<'a> {
    let whole = || as_number(key).filter(|number| number.fract() == 0.0).map(|number| number as i64);
    let index = || usize::try_from(whole()?).ok();
    let found = match (container, key) {
        (Val::Data(data), Val::String(name)) if data.value.as_map().is_some() => return data.field(name),
        (Val::Data(data), _) => index().and_then(|index| data.value.items().get(index)).map(|item| data.item(item)),
        (Val::List(items), _) => index().and_then(|index| items.get(index)).cloned(),
        (Val::Map(map), _) => {
            let same_number =
                || map.get(&Key::Int(whole()?)).or_else(|| map.get(&Key::UInt(whole()?.try_into().ok()?)));
            key.to_key().ok().and_then(|key| map.get(&key)).or_else(same_number).cloned()
        }
        _ => None,
    };
    found.map_or(Lookup::Absent, Lookup::Found)
}

fn as_number(value: &Val<'_>) -> Option<f64> {
    match value {
        Val::Int(number) => Some(*number as f64),
        Val::UInt(number) => Some(*number as f64),
        Val::Double(number) => Some(*number),
        _ => None,
    }
}

/// `None` if the two have no order.
pub fn compare(left: &Val<'_>, right: &Val<'_>) -> Option<Ordering> {
    match (left, right) {
        (Val::Int(a), Val::Int(b)) => Some(a.cmp(b)),
        (Val::UInt(a), Val::UInt(b)) => Some(a.cmp(b)),
        (Val::Int(a), Val::UInt(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
        (Val::UInt(a), Val::Int(b)) => Some(i128::from(*a).cmp(&i128::from(*b))),
        (Val::Bool(a), Val::Bool(b)) => Some(a.cmp(b)),
        (Val::String(a), Val::String(b)) => Some(a.cmp(b)),
        (Val::Bytes(a), Val::Bytes(b)) => Some(a.cmp(b)),
        (Val::Duration(a), Val::Duration(b)) => Some(a.cmp(b)),
        (Val::Timestamp(a), Val::Timestamp(b)) => Some(a.cmp(b)),
        _ => as_number(left)?.partial_cmp(&as_number(right)?),
    }
}

pub fn equal<'a>(left: &Val<'a>, right: &Val<'a>, budget: &Budget) -> Result<bool> {
    budget.charge(1)?;
    let is_unordered = *list_type(left) != ListType::Atomic;
    let all = |outcomes: &mut dyn Iterator<Item = Result<bool>>| {
        for outcome in outcomes {
            if !outcome? {
                return Ok(false);
            }
        }
        Ok(true)
    };
    match (left.clone().force(budget)?, right.clone().force(budget)?) {
        (Val::Omit, _) | (_, Val::Omit) => Err(Error::new("omit() cannot be compared")),
        (Val::Null, Val::Null) | (Val::Optional(None), Val::Optional(None)) => Ok(true),
        (Val::Optional(Some(a)), Val::Optional(Some(b))) => equal(&a, &b, budget),
        (Val::Type(a), Val::Type(b)) => Ok(a == b),
        (Val::String(a), Val::String(b)) => budget.charge(a.len().min(b.len()) / 256).map(|()| a == b),
        (Val::Opaque(a), Val::Opaque(b)) => Ok(match (&*a, &*b) {
            (Opaque::Semver(a), Opaque::Semver(b)) => a.cmp_precedence(b).is_eq(),
            _ => a == b,
        }),
        (Val::List(a), Val::List(b)) if a.len() != b.len() => Ok(false),
        (Val::List(a), Val::List(b)) if is_unordered => {
            all(&mut a.iter().map(|item| Ok(position(b.iter().cloned(), item, budget)?.is_some())))
        }
        (Val::List(a), Val::List(b)) => all(&mut a.iter().zip(b.iter()).map(|(a, b)| equal(a, b, budget))),
        (Val::Map(a), Val::Map(b)) if a.len() == b.len() => {
            all(&mut a.iter().map(|(key, value)| b.get(key).map_or(Ok(false), |other| equal(value, other, budget))))
        }
        (a, b) => Ok(compare(&a, &b) == Some(Ordering::Equal)),
    }
}

/// Sorts items by the keys that come with them, keeping the order of equals.
pub fn sort<'a>(mut keyed: Vec<(Val<'a>, Val<'a>)>, budget: &Budget) -> Result<Val<'a>> {
    budget.charge(4 * keyed.len())?;
    let first = keyed.first().map(|(key, _)| key.type_name());
    if keyed.iter().any(|(key, _)| Some(key.type_name()) != first || compare(key, key).is_none()) {
        return Err(Error::new("only values of one type that has an order can be sorted"));
    }
    keyed.sort_by(|a, b| compare(&a.0, &b.0).unwrap_or(Ordering::Equal));
    Ok(Val::list(keyed.into_iter().map(|(_, item)| item)))
}
