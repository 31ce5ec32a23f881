//! The typing rules. They refuse only what could never work.

use super::expr::Operator;
use super::functions::Function;
use super::{Error, Result, Type};
use crate::data::value::Str;
use crate::diagnostic::suggest;

/// The key that a Kubernetes-escaped field name stands for.
pub fn unescape(name: &str) -> Option<Str> {
    let escapes = [("__dash__", "-"), ("__dot__", "."), ("__slash__", "/"), ("__underscores__", "__")];
    let key = escapes.iter().fold(name.to_owned(), |key, (escape, text)| key.replace(escape, text));
    let keyword = || name.strip_prefix("__")?.strip_suffix("__").map(Str::from);
    if key == name { keyword() } else { Some(key.into()) }
}

pub fn field(of: &Type, name: &str, unescaped: Option<&str>, text: &str) -> Result<Type> {
    match of {
        Type::Dyn | Type::Map(_) => Ok(of.inner()),
        Type::Optional(inner) => field(inner, name, unescaped, text),
        Type::Struct(schema) => {
            schema.property(name).or_else(|| schema.property(unescaped?)).map(Type::of).ok_or_else(|| {
                Error::new(format!("`{text}` is not in the schema")).with_hint(suggest(
                    name,
                    "fields there",
                    schema.property_names(),
                ))
            })
        }
        _ => Err(Error::new(format!("`{text}` selects a field of {of}, which has none"))),
    }
}

pub fn index(of: &Type, key: &Type) -> Result<Type> {
    match of {
        Type::Optional(inner) => index(inner, key),
        Type::Dyn | Type::Map(_) | Type::Struct(_) => Ok(of.inner()),
        Type::List(_) if key.is_dyn() || key.is_number() => Ok(of.inner()),
        _ => Err(Error::new(format!("{of} cannot be indexed with {key}"))),
    }
}

pub fn binary(operator: Operator, left: &Type, right: &Type) -> Result<Type> {
    use Operator::*;
    use Type::{Bytes, Double, Duration, Dyn, Int, List, Null, String, Timestamp, UInt};
    let comparable = left.admits(right) || left.is_number() && right.is_number();
    let result = match (operator, left, right) {
        (Equal | NotEqual, Null, _) | (Equal | NotEqual, _, Null) => Some(Type::Bool),
        (Equal | NotEqual | Less | LessOrEqual | Greater | GreaterOrEqual, ..) => comparable.then_some(Type::Bool),
        (In, _, Dyn | List(_) | Type::Map(_) | Type::Struct(_)) => Some(Type::Bool),
        (In, ..) => None,
        (Add, String, Dyn) | (Add, Dyn, String) => Some(String),
        (_, Dyn, _) | (_, _, Dyn) => Some(Dyn),
        (Add, String, String) | (Add, Bytes, Bytes) | (Add, List(_), List(_)) => Some(left.join(right)),
        (Add | Subtract, Duration, Duration) | (Subtract, Timestamp, Timestamp) => Some(Duration),
        (Add | Subtract, Timestamp, Duration) | (Add, Duration, Timestamp) => Some(Timestamp),
        (_, Int, Int) | (_, UInt, UInt) | (Add | Subtract | Multiply | Divide, Double, Double) => Some(left.clone()),
        _ => None,
    };
    result.ok_or_else(|| no_operator(operator, &left.to_string(), &right.to_string()))
}

pub fn no_operator(operator: Operator, left: &str, right: &str) -> Error {
    let hint = match (left, right) {
        _ if left.starts_with("optional") || right.starts_with("optional") => "unwrap the optional with orValue()",
        ("string", _) | (_, "string") => "CEL converts nothing by itself: use string() or int()",
        _ => "CEL converts nothing by itself: use int() or double()",
    };
    Error::new(format!("`{}` does not apply to {left} and {right}", operator.symbol())).with_hint(hint.to_owned())
}

pub fn call(function: &Function, member: bool, arguments: &[Type]) -> Result<Type> {
    let fitting = function.signatures().filter(|signature| {
        signature.member == member
            && signature.parameters.len() == arguments.len()
            && signature.parameters.iter().zip(arguments).all(|(name, given)| Type::parse(name).admits(given))
    });
    let results: Vec<Type> = fitting
        .map(|signature| match signature.result {
            "same" => arguments[0].clone(),
            "item" => arguments[0].inner(),
            "optional<item>" => Type::optional(arguments[0].inner()),
            name => Type::parse(name),
        })
        .collect();
    if results.is_empty() {
        return Err(function.no_overload(member, arguments.iter().map(Type::to_string).collect()));
    }
    Ok(Type::join_all(results))
}
