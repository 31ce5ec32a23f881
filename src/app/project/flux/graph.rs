//! The Flux Kustomizations that are reached from a cluster folder.

use std::sync::Arc;

use super::build::Build;
use super::reduced_build::Member;
use super::view::View;
use crate::app::project::kustomization::Route;
use crate::data::value::Str;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::flux::{FluxKustomization, SourceRef, Variables};
use crate::k8s::Identity;

#[derive(Default)]
pub struct Graph {
    /// Each comes after the one that applies it.
    pub nodes: Vec<Node>,
    /// The Kustomizations whose source is not this repository.
    pub not_followed: Vec<FluxKustomization>,
    /// The nodes whose source is sure not to be hydrated, each with the reason.
    pub unhydrated: Vec<(usize, String)>,
    /// The builds of Kustomizations that are not followed though their source holds this repository, each with the way.
    pub foreign_copies: Vec<(Build, &'static str)>,
    /// The nodes that stand for the folders of the config's `flux.paths`.
    pub listed: Vec<usize>,
    /// The sources that a sidecar hydrates for this cluster folder.
    pub sidecar_sources: Vec<(SourceRef, Arc<View>)>,
    /// The objects that Flux Operator makes of a FluxInstance.
    pub made_by_operator: Vec<Identity>,
    pub diagnostics: Diagnostics,
}

/// One Flux Kustomization.
pub struct Node {
    pub build: Arc<Build>,
    /// The node that applies the Kustomization.
    pub applier: Option<usize>,
    /// The Kustomization among the applier's objects, unless a remote base or Flux Operator makes it.
    pub member: Option<Member>,
    /// The cluster that the Kustomization is in. It is empty for the one that the cluster folder belongs to.
    pub home: Str,
    /// The cluster that it applies its objects to, which is another if it has a `kubeConfig`.
    pub cluster: Str,
    pub variables: Variables,
}

impl Node {
    pub fn flux(&self) -> &FluxKustomization {
        &self.build.kustomization
    }

    /// Two objects of one name are the same to a cluster only if their routes agree in this.
    pub fn name_scope(&self, route: &Route) -> Str {
        let (prefix, suffix) = route.whole_affixes();
        if route.affixes.is_empty() {
            self.cluster.clone()
        } else {
            format!("{} {prefix} {suffix}", self.cluster).into()
        }
    }
}

impl Graph {
    /// Returns a node and each one that leads to it, the nearest first.
    pub fn chain(&self, node: usize) -> impl Iterator<Item = &Node> {
        std::iter::successors(Some(&self.nodes[node]), |node| Some(&self.nodes[node.applier?]))
    }

    pub fn builds(&self) -> impl Iterator<Item = &Build> {
        self.nodes.iter().map(|node| &*node.build)
    }
}

/// Returns the cluster that a Kustomization in `home` applies its objects to.
pub fn target_cluster(flux: &FluxKustomization, home: &str) -> Str {
    match flux.spec().get("kubeConfig") {
        Some(reference) => format!("{home} {} {}", flux.namespace(), reference.sorted()).into(),
        None => home.into(),
    }
}

/// `cycle` ends with the Kustomization that it starts with. Each one `relates` to the next through `field`.
pub fn cycle_error<'k>(cycle: impl Iterator<Item = &'k FluxKustomization>, field: &str, relates: &str) -> Diagnostic {
    let cycle: Vec<&FluxKustomization> = cycle.collect();
    let names: Vec<String> = cycle.iter().map(|member| format!("{}/{}", member.namespace(), member.name())).collect();
    let message = format!("is in a cycle of Kustomizations, where each {relates} the next: {}", names.join(" -> "));
    cycle[cycle.len() - 2].error(field, message)
}
