//! The vocabulary in which the function tables declare what a function takes and gives.

use crate::lang::cel::{Type, Val};

/// A type in a declaration. Unlike [`Type`], it can be a constant, and it can refer to the first argument.
#[derive(Clone, Copy, Debug)]
pub enum DeclaredType {
    Dyn,
    Bool,
    Int,
    UInt,
    Double,
    String,
    Bytes,
    Duration,
    Timestamp,
    List(&'static DeclaredType),
    Map(&'static DeclaredType),
    Optional(&'static DeclaredType),
    Opaque(&'static str),
    /// The result has the type of the first argument.
    SameAsFirst,
    /// The result has the type of what the first argument contains.
    ItemOfFirst,
}

pub const DYN: DeclaredType = DeclaredType::Dyn;
pub const BOOL: DeclaredType = DeclaredType::Bool;
pub const INT: DeclaredType = DeclaredType::Int;
pub const UINT: DeclaredType = DeclaredType::UInt;
pub const DOUBLE: DeclaredType = DeclaredType::Double;
pub const STRING: DeclaredType = DeclaredType::String;
pub const BYTES: DeclaredType = DeclaredType::Bytes;
pub const DURATION: DeclaredType = DeclaredType::Duration;
pub const TIMESTAMP: DeclaredType = DeclaredType::Timestamp;
pub const LIST: DeclaredType = DeclaredType::List(&DYN);
pub const STRING_LIST: DeclaredType = DeclaredType::List(&STRING);
pub const MAP: DeclaredType = DeclaredType::Map(&DYN);
pub const OPTIONAL: DeclaredType = DeclaredType::Optional(&DYN);
pub const IP: DeclaredType = DeclaredType::Opaque("ip");
pub const CIDR: DeclaredType = DeclaredType::Opaque("cidr");
pub const SAME_AS_FIRST: DeclaredType = DeclaredType::SameAsFirst;
pub const ITEM_OF_FIRST: DeclaredType = DeclaredType::ItemOfFirst;

/// One way to call a function.
#[derive(Debug)]
pub struct Overload {
    receiver: Option<DeclaredType>,
    parameters: &'static [DeclaredType],
    result: DeclaredType,
}

/// Declares the form `name(parameters)`.
pub const fn global(parameters: &'static [DeclaredType], result: DeclaredType) -> Overload {
    Overload { receiver: None, parameters, result }
}

/// Declares the form `receiver.name(parameters)`.
pub const fn method(receiver: DeclaredType, parameters: &'static [DeclaredType], result: DeclaredType) -> Overload {
    Overload { receiver: Some(receiver), parameters, result }
}

impl Overload {
    pub fn is_method(&self) -> bool {
        self.receiver.is_some()
    }

    /// Returns the type of each parameter, starting with the receiver.
    pub fn parameter_types(&self) -> Vec<Type> {
        self.all_parameters().map(|parameter| parameter.resolve(&Type::Dyn)).collect()
    }

    /// Returns whether a call with arguments of these types might fit.
    pub fn admits(&self, is_method: bool, arguments: &[Type]) -> bool {
        let parameters = self.parameter_types();
        is_method == self.is_method()
            && parameters.len() == arguments.len()
            && parameters.iter().zip(arguments).all(|(parameter, argument)| parameter.admits(argument))
    }

    pub fn result_type(&self, arguments: &[Type]) -> Type {
        self.result.resolve(arguments.first().unwrap_or(&Type::Dyn))
    }

    /// Returns whether these values fit. What a list, map or optional contains is not looked at.
    pub fn accepts(&self, arguments: &[Val<'_>]) -> bool {
        self.all_parameters().count() == arguments.len()
            && self.all_parameters().zip(arguments).all(|(parameter, argument)| parameter.accepts(argument))
    }

    fn all_parameters(&self) -> impl Iterator<Item = &DeclaredType> {
        self.receiver.iter().chain(self.parameters)
    }
}

impl DeclaredType {
    fn resolve(self, first_argument: &Type) -> Type {
        match self {
            DeclaredType::Dyn => Type::Dyn,
            DeclaredType::Bool => Type::Bool,
            DeclaredType::Int => Type::Int,
            DeclaredType::UInt => Type::UInt,
            DeclaredType::Double => Type::Double,
            DeclaredType::String => Type::String,
            DeclaredType::Bytes => Type::Bytes,
            DeclaredType::Duration => Type::Duration,
            DeclaredType::Timestamp => Type::Timestamp,
            DeclaredType::List(item) => Type::list(item.resolve(first_argument)),
            DeclaredType::Map(value) => Type::map(value.resolve(first_argument)),
            DeclaredType::Optional(content) => Type::optional(content.resolve(first_argument)),
            DeclaredType::Opaque(name) => Type::Opaque(name),
            DeclaredType::SameAsFirst => first_argument.clone(),
            DeclaredType::ItemOfFirst => first_argument.inner(),
        }
    }

    fn accepts(self, value: &Val<'_>) -> bool {
        match self {
            DeclaredType::Dyn | DeclaredType::SameAsFirst | DeclaredType::ItemOfFirst => true,
            DeclaredType::Bool => matches!(value, Val::Bool(_)),
            DeclaredType::Int => matches!(value, Val::Int(_)),
            DeclaredType::UInt => matches!(value, Val::UInt(_)),
            DeclaredType::Double => matches!(value, Val::Double(_)),
            DeclaredType::String => matches!(value, Val::String(_)),
            DeclaredType::Bytes => matches!(value, Val::Bytes(_)),
            DeclaredType::Duration => matches!(value, Val::Duration(_)),
            DeclaredType::Timestamp => matches!(value, Val::Timestamp(_)),
            DeclaredType::List(_) => value.is_list(),
            DeclaredType::Map(_) => value.is_map(),
            DeclaredType::Optional(_) => matches!(value, Val::Optional(_)),
            DeclaredType::Opaque(name) => value.type_name() == name,
        }
    }
}
