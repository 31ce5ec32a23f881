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
use crate::diagnostic::Diagnostics;
use crate::expand::{Ledger, Session};
use crate::host::flux::FluxKustomization;
use crate::host::render::{SchemaFolders, Schemas, Unit};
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
    /// It is the old side of a `diff`, which takes as much of it as can be worked out.
    Salvaged,
}

impl Purpose {
    pub fn is_delivered(self) -> bool {
        matches!(self, Purpose::Current | Purpose::Rendered)
    }
}

/// It exists only if every parent has expanded and no mistake was found, unless it is [`Purpose::Salvaged`].
pub struct Cluster {
    pub repository: Repository,
    pub folder: String,
    /// The name, version and digest of each vendored package that was used.
    pub packages: Vec<String>,
    /// The ResourceSets whose Kustomizations are not followed.
    pub resource_sets: Vec<Object>,
    /// The errors that a salvaged cluster has in spite of being there.
    pub errors: Diagnostics,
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

    /// Returns an object that a folder's function was given, as it stands in its file.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        self.function_units().into_iter().find_map(|unit| unit.sources.source_of(object))
    }

    /// Returns the files that are made unbuildable, because they hold a parent and no route reaches them.
    pub fn unreached(&self) -> &BTreeSet<String> {
        &self.tree.unreached
    }

    pub fn schemas<'a>(&'a self, folders: Option<&'a SchemaFolders>) -> Schemas<'a> {
        Schemas { catalogs: self.sessions().into_iter().map(|session| session.catalog.as_ref()).collect(), folders }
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
        assert!(self.errors.is_empty(), "a salvaged cluster is incomplete, and must never be written");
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
