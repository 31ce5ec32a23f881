//! Finds the parents that Flux would reach through a source that is not hydrated, where it could not apply them.

use super::build::Build;
use super::graph::Graph;
use crate::api::definition::Mode;
use crate::diagnostic::{Diagnostics, Site};
use crate::expand::Session;
use crate::k8s::Object;

pub fn parents(graph: &Graph, session: &Session) -> Diagnostics {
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
    for build in &graph.same_url {
        if let Some(parent) = first_parent(build, session) {
            let flux = &build.kustomization;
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
fn first_parent<'b>(build: &'b Build, session: &Session) -> Option<&'b Object> {
    let is_expanded =
        |object: &&Object| session.definition_of(object).is_some_and(|definition| definition.spec.mode != Mode::Live);
    build.plan.written().map(|(_, object)| object).find(is_expanded)
}
