//! What an engine is given for one parent, and what it gives back.

pub mod meter;
mod phase;
mod reads;
pub mod starlark;
pub mod template;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub use phase::{Live, Phase};
pub use reads::{Argument, ReadSite};

use crate::api::config::Limits;
use crate::data::value::{FieldPath, Map, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Site};
use crate::k8s::{Identity, Object, Scope, Selector, group_of};
use crate::lang::cel::Budget;

/// What is known of the cluster. At build time that is only what the input says.
pub trait Cluster: Sync {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope>;

    /// Fills in the defaults of a custom kind, if its schema is known.
    fn apply_custom_defaults(&self, _object: &mut Value) {}

    /// Returns the objects that match, in order of namespace and name.
    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer>;

    /// Returns the `related` of a ported hook's request.
    fn related(&self) -> Value {
        Map::new().into()
    }

    /// Returns the `controller` of a ported hook's request.
    fn controller(&self) -> Value {
        Map::new().into()
    }

    /// Returns false if no child has been observed, so that callers can skip the look-ups.
    fn may_have_children(&self) -> bool {
        true
    }

    /// Returns a child as the cluster has it.
    fn observed(&self, child: &Identity) -> Option<Value>;
}

/// Why a look-up has no result, not even an empty one.
#[derive(Debug)]
pub enum NoAnswer {
    /// The objects are not known yet.
    Unknown,
    /// Any result could be wrong, for this reason.
    Refused(String),
}

pub const NAMESPACE_HINT: &str = "give the parent a namespace, or set `defaultNamespace` in the ExpandConfig; \
                                  kustomize's `namespace` comes too late if the function is in a Component or a base";

#[derive(Clone, Copy, Debug)]
pub struct Query<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
    /// With `None`, all namespaces are searched.
    pub namespace: Option<&'a str>,
    pub name: Option<&'a str>,
    pub selector: Option<&'a Selector>,
}

pub struct Request<'a> {
    /// The parent is defaulted and valid. It keeps the text that the user wrote, for errors to point at.
    pub parent: &'a Object,
    pub values: &'a Value,
    pub cluster: &'a dyn Cluster,
    pub phase: Phase<'a>,
    pub limits: &'a Limits,
    /// A parent shares its budget with the parents nested under it.
    pub budget: &'a Budget,
}

/// The part of a definition that made a child.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum ChildOrigin {
    /// An entry of `resources`. In a collection, `member` is the child's position and the collection's size.
    Resource { index: usize, member: Option<(usize, usize)> },
    /// The position of the child among those that a script has given.
    Script(usize),
}

/// One reason for which a resource of a template may be left out.
#[derive(Debug)]
pub struct Skip {
    pub id: String,
    pub reason: String,
    pub site: Site,
}

#[derive(Default)]
pub struct Outcome {
    pub children: Vec<(Value, ChildOrigin)>,
    pub diagnostics: Diagnostics,
    /// Each field that needs data which this phase lacks, worded for the phase. Its child is not among `children`.
    pub blocked: Vec<Diagnostic>,
    pub skipped: Vec<Arc<Skip>>,
    /// The list items that `omit()` removed from each child's template, as paths in the definition.
    pub omitted: BTreeMap<ChildOrigin, BTreeSet<FieldPath>>,
    /// The call of a script that made the children.
    pub replay: Option<starlark::Replay>,
    /// After a trial run, the look-ups that it could not get to.
    pub missed_reads: Vec<ReadSite>,
    /// The parent's status. This and the fields below are set only in a phase that reports status.
    pub status: Value,
    /// The resources that do not yet meet their `readyWhen`.
    pub unready: Vec<String>,
    pub resync_after: Option<f64>,
    /// Whether the parent is being finalized, and is not done.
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
    pub fn set_namespace(&self, child: &mut Value) -> Result<(), FieldError> {
        let scope = self.cluster.scope(group_of(child["apiVersion"].text()), child["kind"].text());
        let Some(metadata) = child.get_mut("metadata").and_then(Value::as_map_mut) else { return Ok(()) };
        if metadata.get("namespace").is_some_and(|namespace| namespace.is_null() || namespace.as_str() == Some("")) {
            metadata.remove("namespace");
        }
        let error = |message| FieldError::new(FieldPath::of(&["metadata", "namespace"]), message);

        if metadata.get("namespace").is_some() {
            if scope == Some(Scope::Cluster) {
                return Err(error("must not be set, since the kind is cluster-scoped").hint("remove it"));
            }
        } else if self.namespace().is_empty() {
            if scope == Some(Scope::Namespaced) && self.is_cluster_scoped() {
                return Err(error("must be set, since the parent is cluster-scoped and has no namespace to give"));
            }
        } else if scope != Some(Scope::Cluster) {
            let after_name = metadata.position("name").map_or(0, |position| position + 1);
            let namespace = self.parent.value["metadata"]["namespace"].clone();
            metadata.entries_mut().insert(after_name, ("namespace".into(), namespace));
        }
        Ok(())
    }
}

/// Groups objects as Metacontroller does, by `Kind.apiVersion`. Each of `groups` is there even if it is empty.
///
/// In its group an object goes by its name, or by `namespace/name` if it is outside its parent's namespace.
pub fn by_kind_and_name<'a>(
    groups: impl Iterator<Item = String>,
    objects: impl Iterator<Item = &'a Value>,
    parent: &Value,
) -> Value {
    let mut grouped = Value::from(Map::new());
    for group in groups {
        grouped.map_at(&[&group]);
    }
    for object in objects {
        let Identity { namespace, kind, name, .. } = Identity::of(object);
        let is_beside_parent = namespace.is_empty() || namespace == parent["metadata"]["namespace"].text();
        let key = if is_beside_parent { name.into() } else { format!("{namespace}/{name}") };
        grouped.map_at(&[&format!("{kind}.{}", object["apiVersion"].text())]).insert(&key, object.clone());
    }
    grouped
}
