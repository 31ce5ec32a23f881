//! A string-keyed map that keeps the order in which it was written.

use std::collections::HashMap;
use std::fmt;
use std::sync::{Arc, OnceLock};

use super::{Str, Value};

/// Most Kubernetes maps are small, and comparing a few short keys beats hashing one.
const MAX_SCANNED: usize = 64;

/// A look-up scans a small map. A wide one gets a hash index at its first look-up.
#[derive(Clone, Default)]
pub struct Map(Arc<Contents>);

#[derive(Default)]
struct Contents {
    entries: Vec<(Str, Value)>,
    /// The index is boxed so that the many maps without one stay small.
    index: OnceLock<Box<Index>>,
}

/// The position of each key among the entries.
struct Index(HashMap<Str, usize>);

/// A copy is made only to be changed, which may outdate the index, so the index is not copied.
impl Clone for Contents {
    fn clone(&self) -> Contents {
        Contents { entries: self.entries.clone(), index: OnceLock::new() }
    }
}

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    /// Makes a map of `entries`. The caller has made sure that no key repeats.
    pub fn from_unique(entries: Vec<(Str, Value)>) -> Map {
        Map(Arc::new(Contents { entries, index: OnceLock::new() }))
    }

    /// Makes a map of `entries`. If a key repeats, its last value wins.
    pub fn from_entries(entries: Vec<(Str, Value)>) -> Map {
        if entries.len() <= MAX_SCANNED && !has_repeated_key(&entries) {
            return Map::from_unique(entries);
        }
        let mut map = Map::new();
        for (key, value) in entries {
            map.insert(&key, value);
        }
        map
    }

    pub fn entries(&self) -> &[(Str, Value)] {
        &self.0.entries
    }

    /// The caller must keep the keys unique. This drops the index, so a loop that also looks keys up
    /// should use [`Map::insert`] instead.
    pub fn entries_mut(&mut self) -> &mut Vec<(Str, Value)> {
        let contents = Arc::make_mut(&mut self.0);
        contents.index.take();
        &mut contents.entries
    }

    /// Returns the entries in the order of their keys.
    pub fn sorted(&self) -> Vec<&(Str, Value)> {
        let mut entries: Vec<_> = self.entries().iter().collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    pub fn len(&self) -> usize {
        self.entries().len()
    }

    pub fn is_empty(&self) -> bool {
        self.entries().is_empty()
    }

    /// Returns the position of `key` among the entries.
    ///
    /// Most keys are constants. Once this is inlined, comparing one takes a few instructions and no call.
    #[inline(always)]
    pub fn position(&self, key: &str) -> Option<usize> {
        if self.len() > MAX_SCANNED {
            return self.indexed_position(key);
        }
        for (position, (name, _)) in self.entries().iter().enumerate() {
            if name.len() == key.len() && name.as_str() == key {
                return Some(position);
            }
        }
        None
    }

    #[cold]
    fn indexed_position(&self, key: &str) -> Option<usize> {
        let index = self.0.index.get_or_init(|| {
            let positions = self.entries().iter().enumerate().map(|(position, (name, _))| (name.clone(), position));
            Box::new(Index(positions.collect()))
        });
        index.0.get(key).copied()
    }

    #[inline(always)]
    pub fn get(&self, key: &str) -> Option<&Value> {
        let position = self.position(key)?;
        Some(&self.entries()[position].1)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let position = self.position(key)?;
        Some(&mut Arc::make_mut(&mut self.0).entries[position].1)
    }

    /// Returns the value at `key` to change. A missing key is first appended, with a null value.
    pub fn slot(&mut self, key: &str) -> &mut Value {
        let position = self.position(key).unwrap_or(self.len());
        let contents = Arc::make_mut(&mut self.0);
        if position == contents.entries.len() {
            contents.entries.push((key.into(), Value::Null));
            if let Some(index) = contents.index.get_mut() {
                index.0.insert(key.into(), position);
            }
        }
        &mut contents.entries[position].1
    }

    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        *self.slot(key) = value.into();
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let position = self.position(key)?;
        Some(self.entries_mut().remove(position).1)
    }
}

fn has_repeated_key(entries: &[(Str, Value)]) -> bool {
    for (position, (key, _)) in entries.iter().enumerate() {
        if entries[..position].iter().any(|(earlier, _)| earlier == key) {
            return true;
        }
    }
    false
}

/// Two maps are equal if they have the same entries, in any order.
impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        if self.len() != other.len() {
            return false;
        }
        let has_same_key_order = self.entries().iter().zip(other.entries()).all(|(ours, theirs)| ours.0 == theirs.0);
        if has_same_key_order {
            return self.entries() == other.entries();
        }
        self.sorted() == other.sorted()
    }
}

impl fmt::Debug for Map {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        out.debug_tuple("Map").field(&self.entries()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::random::Random;

    #[test]
    fn look_ups_agree_with_a_plain_list_through_every_kind_of_change() {
        let mut random = Random(7);
        let mut map = Map::new();
        let mut model: Vec<(Str, Value)> = Vec::new();
        let mut copies = Vec::new();
        for step in 0..3000 {
            let key = format!("key{}", random.below(3 * MAX_SCANNED));
            let position = model.iter().position(|(name, _)| name == key.as_str());
            assert_eq!(map.position(&key), position);
            match (random.below(20), position) {
                (0, _) => {
                    map.entries_mut().reverse();
                    model.reverse();
                }
                (1, _) => copies.push((map.clone(), model.clone())),
                (2..=5, Some(position)) => assert_eq!(map.remove(&key), Some(model.remove(position).1)),
                (6..=9, Some(position)) => {
                    *map.get_mut(&key).unwrap() = Value::Int(step);
                    model[position].1 = Value::Int(step);
                }
                (_, Some(position)) => {
                    map.insert(&key, step);
                    model[position].1 = Value::Int(step);
                }
                (_, None) => {
                    map.insert(&key, step);
                    model.push((key.into(), Value::Int(step)));
                }
            }
        }
        assert!(map.len() > MAX_SCANNED);
        copies.push((map, model));
        for (map, model) in copies {
            assert_eq!(map.entries(), model);
            assert!(model.iter().all(|(key, value)| map.get(key) == Some(value)));
        }
    }
}
