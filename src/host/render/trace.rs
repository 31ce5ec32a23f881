//! Traces each object of the output back to the definition that made it, also through kustomize's patches.

use std::collections::HashMap;

use crate::expand::{Child, Piece, Session};
use crate::k8s::{Identity, Object, annotations};

/// An object of the output, and the child that it was, if a definition made it.
pub struct Traced<'a> {
    pub object: Object,
    pub child: Option<Child<'a>>,
}

/// The children that calls to the function made, by their parent annotation and kind, which kustomize leaves alone.
#[derive(Default)]
pub struct Origins<'a>(HashMap<(String, String), Vec<Child<'a>>>);

impl<'a> Origins<'a> {
    pub fn of(calls: impl IntoIterator<Item = &'a Session>) -> Origins<'a> {
        let mut origins = Origins::default();
        for call in calls {
            for piece in call.run(|_, children| children).pieces() {
                if let Piece::Children { children, .. } = piece {
                    origins.add(children);
                }
            }
        }
        origins
    }

    pub fn add(&mut self, children: &[Child<'a>]) {
        for child in children {
            let parent = child.value["metadata"]["annotations"][annotations::PARENT].text().to_owned();
            self.0.entry((parent, child.value["kind"].text().to_owned())).or_default().push(child.clone());
        }
    }

    pub fn trace(&self, pieces: &[Piece<'a, Vec<Child<'a>>>]) -> Vec<Traced<'a>> {
        let mut traced = Vec::new();
        for piece in pieces {
            match piece {
                Piece::Object { object, .. } => {
                    traced.push(Traced { object: (*object).clone(), child: self.origin_of(object) })
                }
                Piece::Children { children, .. } => {
                    for child in children {
                        traced.push(Traced { object: Object::made(child.value.clone()), child: Some(child.clone()) });
                    }
                }
            }
        }
        traced
    }

    /// Prefixes, suffixes and hashes only add to a name. The nearest in name and content wins.
    pub fn origin_of(&self, object: &Object) -> Option<Child<'a>> {
        let candidates = self.0.get(&(object.annotation(annotations::PARENT)?.to_owned(), object.kind().to_owned()))?;
        let score = |child: &&Child<'a>| {
            let Identity { name, mut namespace, .. } = Identity::of(&child.value);
            if namespace.is_empty() {
                // The child may be written without the namespace that its parent was expanded in.
                namespace = child.lineage.root().namespace().into();
            }
            let same_fields =
                child.value.entries().iter().filter(|(key, value)| object.value[key.as_str()] == *value).count();
            (name.len(), namespace == object.identity().namespace, same_fields)
        };
        let has_its_name = |child: &&Child<'a>| object.name().contains(child.value["metadata"]["name"].text());
        candidates.iter().filter(has_its_name).max_by_key(score).cloned()
    }
}
