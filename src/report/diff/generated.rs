//! Recognises a generated object under its new name.

use std::collections::BTreeMap;

use crate::data::value::Value;
use crate::k8s::Identity;

/// The kinds whose names commonly end in a hash of their content. None of them holds data that a new one would lack.
const KINDS: [(&str, &str); 3] = [("", "ConfigMap"), ("", "Secret"), ("batch", "Job")];
/// kustomize writes a hash with ten of these characters.
const KUSTOMIZE_ALPHABET: &str = "2456789bcdfghkmt";

type Objects<'a> = BTreeMap<Identity, &'a Value>;

/// Returns the old and the new identity of each object whose name has changed only in its hash.
pub fn pairs(old: &Objects<'_>, new: &Objects<'_>) -> Vec<(Identity, Identity)> {
    let added = only_in(new, old);
    let mut pairs = Vec::new();
    for (stem, deleted) in only_in(old, new) {
        if let ([former], Some([current])) = (&deleted[..], added.get(&stem).map(Vec::as_slice)) {
            pairs.push(((*former).clone(), (*current).clone()));
        }
    }
    pairs
}

/// Returns the generated objects that the other side lacks, by their identities without the hash.
fn only_in<'a>(side: &'a Objects<'_>, other: &Objects<'_>) -> BTreeMap<Identity, Vec<&'a Identity>> {
    let mut by_stem: BTreeMap<Identity, Vec<&Identity>> = BTreeMap::new();
    for identity in side.keys().filter(|identity| !other.contains_key(identity)) {
        if KINDS.contains(&(&identity.group, &identity.kind))
            && let Some((stem, suffix)) = identity.name.rsplit_once('-')
            && is_hash(suffix)
        {
            by_stem.entry(Identity { name: stem.into(), ..identity.clone() }).or_default().push(identity);
        }
    }
    by_stem
}

fn is_hash(text: &str) -> bool {
    let is_from_kustomize = text.len() == 10 && text.chars().all(|character| KUSTOMIZE_ALPHABET.contains(character));
    is_from_kustomize || (text.len() >= 8 && text.chars().all(|character| character.is_ascii_hexdigit()))
}
