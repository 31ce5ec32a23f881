//! What runs have made of the objects of each build.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::{Arc, OnceLock};

use crate::data::value::{Str, Value, literal};
use crate::data::yaml::{self, Layout};
use crate::expand::{Child, Disposition};
use crate::host::flux::shapes_the_graph;
use crate::k8s::{self, Identity, Object, annotations};

/// The children of one parent. They are kept as text, which takes far less memory than their values.
#[derive(Default)]
pub struct Children {
    /// Each is a YAML document that starts with a separator.
    pub text: String,
    /// How many of them Flux will apply.
    pub applied: usize,
    /// Those that are Flux Kustomizations or sources, by their index.
    pub flux_objects: BTreeMap<usize, Object>,
    /// The index and the name of each ConfigMap and Secret, which may hold variables for postBuild.
    pub configuration: Vec<(usize, Str)>,
    /// The kind, name and namespace of the children that were parents themselves, and so are gone.
    pub nested_parents: Vec<Value>,
    /// Some of them run an Action, and name each other in ways that kustomize does not know.
    pub has_action: bool,
    parsed: OnceLock<Vec<Object>>,
}

impl Children {
    pub fn of(mut children: Vec<Child<'_>>) -> Arc<Children> {
        let mut summary = Children::default();
        let mut seen_lineages = HashSet::new();
        for (index, child) in children.iter_mut().enumerate() {
            annotations::pass_on_needs_hash(&mut child.value);
            summary.note_kind(index, &child.value);
            summary.has_action |= child.lineage.definition.is_built_in();
            for nested in child.lineage.chain().take_while(|lineage| lineage.above.is_some()) {
                // A parent that is handed on to another version of its kind is still the one that the user wrote.
                if seen_lineages.insert(std::ptr::from_ref(nested))
                    && nested.parent.identity() != child.lineage.root().identity()
                {
                    let Identity { name, namespace, .. } = nested.parent.identity();
                    let metadata = literal!({"name": name.as_str(), "namespace": namespace.as_str()});
                    let (api_version, kind) = (nested.parent.api_version(), nested.parent.kind());
                    summary
                        .nested_parents
                        .push(literal!({"apiVersion": api_version, "kind": kind, "metadata": metadata}));
                }
            }
        }
        summary.text = yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document);
        Arc::new(summary)
    }

    fn note_kind(&mut self, index: usize, child: &Value) {
        let kind = child["kind"].text();
        if k8s::is_local_config(child) {
            return;
        }
        self.applied += 1;
        if matches!(kind, "ConfigMap" | "Secret") {
            self.configuration.push((index, child["metadata"]["name"].text().into()));
        } else if shapes_the_graph(child) {
            self.flux_objects.insert(index, Object::made(child.clone()));
        }
    }

    pub fn objects(&self) -> &[Object] {
        self.parsed.get_or_init(|| self.parse())
    }

    /// Unlike [`Children::objects`], this keeps nothing in memory.
    pub fn parse(&self) -> Vec<Object> {
        let documents = yaml::read(&self.text).expect("the emitter writes valid YAML");
        documents.into_iter().map(|document| Object::made(document.root.value)).collect()
    }

    pub fn get(&self, index: usize) -> &Object {
        self.flux_objects.get(&index).unwrap_or_else(|| &self.objects()[index])
    }
}

/// What a run has made of one written object.
#[derive(Clone)]
pub enum Outcome {
    Expanded(Arc<Children>),
    /// It stays in its file, for Flux to apply.
    Stays,
    /// It is gone with no children, as an observation is.
    Consumed,
    Failed,
}

impl Outcome {
    pub fn of(disposition: Disposition, children: Option<&Arc<Children>>) -> Outcome {
        match (disposition, children) {
            (_, Some(children)) => Outcome::Expanded(children.clone()),
            (Disposition::Emitted(crate::expand::Form::AsWritten), None) => Outcome::Stays,
            (Disposition::Emitted(_) | Disposition::Expanded { .. } | Disposition::Consumed(_), None) => {
                Outcome::Consumed
            }
        }
    }
}

/// The outcomes of one build, by the position of the resource. An ordinary object that stays has none.
pub type Outcomes = BTreeMap<usize, Outcome>;

/// What the runs so far have found. It guides the next round, and never makes the hydrated tree.
#[derive(Default)]
pub struct Findings {
    by_build: HashMap<usize, Outcomes>,
    /// The kinds whose parents have had a Flux Kustomization or a source among their children.
    pub kinds_that_shape_the_graph: HashSet<Str>,
}

impl Findings {
    pub fn of_build(&self, id: usize) -> &Outcomes {
        static NONE: Outcomes = Outcomes::new();
        self.by_build.get(&id).unwrap_or(&NONE)
    }

    /// A parent that fails keeps its earlier children. It may have failed for what they lead to, and would
    /// otherwise succeed and fail in turns.
    pub fn record(&mut self, build_id: usize, position: usize, kind: &str, outcome: Outcome) {
        if let Outcome::Expanded(children) = &outcome
            && !children.flux_objects.is_empty()
        {
            self.kinds_that_shape_the_graph.insert(kind.into());
        }
        let outcomes = self.by_build.entry(build_id).or_default();
        if !matches!(outcome, Outcome::Failed) || !outcomes.contains_key(&position) {
            outcomes.insert(position, outcome);
        }
    }
}

pub fn children_at(outcomes: &Outcomes, position: usize) -> Option<&Arc<Children>> {
    match outcomes.get(&position)? {
        Outcome::Expanded(children) => Some(children),
        Outcome::Stays | Outcome::Consumed | Outcome::Failed => None,
    }
}

pub fn all_children(outcomes: &Outcomes) -> impl Iterator<Item = (usize, &Arc<Children>)> {
    outcomes.keys().filter_map(|position| Some((*position, children_at(outcomes, *position)?)))
}
