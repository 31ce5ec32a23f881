//! What a child needs for the rest of a kustomize build to treat it properly.

use crate::object::{Object, annotations, names};
use crate::value::{Value, literal};

const NEEDS_HASH: &str = "kustomize.config.k8s.io/needs-hash";
const NEEDS_HASH_INTERNAL: &str = "internal.config.kubernetes.io/needsHashSuffix";
/// kustomize compares these to choose between generated ConfigMaps of one name from different bases.
const AFFIXES: [&str; 2] = ["internal.config.kubernetes.io/prefixes", "internal.config.kubernetes.io/suffixes"];

/// Changes nothing unless the parent came to a kustomize transformer.
pub fn hand_over(parent: &Object, children: impl Iterator<Item = Value>) -> impl Iterator<Item = Value> {
    let is_transformer = parent.annotation(annotations::KUSTOMIZE_ID).is_some();
    children.map(move |mut child| {
        if is_transformer {
            let notes = child.map_at(&["metadata", "annotations"]);
            AFFIXES
                .into_iter()
                .filter_map(|key| Some((key, parent.annotation(key)?)))
                .for_each(|(key, affixes)| notes.insert(key, affixes));
            // kustomize heeds the public annotation only on the output of a generator.
            if notes.remove(NEEDS_HASH).is_some_and(|wanted| wanted.text().eq_ignore_ascii_case("true")) {
                notes.insert(NEEDS_HASH_INTERNAL, "enabled");
            }
        }
        child
    })
}

/// A config among the resources must also reach a second package's Component. It stays as local
/// configuration, under a name that no sibling base will have.
pub fn left_for_the_next_call(config: &Object, company: &[Object]) -> Value {
    let fingerprint: String =
        company.iter().map(|object| object.identity().to_string()).chain([config.value["spec"].to_string()]).collect();
    let mut kept = config.value.clone();
    let notes = literal!({annotations::LOCAL_CONFIG: "true", annotations::USED: "true"});
    kept.map_at(&[]).insert(
        "metadata",
        literal!({"name": format!("used-{}", &names::sha256(fingerprint)[..16]), "annotations": notes}),
    );
    kept
}
