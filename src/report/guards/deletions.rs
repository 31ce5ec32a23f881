//! The deletions that take intent, and the line of the config that states it.

use std::collections::BTreeSet;

use super::{Overrides, Review};
use crate::api::deletions::{AllowedDeletion, entry_for};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::flux::pruning::{self, Pruning};
use crate::host::flux::{CLUSTER_ANNOTATION, is_flux_kustomization};
use crate::k8s::{Identity, annotations, group_of};
use crate::report::diff::{Move, Whole};

/// Deleting one of these deletes data or other objects, or uninstalls Flux.
const PRECIOUS: [(&str, &str); 5] = [
    ("", "Namespace"),
    ("", "PersistentVolumeClaim"),
    ("", "PersistentVolume"),
    ("apiextensions.k8s.io", "CustomResourceDefinition"),
    ("fluxcd.controlplane.io", "FluxInstance"),
];
/// Past this many objects, the line to add names each kind and namespace once.
const MAX_NAMED: usize = 30;

/// Whether an object may be deleted only by intent. The sidecar's ExternalArtifact is among them, since Flux reads it.
pub fn is_precious(object: &Value) -> bool {
    let (group, kind) = (group_of(object["apiVersion"].text()), object["kind"].text());
    PRECIOUS.contains(&(group, kind))
        || annotations::is_protected(object)
        || kind == "ExternalArtifact" && object["metadata"]["annotations"].get(CLUSTER_ANNOTATION).is_some()
        || is_flux_kustomization(object) && Pruning::of(&object["spec"]).deletes_all_with_itself
}

pub struct Losses<'a> {
    review: &'a Review<'a>,
    entries: Vec<&'a str>,
    allowed: Vec<AllowedDeletion<'a>>,
    refusals: Vec<Diagnostic>,
    /// The objects that would have to be allowed, for the refusals so far.
    needed: BTreeSet<&'a Identity>,
    /// One of the refusals stands even under `--allow-deletions`.
    pub needs_names: bool,
}

impl<'a> Losses<'a> {
    pub fn of(review: &'a Review<'a>) -> Losses<'a> {
        let mut entries: Vec<&str> = Vec::new();
        for entry in review.sessions.iter().flat_map(|session| &session.config.allow_deletions) {
            if !entries.contains(&entry.as_str()) {
                entries.push(entry);
            }
        }
        let allowed = entries.iter().filter_map(|entry| AllowedDeletion::parse(entry).ok()).collect();
        Losses { review, entries, allowed, refusals: Vec::new(), needed: BTreeSet::new(), needs_names: false }
    }

    pub fn is_allowed(&self, object: &Whole) -> bool {
        self.allowed.iter().any(|entry| entry.allows(&object.identity))
    }

    /// Records a refusal. It would not stand if the config allowed the deletion of `objects`.
    pub fn refuse(&mut self, refusal: Diagnostic, objects: impl IntoIterator<Item = &'a Whole>) {
        self.refusals.push(refusal);
        self.needed.extend(objects.into_iter().map(|object| &object.identity));
    }

    pub fn judge(&mut self, overrides: Overrides) {
        let comparison = self.review.comparison;
        let diff = &comparison.total;
        let deleted: Vec<&Whole> = diff.deleted.iter().filter(|object| !self.is_allowed(object)).collect();
        let staying = diff.changed + diff.unchanged;
        let is_empty = staying + diff.added.len() == 0;
        let is_all_allowed = deleted.is_empty() && !diff.deleted.is_empty();
        if is_empty && !is_all_allowed && !overrides.allows_empty {
            let refusal = Diagnostic::error("the render is empty, so Flux would delete everything");
            if overrides.has_flags {
                self.refuse(refusal.hint("if that is meant, pass --allow-empty"), []);
            } else {
                self.refuse(refusal, deleted.clone());
            }
        }
        if overrides.allows_deletions {
            return;
        }

        for &object in &deleted {
            if is_precious(&object.value) && !comparison.accounted_for.contains(&object.identity) {
                let message = format!("this would delete {}, {}", object.identity, why_it_matters(object));
                self.refuse(Diagnostic::error(message), [object]);
            }
        }
        for Move { object, from, to, may_be_pruned } in &comparison.moves {
            if *may_be_pruned && is_precious(&object.value) && !self.is_allowed(object) {
                let (identity, why) = (&object.identity, why_it_matters(object));
                let message =
                    format!("{identity} moves from {} to {}, and the first may delete it, {why}", from.title, to.title);
                let hint = format!("first publish it with `{}: disabled`", pruning::PRUNE);
                self.refuse(Diagnostic::error(message).hint(hint), [object]);
            }
        }
        for object in &comparison.recreated {
            if is_precious(&object.value) && !self.is_allowed(object) {
                let (identity, why) = (&object.identity, why_it_matters(object));
                let message = format!("to force a change of an immutable field, Flux would delete {identity}, {why}");
                self.refuse(Diagnostic::error(message), [object]);
            }
        }
        let (count, before) = (deleted.len(), diff.deleted.len() + diff.left_behind.len() + staying);
        if !is_empty && (count >= 3 && 2 * count > before || count >= 10 && 4 * count > before) {
            self.refuse(Diagnostic::error(format!("this would delete {count} of {before} objects")), deleted);
        }
    }

    /// The first refusal that has no other advice gets the line that allows them all.
    pub fn into_refusals(mut self, overrides: Overrides) -> Diagnostics {
        if !self.needed.is_empty() {
            let flag = if self.needs_names || !overrides.has_flags { "" } else { ", or pass --allow-deletions" };
            let advice = format!("if that is meant, put `{}` in the config's spec{flag}", self.line_to_add());
            match self.refusals.iter_mut().find(|refusal| refusal.hint.is_none()) {
                Some(refusal) => refusal.hint = Some(advice),
                None => self.refusals[0].hint = self.refusals[0].hint.take().map(|hint| format!("{hint}; {advice}")),
            }
        }
        let mut refusals = Diagnostics::default();
        refusals.extend(self.refusals);
        refusals
    }

    fn line_to_add(&self) -> String {
        let mut added = BTreeSet::new();
        for &object in &self.needed {
            let name = if self.needed.len() > MAX_NAMED { "*".into() } else { object.name.clone() };
            added.insert(entry_for(&Identity { name, ..object.clone() }));
        }
        let quoted = |entry: &str| {
            let is_plain = entry.chars().all(|letter| letter.is_ascii_alphanumeric() || "./*-_".contains(letter));
            if is_plain { entry.to_owned() } else { Value::from(entry).to_string() }
        };
        let all: Vec<String> =
            self.entries.iter().copied().chain(added.iter().map(String::as_str)).map(quoted).collect();
        format!("allowDeletions: [{}]", all.join(", "))
    }
}

fn why_it_matters(object: &Whole) -> &'static str {
    if annotations::is_protected(&object.value) {
        return "which is protected";
    }
    match object.identity.kind.as_str() {
        "ExternalArtifact" => "which Flux reads",
        "Kustomization" => "and all that it has applied",
        "FluxInstance" => "and Flux with it",
        _ => "and all that it holds",
    }
}
