//! A cluster: all that Flux reaches from one folder, with children in their parents' place.

use std::collections::{BTreeSet, HashSet};
use std::sync::{Arc, OnceLock};

use super::build::Build;
use super::graph::Graph;
use super::items::document_id;
use super::repository::Repository;
use super::rounds::Expansion;
use super::tree::HydratedTree;
use super::view::IGNORE_FILE;
use crate::app::io::tree::{Entries, Format};
use crate::app::project::kustomize::Kustomize;
use crate::data::value::Value;
use crate::expand::{Ledger, Session};
use crate::host::flux::FluxKustomization;
use crate::host::render::Unit;
use crate::k8s::Object;

/// Why a cluster is read.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// It is to be delivered, so its mistakes count.
    Current,
    /// The same holds, and all its Kustomizations will be built, so the policies can read those builds.
    Rendered,
    /// It is only compared with, so a mistake that leaves its objects known does not count.
    Earlier,
}

/// It exists only if every parent has expanded and no mistake was found.
pub struct Cluster {
    pub repository: Repository,
    pub folder: String,
    /// The name, version and digest of each vendored package that was used.
    pub packages: Vec<String>,
    /// The ResourceSets whose Kustomizations are not followed.
    pub resource_sets: Vec<Object>,
    pub(super) purpose: Purpose,
    pub(super) graph: Graph,
    pub(super) session: Session,
    pub(super) expansion: Expansion,
    pub(super) tree: HydratedTree,
    pub(super) kustomize: Kustomize,
    /// What Flux will apply for each node. It is worked out when it is first needed.
    pub(super) units: Vec<OnceLock<Unit>>,
}

impl Cluster {
    pub fn session(&self) -> &Session {
        &self.session
    }

    /// Returns the Kustomizations whose source is not this repository.
    pub fn not_followed(&self) -> &[FluxKustomization] {
        &self.graph.not_followed
    }

    pub fn ledgers(&self) -> Vec<Ledger> {
        let of_functions = self.function_units().into_iter().flat_map(|unit| &unit.call_ledgers);
        of_functions.chain(&self.expansion.ledgers).cloned().collect()
    }

    pub(super) fn function_units(&self) -> Vec<&Unit> {
        function_units(&self.graph)
    }

    /// Returns the cluster's own run, and those of the folders that name a function.
    pub fn sessions(&self) -> Vec<&Session> {
        sessions(&self.graph, &self.session)
    }

    /// Returns the files that are made unbuildable, because they hold a parent and no route reaches them.
    pub fn unreached(&self) -> &BTreeSet<String> {
        &self.tree.unreached
    }

    /// Returns the schema of an object's kind, if a definition or a CRD gives it.
    pub fn openapi_of(&self, object: &Value) -> Option<Value> {
        crate::host::render::openapi_of([self.session().catalog.as_ref()].into_iter(), object)
    }

    pub fn kustomizations(&self) -> usize {
        self.graph.nodes.len()
    }

    /// Returns how many parents have given way to their children, apart from those that a function expanded.
    pub fn expanded_parents(&self) -> usize {
        let expanded = self.expansion.fates.iter().filter(|(_, _, children)| children.is_some());
        let documents = expanded.map(|(source, ..)| document_id(&self.graph.nodes[source.node].build, source.position));
        documents.collect::<HashSet<_>>().len()
    }

    pub fn format(&self) -> Format {
        Format::Hydrated { cluster: self.folder.clone() }
    }

    /// Returns the files of the hydrated tree.
    pub fn entries(&self) -> Entries {
        let files = self.repository.files.iter().chain(&self.tree.changed);
        files.map(|(path, file)| (path.clone(), file.to_entry())).collect()
    }

    /// Returns the paths in the repository of the files that Flux needs.
    pub fn files_in_use(&self) -> HashSet<&str> {
        let mut paths: HashSet<&str> = self.graph.builds().flat_map(Build::files).map(|file| &*file.path).collect();
        paths.extend(self.repository.files.keys().map(String::as_str).filter(|path| path.ends_with(IGNORE_FILE)));
        paths
    }
}

/// Returns the builds of the folders that name a function, each once.
pub(super) fn function_units(graph: &Graph) -> Vec<&Unit> {
    let mut seen = HashSet::new();
    let all = graph.builds().flat_map(|build| &build.function_units);
    all.filter(|unit| seen.insert(Arc::as_ptr(unit))).map(|unit| &**unit).collect()
}

pub(super) fn sessions<'c>(graph: &'c Graph, own: &'c Session) -> Vec<&'c Session> {
    [own].into_iter().chain(function_units(graph).into_iter().flat_map(|unit| &unit.calls)).collect()
}
