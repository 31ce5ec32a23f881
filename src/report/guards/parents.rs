//! The guards on parents that would reach a cluster unexpanded, or that a cluster has expanded until now.

use std::collections::{BTreeMap, BTreeSet};

use super::deletions::Losses;
use super::{Overrides, Review};
use crate::api::definition::Mode;
use crate::diagnostic::Diagnostic;
use crate::expand::definition::Match;
use crate::host::flux::pruning;
use crate::k8s::{annotations, builtin_scope};
use crate::report::diff::Whole;

/// The kind, the group and the name of a parent, as its children give them.
type Parent<'a> = (&'a str, &'a str, &'a str);

pub fn judge<'a>(review: &'a Review<'a>, losses: &mut Losses<'a>, overrides: Overrides) {
    let diff = &review.comparison.total;
    let mut lost_children: BTreeMap<Parent<'_>, Vec<&Whole>> = BTreeMap::new();
    for child in diff.deleted.iter().chain(&diff.left_behind) {
        if let Some(parent) = annotations::parent_of(&child.value)
            && !pruning::is_exempt(&child.value)
            && !losses.is_allowed(child)
        {
            lost_children.entry(parent).or_default().push(child);
        }
    }

    let mut by_name: BTreeMap<&str, Vec<Parent<'_>>> = BTreeMap::new();
    for parent in lost_children.keys() {
        by_name.entry(parent.2).or_default().push(*parent);
    }
    let mut judged_kinds = BTreeSet::new();
    for object in diff.added.iter().filter(|object| may_be_bare(object, review)) {
        let kind = (&object.identity.group, &object.identity.kind);
        if let Some(parent) = former_self(object, &by_name) {
            let message = format!(
                "{} would reach the cluster unexpanded, and take the place of the children of {} {}",
                object.identity, parent.0, parent.2
            );
            let hint = "look for a lost config or definition, or a misspelt kind or group";
            losses.refuse(Diagnostic::error(message).hint(hint), lost_children[&parent].clone());
            losses.needs_names = true;
            judged_kinds.insert(kind);
        } else if judged_kinds.insert(kind)
            && let Some(refusal) = doubt(object, review)
        {
            losses.refuse(refusal, []);
        }
    }
    if !overrides.allows_deletions {
        takeovers(review, losses);
    }
}

/// A kind that has a definition is left to a cluster on purpose, and one of Kubernetes' own is no parent.
fn may_be_bare(object: &Whole, review: &Review<'_>) -> bool {
    let (api_version, kind) = (object.value["apiVersion"].text(), object.identity.kind.as_str());
    let is_live = review.sessions.iter().any(|session| {
        session.catalog.get(api_version, kind).is_some_and(|definition| definition.spec.mode == Mode::Live)
    });
    let is_built_in =
        api_version == "v1" || api_version.contains('/') && builtin_scope(&object.identity.group, kind).is_some();
    // A definition that makes such a child on purpose lists its kind, or has its CRD.
    let is_meant_as_child = annotations::parent_of(&object.value).is_some()
        && review.sessions.iter().any(|session| {
            let mut listed = session.catalog.definitions().iter().flat_map(|definition| &definition.spec.child_kinds);
            listed.any(|listed| listed.api_version == api_version && listed.kind == kind)
                || session.catalog.crds.get(&object.identity.group, kind).is_some()
        });
    !is_live && !is_built_in && !is_meant_as_child
}

/// Returns the parent with lost children that an added object most likely is. One slip changes its kind or its group,
/// but not both. A child may be a nested parent, which is taken to have the group of the parent that is written.
fn former_self<'p>(object: &Whole, by_name: &BTreeMap<&str, Vec<Parent<'p>>>) -> Option<Parent<'p>> {
    let (kind, group, name) = (&object.identity.kind, &object.identity.group, &object.identity.name);
    if let Some(own) = annotations::parent_of(&object.value) {
        return by_name.get(own.2)?.iter().copied().find(|parent| *parent == own && *group == parent.1);
    }
    let is_alike = |parent: &Parent<'_>| *kind == parent.0 || *group == parent.1;
    let namesake = by_name.get(name.as_str()).and_then(|parents| parents.iter().copied().find(is_alike));
    // kustomize may have given the object a prefix or a suffix.
    namesake.or_else(|| by_name.values().flatten().copied().find(|parent| is_alike(parent) && name.contains(parent.2)))
}

/// An unknown kind in a group that has definitions may be a parent that is badly misspelt.
fn doubt(object: &Whole, review: &Review<'_>) -> Option<Diagnostic> {
    let (api_version, kind) = (object.value["apiVersion"].text(), object.identity.kind.as_str());
    let mut is_doubtful = false;
    for session in &review.sessions {
        let catalog = &session.catalog;
        if catalog.get(api_version, kind).is_some() || catalog.crds.get(&object.identity.group, kind).is_some() {
            return None;
        }
        is_doubtful |= matches!(catalog.find(api_version, kind), Match::Doubtful(_));
    }
    let message = format!("{} has no definition, though its group has some, so it may be misspelt", object.identity);
    let hint = "mend its kind; if a controller serves that kind, put its CRD among the definitions";
    is_doubtful.then(|| Diagnostic::error(message).hint(hint))
}

/// A controller has made itself the owner of the children of a parent that Flux has applied.
fn takeovers<'a>(review: &'a Review<'a>, losses: &mut Losses<'a>) {
    let diff = &review.comparison.total;
    let mut new_parents: BTreeMap<(&str, &str), BTreeSet<&str>> = BTreeMap::new();
    for (kind, group, name) in diff.added.iter().filter_map(|child| annotations::parent_of(&child.value)) {
        new_parents.entry((kind, group)).or_default().insert(name);
    }
    for object in &diff.deleted {
        let identity = &object.identity;
        let Some(names) = new_parents.get(&(identity.kind.as_str(), identity.group.as_str())) else { continue };
        let is_expanded =
            names.contains(identity.name.as_str()) || names.iter().any(|name| identity.name.contains(name));
        if is_expanded && !losses.is_allowed(object) {
            let message = format!(
                "{identity} is in the cluster and now expands here, so Flux would prune it, and the garbage collector \
                 would delete the children that it owns"
            );
            let hint = format!(
                "first publish it with `{}: disabled`, and later delete it with `--cascade=orphan`",
                pruning::PRUNE
            );
            losses.refuse(Diagnostic::error(message).hint(hint), [object]);
        }
    }
}
