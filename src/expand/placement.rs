//! What kustomize and Flux will do to an object after the run.
//!
//! A parent is expanded in the namespace that it will end up in. Its children are then written with the namespace
//! that it was written with, so that a patch finds them as it would find a hand-written object in its place.

use super::{Child, Item};
use crate::data::value::Str;
use crate::k8s::{Scope, builtin_scope};

#[derive(Clone, Default, PartialEq)]
pub struct Placement {
    /// The namespace in the object's file, if kustomize will give it another. It is empty if the file has none.
    pub written_namespace: Option<Str>,
    /// Two objects clash only if they agree in this too. It differs where kustomize gives them different prefixes or
    /// suffixes, or Flux sends them to different clusters.
    pub name_scope: Str,
    /// The cluster that Flux sends it to. It is empty for the cluster that Flux runs in, and on other hosts.
    pub cluster: Str,
    /// The number of the Flux Kustomization that builds it.
    pub build: usize,
    /// The object is a parent that a patch deletes, so it has no children.
    pub is_deleted: bool,
}

impl Item {
    /// Lets the run see the object in the namespace that kustomize will give it.
    pub fn move_to(&mut self, namespace: &str) {
        let is_cluster_scoped = builtin_scope(self.object.group(), self.object.kind()) == Some(Scope::Cluster);
        if is_cluster_scoped || self.object.namespace() == namespace {
            return;
        }
        self.placement.written_namespace = Some(self.object.namespace().into());
        self.object.value.map_at(&["metadata"]).insert("namespace", namespace);
    }

    /// Undoes [`Item::move_to`] for the children of this parent that are in its namespace.
    pub(super) fn move_back(&self, children: &mut [Child<'_>]) {
        let Some(written) = &self.placement.written_namespace else { return };
        for child in children {
            if child.value["metadata"]["namespace"].text() != self.object.namespace() {
                continue;
            }
            let metadata = child.value.map_at(&["metadata"]);
            if written.is_empty() {
                metadata.remove("namespace");
            } else {
                metadata.insert("namespace", written.as_str());
            }
        }
    }
}
