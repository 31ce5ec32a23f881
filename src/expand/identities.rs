//! Makes sure that no two objects of a run are the same object to a cluster.

use std::collections::HashMap;
use std::collections::hash_map::Entry;

use super::input::is_observation;
use super::{Child, Expansion, Role};
use crate::definition::Definition;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::engine::Source;
use crate::object::Identity;
use crate::object::annotations::PARENT;
use crate::value::FieldPath;

/// What is kept of a child once it has been written out.
pub struct Record<'a> {
    identity: Identity,
    definition: &'a Definition,
    source: Source,
}

impl<'a> Record<'a> {
    pub fn of(child: &Child<'a>) -> Record<'a> {
        Record { identity: Identity::of(&child.value), definition: child.lineage.definition, source: child.source }
    }
}

/// An input object by its index, or with a record, one of its children.
type Claim<'r> = (usize, Option<&'r Record<'r>>);

/// `records` holds the children of each input object. Returns the objects that turned out to be
/// observations or earlier copies of a child.
pub fn check(run: &Expansion<'_, '_>, records: &[Vec<Record<'_>>], diagnostics: &mut Diagnostics) -> Vec<usize> {
    let is_named = |index: &usize| {
        matches!(run.roles[*index], Role::Other | Role::Parent(_)) && !run.objects[*index].name().is_empty()
    };
    let inputs: Vec<(usize, Identity)> =
        (0..run.objects.len()).filter(is_named).map(|index| (index, run.objects[index].identity())).collect();
    let children = records
        .iter()
        .enumerate()
        .flat_map(|(index, own)| own.iter().map(move |record| (&record.identity, (index, Some(record)))));
    let mut claims: HashMap<Key<'_>, Claim<'_>> =
        HashMap::with_capacity(inputs.len() + records.iter().map(Vec::len).sum::<usize>());
    let mut observations = Vec::new();
    for (identity, claim) in children.chain(inputs.iter().map(|(index, identity)| (identity, (*index, None)))) {
        let first = match claims.entry(Key(identity)) {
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

struct Key<'a>(&'a Identity);

impl PartialEq for Key<'_> {
    fn eq(&self, other: &Self) -> bool {
        self.0.key() == other.0.key()
    }
}

impl Eq for Key<'_> {}

impl std::hash::Hash for Key<'_> {
    fn hash<H: std::hash::Hasher>(&self, state: &mut H) {
        self.0.key().hash(state);
    }
}
