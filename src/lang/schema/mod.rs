//! Schemas of kinds, and the defaulting and validation that the API server does with them.

mod default;
mod format;
mod pattern;
mod url;

use std::fmt::Debug;
use std::sync::Arc;

pub use default::apply as apply_defaults;
pub use format::{accepts as format_accepts, spelt_duration};
pub use pattern::compile_pattern;
pub use url::Url;

use crate::data::value::{Str, Value};
use crate::diagnostic::FieldError;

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

#[derive(Clone, Debug, Default, PartialEq)]
pub enum ListType {
    #[default]
    Atomic,
    Set,
    /// With the fields that identify an item.
    Map(Vec<Str>),
}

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

/// A compiled structural schema. The default accepts anything.
#[derive(Clone, Debug, Default)]
pub struct Schema {
    pub kind: Kind,
    pub format: Str,
    pub nullable: bool,
    pub default: Option<Value>,
    pub choices: Vec<Value>,

    /// In order of name, so that nothing depends on how a host ordered the keys.
    pub properties: Vec<(Str, Arc<Schema>)>,
    pub required: Vec<Str>,
    /// The schema of a map's values.
    pub additional: Option<Arc<Schema>>,
    pub keeps_unknown: bool,
    pub items: Option<Arc<Schema>>,
    pub list_type: ListType,

    pub minimum: Option<Bound>,
    pub maximum: Option<Bound>,
    pub multiple_of: Option<f64>,
    /// Bounds on characters, items or properties, whichever the value has.
    pub min_size: Option<usize>,
    pub max_size: Option<usize>,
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

    /// The schema of the value at `key`, whether this is a struct or a map.
    pub fn child(&self, key: &str) -> Option<&Arc<Schema>> {
        self.property(key).or(self.additional.as_ref())
    }

    /// The same, for the paths that every parent takes: two `Str`s compare with no call.
    #[inline]
    pub fn child_at(&self, key: &Str) -> Option<&Arc<Schema>> {
        if self.properties.len() > 32 {
            return self.child(key);
        }
        self.properties.iter().find(|(own, _)| own == key).map(|(_, schema)| schema).or(self.additional.as_ref())
    }

    /// Whether its properties are all the keys that it may have.
    pub fn is_struct(&self) -> bool {
        self.kind == Kind::Object && self.additional.is_none() && !self.keeps_unknown
    }

    pub fn property_names(&self) -> impl Iterator<Item = &str> {
        self.properties.iter().map(|(name, _)| name.as_str())
    }
}
