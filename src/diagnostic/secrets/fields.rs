//! The secret fields of a kind's parents, or of the config's values.

use std::collections::BTreeSet;

use crate::data::value::{FieldPath, Step, Str, Value};
use crate::k8s::secret;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct SecretFields {
    /// In these, the key `*` stands for each key or item.
    pub paths: BTreeSet<FieldPath>,
    /// A field with one of these names is secret at any depth, apart from the metadata. A script tells no more than that.
    pub names: BTreeSet<Str>,
}

impl SecretFields {
    pub fn is_empty(&self) -> bool {
        self.paths.is_empty() && self.names.is_empty()
    }

    /// Returns the secret fields that `value` has.
    pub fn find_in(&self, value: &Value) -> Vec<FieldPath> {
        let mut found = Vec::new();
        for pattern in &self.paths {
            add_matches(value, pattern.steps(), FieldPath::root(), &mut found);
        }
        if !self.names.is_empty() {
            let is_named = |step: &Step| matches!(step, Step::Key(key) if self.names.contains(key));
            let paths = secret::scalars(value, FieldPath::root()).into_iter().map(|(path, _)| path);
            found.extend(paths.filter(|path| {
                path.steps().iter().any(is_named) && path.below(&FieldPath::of(&["metadata"])).is_none()
            }));
        }
        found
    }

    pub fn last_keys(&self) -> Vec<Str> {
        let last_key = |path: &FieldPath| {
            path.steps().iter().rev().find_map(|step| match step {
                Step::Key(key) if key != "*" => Some(key.clone()),
                Step::Key(_) | Step::Index(_) => None,
            })
        };
        self.paths.iter().filter_map(last_key).chain(self.names.iter().cloned()).collect()
    }
}

fn add_matches(value: &Value, pattern: &[Step], path: FieldPath, found: &mut Vec<FieldPath>) {
    let Some((step, rest)) = pattern.split_first() else { return found.push(path) };
    let is_any = matches!(step, Step::Key(key) if key == "*");
    for (index, item) in value.items().iter().enumerate() {
        if is_any || *step == Step::Index(index) {
            add_matches(item, rest, path.index(index), found);
        }
    }
    for (key, entry) in value.entries() {
        if is_any || matches!(step, Step::Key(wanted) if wanted == key) {
            add_matches(entry, rest, path.key(key), found);
        }
    }
}
