//! What each route needs a file of objects to hold in the hydrated tree.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::children::Children;
use super::graph::Graph;
use crate::app::project::file::File;
use crate::app::project::kustomization::Listed;
use crate::diagnostic::Diagnostic;

/// The YAML documents that take an object's place. Each starts with a separator.
#[derive(Clone, Default)]
pub struct Replacement {
    pub text: String,
    /// These follow the text.
    pub children: Option<Arc<Children>>,
}

impl Replacement {
    fn whole_text(&self) -> Cow<'_, str> {
        match &self.children {
            Some(children) if self.text.is_empty() => Cow::Borrowed(&children.text),
            Some(children) => Cow::Owned(self.text.clone() + &children.text),
            None => Cow::Borrowed(&self.text),
        }
    }
}

/// The key is a node, and the position of a resource in its build.
pub type Replacements = BTreeMap<(usize, usize), Replacement>;

/// One entry of one kustomization that lists a file.
pub struct Use {
    pub node: usize,
    pub layer: usize,
    /// The entry's position among those of the layer.
    pub entry: usize,
    pub file: Arc<File>,
    /// It is `None` if the file is to stay as it is in the repository.
    pub content: Option<Arc<Vec<u8>>>,
    /// The kustomization that lists the file, if that stands in for one which names a function.
    pub stub: Option<Arc<File>>,
}

pub fn all(graph: &Graph, replacements: &Replacements) -> Result<Vec<Use>, Diagnostic> {
    let mut uses = Vec::new();
    for (node, build) in graph.builds().enumerate() {
        for (number, layer) in build.plan.layers.iter().enumerate() {
            let stub = layer.file.as_ref().map(|input| &input.file).filter(|file| file.is_made);
            for (entry, listed) in layer.entries.iter().enumerate() {
                let Listed::File(input, positions) = &listed.listed else { continue };
                let replaced = replacements.range((node, positions.start)..(node, positions.end));
                let texts: Vec<(usize, Cow<'_, str>)> =
                    replaced.map(|((_, position), new)| (position - positions.start, new.whole_text())).collect();
                let file = input.file.clone();
                let mut content = None;
                if !texts.is_empty() || file.is_made {
                    let texts = texts.iter().map(|(index, text)| (*index, text.as_ref())).collect();
                    content = Some(Arc::new(file.manifest().hydrate(file.content()?, &texts)));
                }
                uses.push(Use { node, layer: number, entry, file, content, stub: stub.cloned() });
            }
        }
    }
    Ok(uses)
}

/// Why one file cannot serve all its uses.
#[derive(Clone, Copy, PartialEq)]
pub enum Conflict {
    /// Its routes need different children in it.
    BetweenRoutes,
    /// A generator or a patch reads it too, and must get it as it was written.
    WithInput,
}

/// Returns the files that each route needs its own copy of, by their paths in the repository.
pub fn conflicts(graph: &Graph, uses: &[Use]) -> HashMap<Arc<str>, Conflict> {
    let layers = graph.builds().flat_map(|build| &build.plan.layers);
    let inputs: HashSet<&str> = layers.flat_map(|layer| &layer.inputs).map(|input| &*input.file.path).collect();
    let mut first_uses: HashMap<&str, &Use> = HashMap::with_capacity(uses.len());
    let mut conflicts = HashMap::new();
    for this in uses {
        let first = *first_uses.entry(&this.file.path).or_insert(this);
        let stub_of = |of: &Use| of.stub.as_ref().map(|stub| stub.entry.clone());
        if this.content.is_some() && inputs.contains(&*this.file.path) {
            conflicts.insert(this.file.path.clone(), Conflict::WithInput);
        } else if this.content != first.content || stub_of(this) != stub_of(first) {
            conflicts.entry(this.file.path.clone()).or_insert(Conflict::BetweenRoutes);
        }
    }
    conflicts
}
