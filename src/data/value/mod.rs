//! JSON-shaped data: what objects, values and children are made of.
//!
//! Clones are cheap. Lists and maps are shared until one holder changes them.

mod json;
mod map;
mod path;
mod skip;
mod text;
mod wire;

use std::sync::Arc;

pub(crate) use json::literal;
pub use map::Map;
pub use path::{FieldPath, Step};
pub use text::Str;
pub use wire::read_json;

/// How deep lists and maps may nest, in input and in whatever a definition builds.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// Never a whole number that fits `Int`; build it with [`Value::number`].
    Float(f64),
    String(Str),
    List(Arc<Vec<Value>>),
    Map(Map),
}

static NULL: Value = Value::Null;

impl Value {
    /// Go tools pass every object through JSON, where `1.0` and `1` are one number.
    pub fn number(number: f64) -> Value {
        if number.fract() == 0.0 && number.abs() < i64::MAX as f64 {
            Value::Int(number as i64)
        } else {
            Value::Float(number)
        }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Value::Null)
    }

    pub fn as_bool(&self) -> Option<bool> {
        match self {
            Value::Bool(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn as_int(&self) -> Option<i64> {
        match self {
            Value::Int(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Value::Int(number) => Some(*number as f64),
            Value::Float(number) => Some(*number),
            _ => None,
        }
    }

    pub fn as_str(&self) -> Option<&str> {
        match self {
            Value::String(text) => Some(text),
            _ => None,
        }
    }

    pub fn as_map(&self) -> Option<&Map> {
        match self {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    pub fn as_map_mut(&mut self) -> Option<&mut Map> {
        match self {
            Value::Map(map) => Some(map),
            _ => None,
        }
    }

    /// The string, or `""` for anything else.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// The list's items, or none for anything else.
    pub fn items(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// The map's entries, or none for anything else.
    pub fn entries(&self) -> &[(Str, Value)] {
        self.as_map().map_or(&[], Map::entries)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.as_map_mut()?.get_mut(key)
    }

    pub fn at(&self, path: &FieldPath) -> Option<&Value> {
        path.steps().iter().try_fold(self, |value, step| match step {
            Step::Key(key) => value.get(key),
            Step::Index(index) => value.items().get(*index),
        })
    }

    /// `path` with each key that falls on a list replaced by the index of the item of that name.
    pub fn resolve_names(&self, path: &FieldPath) -> FieldPath {
        path.steps().iter().fold(FieldPath::root(), |mut resolved, step| {
            let items = self.at(&resolved).map_or(&[][..], Value::items);
            let named =
                items.iter().position(|item| item["name"].as_str().is_some_and(|name| *step == Step::Key(name.into())));
            resolved.push(named.map_or_else(|| step.clone(), Step::Index));
            resolved
        })
    }

    /// Returns this value as a map to change. Anything that is no map is first replaced by an empty one.
    pub fn make_map(&mut self) -> &mut Map {
        self.map_at(&[])
    }

    /// The map at the end of `keys`. Whatever is missing or no map on the way becomes one.
    pub fn map_at(&mut self, keys: &[&str]) -> &mut Map {
        match self {
            Value::Map(map) => match keys.split_first() {
                Some((key, rest)) => map.slot(key).map_at(rest),
                None => map,
            },
            other => {
                *other = Map::new().into();
                other.map_at(keys)
            }
        }
    }

    /// Maps merge key by key; anywhere else `other` wins.
    pub fn deep_merge(&mut self, other: &Value) {
        match (self, other) {
            (Value::Map(ours), Value::Map(theirs)) => {
                for (key, value) in theirs.entries() {
                    ours.slot(key).deep_merge(value);
                }
            }
            (ours, theirs) => *ours = theirs.clone(),
        }
    }

    /// The same data with the keys of every map in order.
    pub fn sorted(&self) -> Value {
        match self {
            Value::List(items) => items.iter().map(Value::sorted).collect(),
            Value::Map(map) => {
                let entries = map.sorted().into_iter().map(|(key, value)| (key.clone(), value.sorted()));
                Map::from_unique(entries.collect()).into()
            }
            scalar => scalar.clone(),
        }
    }

    /// The type as a message names it.
    pub fn type_name(&self) -> &'static str {
        match self {
            Value::Null => "null",
            Value::Bool(_) => "a boolean",
            Value::Int(_) => "an integer",
            Value::Float(_) => "a number",
            Value::String(_) => "a string",
            Value::List(_) => "a list",
            Value::Map(_) => "a map",
        }
    }
}

/// `value["key"]` is null where the key, or the map itself, is missing.
impl std::ops::Index<&str> for Value {
    type Output = Value;

    fn index(&self, key: &str) -> &Value {
        self.get(key).unwrap_or(&NULL)
    }
}

impl From<bool> for Value {
    fn from(flag: bool) -> Value {
        Value::Bool(flag)
    }
}

impl From<i64> for Value {
    fn from(number: i64) -> Value {
        Value::Int(number)
    }
}

impl From<&str> for Value {
    #[inline]
    fn from(text: &str) -> Value {
        Value::String(text.into())
    }
}

impl From<String> for Value {
    fn from(text: String) -> Value {
        Value::String(text.into())
    }
}

impl From<Str> for Value {
    fn from(text: Str) -> Value {
        Value::String(text)
    }
}

impl From<Vec<Value>> for Value {
    fn from(items: Vec<Value>) -> Value {
        Value::List(Arc::new(items))
    }
}

impl From<Map> for Value {
    fn from(map: Map) -> Value {
        Value::Map(map)
    }
}

impl FromIterator<Value> for Value {
    fn from_iter<I: IntoIterator<Item = Value>>(items: I) -> Value {
        Value::List(Arc::new(items.into_iter().collect()))
    }
}
