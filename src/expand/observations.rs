//! Finds out whether a definition really reads cluster data from an input object that has a child's identity.
//!
//! A `status` or a `uid` proves nothing, since generated manifests often have an empty one. So the parent is expanded
//! again with the object hidden. If its children stay the same, nothing was read, and the two objects clash.

use std::collections::HashSet;
use std::sync::{Mutex, PoisonError};

use super::{Child, ParentExpander, Session};
use crate::data::value::Value;
use crate::engine::{Cluster, NoAnswer, Query};
use crate::expand::definition::Definition;
use crate::k8s::{Identity, Object, Scope};

/// Returns those of `candidates` that the children of `parent` depend on. The candidates are tried together, so
/// they should be the counterparts of one resource's children.
pub fn that_are_read(
    session: &Session,
    input: &dyn Cluster,
    parent: &Object,
    definition: &Definition,
    children: &[Child<'_>],
    candidates: HashSet<Identity>,
) -> HashSet<Identity> {
    let expand_with = |cluster: &Watched<'_>| {
        let expander = ParentExpander::at_build_time(&session.catalog, &session.config, cluster);
        expander.expand(parent, definition).outcome.into_children()
    };
    let watched = Watched { input, hidden: HashSet::new(), returned: Mutex::default() };
    expand_with(&watched);
    let mut returned = watched.returned.into_inner().unwrap_or_else(PoisonError::into_inner);
    returned.retain(|identity| candidates.contains(identity));

    let without = Watched { input, hidden: returned, returned: Mutex::default() };
    let is_unchanged = expand_with(&without)
        .is_some_and(|others| others.iter().map(|child| &child.value).eq(children.iter().map(|child| &child.value)));
    if is_unchanged { HashSet::new() } else { without.hidden }
}

/// The input, less some of its objects, with a record of those that it has handed out.
struct Watched<'i> {
    input: &'i dyn Cluster,
    hidden: HashSet<Identity>,
    returned: Mutex<HashSet<Identity>>,
}

impl Watched<'_> {
    fn hand_out(&self, object: Value) -> Option<Value> {
        let identity = Identity::of(&object);
        if self.hidden.contains(&identity) {
            return None;
        }
        self.returned.lock().unwrap_or_else(PoisonError::into_inner).insert(identity);
        Some(object)
    }
}

impl Cluster for Watched<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.input.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.input.apply_custom_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        Ok(self.input.find(query)?.into_iter().filter_map(|object| self.hand_out(object)).collect())
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        self.hand_out(self.input.observed(child)?)
    }
}
