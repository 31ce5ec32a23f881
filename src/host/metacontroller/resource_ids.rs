//! Matches the children of a snapshot with the resources of the current definition, whose ids may have been renamed.
//!
//! The status and `readyWhen` come from the current definition, and refer to the children by those ids.

use std::collections::BTreeMap;

use super::kept;
use super::reconcile::Reconcile;
use super::snapshot::{KeptChild, Snapshot};
use crate::api::definition::Resource;
use crate::data::value::Str;
use crate::k8s::Identity;

pub struct ResourceIds {
    /// Each child of the snapshot, with the id that its resource has now.
    pub members: Vec<(Str, Identity)>,
    /// A child whose resource seems to have been renamed, and cannot be found.
    pub unmatched: Option<Identity>,
}

pub fn current(sync: &Reconcile<'_>, snapshot: &Snapshot) -> ResourceIds {
    let resources = &sync.definition.spec.resources;
    let is_same_definition = snapshot.definition == sync.hook.catalog.digest_of(sync.definition);
    let has_its_resource = |child: &KeptChild| {
        is_same_definition || resources.iter().any(|resource| resource.id == child.id && makes(resource, child))
    };

    // A resource that makes a child of the same name today is taken to be the same resource.
    let mut fresh_ids: BTreeMap<Identity, String> = BTreeMap::new();
    if !resources.is_empty() && !snapshot.children.iter().all(has_its_resource) {
        for child in kept::expand_whole(sync).unwrap_or_default() {
            fresh_ids.insert(Identity::of(&child.object), child.id);
        }
    }
    let mut members: Vec<(Str, Identity)> = Vec::new();
    let mut without_resource = Vec::new();
    for child in &snapshot.children {
        let identity = Identity::of(&child.object);
        let id = if has_its_resource(child) { Some(&child.id) } else { fresh_ids.get(&identity) };
        if id.is_none() {
            without_resource.push(child);
        }
        members.push((id.map_or("", String::as_str).into(), identity));
    }

    // If no resource of its kind is left over, the child's resource was removed, and nothing judges it any more.
    let is_left_over = |resource: &Resource| members.iter().all(|(id, _)| id != resource.id.as_str());
    let unmatched = without_resource
        .into_iter()
        .find(|child| resources.iter().any(|resource| makes(resource, child) && is_left_over(resource)))
        .map(|child| Identity::of(&child.object));
    ResourceIds { members, unmatched }
}

fn makes(resource: &Resource, child: &KeptChild) -> bool {
    resource.template.as_ref().is_some_and(|template| template["kind"] == child.object["kind"])
}
