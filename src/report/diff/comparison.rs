//! A whole comparison: one diff, or a diff for each overlay or each Flux Kustomization.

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

/// The objects of one overlay, before and after a change.
#[derive(Default)]
pub struct Overlay {
    pub old: Vec<Value>,
    pub new: Vec<Value>,
}

/// What a part of a comparison is about.
pub enum SectionName {
    Kustomization(KustomizationName),
    /// An overlay or a package, or all the plain paths together.
    Path(String),
}

impl SectionName {
    pub fn title(&self) -> &str {
        match self {
            SectionName::Kustomization(name) => &name.title,
            SectionName::Path(path) => path,
        }
    }
}

pub struct Comparison {
    pub total: Diff,
    /// The parts that change. It is `None` if the comparison has no parts.
    pub sections: Option<Vec<(SectionName, Diff)>>,
    pub is_of_clusters: bool,
    pub moves: Vec<Move>,
}

type ByKustomization<'a> = BTreeMap<&'a KustomizationName, BTreeMap<Identity, &'a Value>>;

impl Comparison {
    pub fn of_objects(old: &[Value], new: &[Value], schemas: Schemas<'_>) -> Comparison {
        Comparison { total: Diff::between(old, new, schemas), sections: None, is_of_clusters: false, moves: Vec::new() }
    }

    /// Compares each overlay with its earlier self. They may go to different clusters, so no object moves.
    pub fn of_overlays(overlays: BTreeMap<String, Overlay>, schemas: Schemas<'_>) -> Comparison {
        let mut sections = Vec::new();
        for (path, Overlay { old, new }) in overlays {
            sections.push((SectionName::Path(path), Diff::between(&old, &new, schemas)));
        }
        Comparison::of_sections(sections)
    }

    fn of_sections(mut sections: Vec<(SectionName, Diff)>) -> Comparison {
        let total = Diff::total_of(sections.iter().map(|(_, diff)| diff));
        sections.retain(|(_, diff)| !diff.is_empty());
        // A long report may be cut short, so the parts that delete come first.
        sections.sort_by_key(|(_, diff)| diff.deleted.is_empty());
        Comparison { total, sections: Some(sections), is_of_clusters: false, moves: Vec::new() }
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

        let mut sections = Vec::new();
        for name in before.keys().chain(after.keys()).copied().collect::<BTreeSet<_>>() {
            let objects = |side: &ByKustomization<'_>| -> Vec<Value> {
                side.get(name).into_iter().flat_map(BTreeMap::values).map(|object| (*object).clone()).collect()
            };
            let diff = Diff::between(&objects(&before), &objects(&after), schemas);
            sections.push((SectionName::Kustomization(name.clone()), diff));
        }
        let mut comparison = Comparison { is_of_clusters: true, moves, ..Comparison::of_sections(sections) };
        comparison.total.unchanged += new.objects_elsewhere;
        comparison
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
