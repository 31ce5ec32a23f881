//! Notes the Secrets that the look-ups of one parent find.

use std::sync::{Mutex, PoisonError};

use crate::data::value::Value;
use crate::engine::{Cluster, NoAnswer, Query};
use crate::k8s::{Identity, Scope, secret};

pub struct Recording<'c> {
    cluster: &'c dyn Cluster,
    found: Mutex<Vec<Value>>,
}

impl<'c> Recording<'c> {
    pub fn of(cluster: &'c dyn Cluster) -> Recording<'c> {
        Recording { cluster, found: Mutex::default() }
    }

    pub fn secrets(&self) -> Vec<Value> {
        self.found.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}

impl Cluster for Recording<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.cluster.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.cluster.apply_custom_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        let objects = self.cluster.find(query)?;
        let secrets = objects.iter().filter(|object| secret::is_secret(object)).cloned();
        self.found.lock().unwrap_or_else(PoisonError::into_inner).extend(secrets);
        Ok(objects)
    }

    fn related(&self) -> Value {
        self.cluster.related()
    }

    fn controller(&self) -> Value {
        self.cluster.controller()
    }

    fn may_have_children(&self) -> bool {
        self.cluster.may_have_children()
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        self.cluster.observed(child)
    }
}
