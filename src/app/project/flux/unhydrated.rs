//! Finds where the sources of a cluster keep its parents from being expanded in time.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::build::Build;
use super::graph::Graph;
use super::repository::Repository;
use crate::api::definition::Mode;
use crate::app::io::files::{self, Purpose, tidy};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::Session;
use crate::k8s::Object;

pub fn check(repository: &Repository, graph: &Graph, session: &Session) -> Diagnostics {
    let mut diagnostics = parents(graph, session);
    diagnostics.extend(dependencies_across_sources(graph));
    if repository.known_as.is_empty() {
        diagnostics.extend(hidden_from_sidecar(repository, graph, session));
    }
    diagnostics
}

/// Reports the parents that Flux would get through a source that is not hydrated.
fn parents(graph: &Graph, session: &Session) -> Diagnostics {
    let mut diagnostics = Diagnostics::default();
    for (node, reason) in &graph.unhydrated {
        let hint = "give the Kustomization the sidecar's ExternalArtifact as its source";
        let build = &graph.nodes[*node].build;
        let flux = &build.kustomization;
        if let Some(folder) = build.replaced_folders.first() {
            let message = format!("Flux cannot build {folder}, which names a function: {reason}");
            diagnostics.push(flux.error("sourceRef", message).hint(hint));
        } else if let Some(parent) = first_parent(build, session) {
            let message = format!("Flux would get {} unexpanded: {reason}", parent.identity());
            diagnostics.push(flux.error("sourceRef", message).also("the parent", Site::name_of(parent)).hint(hint));
        }
    }
    for (build, reason) in &graph.foreign_copies {
        if let Some(parent) = first_parent(build, session) {
            let flux = &build.kustomization;
            let message = format!("Flux would get {} unexpanded: {} {reason}", parent.identity(), flux.source());
            let error = flux.error("sourceRef", message).also("the parent", Site::name_of(parent));
            diagnostics.push(error.hint("use a hydrated source, or list this one under `flux.sources` if it is one"));
        }
    }
    diagnostics
}

/// A parent of a live kind is meant to reach the cluster as it is, so it does not count.
fn first_parent<'b>(build: &'b Build, session: &Session) -> Option<&'b Object> {
    let is_expanded =
        |object: &&Object| session.definition_of(object).is_some_and(|definition| definition.spec.mode != Mode::Live);
    build.plan.written().map(|(_, object)| object).find(is_expanded)
}

/// Flux waits for the same commit only between Kustomizations of one source.
fn dependencies_across_sources(graph: &Graph) -> Vec<Diagnostic> {
    let mut numbers = HashMap::new();
    for (number, node) in graph.nodes.iter().enumerate() {
        numbers.insert((node.home.as_str(), (node.flux().namespace(), node.flux().name())), number);
    }
    let is_unhydrated = |number: usize| graph.unhydrated.binary_search_by_key(&number, |(node, _)| *node).is_ok();
    let mut warnings = Vec::new();
    for (number, node) in graph.nodes.iter().enumerate() {
        for dependency in node.flux().dependencies() {
            let Some(&other) = numbers.get(&(node.home.as_str(), dependency)) else { continue };
            if is_unhydrated(number) != is_unhydrated(other) {
                let other = graph.nodes[other].flux();
                let message = format!(
                    "it depends on {other}, but does not wait for the same commit, since that one reads {}",
                    other.source()
                );
                let hint = "give both the sidecar's ExternalArtifact as their source";
                warnings.push(node.flux().error("dependsOn", message).hint(hint).into_warning());
            }
        }
    }
    warnings
}

/// The sidecar has only the files of its source's artifact.
fn hidden_from_sidecar(repository: &Repository, graph: &Graph, session: &Session) -> Vec<Diagnostic> {
    let (Some(config), false) = (&session.config_object, graph.sidecar_sources.is_empty()) else { return Vec::new() };
    let mut needed: Vec<PathBuf> = config.file().map(Path::to_owned).into_iter().collect();
    for path in &session.library_paths {
        needed.extend(files::list(path, Purpose::Definitions, &mut Diagnostics::default()).files);
    }
    let absolute = |path: &Path| std::path::absolute(path).map(|path| tidy(&path)).unwrap_or_default();
    let root = absolute(repository.root.as_deref().unwrap_or(Path::new(".")));
    let needed: Vec<String> =
        needed.iter().filter_map(|path| Some(absolute(path).strip_prefix(&root).ok()?.to_str()?.to_owned())).collect();

    let mut errors = Vec::new();
    for (source, view) in &graph.sidecar_sources {
        if let Some(path) = needed.iter().find(|path| !view.files.contains_key(*path)) {
            let message = format!("the sidecar needs {}, which is not in {source}", repository.name_of(path));
            let hint = match repository.why_unseen(path) {
                Some(reason) if view.has_repository_paths => reason,
                _ => "look at the `copy` rules of its ArtifactGenerator".to_owned(),
            };
            errors.push(Diagnostic::error(message).about(config).at(Site::name_of(config)).hint(hint));
        }
    }
    errors
}
