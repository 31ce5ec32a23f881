//! A whole comparison: one diff, or for a cluster, a diff for each Flux Kustomization.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use super::{Diff, Schemas, identity_of};
use crate::data::value::Value;
use crate::k8s::Identity;

/// What one Flux Kustomization applies.
pub struct Applied {
    pub name: KustomizationName,
    /// Whether it deletes the objects that it no longer has.
    pub prunes: bool,
    pub objects: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct KustomizationName {
    pub namespace: String,
    /// It is empty for a cluster folder whose Kustomization is not in the repository.
    pub name: String,
    /// What messages call it.
    pub title: String,
}

/// One side of a comparison of clusters.
#[derive(Default)]
pub struct Changed {
    /// The Kustomizations whose inputs differ from those on the other side.
    pub kustomizations: Vec<Applied>,
    /// How many objects the other Kustomizations have.
    pub objects_elsewhere: usize,
}

impl Changed {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.kustomizations.iter().flat_map(|applied| &applied.objects)
    }
}

/// An object that one Kustomization loses and another gains.
pub struct Move {
    pub object: Identity,
    pub from: KustomizationName,
    pub to: KustomizationName,
    /// Is true if Flux deletes the object in case the old Kustomization is reconciled before the new one.
    pub may_be_pruned: bool,
}

pub struct Comparison {
    pub total: Diff,
    /// The Kustomizations that change. It is `None` if no clusters are compared.
    pub sections: Option<Vec<(KustomizationName, Diff)>>,
    pub moves: Vec<Move>,
}

type ByKustomization<'a> = BTreeMap<&'a KustomizationName, BTreeMap<Identity, &'a Value>>;

impl Comparison {
    pub fn of_objects(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Comparison {
        Comparison { total: Diff::between(old, new, schemas), sections: None, moves: Vec::new() }
    }

    pub fn of_clusters(old: &Changed, new: &Changed, schemas: Schemas<'_>) -> Comparison {
        let (mut before, after) = (by_kustomization(old), by_kustomization(new));
        let moves = find_moves(old, &before, &after);
        // An object that moves is compared with its earlier self in the Kustomization that gains it.
        for Move { object, from, to, .. } in &moves {
            let moved = before.get_mut(from).and_then(|objects| objects.remove(object));
            if let (Some(value), Some((name, _))) = (moved, after.get_key_value(to)) {
                before.entry(name).or_default().insert(object.clone(), value);
            }
        }

        let all = |side: &Changed| side.objects().cloned().collect::<Vec<Value>>();
        let changes = Diff::between(&all(old), &all(new), schemas).changes;
        let mut total = Diff { changes, unchanged: new.objects_elsewhere, ..Diff::default() };
        let mut sections = Vec::new();
        for name in before.keys().chain(after.keys()).copied().collect::<BTreeSet<_>>() {
            let objects = |side: &ByKustomization<'_>| -> Vec<Value> {
                side.get(name).into_iter().flat_map(BTreeMap::values).map(|object| (*object).clone()).collect()
            };
            let diff = Diff::between(&objects(&before), &objects(&after), schemas);
            total.added.extend_from_slice(&diff.added);
            total.deleted.extend_from_slice(&diff.deleted);
            total.changed += diff.changed;
            total.unchanged += diff.unchanged;
            if !diff.is_empty() {
                sections.push((name.clone(), diff));
            }
        }
        // A long report may be cut short, so the Kustomizations that delete come first.
        sections.sort_by_key(|(_, diff)| diff.deleted.is_empty());
        Comparison { total, sections: Some(sections), moves }
    }

    pub fn is_empty(&self) -> bool {
        self.total.is_empty() && self.total.changed == 0 && self.moves.is_empty()
    }
}

fn by_kustomization(side: &Changed) -> ByKustomization<'_> {
    let mut all = ByKustomization::new();
    for applied in &side.kustomizations {
        all.entry(&applied.name)
            .or_default()
            .extend(applied.objects.iter().map(|object| (identity_of(object), object)));
    }
    all
}

fn find_moves(old: &Changed, before: &ByKustomization<'_>, after: &ByKustomization<'_>) -> Vec<Move> {
    let has =
        |side: &ByKustomization<'_>, name, object| side.get(name).is_some_and(|objects| objects.contains_key(object));
    let mut gained_by = BTreeMap::new();
    for (&name, objects) in after {
        for object in objects.keys().filter(|object| !has(before, name, *object)) {
            gained_by.entry(object).or_insert(name);
        }
    }
    let pruning: HashSet<&str> =
        old.kustomizations.iter().filter(|old| old.prunes).map(|old| &*old.name.title).collect();
    let mut moves = Vec::new();
    for (&name, objects) in before {
        for (object, value) in objects {
            if !has(after, name, object)
                && let Some(to) = gained_by.remove(object)
            {
                let may_be_pruned = pruning.contains(&*name.title) && !is_kept_from_pruning(value);
                moves.push(Move { object: object.clone(), from: name.clone(), to: to.clone(), may_be_pruned });
            }
        }
    }
    moves
}

fn is_kept_from_pruning(object: &Value) -> bool {
    let mark = |section: &str| object["metadata"][section]["kustomize.toolkit.fluxcd.io/prune"].text();
    mark("labels").eq_ignore_ascii_case("disabled") || mark("annotations").eq_ignore_ascii_case("disabled")
}
