//! Finds the parents that Flux would reach through a source that is not hydrated, where it could not apply them.

use std::sync::Arc;

use super::Cluster;
use super::build::{self, Build};
use super::graph::Graph;
use super::repository::Files;
use super::sources::{Sources, View};
use crate::api::definition::Mode;
use crate::diagnostic::{Diagnostics, Site};
use crate::host::flux::FluxKustomization;
use crate::k8s::Object;

/// The Kustomizations that may bypass the hydrated tree.
#[derive(Default)]
pub struct Routes {
    /// These are followed, but their source is sure not to be hydrated, for the given reason.
    unhydrated: Vec<(Arc<Build>, String)>,
    /// These are not followed, but their source has the URL of this repository.
    same_url: Vec<(FluxKustomization, Arc<View>)>,
}

impl Routes {
    pub fn find(graph: &Graph, sources: &Sources<'_>, cluster_folder: &str) -> Routes {
        let mut routes = Routes::default();
        for build in &graph.builds {
            if let Some(reason) = sources.why_not_hydrated(&build.kustomization.source(), cluster_folder) {
                routes.unhydrated.push((build.clone(), reason));
            }
        }
        for kustomization in &graph.not_followed {
            if let Some(view) = sources.view_by_url(&kustomization.source()) {
                routes.same_url.push((kustomization.clone(), view));
            }
        }
        routes
    }
}

impl Cluster {
    pub fn unhydrated_parents(&self) -> Diagnostics {
        let mut diagnostics = Diagnostics::default();
        for (build, reason) in &self.routes.unhydrated {
            let hint = "give the Kustomization the sidecar's ExternalArtifact as its source";
            let flux = &build.kustomization;
            if let Some(folder) = build.replaced_folders.first() {
                let message = format!("Flux cannot build {folder}, which names a function: {reason}");
                diagnostics.push(flux.error("sourceRef", message).hint(hint));
            } else if let Some(parent) = self.first_parent(build) {
                let message = format!("Flux would get {} unexpanded: {reason}", parent.identity());
                diagnostics.push(flux.error("sourceRef", message).also("the parent", Site::name_of(parent)).hint(hint));
            }
        }
        for (flux, view) in &self.routes.same_url {
            let build = build::read(flux, &self.repository, view, &Files::new());
            if let Some(parent) = self.first_parent(&build) {
                let message = format!(
                    "Flux may get {} unexpanded: {} has the URL of this repository, but is not hydrated",
                    parent.identity(),
                    flux.source()
                );
                let warning = flux.error("sourceRef", message).also("the parent", Site::name_of(parent));
                let hint = "use a hydrated source, or list this one under `flux.sources` if it is one";
                diagnostics.push(warning.hint(hint).into_warning());
            }
        }
        diagnostics
    }

    /// A parent of a live kind is meant to reach the cluster as it is, so it does not count.
    fn first_parent<'b>(&self, build: &'b Build) -> Option<&'b Object> {
        let is_expanded = |object: &&Object| {
            self.session().definition_of(object).is_some_and(|definition| definition.spec.mode != Mode::Live)
        };
        build.resources.iter().map(|resource| resource.object()).find(is_expanded)
    }
}
