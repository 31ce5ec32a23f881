//! Recognises a generated object under its new name.

use std::collections::BTreeMap;

use crate::api::action;
use crate::data::value::Value;
use crate::k8s::{Identity, annotations};

/// The kinds that may have a hash of their content in their name. None of them holds data that a new one would lack.
const KINDS: [(&str, &str); 4] = [("", "ConfigMap"), ("", "Secret"), ("batch", "Job"), ("batch", "CronJob")];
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
    for (identity, object) in side.iter().filter(|(identity, _)| !other.contains_key(identity)) {
        if KINDS.contains(&(&identity.group, &identity.kind))
            && let Some((stem, suffix)) = identity.name.rsplit_once('-')
            && (is_hash_of_kustomize(suffix) || is_run_of_action(object))
            && !annotations::is_protected(object)
        {
            by_stem.entry(Identity { name: stem.into(), ..identity.clone() }).or_default().push(identity);
        }
    }
    by_stem
}

fn is_hash_of_kustomize(text: &str) -> bool {
    text.len() == 10 && text.chars().all(|character| KUSTOMIZE_ALPHABET.contains(character))
}

/// Whether an object is the file, the Job or the CronJob of one run of an Action. Each is named by the run's hash.
pub fn is_run_of_action(object: &Value) -> bool {
    let job = object["spec"].get("jobTemplate").unwrap_or(object);
    let mut variables = job["spec"]["template"]["spec"]["containers"].items().iter().flat_map(|one| one["env"].items());
    object["data"].get(action::FILE).is_some() && object["immutable"].as_bool() == Some(true)
        || variables.any(|variable| variable["name"].text() == action::variables::RUN)
}
