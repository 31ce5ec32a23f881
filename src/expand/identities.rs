//! Makes sure that no two objects of a run are the same object to a cluster.

use std::borrow::Cow;
use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::input::is_observation;
use super::{Child, Expansion, Role};
use crate::definition::Definition;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::engine::Source;
use crate::object::annotations::PARENT;
use crate::object::{Identity, Scope};
use crate::value::{FieldPath, Value};

/// Where a child came from.
struct Record<'a> {
    identity: Identity,
    definition: &'a Definition,
    source: Source,
}

impl<'a> Record<'a> {
    fn of(child: &Child<'a>) -> Record<'a> {
        Record { identity: Identity::of(&child.value), definition: child.lineage.definition, source: child.source }
    }
}

/// An input object by its index, or with a record, one of its children.
type Claim<'r> = (usize, Option<&'r Record<'r>>);

/// Returns the objects that turned out to be observations or earlier copies of a child.
///
/// Only a fingerprint is kept of each child, under the index of its parent. Where one comes twice,
/// `expand_again` gives that parent's children for a closer look.
pub fn check<'a>(
    run: &Expansion<'_, '_>,
    fingerprints: &[Vec<u64>],
    expand_again: impl Fn(usize) -> Vec<Child<'a>>,
    diagnostics: &mut Diagnostics,
) -> Vec<usize> {
    let is_named = |index: &usize| {
        matches!(run.roles[*index], Role::Other | Role::Parent(_)) && !run.objects[*index].name().is_empty()
    };
    let named =
        || (0..run.objects.len()).filter(is_named).map(|index| (index, Identity::fingerprint(&as_placed(run, index))));
    let mut seen = foldhash::HashSet::with_capacity_and_hasher(
        run.objects.len() + fingerprints.iter().map(Vec::len).sum::<usize>(),
        Default::default(),
    );
    let all = fingerprints.iter().flatten().copied().chain(named().map(|(_, own)| own));
    let repeated: foldhash::HashSet<u64> = all.filter(|own| !seen.insert(*own)).collect();
    if repeated.is_empty() {
        return Vec::new();
    }
    let inputs: Vec<(usize, Identity)> = named()
        .filter(|(_, own)| repeated.contains(own))
        .map(|(index, _)| (index, Identity::of(&as_placed(run, index))))
        .collect();
    let suspects =
        (0..fingerprints.len()).filter(|index| fingerprints[*index].iter().any(|own| repeated.contains(own)));
    let records: Vec<(usize, Record<'_>)> = suspects
        .flat_map(|index| expand_again(index).into_iter().map(move |child| (index, Record::of(&child))))
        .collect();
    let children = records.iter().map(|(index, record)| (&record.identity, (*index, Some(record))));
    let mut claims: HashMap<[&str; 4], Claim<'_>> = HashMap::new();
    let mut observations = Vec::new();
    for (identity, claim) in children.chain(inputs.iter().map(|(index, identity)| (identity, (*index, None)))) {
        let first = match claims.entry(identity.key()) {
            Entry::Vacant(place) => {
                place.insert(claim);
                continue;
            }
            Entry::Occupied(taken) => *taken.get(),
        };
        let is_foreign = |(index, record): Claim<'_>| record.is_none() && matches!(run.roles[index], Role::Other);
        let is_local = |(index, _): Claim<'_>| run.objects[index].is_local_config();
        let is_copy = || {
            run.replaces_copies
                && run.objects[claim.0].annotation(PARENT) == Some(&run.objects[first.0].identity().as_parent())
        };
        if first.1.is_some()
            && claim.1.is_none()
            && (is_copy() || is_foreign(claim) && is_observation(&run.objects[claim.0]))
        {
            observations.push(claim.0);
        } else if !(is_foreign(first) && is_foreign(claim) && (run.allows_twins || is_local(first) || is_local(claim)))
        {
            diagnostics.push(clash(run, identity, first, claim));
        }
    }
    observations
}

/// An input object in the namespace that it will have.
fn as_placed<'a>(run: &Expansion<'a, '_>, index: usize) -> Cow<'a, Value> {
    let object = &run.objects[index];
    let namespace = match (object.value["metadata"]["namespace"].text(), run.roles[index]) {
        ("", Role::Parent(definition)) if definition.scope == Scope::Namespaced => &run.config.default_namespace,
        (own, _) if !own.is_empty() && run.catalog.scope(object.group(), object.kind()) == Some(Scope::Cluster) => "",
        _ => return Cow::Borrowed(&object.value),
    };
    let mut placed = object.value.clone();
    placed.map_at(&["metadata"]).insert("namespace", namespace);
    Cow::Owned(placed)
}

fn clash(run: &Expansion<'_, '_>, identity: &Identity, first: Claim<'_>, second: Claim<'_>) -> Diagnostic {
    let describe = |(index, record): Claim<'_>| match record {
        Some(_) => format!("as a child of {}", run.objects[index].identity()),
        None => "in the input".to_owned(),
    };
    let subject = &run.objects[second.0];
    let mut error =
        Diagnostic::error(format!("{identity} appears twice: {} and {}", describe(first), describe(second)));
    error = error.about(subject).at(Site::name_of(subject));
    if first.0 != second.0 {
        error = error.also("the other source", Site::name_of(&run.objects[first.0]));
    }
    let mut makers: Vec<&Record<'_>> = first.1.into_iter().chain(second.1).collect();
    makers.dedup_by(|a, b| std::ptr::eq(a.definition, b.definition) && a.source == b.source);
    for record in makers {
        error =
            error.also("named here", record.definition.site_of(record.source, &FieldPath::of(&["metadata", "name"])));
    }
    error.hint(match subject.annotation(PARENT) {
        _ if first.1.is_none() => "rename or remove one of them; if two overlays both give it, take them one at a time",
        Some(_) if second.1.is_none() => {
            "an earlier run made this child and kept its parent; expand once, or drop parents in the earlier run"
        }
        _ => "rename or remove one of them",
    })
}
