//! Traces each object of the output back to the definition that made it, also through kustomize's patches.

use std::collections::{BTreeMap, HashMap};

use crate::data::value::Str;
use crate::expand::{Child, Piece, Session};
use crate::k8s::{Identity, Object, annotations};

/// An object of the output, and the child that it was, if a definition made it.
pub struct Traced<'a> {
    pub object: Object,
    pub child: Option<Child<'a>>,
}

/// The children that calls to the function made, by their parent annotation and kind, which kustomize leaves alone, and
/// then by their namespace.
#[derive(Default)]
pub struct Origins<'a>(HashMap<(String, String), BTreeMap<Str, Vec<Child<'a>>>>);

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
            let mut namespace = Identity::of(&child.value).namespace;
            if namespace.is_empty() {
                // The child may be written without the namespace that its parent was expanded in.
                namespace = child.lineage.root().namespace().into();
            }
            let by_namespace = self.0.entry((parent, child.value["kind"].text().to_owned())).or_default();
            by_namespace.entry(namespace).or_default().push(child.clone());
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
        let by_namespace =
            self.0.get(&(object.annotation(annotations::PARENT)?.to_owned(), object.kind().to_owned()))?;
        let name_of = |child: &Child<'a>| Identity::of(&child.value).name;
        let score = |child: &&Child<'a>| {
            let same_fields =
                child.value.entries().iter().filter(|(key, value)| object.value[key.as_str()] == *value).count();
            (name_of(child).len(), same_fields)
        };
        let has_its_name = |child: &&Child<'a>| object.name().contains(name_of(child).as_str());
        let in_namespace = by_namespace.get(object.namespace()).into_iter().flatten();
        let anywhere = || by_namespace.values().flatten().filter(has_its_name).max_by_key(score);
        in_namespace.filter(has_its_name).max_by_key(score).or_else(anywhere).cloned()
    }
}
