//! What the text of a definition tells of the look-ups in it.

use crate::api::definition::KindRef;
use crate::data::value::{FieldPath, Value};

/// A place in a definition that reads other objects.
#[derive(Clone, Debug)]
pub struct ReadSite {
    pub kind: KindRef,
    pub namespace: Argument,
    pub name: Argument,
}

/// Where the name or the namespace of a look-up comes from.
#[derive(Clone, Debug)]
pub enum Argument {
    Literal(String),
    OfParent(FieldPath),
    OfValues(FieldPath),
    /// It may be anything.
    Computed,
}

impl Argument {
    pub fn parents_namespace() -> Argument {
        Argument::OfParent(FieldPath::of(&["metadata", "namespace"]))
    }

    /// Returns `None` if only a run can tell.
    pub fn value<'a>(&'a self, parent: &'a Value, values: &'a Value) -> Option<&'a str> {
        match self {
            Argument::Literal(text) => Some(text),
            Argument::OfParent(field) => parent.at(field)?.as_str(),
            Argument::OfValues(field) => values.at(field)?.as_str(),
            Argument::Computed => None,
        }
    }
}
