//! Static types. Whatever cannot be known before an expression runs is `Dyn`.

use std::fmt;
use std::sync::Arc;

use crate::lang::schema::{Kind, Schema};

#[derive(Clone, Debug)]
pub enum Type {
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
    /// With the type of its values.
    Map(Arc<Type>),
    Struct(Arc<Schema>),
    Optional(Arc<Type>),
    Opaque(&'static str),
}

impl Type {
    pub fn list(item: Type) -> Type {
        Type::List(Arc::new(item))
    }

    pub fn map(value: Type) -> Type {
        Type::Map(Arc::new(value))
    }

    pub fn optional(inner: Type) -> Type {
        Type::Optional(Arc::new(inner))
    }

    pub fn of(schema: &Arc<Schema>) -> Type {
        let nested = |schema: &Option<Arc<Schema>>| schema.as_ref().map_or(Type::Dyn, Type::of);
        match (schema.kind, schema.format.as_str()) {
            (Kind::Object, _) if schema.is_struct() => Type::Struct(schema.clone()),
            (Kind::Object, _) if schema.additional.is_some() => Type::map(nested(&schema.additional)),
            (Kind::Array, _) => Type::list(nested(&schema.items)),
            (Kind::String, "byte") => Type::Bytes,
            (Kind::String, "duration") => Type::Duration,
            (Kind::String, "date" | "date-time") => Type::Timestamp,
            (Kind::String, _) => Type::String,
            (Kind::Integer, _) => Type::Int,
            (Kind::Number, _) => Type::Double,
            (Kind::Boolean, _) => Type::Bool,
            _ => Type::Dyn,
        }
    }

    /// Reads a type as a function's signature writes it.
    pub(super) fn parse(name: &'static str) -> Type {
        let inner = name.split_once('<').map_or(Type::Dyn, |(_, rest)| Type::parse(&rest[..rest.len() - 1]));
        match name.split('<').next().unwrap_or_default() {
            "dyn" => Type::Dyn,
            "bool" => Type::Bool,
            "int" => Type::Int,
            "uint" => Type::UInt,
            "double" => Type::Double,
            "string" => Type::String,
            "bytes" => Type::Bytes,
            "duration" => Type::Duration,
            "timestamp" => Type::Timestamp,
            "list" => Type::list(inner),
            "map" => Type::map(inner),
            "optional" => Type::optional(inner),
            _ => Type::Opaque(name),
        }
    }

    pub fn is_dyn(&self) -> bool {
        matches!(self, Type::Dyn)
    }

    pub fn is_number(&self) -> bool {
        matches!(self, Type::Int | Type::UInt | Type::Double)
    }

    /// Whether a value of type `other` might be of this type.
    pub fn admits(&self, other: &Type) -> bool {
        match (self, other) {
            (Type::Dyn, _) | (_, Type::Dyn) => true,
            (Type::List(a), Type::List(b)) | (Type::Map(a), Type::Map(b)) | (Type::Optional(a), Type::Optional(b)) => {
                a.admits(b)
            }
            (Type::Map(_), Type::Struct(_)) | (Type::Struct(_), Type::Map(_)) => true,
            (Type::Opaque(a), Type::Opaque(b)) => a == b,
            _ => std::mem::discriminant(self) == std::mem::discriminant(other),
        }
    }

    /// A type that covers both.
    pub fn join(&self, other: &Type) -> Type {
        match (self, other) {
            (Type::List(a), Type::List(b)) => Type::list(a.join(b)),
            (Type::Map(a), Type::Map(b)) => Type::map(a.join(b)),
            (Type::Optional(a), Type::Optional(b)) => Type::optional(a.join(b)),
            (Type::Struct(a), Type::Struct(b)) if Arc::ptr_eq(a, b) => self.clone(),
            (Type::Dyn | Type::Struct(_), _) | (_, Type::Dyn | Type::Struct(_)) => Type::Dyn,
            _ if self.admits(other) => self.clone(),
            _ => Type::Dyn,
        }
    }

    pub fn join_all(types: impl IntoIterator<Item = Type>) -> Type {
        types.into_iter().reduce(|a, b| a.join(&b)).unwrap_or(Type::Dyn)
    }

    /// What a list, map or optional holds.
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
            Type::Opaque(name) => name,
        };
        match self.inner() {
            Type::Dyn => out.write_str(name),
            inner => write!(out, "{name}<{inner}>"),
        }
    }
}
