//! `Library`: types and variables that several definitions share.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Deserialize;

use super::definition::Variable;
use crate::data::value::Value;
use crate::k8s::{GROUP, Object};

pub const KIND: &str = "Library";

pub fn is_library(object: &Object) -> bool {
    object.is(GROUP, KIND)
}

/// Types and variables that definitions share. A definition lists the library under `imports`.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[allow(dead_code, reason = "the types are translated from the written value; the field is for the schema")]
pub struct Spec {
    /// The name by which definitions import it. `metadata.name` cannot serve, since kustomize may change that.
    #[schemars(length(min = 1))]
    pub name: String,
    /// Named SimpleSchema types.
    pub types: Option<BTreeMap<String, Value>>,
    /// Variables, which are evaluated for the parent of the importing definition.
    #[serde(default)]
    pub variables: Vec<Variable>,
}

/// A library that has the right fields.
#[derive(Clone, Debug)]
pub struct Library {
    pub object: Object,
    pub spec: Spec,
}
