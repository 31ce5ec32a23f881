//! What an engine is given for one parent, and what it gives back.

pub mod meter;
mod phase;
pub mod starlark;
pub mod template;

use std::collections::{BTreeMap, BTreeSet};

pub use phase::{Live, Phase};

use crate::api::config::Limits;
use crate::api::definition::KindRef;
use crate::data::value::{FieldPath, Map, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError};
use crate::k8s::{Identity, Object, Scope, Selector, group_of};
use crate::lang::cel::Budget;

/// What is known of the cluster: at build time, only what the input says.
pub trait Cluster: Sync {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope>;

    /// The objects that match, in order of namespace and name. `None` if that is not known.
    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>>;

    /// What customize asked for, which a ported hook gets whole.
    fn related(&self) -> &[Value] {
        &[]
    }

    /// False saves asking for each.
    fn may_have_children(&self) -> bool {
        true
    }

    /// A child as the cluster has it.
    fn observed(&self, child: &Identity) -> Option<Value>;
}

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    /// `None` searches all namespaces.
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub selector: Option<&'a Selector>,
}

pub struct Request<'a> {
    /// Defaulted and valid, with the text that the user wrote.
    pub parent: &'a Object,
    pub values: &'a Value,
    pub cluster: &'a dyn Cluster,
    pub phase: Phase<'a>,
    pub limits: &'a Limits,
    /// Shared by a parent and the parents nested under it.
    pub budget: &'a Budget,
}

/// The part of a definition that made a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChildOrigin {
    /// An entry of `resources`; in a collection, with the child's position and the collection's size.
    Resource {
        index: usize,
        member: Option<(usize, usize)>,
    },
    Script,
}

#[derive(Default)]
pub struct Outcome {
    pub children: Vec<(Value, ChildOrigin)>,
    pub diagnostics: Diagnostics,
    /// One for each field that needs what only a cluster knows. Its child is not among `children`.
    pub blocked: Vec<Diagnostic>,
    /// The list items that `omit()` removed from each child's template, as paths in the definition.
    pub omitted: BTreeMap<ChildOrigin, BTreeSet<FieldPath>>,
    /// The rest is filled in only for a live request.
    pub status: Value,
    /// What does not yet meet its `readyWhen`.
    pub unready: Vec<String>,
    pub resync_after: Option<f64>,
    /// The parent is being finalized, and is not done.
    pub holds_finalizer: bool,
}

impl Request<'_> {
    pub fn namespace(&self) -> &str {
        self.parent.value["metadata"]["namespace"].text()
    }

    pub fn is_cluster_scoped(&self) -> bool {
        self.cluster.scope(self.parent.group(), self.parent.kind()) == Some(Scope::Cluster)
    }

    /// Gives a namespaced child its parent's namespace, unless it names its own.
    pub fn place(&self, child: &mut Value) -> Result<(), FieldError> {
        let scope = self.cluster.scope(group_of(child["apiVersion"].text()), child["kind"].text());
        let Some(metadata) = child.get_mut("metadata").and_then(Value::as_map_mut) else { return Ok(()) };
        if metadata.get("namespace").is_some_and(|own| own.is_null() || own.as_str() == Some("")) {
            metadata.remove("namespace");
        }
        let fail = |message| FieldError::new(FieldPath::of(&["metadata", "namespace"]), message);

        match (scope, metadata.get("namespace").is_some(), self.namespace()) {
            (Some(Scope::Cluster), true, _) => {
                return Err(fail("must not be set, since the kind is cluster-scoped").hint("remove it"));
            }
            (Some(Scope::Namespaced), false, "") if self.is_cluster_scoped() => {
                return Err(fail("must be set, since the parent is cluster-scoped and has no namespace to give"));
            }
            (Some(Scope::Cluster), ..) | (_, true, _) | (_, _, "") => {}
            (_, false, _) => {
                let after_name = metadata.position("name").map_or(0, |at| at + 1);
                metadata
                    .entries_mut()
                    .insert(after_name, ("namespace".into(), self.parent.value["metadata"]["namespace"].clone()));
            }
        }
        Ok(())
    }
}

/// Objects as Metacontroller sends them: by `Kind.apiVersion`, with every one of `kinds` present,
/// then by name, or under a cluster-scoped parent by `namespace/name`.
pub fn by_kind_and_name(kinds: &[KindRef], objects: &[Value], with_namespace: bool) -> Value {
    let mut grouped = Value::from(Map::new());
    kinds.iter().for_each(|kind| _ = grouped.map_at(&[&format!("{}.{}", kind.kind, kind.api_version)]));
    for object in objects {
        let Identity { namespace, kind, name, .. } = Identity::of(object);
        let key = if with_namespace && !namespace.is_empty() { format!("{namespace}/{name}") } else { name.into() };
        grouped.map_at(&[&format!("{kind}.{}", object["apiVersion"].text())]).insert(&key, object.clone());
    }
    grouped
}
