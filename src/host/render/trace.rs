//! Traces each object of the output back to the definition that made it, also through kustomize's patches.

use std::collections::HashMap;

use super::Project;
use crate::expand::{Child, Piece};
use crate::k8s::{Identity, Object, annotations};

/// An object of the output, and the child that it was, if a definition made it.
pub struct Traced<'a> {
    pub object: Object,
    pub child: Option<Child<'a>>,
}

pub fn traced_objects<'a>(project: &'a Project, pieces: &[Piece<'a, Vec<Child<'a>>>]) -> Vec<Traced<'a>> {
    let mut made_in_kustomize = Vec::new();
    for call in project.units().flat_map(|unit| &unit.calls) {
        for piece in call.run(|_, children| children).pieces() {
            if let Piece::Children { children, .. } = piece {
                made_in_kustomize.extend_from_slice(children);
            }
        }
    }
    let index = Index::of(made_in_kustomize.into_iter());

    let mut traced = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Object { object, .. } => {
                traced.push(Traced { object: (*object).clone(), child: index.origin_of(object) })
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

/// Children by their parent annotation and kind, which kustomize leaves alone.
struct Index<'a>(HashMap<(String, String), Vec<Child<'a>>>);

impl<'a> Index<'a> {
    fn of(children: impl Iterator<Item = Child<'a>>) -> Index<'a> {
        let mut index: HashMap<_, Vec<_>> = HashMap::new();
        for child in children {
            let parent = child.value["metadata"]["annotations"][annotations::PARENT].text().to_owned();
            index.entry((parent, child.value["kind"].text().to_owned())).or_default().push(child);
        }
        Index(index)
    }

    /// Prefixes, suffixes and hashes only add to a name. The nearest in name and content wins.
    fn origin_of(&self, object: &Object) -> Option<Child<'a>> {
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
