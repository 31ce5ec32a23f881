//! A string-keyed map that keeps the order in which it was written.

use std::sync::Arc;

use super::{Str, Value};

/// Look-up is linear: Kubernetes maps are small, and comparing a few short keys beats hashing one.
#[derive(Clone, Debug, Default)]
pub struct Map(Arc<Vec<(Str, Value)>>);

impl Map {
    pub fn new() -> Map {
        Map::default()
    }

    /// The caller has made sure that no key repeats.
    pub fn from_unique(entries: Vec<(Str, Value)>) -> Map {
        Map(Arc::new(entries))
    }

    pub fn entries(&self) -> &[(Str, Value)] {
        &self.0
    }

    /// For changes that keep the keys unique.
    pub fn entries_mut(&mut self) -> &mut Vec<(Str, Value)> {
        Arc::make_mut(&mut self.0)
    }

    pub fn sorted(&self) -> Vec<&(Str, Value)> {
        let mut entries: Vec<_> = self.0.iter().collect();
        entries.sort_unstable_by(|a, b| a.0.cmp(&b.0));
        entries
    }

    pub(super) fn address(&self) -> usize {
        Arc::as_ptr(&self.0).addr()
    }

    pub fn len(&self) -> usize {
        self.0.len()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn position(&self, key: &str) -> Option<usize> {
        self.0.iter().position(|(name, _)| name == key)
    }

    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.iter().find(|(name, _)| name == key).map(|(_, value)| value)
    }

    pub fn get_mut(&mut self, key: &str) -> Option<&mut Value> {
        let index = self.position(key)?;
        Some(&mut self.entries_mut()[index].1)
    }

    /// The value at `key`, appended as null if it is missing.
    pub fn slot(&mut self, key: &str) -> &mut Value {
        let index = self.position(key).unwrap_or_else(|| {
            self.entries_mut().push((key.into(), Value::Null));
            self.len() - 1
        });
        &mut self.entries_mut()[index].1
    }

    pub fn insert(&mut self, key: &str, value: impl Into<Value>) {
        *self.slot(key) = value.into();
    }

    pub fn remove(&mut self, key: &str) -> Option<Value> {
        let index = self.position(key)?;
        Some(self.entries_mut().remove(index).1)
    }
}

/// Order does not count.
impl PartialEq for Map {
    fn eq(&self, other: &Map) -> bool {
        if self.len() != other.len() {
            return false;
        }
        if self.0.iter().zip(other.0.iter()).all(|(a, b)| a.0 == b.0) {
            return self.0 == other.0;
        }
        self.sorted() == other.sorted()
    }
}
