//! Finds the parents that no route reaches, and the Kustomizations that may lead Flux to them all the same.

use std::collections::{BTreeSet, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::graph::Graph;
use super::kept;
use super::repository::Repository;
use crate::api::definition::Mode;
use crate::app::io::files::{has_manifest_extension, is_kustomization_file};
use crate::app::io::tree::Mode as FileMode;
use crate::app::project::file::File;
use crate::app::project::kustomization::{Strictness, read_file};
use crate::app::project::progress;
use crate::diagnostic::{Diagnostic, Site};
use crate::expand::definition::Match;
use crate::expand::{Session, is_support};
use crate::host::flux::{folder_of, is_flux_kustomization, join};
use crate::k8s::Object;

/// Returns the files that hold a build-time parent of one of `sessions`, and that no build reads.
pub fn files(repository: &Repository, graph: &Graph, sessions: &[&Session]) -> Vec<Arc<File>> {
    let read: HashSet<&str> =
        graph.builds().flat_map(|build| build.plan.files()).map(|input| &*input.file.path).collect();
    let mut candidates = BTreeSet::new();
    for (path, file) in repository.files.iter().filter(|(path, _)| !read.contains(path.as_str())) {
        if !is_kustomization_file(Path::new(path)) {
            candidates.extend(has_manifest_extension(Path::new(path)).then(|| path.clone()));
        } else if let Ok((kustomization, _)) = read_file(file, Strictness::Flux) {
            // A kustomization may list a file of any name.
            let entries = kustomization.value["resources"].items();
            candidates.extend(entries.iter().filter_map(|entry| join(folder_of(path), entry.text())));
        }
    }
    candidates.retain(|path| !read.contains(path.as_str()));
    let files = candidates.iter().filter_map(|path| repository.files.get(path));
    let files: Vec<&Arc<File>> = files.filter(|file| file.entry.mode != FileMode::Link).collect();
    let holds_parent = progress::map("other files", &files, |file| {
        // A copy is parsed, so that the objects of a file without a parent do not stay in memory.
        let copy = File::new(&file.path, file.entry.clone());
        copy.manifest().objects.iter().any(|object| sessions.iter().any(|session| is_parent(object, session)))
    });
    files.into_iter().zip(holds_parent).filter(|(_, holds)| *holds).map(|(file, _)| file.clone()).collect()
}

/// A parent with a misspelt kind counts too.
fn is_parent(object: &Object, session: &Session) -> bool {
    let is_of_build_time = match session.catalog.find(object.api_version(), object.kind()) {
        Match::Defined(definition) => definition.spec.mode == Mode::Build,
        Match::Mistake(_) => true,
        Match::Doubtful(_) | Match::Other => false,
    };
    is_of_build_time && !is_support(object) && !kept::is_marked(object)
}

/// A ResourceSet of Flux Operator that makes Flux Kustomizations, whose paths only the cluster knows.
pub struct ResourceSet {
    pub object: Object,
    /// What each of those paths starts with. It is empty for a path that could be any.
    path_starts: Vec<String>,
}

impl ResourceSet {
    /// Returns those that the config's `flux.paths` does not account for.
    pub fn all(graph: &Graph, unreached: &BTreeSet<String>) -> Vec<ResourceSet> {
        let listed: Vec<&str> = graph.listed.iter().map(|number| graph.nodes[*number].build.folder.as_str()).collect();
        let written = graph.builds().flat_map(|build| build.plan.written()).map(|(_, object)| object);
        let mut sets: Vec<ResourceSet> = written.filter_map(ResourceSet::of).collect();
        sets.retain(|set| {
            let is_listed = |start: &String| listed.iter().any(|folder| folder.starts_with(start));
            let has_known_paths = set.path_starts.iter().all(|start| !start.is_empty());
            !set.path_starts.iter().all(is_listed) || has_known_paths && set.first_of(unreached).is_some()
        });
        sets
    }

    fn of(object: &Object) -> Option<ResourceSet> {
        if !object.is("fluxcd.controlplane.io", "ResourceSet") {
            return None;
        }
        let spec = &object.value["spec"];
        let mut path_starts = Vec::new();
        for made in spec["resources"].items().iter().filter(|made| is_flux_kustomization(made)) {
            let fixed = made["spec"]["path"].text().split("<<").next().unwrap_or_default();
            path_starts.push(fixed.trim_start_matches("./").trim_start_matches('/').to_owned());
        }
        // A template is no YAML until the operator has filled it in, so this can only be a guess.
        if spec["resourcesTemplate"].text().contains("kustomize.toolkit.fluxcd.io/v1") {
            path_starts.push(String::new());
        }
        if path_starts.is_empty() { None } else { Some(ResourceSet { object: object.clone(), path_starts }) }
    }

    fn first_of<'u>(&self, unreached: &'u BTreeSet<String>) -> Option<&'u String> {
        unreached.iter().find(|path| self.path_starts.iter().any(|start| path.starts_with(start)))
    }

    /// Warns if one of its Kustomizations may meet a file that has been made unbuildable.
    pub fn warning(&self, unreached: &BTreeSet<String>) -> Option<Diagnostic> {
        let file = self.first_of(unreached)?;
        let message = format!("makes Kustomizations that cannot be followed, so Flux could not build {file}");
        let warning = Diagnostic::warning(message).about(&self.object).at(Site::name_of(&self.object));
        Some(warning.hint("list the folders that they apply under `flux.paths` in the cluster's ExpandConfig"))
    }
}
