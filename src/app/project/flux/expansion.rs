//! Expands all the parents of a cluster in one run, and puts their children in the files.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::build::{Build, ObjectId, Resource};
use super::repository::File;
use crate::app::io::tree::Entry;
use crate::app::project::machine::Disk;
use crate::data::value::Value;
use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Site};
use crate::expand::{
    Category, Child, FileEntry, HostPolicy, Inputs, Item, Ledger, Origin, Piece, Session, Settings, is_support,
};
use crate::host::flux::shapes_the_graph;
use crate::k8s::{self, Object, Scope};
use crate::lang::manifest;

/// An object of a file, with one of the namespaces that it is reached with.
#[derive(Clone)]
pub struct Reached {
    /// The first build that reaches it so, and its position among that build's resources.
    build: Arc<Build>,
    position: usize,
    /// It is `None` if the object keeps the namespace that it is written with.
    namespace: Option<String>,
}

impl Reached {
    /// Lists the objects of all builds. `definitions` tells which kinds have a namespace.
    pub fn by(builds: &[Arc<Build>], definitions: &Session) -> Vec<Reached> {
        let mut seen = HashSet::new();
        let mut reached = Vec::new();
        for build in builds {
            for (position, resource) in build.resources.iter().enumerate() {
                let object = resource.object();
                let is_moved = |namespace: &&str| {
                    *namespace != object.namespace()
                        && definitions.catalog.scope(object.group(), object.kind()) != Some(Scope::Cluster)
                };
                let namespace = resource.namespace().filter(is_moved);
                if seen.insert((resource.id(), namespace)) {
                    reached.push(Reached { build: build.clone(), position, namespace: namespace.map(str::to_owned) });
                }
            }
        }
        reached
    }

    pub fn resource(&self) -> &Resource {
        &self.build.resources[self.position]
    }

    fn name_scope(&self) -> String {
        let remote_cluster = self.build.kustomization.spec().get("kubeConfig");
        match (self.resource().affixes.last(), remote_cluster) {
            (None, None) => String::new(),
            (affixes, _) => format!("{affixes:?} {}", remote_cluster.unwrap_or(&Value::Null)),
        }
    }

    fn to_item(&self, expands: bool) -> Item {
        let object = self.resource().object().clone();
        let origin = if expands && !is_support(&object) { Origin::Listed } else { Origin::LeftAlone };
        let mut item = Item::new(object, origin);
        item.placement.name_scope = self.name_scope().into();
        if let Some(namespace) = &self.namespace {
            item.move_to(namespace);
        }
        item
    }

    fn route(&self) -> String {
        match self.namespace.as_deref().unwrap_or(self.resource().object().namespace()) {
            "" => format!("{} gives it none", self.build.kustomization),
            namespace => format!("{} gives it `{namespace}`", self.build.kustomization),
        }
    }
}

impl PartialEq for Reached {
    fn eq(&self, other: &Reached) -> bool {
        std::ptr::eq(self.resource().object(), other.resource().object())
            && self.namespace == other.namespace
            && self.name_scope() == other.name_scope()
    }
}

/// What later steps need to know of one parent's children, which are otherwise kept only as text.
#[derive(Default)]
pub struct Children {
    /// How many of them Flux will apply.
    pub applied: usize,
    /// Those that are Flux Kustomizations or sources.
    pub flux_objects: Vec<Value>,
    /// The Secrets that are local configuration. They are in the files, though not in the output.
    pub local_secrets: Vec<Value>,
    /// The children that were parents themselves, and so are gone.
    pub nested_parents: Vec<Value>,
}

impl Children {
    fn with_text(children: Vec<Child<'_>>) -> (Children, String) {
        let mut summary = Children::default();
        for child in &children {
            if !k8s::is_local_config(&child.value) {
                summary.applied += 1;
            } else if child.value["kind"].text() == "Secret" {
                summary.local_secrets.push(child.value.clone());
            }
            if shapes_the_graph(&child.value) {
                summary.flux_objects.push(child.value.clone());
            }
            for nested in child.lineage.chain().filter(|lineage| lineage.above.is_some()) {
                if !summary.nested_parents.contains(&nested.given) {
                    summary.nested_parents.push(nested.given.clone());
                }
            }
        }
        (summary, yaml::emit_all(children.into_iter().map(|child| child.value), Layout::Document))
    }
}

/// The result of one run over a cluster.
pub struct Expansion {
    pub session: Session,
    /// If this is an error, the rest is incomplete, and serves only to find further Kustomizations and errors.
    pub verdict: Result<Checked<Vec<Ledger>>, Errors>,
    /// Each parent that did not fail. One that is left for the cluster has no children.
    parents: HashMap<ObjectId, Option<Arc<Children>>>,
    /// The new content of each file that has changed.
    contents: HashMap<Arc<str>, Arc<Vec<u8>>>,
}

/// What takes an object's place in its file. `None` leaves the object as it is.
type Replacement = Option<Arc<String>>;

impl Expansion {
    /// If `expands` is false, the run only accounts for the objects.
    pub fn run(
        title: &str,
        reached: &[Reached],
        files: Vec<FileEntry>,
        settings: &Settings,
        expands: bool,
    ) -> Expansion {
        let mut inputs = Inputs { files, ..Inputs::new(title, HostPolicy::Hydrate, Vec::new()) };
        inputs.items = reached.iter().map(|reached| reached.to_item(expands)).collect();
        let session = Session::prepare(inputs, settings, &Disk);
        let mut attempt = session.run(|_, children| {
            let (summary, text) = Children::with_text(children);
            (Arc::new(summary), Arc::new(text))
        });

        let mut parents = HashMap::new();
        let mut replacements: HashMap<ObjectId, (Replacement, &Reached)> = HashMap::with_capacity(reached.len());
        let mut conflicts = Diagnostics::default();
        let mut pieces = attempt.pieces().iter().peekable();
        for (reached, item) in reached.iter().zip(session.items()) {
            let id = reached.resource().id();
            let is_of_item = |piece: &&Piece<'_, _>| match piece {
                Piece::Object { object, .. } | Piece::Children { parent: object, .. } => {
                    std::ptr::eq(*object, &item.object)
                }
            };
            let replacement = match pieces.next_if(is_of_item) {
                Some(Piece::Children { children: (summary, text), .. }) => {
                    parents.insert(id.clone(), Some(summary.clone()));
                    Some(text.clone())
                }
                Some(Piece::Object { category: Category::LeftForCluster, .. }) => {
                    parents.insert(id.clone(), None);
                    None
                }
                Some(Piece::Object { .. }) => None,
                // The parent has failed, so the verdict is an error.
                None if session.definition_of(&item.object).is_some() => continue,
                // The ledger says why the object was consumed.
                None => Some(Arc::default()),
            };
            let (first, first_route) = replacements.entry(id).or_insert((replacement.clone(), reached));
            if *first != replacement {
                conflicts.push(depends_on_route(first_route, reached));
            }
        }
        attempt.report(conflicts);
        let verdict = attempt.finish().map(|checked| checked.map(|output| output.ledgers().to_vec()));
        Expansion { verdict, parents, contents: splice_all(replacements), session }
    }

    /// Whether the run has found out what becomes of a parent.
    pub fn has_settled(&self, parent: &Resource) -> bool {
        self.parents.contains_key(&parent.id())
    }

    /// Returns `None` if the object is not a parent that has been expanded.
    pub fn children_of(&self, resource: &Resource) -> Option<&Children> {
        self.parents.get(&resource.id())?.as_deref()
    }

    pub fn all_children(&self) -> impl Iterator<Item = &Children> {
        self.parents.values().filter_map(Option::as_deref)
    }

    /// Returns a file as it is in the hydrated tree.
    pub fn entry_of(&self, file: &File) -> Entry {
        match self.contents.get(&file.path) {
            Some(content) => Entry::new(file.entry.mode, content.clone()),
            None => file.to_entry(),
        }
    }

    /// Returns the objects of a file as it is in the hydrated tree.
    pub fn objects_of(&self, file: &File) -> Vec<Object> {
        let source =
            self.contents.get(&file.path).map(|content| SourceText::decode(file.name(), None, content.to_vec()));
        match source {
            Some(Ok(source)) => manifest::load_from_host(&source, &mut Diagnostics::default()),
            // Hydrated content is valid text, since it is made from a file that was read.
            Some(Err(_)) | None => file.manifest().objects.clone(),
        }
    }
}

fn splice_all(replacements: HashMap<ObjectId, (Replacement, &Reached)>) -> HashMap<Arc<str>, Arc<Vec<u8>>> {
    type TextsByPosition = BTreeMap<usize, Arc<String>>;
    let mut by_file: HashMap<Arc<str>, (&File, TextsByPosition)> = HashMap::new();
    for ((path, index), (replacement, reached)) in replacements {
        if let Some(text) = replacement {
            by_file.entry(path).or_insert((&reached.resource().file, BTreeMap::new())).1.insert(index, text);
        }
    }
    let mut contents = HashMap::with_capacity(by_file.len());
    for (path, (file, texts)) in by_file {
        if let Ok(saved) = file.content() {
            let texts = texts.iter().map(|(index, text)| (*index, text.as_str())).collect();
            contents.insert(path, Arc::new(file.manifest().splice(saved, &texts)));
        }
    }
    contents
}

fn depends_on_route(first: &Reached, second: &Reached) -> Diagnostic {
    let object = first.resource().object();
    let message = format!("its children depend on its namespace, but {} and {}", first.route(), second.route());
    let mut error = Diagnostic::error(message).about(object).at(Site::name_of(object));
    for (reason, reached) in [("one route", first), ("the other route", second)] {
        if let Some(site) = reached.build.kustomization.site(&crate::data::value::FieldPath::of(&["path"])) {
            error = error.also(reason, site);
        }
    }
    error.hint("a file holds one set of children: give each namespace its own copy of the parent")
}
