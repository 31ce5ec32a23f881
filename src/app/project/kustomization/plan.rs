//! What one build reads and does, as far as its files tell.

use std::collections::HashSet;
use std::ops::Range;
use std::sync::Arc;

use super::patch::{Patch, Replacement};
use super::target::Target;
use crate::app::project::file::File;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostics, Site};
use crate::k8s::Object;

#[derive(Default)]
pub struct Plan {
    /// Each use of a kustomization. The first is the outermost, and each comes before those that it lists.
    pub layers: Vec<Layer>,
    /// The objects that are written or generated, in the order in which kustomize gathers them.
    pub resources: Vec<Resource>,
    /// All that kustomize does but gather, in the order in which it does so.
    pub steps: Vec<Step>,
    /// The configs under `generators`, `transformers` and `validators`, each with the layer that lists it.
    pub plugins: Vec<(usize, Object)>,
    /// A description of each part of the build that cannot be read beforehand, and so may name any function.
    pub hidden_parts: Vec<String>,
    /// The bases and the files that kustomize will fetch from the network.
    pub remote_parts: Vec<RemotePart>,
    pub diagnostics: Diagnostics,
}

pub struct RemotePart {
    pub layer: usize,
    /// It is a file that a patch, a generator or a plugin reads, rather than a base.
    pub is_input: bool,
    pub site: Option<Site>,
}

pub struct Layer {
    pub folder: String,
    /// It is `None` for a folder that Flux builds without a kustomization file.
    pub file: Option<Input>,
    pub fields: Value,
    /// The layer that lists this one.
    pub outer: Option<usize>,
    /// The items of `resources`, `bases` and `components`.
    pub entries: Vec<Entry>,
    /// The other files that it reads, such as patches and the inputs of generators.
    pub inputs: Vec<Input>,
    /// The positions of the resources that its steps reach.
    pub reach: Range<usize>,
}

/// A file, and the path at which the build finds it.
#[derive(Clone)]
pub struct Input {
    pub path: String,
    pub file: Arc<File>,
}

pub struct Entry {
    pub field: &'static str,
    pub index: usize,
    pub listed: Listed,
}

pub enum Listed {
    /// A file of objects, and their positions among the resources.
    File(Input, Range<usize>),
    Layer(usize),
    Remote,
}

pub struct Resource {
    /// Of a generated object, only the kind, the name and the namespace are known.
    pub object: Object,
    /// The object's file, and its position there. It is `None` for a generated object.
    pub written_in: Option<(Arc<File>, usize)>,
}

pub struct Step {
    pub layer: usize,
    /// The positions of the resources that are in the build when the step runs, and that it can see.
    pub reach: Range<usize>,
    pub action: Action,
    /// The list that holds the step, its index there, and an item for that list which does this step and no other.
    /// A step that is a plain field, such as `namespace`, has none.
    pub listing: Option<(&'static str, usize, Value)>,
    /// The files that the step reads.
    pub inputs: Vec<Input>,
    /// The kinds that its field specs name, if it is a configuration or gives labels, annotations or images.
    pub named_kinds: Vec<Value>,
    pub site: Option<Site>,
}

pub enum Action {
    Namespace(String),
    /// A built-in plugin may give the prefix and the suffix to only some kinds, and is then not `is_certain`.
    Affixes {
        prefix: String,
        suffix: String,
        is_certain: bool,
    },
    /// It gives labels or annotations to all objects alike.
    Decoration,
    /// It is the built-in plugin that sets this namespace, on the objects that its config selects.
    NamespacePlugin(String),
    Images,
    Replicas(Target),
    Variable(Target),
    Patch(Patch),
    Replacement(Replacement),
    /// It makes the resource at this position.
    Generate(usize),
    /// It is a generator that merges into an object, or replaces it.
    Merge(Target),
    /// It tells kustomize of further fields that hold names, labels and the like, in all of the build.
    Configuration,
    /// It may do anything, as a function or a remote Component may.
    Unknown,
}

impl Step {
    /// Whether a parent can be what the step needs. A step that says only `name: web` is taken to mean a child.
    pub fn may_need_parent(&self) -> bool {
        match &self.action {
            Action::Replicas(target) | Action::Variable(target) | Action::Merge(target) => target.names_kinds(),
            Action::Patch(patch) => patch.is_named,
            Action::Replacement(replacement) => replacement.source.as_ref().is_some_and(Target::names_kinds),
            _ => false,
        }
    }
}

impl Plan {
    /// Returns each entry that is a file of objects.
    pub fn listed_files(&self) -> impl Iterator<Item = (&Input, &Range<usize>)> {
        self.layers.iter().flat_map(|layer| &layer.entries).filter_map(|entry| match &entry.listed {
            Listed::File(input, positions) => Some((input, positions)),
            Listed::Layer(_) | Listed::Remote => None,
        })
    }

    /// Returns the files that kustomize reads for something other than their objects.
    pub fn other_files(&self) -> impl Iterator<Item = &Input> {
        self.layers.iter().flat_map(|layer| layer.file.iter().chain(&layer.inputs))
    }

    pub fn files(&self) -> impl Iterator<Item = &Input> {
        self.listed_files().map(|(input, _)| input).chain(self.other_files())
    }

    /// Returns the objects that stand in files, each with its position among the resources.
    pub fn written(&self) -> impl Iterator<Item = (usize, &Object)> {
        let written = self.resources.iter().enumerate().filter(|(_, resource)| resource.written_in.is_some());
        written.map(|(position, resource)| (position, &resource.object))
    }

    /// Returns the objects of the files, the configs of plugins included, each once.
    pub fn sources(&self) -> impl Iterator<Item = &Object> {
        let mut seen = HashSet::new();
        let all = self.written().map(|(_, object)| object).chain(self.plugins.iter().map(|(_, config)| config));
        all.filter(move |object| object.written.as_ref().is_none_or(|written| seen.insert(Arc::as_ptr(written))))
    }

    /// Returns the fields of the outermost kustomization.
    pub fn top(&self) -> &Value {
        self.layers.first().map_or(&Value::Null, |top| &top.fields)
    }

    pub fn has_remote_part(&self) -> bool {
        !self.remote_parts.is_empty()
    }

    pub fn patches(&self) -> impl Iterator<Item = (&Step, &Patch)> {
        self.steps.iter().filter_map(|step| match &step.action {
            Action::Patch(patch) => Some((step, patch)),
            _ => None,
        })
    }

    /// Whether kustomize will parse its built-in OpenAPI document, and is sure to be given no other.
    pub fn needs_builtin_openapi(&self) -> bool {
        self.hidden_parts.is_empty()
            && !self.sets_openapi()
            && self.patches().any(|(_, patch)| patch.is_strategic_merge())
    }

    pub fn sets_openapi(&self) -> bool {
        self.layers.iter().any(|layer| layer.fields.get("openapi").is_some())
    }

    /// Returns a layer and each one that leads to it, the innermost first.
    pub fn chain(&self, layer: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(layer), |layer| self.layers[*layer].outer)
    }
}
