//! The typing rules. Each returns the type of a result, and refuses only what could never work.

use super::expr::{Access, Operator};
use super::functions::Function;
use super::{Error, Result, Type};
use crate::data::value::Str;
use crate::diagnostic::suggest;

/// Kubernetes writes the characters that a CEL name cannot have in this way.
const ESCAPES: [(&str, &str); 4] = [("__dash__", "-"), ("__dot__", "."), ("__slash__", "/"), ("__underscores__", "__")];

/// Returns the key that a field name stands for, or `None` if the name has no Kubernetes escapes.
pub fn unescape(name: &str) -> Option<Str> {
    let mut key = name.to_owned();
    for (escape, text) in ESCAPES {
        key = key.replace(escape, text);
    }
    if key != name {
        return Some(key.into());
    }
    // A key that is a CEL keyword is written as in `__namespace__`.
    let keyword = name.strip_prefix("__")?.strip_suffix("__")?;
    Some(keyword.into())
}

/// Returns the type of a field. An error quotes the selection as `text`.
pub fn field(operand: &Type, name: &str, unescaped: Option<&str>, text: &str) -> Result<Type> {
    match operand {
        Type::Dyn | Type::Map(_) => Ok(operand.inner()),
        Type::Optional(content) => field(content, name, unescaped, text),
        Type::Struct(schema) => match schema.property(name).or_else(|| schema.property(unescaped?)) {
            Some(property) => Ok(Type::of(property)),
            None => {
                let hint = suggest(name, "fields there", schema.property_names());
                Err(Error::new(format!("`{text}` is not in the schema")).with_hint(hint))
            }
        },
        _ => Err(Error::new(format!("`{text}` selects a field of {operand}, which has none"))),
    }
}

/// Returns the type of the item that a computed key selects.
pub fn index(operand: &Type, key: &Type) -> Result<Type> {
    match operand {
        Type::Optional(content) => index(content, key),
        Type::Dyn | Type::Map(_) | Type::Struct(_) => Ok(operand.inner()),
        Type::List(_) if key.is_dyn() || key.is_number() => Ok(operand.inner()),
        _ => Err(Error::new(format!("{operand} cannot be indexed with {key}"))),
    }
}

/// Returns the type of a whole selection, given the type of the field or item that it selects.
pub fn selection(operand: &Type, access: Access, selected: Type) -> Type {
    match access {
        Access::Test => Type::Bool,
        Access::Optional => Type::optional(selected),
        Access::Required if matches!(operand, Type::Optional(_)) => Type::optional(selected),
        Access::Required => selected,
    }
}

pub fn binary(operator: Operator, left: &Type, right: &Type) -> Result<Type> {
    use Operator::*;
    let is_comparable = left.admits(right) || (left.is_number() && right.is_number());
    let has_null = matches!(left, Type::Null) || matches!(right, Type::Null);
    let is_container = matches!(right, Type::Dyn | Type::List(_) | Type::Map(_) | Type::Struct(_));
    match operator {
        Equal | NotEqual if is_comparable || has_null => Ok(Type::Bool),
        Less | LessOrEqual | Greater | GreaterOrEqual if is_comparable => Ok(Type::Bool),
        In if is_container => Ok(Type::Bool),
        Add | Subtract | Multiply | Divide | Remainder if let Some(result) = arithmetic(operator, left, right) => {
            Ok(result)
        }
        _ => Err(no_operator(operator, &left.to_string(), &right.to_string())),
    }
}

fn arithmetic(operator: Operator, left: &Type, right: &Type) -> Option<Type> {
    use Operator::{Add, Divide, Multiply, Subtract};
    use Type::{Bytes, Double, Duration, Dyn, Int, List, String, Timestamp, UInt};
    let as_written = |operand: &Type| if matches!(operand, Type::Quantity) { Dyn } else { operand.clone() };
    let (left, right) = (&as_written(left), &as_written(right));
    match (operator, left, right) {
        (Add, String, Dyn) | (Add, Dyn, String) => Some(String),
        (_, Dyn, _) | (_, _, Dyn) => Some(Dyn),
        (Add, String, String) | (Add, Bytes, Bytes) | (Add, List(_), List(_)) => Some(left.join(right)),
        (Add | Subtract, Duration, Duration) | (Subtract, Timestamp, Timestamp) => Some(Duration),
        (Add | Subtract, Timestamp, Duration) | (Add, Duration, Timestamp) => Some(Timestamp),
        (_, Int, Int) | (_, UInt, UInt) | (Add | Subtract | Multiply | Divide, Double, Double) => Some(left.clone()),
        _ => None,
    }
}

/// Makes the error for an operator that does not apply to the named types. Evaluation uses it too.
pub fn no_operator(operator: Operator, left_type: &str, right_type: &str) -> Error {
    let hint = if left_type.starts_with("optional") || right_type.starts_with("optional") {
        "unwrap the optional with orValue()"
    } else if left_type == "string" || right_type == "string" {
        "CEL converts nothing by itself: use string() or int()"
    } else {
        "CEL converts nothing by itself: use int() or double()"
    };
    let message = format!("`{}` does not apply to {left_type} and {right_type}", operator.symbol());
    Error::new(message).with_hint(hint.to_owned())
}

/// A `dyn` argument may fit several overloads, and then the result has a type that covers them all.
pub fn call(function: &Function, is_method: bool, arguments: &[Type]) -> Result<Type> {
    let mut results = Vec::new();
    for overload in function.overloads {
        if overload.admits(is_method, arguments) {
            results.push(overload.result_type(arguments));
        }
    }
    if results.is_empty() {
        return Err(function.no_overload(is_method, arguments));
    }
    Ok(Type::join_all(results))
}
