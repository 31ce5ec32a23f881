//! Finds the child that an object of kustomize's output was, before it was patched and renamed.

use std::collections::HashMap;

use crate::expand::Child;
use crate::object::{Identity, Object, annotations};

/// Children by their parent annotation and kind, which kustomize leaves alone.
pub struct Index<'a>(HashMap<(String, String), Vec<Child<'a>>>);

impl<'a> Index<'a> {
    pub fn of(children: impl Iterator<Item = Child<'a>>) -> Index<'a> {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for child in children {
            let parent = child.value["metadata"]["annotations"][annotations::PARENT].text().to_owned();
            index.entry((parent, child.value["kind"].text().to_owned())).or_default().push(child);
        }
        Index(index)
    }

    /// Prefixes, suffixes and hashes only add to a name. The nearest in name and content wins.
    pub fn origin_of(&self, object: &Object) -> Option<Child<'a>> {
        let candidates = self.0.get(&(object.annotation(annotations::PARENT)?.to_owned(), object.kind().to_owned()))?;
        let scored = candidates.iter().filter_map(|child| {
            let Identity { name, namespace, .. } = Identity::of(&child.value);
            let same_fields =
                child.value.entries().iter().filter(|(key, value)| object.value[key.as_str()] == *value).count();
            object
                .name()
                .contains(name.as_str())
                .then(|| ((name.len(), namespace == object.identity().namespace, same_fields), child))
        });
        scored.max_by_key(|(score, _)| *score).map(|(_, child)| child.clone())
    }
}
