//! Compares two states of a Flux cluster, and works out which of the lost objects Flux will delete.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use serde::{Deserialize, Serialize};

use super::{Comparison, Diff, Knowledge, SectionName, Whole, identity_of};
use crate::data::value::{Str, Value};
use crate::host::flux::pruning::{self, Pruning};
use crate::host::flux::{FluxKustomization, is_flux_kustomization};
use crate::k8s::Identity;

/// What one Flux Kustomization applies.
#[derive(Clone, Deserialize, Serialize)]
pub struct Applied {
    pub name: KustomizationName,
    /// The cluster that its objects go to.
    pub cluster: String,
    pub folder: String,
    /// It applies the cluster folder.
    pub is_top: bool,
    pub pruning: Pruning,
    /// A digest of the files in its folder.
    pub folder_digest: String,
    /// Its folder has other files on the new side, and may still build. This is set on the old side only.
    #[serde(skip)]
    pub folder_has_changed: bool,
    #[serde(skip)]
    pub objects: Vec<Value>,
}

#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Deserialize, Serialize)]
pub struct KustomizationName {
    pub namespace: String,
    /// It is empty for a folder whose Kustomization is not in the repository.
    pub name: String,
    /// What messages call it.
    pub title: String,
    /// The cluster that it is in.
    pub home: String,
}

impl KustomizationName {
    pub fn of(flux: &FluxKustomization, home: &str) -> KustomizationName {
        let (namespace, name) = (flux.namespace().to_owned(), flux.name().to_owned());
        KustomizationName { namespace, name, title: flux.to_string(), home: home.to_owned() }
    }
}

/// One side of a comparison of clusters.
#[derive(Clone, Default)]
pub struct Changed {
    /// The Kustomizations whose inputs differ from those on the other side, or all of them if the tops have other names.
    pub kustomizations: Vec<Applied>,
    /// How many objects the other Kustomizations have.
    pub objects_elsewhere: usize,
    /// The source and the Kustomization that Flux Operator makes of a FluxInstance.
    pub made_by_operator: Vec<Identity>,
}

impl Changed {
    pub fn objects(&self) -> impl Iterator<Item = &Value> {
        self.kustomizations.iter().flat_map(|applied| &applied.objects)
    }
}

/// An object that one Kustomization loses and another gains.
pub struct Move {
    /// The object as it was.
    pub object: Whole,
    pub from: KustomizationName,
    pub to: KustomizationName,
    /// Is true if Flux deletes the object in case the old Kustomization is reconciled before the new one.
    pub may_be_pruned: bool,
}

/// The Kustomizations of one side, each with its objects.
type Side<'a> = BTreeMap<&'a KustomizationName, (&'a Applied, BTreeMap<Identity, &'a Value>)>;

/// The cluster, the namespace and the name of a Flux Kustomization.
type Address<'a> = [&'a str; 3];

/// Tells what becomes of the objects that a Kustomization loses.
struct Fates<'a> {
    before: Side<'a>,
    after: Side<'a>,
    /// For each Flux Kustomization of the old side, the one that applies it, and the object.
    holders: HashMap<Address<'a>, (&'a Applied, &'a Value)>,
    /// The Flux Kustomizations that are objects of the new side.
    still_applied: HashSet<Address<'a>>,
    made_by_operator: &'a [Identity],
    operator_was_there: bool,
}

impl Comparison {
    pub fn of_clusters(old: &Changed, new: &Changed, knowledge: Knowledge<'_>) -> Comparison {
        knowledge.secrets.add_documents(old.objects().chain(new.objects()).cloned());
        let (old, new) = with_matching_tops(old, new);
        let fates = Fates::of(&old, &new);
        let moves = fates.moves();
        let mut before: BTreeMap<_, _> = fates.before.iter().map(|(name, (_, all))| (*name, all.clone())).collect();
        // An object that moves is compared with its earlier self in the Kustomization that gains it.
        for Move { object, from, to, .. } in &moves {
            if let Some(value) = before.get_mut(from).and_then(|objects| objects.remove(&object.identity)) {
                before.entry(to).or_default().insert(object.identity.clone(), value);
            }
        }

        let mut diffs = Vec::new();
        let mut recreated = Vec::new();
        let mut deleted_namespaces: HashMap<&str, Vec<Str>> = HashMap::new();
        for name in before.keys().chain(fates.after.keys()).copied().collect::<BTreeSet<_>>() {
            let values = |objects: Option<&BTreeMap<Identity, &Value>>| -> Vec<Value> {
                objects.into_iter().flat_map(BTreeMap::values).map(|object| (*object).clone()).collect()
            };
            let after = fates.after.get(name);
            let diff = Diff::between(&values(before.get(name)), &values(after.map(|(_, all)| all)), knowledge);
            if let Some((applied, _)) = fates.before.get(name) {
                let namespaces = diff.deleted_namespaces(|object| fates.is_pruned(applied, &object.value));
                deleted_namespaces.entry(&applied.cluster).or_default().extend(namespaces);
            }
            if let Some((applied, objects)) = after {
                recreated.extend(forced_changes(&diff, applied.pruning, objects));
            }
            diffs.push((name, diff));
        }

        let mut sections = Vec::new();
        for (name, mut diff) in diffs {
            if let Some((applied, _)) = fates.before.get(name) {
                let is_pruned = |object: &Whole| fates.is_pruned(applied, &object.value);
                diff.leave_behind(is_pruned, &deleted_namespaces[applied.cluster.as_str()]);
            }
            sections.push((SectionName::Kustomization(name.clone()), diff));
        }
        let mut comparison = Comparison::of_sections(sections);
        comparison.total.unchanged += new.objects_elsewhere;
        Comparison { is_of_clusters: true, moves, recreated, accounted_for: fates.accounted_for(), ..comparison }
    }
}

fn forced_changes(diff: &Diff, pruning: Pruning, objects: &BTreeMap<Identity, &Value>) -> Vec<Whole> {
    let groups = diff.changes.iter().filter(|group| group.change.immutable);
    let identities: BTreeSet<&Identity> =
        groups.flat_map(|group| &group.objects).map(|(object, _)| &object.identity).collect();
    let forced = identities.into_iter().filter(|identity| pruning.recreates(objects[*identity]));
    forced.map(|identity| Whole::of(identity, objects[identity])).collect()
}

/// A side whose cluster folder does not hold its own Kustomization has a stand-in for that. This decides whether the
/// stand-in is the Kustomization of the other side, or whether Flux will stop applying the folder.
fn with_matching_tops(old: &Changed, new: &Changed) -> (Changed, Changed) {
    let (mut old, mut new) = (old.clone(), new.clone());
    let top_of = |side: &Changed| side.kustomizations.iter().position(|applied| applied.is_top);
    let (Some(old_top), Some(new_top)) = (top_of(&old), top_of(&new)) else { return (old, new) };
    let (old_name, new_name) = (old.kustomizations[old_top].name.clone(), new.kustomizations[new_top].name.clone());
    if old_name.name.is_empty() {
        old.kustomizations[old_top].name = new_name;
    } else if new_name.name.is_empty() {
        let fates = Fates::of(&old, &new);
        let is_repointed = fates.still_applied.contains(&address_of(&old_name));
        if is_repointed || fates.is_deleted(&old.kustomizations[old_top], 0) {
            new.kustomizations = reached_from(&new, &old_name);
        } else {
            new.kustomizations[new_top].name = old_name;
        }
    }
    (old, new)
}

/// Returns the Kustomizations that remain once `top` no longer applies the cluster folder.
fn reached_from(side: &Changed, top: &KustomizationName) -> Vec<Applied> {
    let by_address: HashMap<Address<'_>, &Applied> =
        side.kustomizations.iter().map(|applied| (address_of(&applied.name), applied)).collect();
    let is_root = |applied: &&Applied| applied.name == *top || applied.name.name.is_empty() && !applied.is_top;
    let mut pending: Vec<&Applied> = side.kustomizations.iter().filter(is_root).collect();
    let mut reached = BTreeSet::new();
    while let Some(applied) = pending.pop() {
        if reached.insert(&applied.name) {
            pending.extend(kustomizations_in(applied).filter_map(|(address, _)| by_address.get(&address)));
        }
    }
    side.kustomizations.iter().filter(|applied| reached.contains(&applied.name)).cloned().collect()
}

fn address_of(name: &KustomizationName) -> Address<'_> {
    [&name.home, &name.namespace, &name.name]
}

fn kustomizations_in(applied: &Applied) -> impl Iterator<Item = (Address<'_>, &Value)> {
    applied.objects.iter().filter(|object| is_flux_kustomization(object)).map(|object| {
        let namespace = crate::host::flux::namespace_of(object);
        ([applied.cluster.as_str(), namespace, object["metadata"]["name"].text()], object)
    })
}

fn side_of(changed: &Changed) -> Side<'_> {
    let mut side = Side::new();
    for applied in &changed.kustomizations {
        let (_, objects) = side.entry(&applied.name).or_insert((applied, BTreeMap::new()));
        objects.extend(applied.objects.iter().map(|object| (identity_of(object), object)));
    }
    side
}

impl<'a> Fates<'a> {
    fn of(old: &'a Changed, new: &'a Changed) -> Fates<'a> {
        let mut holders = HashMap::new();
        for applied in &old.kustomizations {
            holders.extend(kustomizations_in(applied).map(|(address, object)| (address, (applied, object))));
        }
        Fates {
            before: side_of(old),
            after: side_of(new),
            holders,
            still_applied: new.kustomizations.iter().flat_map(kustomizations_in).map(|(address, _)| address).collect(),
            made_by_operator: &new.made_by_operator,
            operator_was_there: !old.made_by_operator.is_empty(),
        }
    }

    /// Whether Flux deletes an object that the old Kustomization `owner` no longer applies.
    fn is_pruned(&self, owner: &Applied, object: &Value) -> bool {
        !self.is_spared(object) && self.prunes(owner, 0)
    }

    /// Flux Operator takes over what `flux bootstrap` has made. It must be running before Flux's own parts may go.
    fn is_spared(&self, object: &Value) -> bool {
        let is_part_of_flux = object["metadata"]["labels"]["app.kubernetes.io/part-of"].text() == "flux";
        pruning::is_exempt(object)
            || self.made_by_operator.contains(&Identity::of(object))
            || is_part_of_flux && self.operator_was_there && !self.made_by_operator.is_empty()
    }

    /// `depth` counts the Kustomizations that have been asked on the way up, so that a circle of them ends.
    fn prunes(&self, owner: &Applied, depth: usize) -> bool {
        self.prunes_if(owner, owner.folder_has_changed, depth)
    }

    fn prunes_if(&self, owner: &Applied, folder_has_changed: bool, depth: usize) -> bool {
        // Flux may see the new files before it sees its own new spec.
        if let Some((later, _)) = self.after.get(&owner.name) {
            return owner.pruning.prunes || later.pruning.prunes;
        }
        if !self.is_removed(owner) {
            return owner.pruning.prunes;
        }
        // A Kustomization builds its folder for as long as it lives.
        owner.pruning.prunes && folder_has_changed
            || owner.pruning.deletes_all_with_itself && self.is_deleted(owner, depth)
    }

    /// Whether the object of a Kustomization is gone from the output. One that is merely not followed any more is not.
    fn is_removed(&self, kustomization: &Applied) -> bool {
        let address = address_of(&kustomization.name);
        self.holders.contains_key(&address) && !self.still_applied.contains(&address)
    }

    /// Whether Flux deletes the object of a Kustomization.
    fn is_deleted(&self, kustomization: &Applied, depth: usize) -> bool {
        if !self.is_removed(kustomization) {
            return false;
        }
        let (holder, object) = self.holders[&address_of(&kustomization.name)];
        let is_its_own_holder = holder.name == kustomization.name || depth > self.before.len();
        !self.is_spared(object)
            && if is_its_own_holder { holder.pruning.prunes } else { self.prunes(holder, depth + 1) }
    }

    fn moves(&self) -> Vec<Move> {
        let has = |side: &Side<'_>, name, object| side.get(name).is_some_and(|(_, all)| all.contains_key(object));
        let mut gained_by = BTreeMap::new();
        for (&name, (applied, objects)) in &self.after {
            for object in objects.keys().filter(|object| !has(&self.before, name, *object)) {
                gained_by.entry((&applied.cluster, object)).or_insert(*applied);
            }
        }
        let mut moves = Vec::new();
        for (&name, (from, objects)) in &self.before {
            for (identity, value) in objects {
                if !has(&self.after, name, identity)
                    && let Some(to) = gained_by.remove(&(&from.cluster, identity))
                {
                    // The old Kustomization still finds the object if the new one has its folder.
                    let prunes = self.prunes_if(from, from.folder_has_changed && from.folder != to.folder, 0);
                    moves.push(Move {
                        object: Whole::of(identity, value),
                        from: name.clone(),
                        to: to.name.clone(),
                        may_be_pruned: prunes && !self.is_spared(value),
                    });
                }
            }
        }
        moves
    }

    /// The top is left out, since with it Flux stops reading the repository.
    fn accounted_for(&self) -> Vec<Identity> {
        let removed = self.before.values().filter(|(applied, _)| !applied.is_top && self.is_removed(applied));
        removed.map(|(applied, _)| Identity::of(self.holders[&address_of(&applied.name)].1)).collect()
    }
}
