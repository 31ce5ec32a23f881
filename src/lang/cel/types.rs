//! The types that expressions are checked with before they run.

use std::fmt;
use std::sync::Arc;

use crate::lang::schema::{Kind, Schema};

#[derive(Clone, Debug)]
pub enum Type {
    /// The type cannot be known until the expression runs.
    Dyn,
    Null,
    Bool,
    Int,
    UInt,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(Arc<Type>),
    /// A map has the type of its values. The type of its keys is not tracked.
    Map(Arc<Type>),
    /// An object whose schema lists all its fields.
    Struct(Arc<Schema>),
    Optional(Arc<Type>),
    /// A field that holds a quantity. Its value is the text or the whole number that was written, and it becomes an
    /// opaque `quantity` where one is needed.
    Quantity,
    /// A type that a library adds, such as `quantity`.
    Opaque(&'static str),
}

impl Type {
    pub fn list(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    pub fn map(value: Type) -> Type {
        Type::Map(Arc::new(value))
    }

    pub fn optional(content: Type) -> Type {
        Type::Optional(Arc::new(content))
    }

    /// Returns the type of the values that a schema describes.
    pub fn of(schema: &Arc<Schema>) -> Type {
        match schema.kind {
            Kind::IntOrString | Kind::Any if schema.is_quantity() => Type::Quantity,
            Kind::Object if schema.is_struct() => Type::Struct(schema.clone()),
            Kind::Object if let Some(values) = &schema.additional => Type::map(Type::of(values)),
            Kind::Array => Type::list(schema.items.as_ref().map_or(Type::Dyn, Type::of)),
            Kind::String => match schema.format.as_str() {
                "byte" => Type::Bytes,
                "duration" => Type::Duration,
                "date" | "date-time" => Type::Timestamp,
                _ => Type::String,
            },
            Kind::Integer => Type::Int,
            Kind::Number => Type::Double,
            Kind::Boolean => Type::Bool,
            Kind::Object | Kind::IntOrString | Kind::Any => Type::Dyn,
        }
    }

    pub fn is_dyn(&self) -> bool {
        matches!(self, Type::Dyn)
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::UInt | Type::Double)
    }

    /// Returns whether a value of the type `other` might also have this type.
    pub fn admits(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::List(left), Type::List(right))
            | (Type::Map(left), Type::Map(right))
            | (Type::Optional(left), Type::Optional(right)) => left.admits(right),
            (Type::Map(_), Type::Struct(_)) | (Type::Struct(_), Type::Map(_)) => true,
            (Type::Opaque(left), Type::Opaque(right)) => left == right,
            (Type::Quantity, Type::String | Type::Int) | (Type::String | Type::Int, Type::Quantity) => true,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// Returns a type that covers both types.
    pub fn join(&self, other: &Type) -> Type {
        match (self, other) {
            (Type::List(left), Type::List(right)) => Type::list(left.join(right)),
            (Type::Map(left), Type::Map(right)) => Type::map(left.join(right)),
            (Type::Optional(left), Type::Optional(right)) => Type::optional(left.join(right)),
            (Type::Struct(left), Type::Struct(right)) if Arc::ptr_eq(left, right) => self.clone(),
            (Type::Dyn | Type::Struct(_), _) | (_, Type::Dyn | Type::Struct(_)) => Type::Dyn,
            (_, Type::Quantity) if self.admits(other) => Type::Quantity,
            _ if self.admits(other) => self.clone(),
            _ => Type::Dyn,
        }
    }

    /// Returns a type that covers all the types, or `Dyn` if there are none.
    pub fn join_all(types: impl IntoIterator<Item = Type>) -> Type {
        types.into_iter().reduce(|joined, next| joined.join(&next)).unwrap_or(Type::Dyn)
    }

    /// Returns the type of what a list, map or optional contains, and `Dyn` for any other type.
    pub fn inner(&self) -> Type {
        match self {
            Type::List(inner) | Type::Map(inner) | Type::Optional(inner) => Type::clone(inner),
            _ => Type::Dyn,
        }
    }
}

impl fmt::Display for Type {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let name = match self {
            Type::Dyn => "dyn",
            Type::Null => "null",
            Type::Bool => "bool",
            Type::Int => "int",
            Type::UInt => "uint",
            Type::Double => "double",
            Type::String => "string",
            Type::Bytes => "bytes",
            Type::Duration => "duration",
            Type::Timestamp => "timestamp",
            Type::List(_) => "list",
            Type::Map(_) => "map",
            Type::Struct(_) => "struct",
            Type::Optional(_) => "optional",
            Type::Quantity => "quantity",
            Type::Opaque(name) => name,
        };
        match self.inner() {
            Type::Dyn => out.write_str(name),
            inner => write!(out, "{name}<{inner}>"),
        }
    }
}
