//! JSON-shaped data: what objects, values and children are made of.
//!
//! Clones are cheap. Lists and maps are shared between clones, and copied when one of them is changed.

mod json;
mod map;
mod path;

use std::sync::Arc;

pub(crate) use json::literal;
pub use map::Map;
pub use path::{FieldPath, Step};

/// An immutable string that is cheap to make and to clone. Up to 23 bytes, which covers nearly every key and value,
/// are stored inline. Longer text is shared between clones.
pub type Str = smol_str::SmolStr;

/// How deep lists and maps may nest, in input and in whatever a definition builds.
pub const MAX_DEPTH: usize = 200;

#[derive(Clone, Debug, Default, PartialEq)]
pub enum Value {
    #[default]
    Null,
    Bool(bool),
    Int(i64),
    /// This is never a whole number that fits `Int`. Build it with [`Value::number`].
    Float(f64),
    String(Str),
    List(Arc<Vec<Value>>),
    Map(Map),
}

static NULL: Value = Value::Null;

impl Value {
    /// Makes an `Int` of a whole number, because Go tools pass every object through JSON, where `1.0` and `1` are
    /// the same number.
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

    /// Returns the string, or `""` if the value is of another type.
    pub fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    /// Returns the list's items, or none if the value is of another type.
    pub fn items(&self) -> &[Value] {
        match self {
            Value::List(items) => items,
            _ => &[],
        }
    }

    /// Returns the map's entries, or none if the value is of another type.
    pub fn entries(&self) -> &[(Str, Value)] {
        self.as_map().map_or(&[], Map::entries)
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.as_map()?.get(key)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        self.as_map_mut()?.get_mut(key)
    }

    /// Returns the value that `path` leads to, if there is one.
    pub fn at(&self, path: &FieldPath) -> Option<&Value> {
        let mut value = self;
        for step in path.steps() {
            value = match step {
                Step::Key(key) => value.get(key)?,
                Step::Index(index) => value.items().get(*index)?,
            };
        }
        Some(value)
    }

    pub fn at_mut(&mut self, path: &FieldPath) -> Option<&mut Value> {
        let mut value = self;
        for step in path.steps() {
            value = match (step, value) {
                (Step::Key(key), Value::Map(map)) => map.get_mut(key)?,
                (Step::Index(index), Value::List(items)) => Arc::make_mut(items).get_mut(*index)?,
                _ => return None,
            };
        }
        Some(value)
    }

    /// Returns `path` with list items addressed by index where it addresses them by their `name`. For example,
    /// `containers.app.image` may become `containers[0].image`.
    pub fn resolve_names(&self, path: &FieldPath) -> FieldPath {
        let mut resolved = FieldPath::root();
        for step in path.steps() {
            if let Step::Key(name) = step
                && let Some(Value::List(items)) = self.at(&resolved)
                && let Some(index) = items.iter().position(|item| item["name"].as_str() == Some(name))
            {
                resolved.push(Step::Index(index));
            } else {
                resolved.push(step.clone());
            }
        }
        resolved
    }

    /// Returns this value as a map to change. A value of another type is first replaced by an empty one.
    pub fn make_map(&mut self) -> &mut Map {
        self.map_at(&[])
    }

    /// Returns the map that `keys` lead to. Anything on the way that is missing or is not a map becomes an empty map.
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

    /// Merges maps key by key. Where either side is not a map, `other` replaces this value.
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

    /// Returns the same data with the keys of every map sorted.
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

    /// Returns the name of the type for a message, with its article.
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

    #[inline(always)]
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

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_is_no_larger_than_its_string() {
        assert_eq!(size_of::<Value>(), 24);
    }

    #[test]
    fn list_items_can_be_addressed_by_name() {
        let pod = literal!({"containers": [{"name": "proxy"}, {"name": "app", "image": "a"}]});
        let resolve = |path| pod.resolve_names(&FieldPath::parse(path).unwrap()).to_string();
        assert_eq!(resolve("containers.app.image"), "containers[1].image");
        assert_eq!(resolve("containers.other.image"), "containers.other.image");
    }
}
