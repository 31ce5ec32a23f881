//! Makes sure that no two objects of a run are the same object to a cluster.

use std::borrow::Cow;
use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use super::lookup::{Input, may_be_observation};
use super::roles::{Entry, Role};
use super::{Category, Child, HostPolicy, Session, observations};
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::engine::ChildOrigin;
use crate::k8s::annotations::PARENT;
use crate::k8s::{Identity, Object, Scope};

/// Something that has an identity.
#[derive(Clone, Copy)]
enum Claim<'c, 'a> {
    /// The input object at this index.
    Input(usize),
    /// A child of the input object at this index.
    Child(usize, &'c Child<'a>),
}

impl Claim<'_, '_> {
    fn index(self) -> usize {
        match self {
            Claim::Input(index) | Claim::Child(index, _) => index,
        }
    }
}

/// Reports each clash. Returns the input objects that are instead an observation or an earlier copy of a child.
///
/// `fingerprints` holds a hash of each child's identity, for each entry. A parent is expanded again for a closer look
/// only if one of its hashes comes twice, so that a run need not keep its children.
pub fn check<'a>(
    session: &'a Session,
    entries: &[Entry<'a>],
    input: &Input<'a, '_>,
    fingerprints: &[&[u64]],
    diagnostics: &mut Diagnostics,
) -> Vec<(usize, Category)> {
    let mut named_inputs = Vec::new();
    for (index, entry) in entries.iter().enumerate() {
        if matches!(entry.role, Role::Other | Role::Parent(_)) && !entry.object.name().is_empty() {
            named_inputs.push((index, Identity::fingerprint(&in_final_namespace(session, entry))));
        }
    }
    let repeated = repeated_fingerprints(&named_inputs, fingerprints);
    if repeated.is_empty() {
        return Vec::new();
    }

    let mut children_by_parent: BTreeMap<usize, Vec<Child<'a>>> = BTreeMap::new();
    for (index, entry) in entries.iter().enumerate() {
        if let Role::Parent(definition) = entry.role
            && fingerprints[index].iter().any(|fingerprint| repeated.contains(fingerprint))
        {
            let children = input.view_of(index).expand(entry.object, definition).outcome.into_children();
            children_by_parent.insert(index, children.unwrap_or_default());
        }
    }
    // Children come first, so that an input object is compared with the child that it may describe.
    let mut claims = Vec::new();
    for (index, children) in &children_by_parent {
        for child in children {
            claims.push((Identity::of(&child.value), Claim::Child(*index, child)));
        }
    }
    for (index, fingerprint) in named_inputs {
        if repeated.contains(&fingerprint) {
            claims.push((Identity::of(&in_final_namespace(session, &entries[index])), Claim::Input(index)));
        }
    }

    let mut duplicates =
        DuplicateCheck { session, entries, categories: Vec::new(), unproven: BTreeMap::new(), diagnostics };
    let mut first_claims: HashMap<(&str, [&str; 4]), Claim<'_, 'a>> = HashMap::new();
    for (identity, claim) in &claims {
        let key = (session.items()[claim.index()].placement.name_scope.as_str(), identity.key());
        if let Some(first) = first_claims.get(&key) {
            duplicates.compare(identity, *first, *claim);
        } else {
            first_claims.insert(key, *claim);
        }
    }
    duplicates.confirm_observations(input, &children_by_parent);
    duplicates.categories
}

fn repeated_fingerprints(inputs: &[(usize, u64)], children: &[&[u64]]) -> foldhash::HashSet<u64> {
    let count = inputs.len() + children.iter().map(|fingerprints| fingerprints.len()).sum::<usize>();
    let mut seen = foldhash::HashSet::with_capacity_and_hasher(count, Default::default());
    let mut repeated = foldhash::HashSet::default();
    for &fingerprint in children.iter().copied().flatten().chain(inputs.iter().map(|(_, fingerprint)| fingerprint)) {
        if !seen.insert(fingerprint) {
            repeated.insert(fingerprint);
        }
    }
    repeated
}

/// Returns an input object in the namespace that it will have in a cluster.
fn in_final_namespace<'a>(session: &Session, entry: &Entry<'a>) -> Cow<'a, Value> {
    let object = entry.object;
    let namespace = match (object.namespace(), entry.role) {
        ("", Role::Parent(definition)) if definition.scope == Scope::Namespaced => &session.config.default_namespace,
        ("", _) => return Cow::Borrowed(&object.value),
        _ if session.catalog.scope(object.group(), object.kind()) == Some(Scope::Cluster) => "",
        _ => return Cow::Borrowed(&object.value),
    };
    let mut placed = object.value.clone();
    placed.map_at(&["metadata"]).insert("namespace", namespace);
    Cow::Owned(placed)
}

fn is_same_document(first: &Object, second: &Object) -> bool {
    let (Some(first), Some(second)) = (&first.written, &second.written) else { return false };
    Arc::ptr_eq(&first.source, &second.source) && first.region.content == second.region.content
}

/// Names the children that one resource of one parent made: the parent's index, the resource, and the kind.
type ResourceKey = (usize, Option<usize>, String);

/// Decides what it means that two things have one identity.
struct DuplicateCheck<'a, 'c, 'r> {
    session: &'a Session,
    entries: &'r [Entry<'a>],
    categories: Vec<(usize, Category)>,
    /// Input objects that are observations only if a definition reads from them, each with its child.
    unproven: BTreeMap<ResourceKey, Vec<(usize, &'c Child<'a>)>>,
    diagnostics: &'r mut Diagnostics,
}

impl<'a, 'c> DuplicateCheck<'a, 'c, '_> {
    fn object(&self, claim: Claim<'_, '_>) -> &'a Object {
        self.entries[claim.index()].object
    }

    fn is_unrelated(&self, index: usize) -> bool {
        matches!(self.entries[index].role, Role::Other)
    }

    fn compare(&mut self, identity: &Identity, first: Claim<'c, 'a>, second: Claim<'c, 'a>) {
        let first_object = self.object(first);
        let second_object = self.object(second);
        // Two Flux Kustomizations may build one parent. If both then apply one object, that draws a warning later.
        let is_one_parent = first.index() != second.index() && is_same_document(first_object, second_object);
        if is_one_parent && self.session.policy() == HostPolicy::Hydrate {
            return;
        }
        match (first, second) {
            (Claim::Child(parent, child), Claim::Input(index)) => {
                let is_earlier_copy = self.session.policy().replaces_earlier_children()
                    && second_object.annotation(PARENT) == Some(&first_object.identity().as_parent());
                if is_earlier_copy {
                    let category =
                        if may_be_observation(second_object) { Category::Observation } else { Category::EarlierChild };
                    self.categories.push((index, category));
                    return;
                }
                if self.is_unrelated(index) && second_object.is_local_config() {
                    self.categories.push((index, Category::Observation));
                    return;
                }
                if self.is_unrelated(index) && may_be_observation(second_object) {
                    let resource = match child.source {
                        ChildOrigin::Resource { index, .. } => Some(index),
                        ChildOrigin::Script(_) => None,
                    };
                    let key = (parent, resource, identity.kind.to_string());
                    self.unproven.entry(key).or_default().push((index, child));
                    return;
                }
            }
            (Claim::Input(first_index), Claim::Input(second_index)) => {
                let is_allowed = self.session.policy().allows_duplicates()
                    || first_object.is_local_config()
                    || second_object.is_local_config();
                if is_allowed && self.is_unrelated(first_index) && self.is_unrelated(second_index) {
                    return;
                }
            }
            (Claim::Child(..) | Claim::Input(_), Claim::Child(..)) => {}
        }
        self.report_clash(identity, first, second);
    }

    fn confirm_observations(&mut self, input: &Input<'a, '_>, children_by_parent: &BTreeMap<usize, Vec<Child<'a>>>) {
        for ((parent, ..), candidates) in std::mem::take(&mut self.unproven) {
            let Entry { object, role: Role::Parent(definition), .. } = self.entries[parent] else { continue };
            let identities: HashSet<Identity> =
                candidates.iter().map(|(index, _)| self.entries[*index].object.identity()).collect();
            let children = &children_by_parent[&parent];
            let read = observations::that_are_read(
                self.session,
                &input.view_of(parent),
                object,
                definition,
                children,
                identities,
            );
            for (index, child) in candidates {
                if read.contains(&self.entries[index].object.identity()) {
                    self.categories.push((index, Category::Observation));
                } else {
                    self.report_clash(&Identity::of(&child.value), Claim::Child(parent, child), Claim::Input(index));
                }
            }
        }
    }

    fn report_clash(&mut self, identity: &Identity, first: Claim<'_, 'a>, second: Claim<'_, 'a>) {
        let describe = |claim| match claim {
            Claim::Child(..) => format!("as a child of {}", self.object(claim).identity()),
            Claim::Input(_) => "in the input".to_owned(),
        };
        let subject = self.object(second);
        let mut error =
            Diagnostic::error(format!("{identity} appears twice: {} and {}", describe(first), describe(second)))
                .about(subject)
                .at(Site::name_of(subject));
        if first.index() != second.index() {
            error = error.also("the other source", Site::name_of(self.object(first)));
        }
        let mut children = Vec::new();
        for claim in [first, second] {
            if let Claim::Child(_, child) = claim {
                children.push(child);
            }
        }
        children.dedup_by(|a, b| std::ptr::eq(a.lineage.definition, b.lineage.definition) && a.source == b.source);
        for child in children {
            let site = child.lineage.site_of(child.source, &FieldPath::of(&["metadata", "name"]));
            error = error.also("named here", site);
        }
        let hint = match (first, second) {
            (Claim::Input(_), _) => {
                "rename or remove one of them; if two overlays both give it, take them one at a time"
            }
            (Claim::Child(..), Claim::Input(_)) if subject.annotation(PARENT).is_some() => {
                "an earlier run made this child and kept its parent; expand once, or drop parents in the earlier run"
            }
            (Claim::Child(..), Claim::Input(_)) if may_be_observation(subject) => {
                "rename or remove one of them; if this one only tells what the cluster holds, mark it local-config"
            }
            (Claim::Child(..), _) => "rename or remove one of them",
        };
        self.diagnostics.push(error.hint(hint));
    }
}
