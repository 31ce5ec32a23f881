//! The shape of data: structural schemas, with their string formats, patterns and defaults.
//!
//! `validate` compiles these schemas from OpenAPI and checks values against them.

mod default;
mod deprecated;
mod format;
mod pattern;
mod url;

use std::fmt::Debug;
use std::sync::Arc;

pub use default::apply_defaults;
pub use deprecated::deprecated_fields;
pub use format::{format_accepts, parse_go_duration, parse_loose_duration};
pub use pattern::{compile_computed_pattern, compile_pattern};
pub use url::Url;

use crate::data::value::{Str, Value};
use crate::diagnostic::FieldError;
use crate::k8s::QUANTITY_PATTERN;

/// This keyword holds the advice for users of a deprecated field. A CRD cannot have it.
pub const DEPRECATED: &str = "x-krm-expand-deprecated";
/// The keyword that the marker `secret=true` sets.
pub const SECRET: &str = "x-krm-expand-secret";

/// Up to this many properties, a scan is faster than a binary search.
const MAX_SCANNED_PROPERTIES: usize = 32;

/// The `type` of a schema.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Kind {
    #[default]
    Any,
    Object,
    Array,
    String,
    Integer,
    Number,
    Boolean,
    IntOrString,
}

impl Kind {
    /// Returns a phrase such as `an integer`.
    pub fn description(self) -> &'static str {
        match self {
            Kind::Any => "anything",
            Kind::Object => "a map",
            Kind::Array => "a list",
            Kind::String => "a string",
            Kind::Integer => "an integer",
            Kind::Number => "a number",
            Kind::Boolean => "true or false",
            Kind::IntOrString => "an integer or a string",
        }
    }
}

/// The `x-kubernetes-list-type` of a schema.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    /// An item is identified by these fields.
    Map(Vec<Str>),
}

/// A `minimum` or a `maximum`.
#[derive(Clone, Copy, Debug)]
pub struct Bound {
    pub limit: f64,
    pub exclusive: bool,
}

/// The compiled `x-kubernetes-validations` of one schema.
///
/// The rules are written in CEL, and CEL takes its types from schemas. So a schema holds its rules behind this trait,
/// which `validate` implements, and this module does not depend on CEL.
pub trait ValidationRules: Debug + Send + Sync {
    /// Returns an error for each rule that `value` fails. The rules of one object share a limit on their work, so
    /// this adds the work that it does to `cost_so_far`.
    fn check(&self, schema: &Schema, value: &Value, cost_so_far: &mut u64) -> Vec<FieldError>;
}

/// A compiled structural schema. The default schema accepts anything.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub kind: Kind,
    pub format: Str,
    pub nullable: bool,
    pub default: Option<Value>,
    /// The advice for users, if the field is deprecated.
    pub deprecated: Option<Str>,
    /// Whether this field or any under it is deprecated.
    pub has_deprecated: bool,
    /// The values that `enum` allows. An empty list allows any.
    pub enum_values: Vec<Value>,

    /// The properties are sorted by name, so that nothing depends on how a host ordered the keys.
    pub properties: Vec<(Str, Arc<Schema>)>,
    pub required: Vec<Str>,
    /// The schema of a map's values, from `additionalProperties`.
    pub additional: Option<Arc<Schema>>,
    /// This is `x-kubernetes-preserve-unknown-fields`.
    pub keeps_unknown: bool,
    /// Whether the value is a whole object inside another. The outermost object's metadata is checked apart.
    pub is_embedded_resource: bool,
    pub items: Option<Arc<Schema>>,
    pub list_type: ListType,

    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,
    /// The sizes count characters, items or properties, whichever the value has.
    pub min_size: Option<usize>,
    pub max_size: Option<usize>,
    /// The pattern as it was written, and compiled.
    pub pattern: Option<(Str, regex::Regex)>,

    pub all_of: Vec<Schema>,
    pub any_of: Vec<Schema>,
    pub one_of: Vec<Schema>,
    pub not: Option<Box<Schema>>,
    pub rules: Option<Arc<dyn ValidationRules>>,
}

impl Schema {
    pub fn property(&self, name: &str) -> Option<&Arc<Schema>> {
        let index = self.properties.binary_search_by(|(key, _)| key.as_str().cmp(name)).ok()?;
        Some(&self.properties[index].1)
    }

    /// Returns the schema of the value at `key`, whether this describes a struct or a map.
    pub fn child(&self, key: &str) -> Option<&Arc<Schema>> {
        self.property(key).or(self.additional.as_ref())
    }

    /// Returns the same as [`Schema::child`], but faster. It runs for every field of every parent.
    #[inline]
    pub fn child_at(&self, key: &Str) -> Option<&Arc<Schema>> {
        if self.properties.len() > MAX_SCANNED_PROPERTIES {
            return self.child(key);
        }
        for (name, property) in &self.properties {
            if name == key {
                return Some(property);
            }
        }
        self.additional.as_ref()
    }

    /// Returns true if a value may have no keys other than the properties.
    pub fn is_struct(&self) -> bool {
        self.kind == Kind::Object && self.additional.is_none() && !self.keeps_unknown
    }

    /// The table of built-in kinds has a format for a quantity, and a CRD has a pattern.
    pub fn is_quantity(&self) -> bool {
        self.format == "quantity" || self.pattern.as_ref().is_some_and(|(pattern, _)| pattern == QUANTITY_PATTERN)
    }

    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().map(|(name, _)| name.as_str())
    }
}
