//! What every step of one hydration works with.

use super::kept;
use super::repository::Repository;
use crate::app::project::kustomize::Kustomize;
use crate::expand::{Session, is_support};
use crate::k8s::Object;

#[derive(Clone, Copy)]
pub struct Context<'a> {
    pub repository: &'a Repository,
    pub cluster_folder: &'a str,
    /// A session with the cluster's config and definitions, and no objects.
    pub definitions: &'a Session,
    /// Is false if nothing is a parent, because the cluster has no config or has been hydrated already.
    pub expands: bool,
    pub kustomize: &'a Kustomize,
}

impl Context<'_> {
    /// Whether an object is of a defined kind, which may be a live one.
    pub fn is_parent(&self, object: &Object) -> bool {
        self.expands
            && self.definitions.definition_of(object).is_some()
            && !is_support(object)
            && !kept::is_marked(object)
    }

    /// Whether an object is a parent that is to give way to its children here.
    pub fn is_build_time_parent(&self, object: &Object) -> bool {
        self.is_parent(object) && self.definitions.expands_kind_of(object)
    }
}
