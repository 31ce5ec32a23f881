//! Learns one kind from several instances of it, each of which is a few objects that someone has written.
//!
//! 1. `slots` pairs the objects that play the same part in different instances.
//! 2. `shape` finds what each slot has in common, and leaves a hole wherever its objects differ.
//! 3. `fields` makes one field of the holes that vary together. `naming` and `types` describe it.
//! 4. `definition` and `parents` write the result, and `proof` expands it again.
//!
//! `versions` knows the values that update bots look for.

mod definition;
mod fields;
mod naming;
mod parents;
mod proof;
mod shape;
mod slots;
mod syntax;
mod types;
mod versions;

use std::collections::HashMap;
use std::hash::Hash;

use self::fields::Fields;
use self::shape::{Learner, Shape};
use self::slots::Slot;
use crate::data::yaml::Original;
use crate::diagnostic::{Diagnostic, Errors};
use crate::k8s::Identity;

pub use slots::why_unfit;

pub struct NewKind<'a> {
    pub api_version: &'a str,
    pub kind: &'a str,
}

pub struct Instance {
    /// The path that names it.
    pub title: String,
    pub objects: Vec<Original>,
    /// Whether kustomize or Flux may give its objects another namespace than they are written with.
    pub is_moved: bool,
}

pub struct Learnt {
    pub definition: String,
    /// For each instance its parent, unless none of its objects fits.
    pub parents: Vec<Option<Parent>>,
    /// One line for each resource and each field.
    pub findings: Vec<String>,
}

pub struct Parent {
    pub text: String,
    /// The positions of the objects that it stands for.
    pub replaces: Vec<usize>,
    /// The images and chart versions that Renovate will no longer find by itself.
    pub hidden_versions: Vec<String>,
}

/// One resource of the definition.
struct Resource {
    id: String,
    slot: Slot,
    shape: Shape,
}

/// The name and the namespace of a parent, and then the values of any fields, as a text may hold them.
type Words = Vec<Option<String>>;

/// The result is proved: each parent expands to exactly the objects that it replaces.
pub fn learn(kind: &NewKind<'_>, instances: &[Instance]) -> Result<Learnt, Errors> {
    let names: Vec<String> = instances.iter().map(slots::name_of).collect();
    let slots = slots::pair(instances, &names);
    let namespaces: Vec<Option<String>> =
        (0..instances.len()).map(|at| slots::namespace_of(instances, &slots, at)).collect();
    // A definition sees the namespace that its parent ends up in, which a text that names the written one does not follow.
    let is_fixed = instances.iter().all(|instance| !instance.is_moved);
    let words_of = |(name, namespace): (&String, &Option<String>)| {
        vec![Some(name.clone()), namespace.clone().filter(|_| is_fixed)]
    };
    let words: Vec<Words> = names.iter().zip(&namespaces).map(words_of).collect();

    let learner = Learner::new(instances, &words, &namespaces, &slots);
    let mut resources: Vec<Resource> = Vec::new();
    for slot in &slots {
        let id = naming::resource_id(slot, |id| resources.iter().any(|resource| resource.id == id));
        resources.extend(learner.learn_object(slot, &id).map(|shape| Resource { id, slot: slot.clone(), shape }));
    }
    if !resources.iter().any(|resource| resource.shape.shares_something()) {
        let error = Diagnostic::error("the instances have nothing in common, so there is no kind to learn");
        return Err(error
            .hint("name two or more that hold objects of the same kinds, with some of the same values")
            .into());
    }

    let fields = Fields::of(&resources, instances, &words);
    let shared_comments = parents::shared_comments(&resources, instances, &fields);
    let definition = definition::write(kind, &resources, &fields, &shared_comments);
    let mut parents = Vec::new();
    for (number, instance) in instances.iter().enumerate() {
        let replaces: Vec<usize> = resources.iter().filter_map(|resource| resource.slot.members[number]).collect();
        let identity = (names[number].as_str(), namespaces[number].as_deref());
        let text = parents::write(kind, identity, (number, instance), &resources, &fields, &shared_comments);
        let hidden_versions =
            replaces.iter().flat_map(|at| versions::hidden_by(&instance.objects[*at], &text)).collect();
        parents.push(Some(Parent { text, replaces, hidden_versions }).filter(|parent| !parent.replaces.is_empty()));
    }
    proof::check(&definition, instances, &parents)?;

    let mut findings = Vec::new();
    for Resource { id, slot, .. } in &resources {
        findings.push(format!(
            "resource {id}, which {1} of them have: {0}",
            slot.kind,
            slot.members.iter().flatten().count()
        ));
    }
    findings.extend(fields.all.iter().map(|field| field.describe()));
    Ok(Learnt { definition, parents, findings })
}

/// Returns the item that comes up most often, and how often. Of several, it is the first.
fn commonest<T: Clone + Eq + Hash>(items: impl IntoIterator<Item = T>) -> Option<(T, usize)> {
    let mut counts: HashMap<T, (usize, usize)> = HashMap::new();
    for (position, item) in items.into_iter().enumerate() {
        counts.entry(item).or_insert((0, position)).0 += 1;
    }
    let best = counts.into_iter().max_by_key(|(_, (count, first))| (*count, std::cmp::Reverse(*first)));
    best.map(|(item, (count, _))| (item, count))
}

/// Returns each item of the sequences once, in an order that keeps that of the earlier sequences.
fn merged_order<T: Clone + PartialEq>(sequences: &[Vec<T>]) -> Vec<T> {
    let mut merged: Vec<T> = Vec::new();
    for sequence in sequences {
        let mut next = 0;
        for item in sequence {
            let position = merged.iter().position(|known| known == item).unwrap_or_else(|| {
                merged.insert(next, item.clone());
                next
            });
            next = position + 1;
        }
    }
    merged
}

fn identity_of(object: &Original) -> Identity {
    Identity::of(&object.value)
}
