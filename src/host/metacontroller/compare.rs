//! Tells whether the cluster has a child in the form that is wanted. This is the one meaning of "the same object".
//!
//! A child is the same if what is asked for now is what was asked for last. The best witness of that is our own digest
//! on the child, and the next is Metacontroller's last-applied annotation. Where it has neither, only the object can
//! tell, and the API server has by then added defaults to it, dropped its empty fields and rewritten its quantities.

use super::admit::with_encoded_data;
use super::children::{CONTROLLER_UID, LAST_APPLIED, last_applied, remove_metadata_entry};
use super::request::ClusterObject;
use crate::data::encoding::sha256;
use crate::data::value::{FieldPath, Step, Value};
use crate::k8s::{Quantity, annotations};

/// Says what a child was made from: the digest of its content, or for a run under `Never` the name of its snapshot.
pub const ORIGIN: &str = "krm-expand.dev/run";
/// These labels and annotations say who made a child, and not what it is.
const MARKS: [&str; 4] = [CONTROLLER_UID, LAST_APPLIED, annotations::PARENT, ORIGIN];
/// The built-in kinds have their quantities in or under fields of these names.
const QUANTITY_FIELDS: [&str; 8] =
    ["resources", "hard", "limits", "capacity", "overhead", "sizeLimit", "divisor", "metrics"];

/// How the API server treats the scalars in some part of an object.
#[derive(Clone, Copy, PartialEq)]
enum Scalars {
    /// An empty string may be replaced by a default.
    Defaulted,
    Quantities,
    /// It stores them as they are, as it does for labels and for the data of a ConfigMap.
    Verbatim,
}

/// Returns the digest of what is asked for. It is stored, so it leaves out all that a release of ours might change.
pub fn digest(child: &Value) -> String {
    let mut content = child.clone();
    for key in [ORIGIN, LAST_APPLIED, annotations::PARENT] {
        remove_metadata_entry(&mut content, "annotations", key);
    }
    remove_metadata_entry(&mut content, "labels", CONTROLLER_UID);
    sha256(content.sorted().to_string())[..20].to_owned()
}

pub fn mark(child: &mut Value, origin: &str) {
    child.map_at(&["metadata", "annotations"]).insert(ORIGIN, origin);
}

/// Names the part in which the observed child is not as wanted, if there is one.
pub fn difference(wanted: &Value, observed: &ClusterObject<'_>) -> Option<String> {
    let field = || differing_field(wanted, observed).map(|field| field.to_string());
    match observed.annotation(ORIGIN) {
        Some(origin) if origin == digest(wanted) => None,
        Some(_) => Some(field().unwrap_or_else(|| "content".to_owned())),
        None => field(),
    }
}

/// Whether `wanted` is the observed child itself, with all that the API server has added to it.
pub fn is_echo(wanted: &Value, observed: &ClusterObject<'_>) -> bool {
    let stored = observed.whole();
    let mut keys = wanted.entries().iter().chain(stored.entries()).map(|(key, _)| key.as_str());
    // The controller of a run labels it, so an echo of a run need not have every label.
    let has_all_metadata = super::runs::runs_once(wanted) || first_unmet(stored, wanted).is_none();
    keys.all(|key| matches!(key, "metadata" | "status") || wanted[key] == stored[key])
        && first_unmet(wanted, stored).is_none()
        && has_all_metadata
}

fn differing_field(wanted: &Value, observed: &ClusterObject<'_>) -> Option<FieldPath> {
    if let Some(applied) = last_applied(observed) {
        let applied = with_encoded_data(applied);
        return first_unmet(wanted, &applied).or_else(|| first_unmet(&applied, wanted));
    }
    let stored = observed.whole();
    // Nobody else can have added a key to an immutable ConfigMap or Secret, so an extra one was not removed.
    if stored["immutable"] == Value::Bool(true) && stored["data"].entries().len() > wanted["data"].entries().len() {
        return Some(FieldPath::of(&["data"]));
    }
    first_unmet(wanted, stored)
}

/// Returns the first field of the object `wanted` that `actual` does not have. `actual` may have more.
fn first_unmet(wanted: &Value, actual: &Value) -> Option<FieldPath> {
    for section in ["labels", "annotations"] {
        for (key, value) in wanted["metadata"][section].entries() {
            if actual["metadata"][section].get(key) != Some(value) && !MARKS.contains(&key.as_str()) {
                return Some(FieldPath::of(&["metadata", section, key]));
            }
        }
    }
    for (key, value) in wanted.entries() {
        let scalars = match key.as_str() {
            "metadata" | "status" => continue,
            "data" | "binaryData" => Scalars::Verbatim,
            _ => Scalars::Defaulted,
        };
        if let Some(mut steps) = unmet(value, &actual[key.as_str()], scalars) {
            steps.push(Step::Key(key.clone()));
            return Some(steps.into_iter().rev().collect());
        }
    }
    None
}

/// Returns the path to the first difference, innermost step first.
fn unmet(wanted: &Value, actual: &Value, scalars: Scalars) -> Option<Vec<Step>> {
    match wanted {
        Value::Map(map) => {
            for (key, value) in map.entries() {
                let has_quantities = scalars == Scalars::Defaulted && QUANTITY_FIELDS.contains(&key.as_str());
                let inner = if has_quantities { Scalars::Quantities } else { scalars };
                if let Some(mut steps) = unmet(value, &actual[key.as_str()], inner) {
                    steps.push(Step::Key(key.clone()));
                    return Some(steps);
                }
            }
            None
        }
        Value::List(items) if has_items(items, actual.items(), scalars) => None,
        Value::List(items) if items.len() == actual.items().len() => {
            for (index, (item, actual_item)) in items.iter().zip(actual.items()).enumerate() {
                if let Some(mut steps) = unmet(item, actual_item, scalars) {
                    steps.push(Step::Index(index));
                    return Some(steps);
                }
            }
            Some(Vec::new())
        }
        Value::List(_) => Some(Vec::new()),
        scalar if is_same_scalar(scalar, actual, scalars) => None,
        _ => Some(Vec::new()),
    }
}

/// Admission may add objects to a list, such as tolerations or sidecars. A list of scalars must be as it is wanted.
fn has_items(wanted: &[Value], actual: &[Value], scalars: Scalars) -> bool {
    if wanted.iter().any(|item| item.as_map().is_none()) {
        return wanted == actual;
    }
    let mut remaining = actual.iter();
    wanted.iter().all(|item| remaining.any(|candidate| unmet(item, candidate, scalars).is_none()))
}

fn is_same_scalar(wanted: &Value, actual: &Value, scalars: Scalars) -> bool {
    if wanted == actual || wanted.is_null() {
        return true;
    }
    if scalars == Scalars::Verbatim {
        return false;
    }
    match wanted {
        Value::String(text) if text.is_empty() => true,
        // Go leaves out a field that has its zero value.
        Value::Bool(false) | Value::Int(0) if actual.is_null() => true,
        _ => scalars == Scalars::Quantities && quantity(wanted).is_some() && quantity(wanted) == quantity(actual),
    }
}

fn quantity(value: &Value) -> Option<Quantity> {
    match value {
        Value::String(text) => Quantity::parse(text),
        other => Quantity::parse(&other.to_string()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    fn field(wanted: Value, stored: Value) -> String {
        let field = first_unmet(&literal!({"spec": wanted}), &literal!({"spec": stored}));
        field.map(|field| field.to_string()).unwrap_or_default()
    }

    #[test]
    fn what_the_api_server_does_to_an_object_is_no_difference() {
        let wanted = literal!({
            "args": [], "hostNetwork": false, "clusterIP": "", "selector": {}, "unset": null,
            "resources": {"requests": {"cpu": "0.5", "memory": "1024Mi", "gpu": 1}},
            "tolerations": [{"key": "mine"}],
        });
        let stored = literal!({
            "clusterIP": "10.0.0.1", "dnsPolicy": "ClusterFirst", "unset": 1,
            "resources": {"requests": {"cpu": "500m", "memory": "1Gi", "gpu": "1"}},
            "tolerations": [{"key": "added"}, {"key": "mine", "operator": "Equal"}, {"key": "added too"}],
        });
        assert_eq!(field(wanted, stored), "");
    }

    #[test]
    fn a_change_that_is_missing_is_named() {
        for (wanted, stored, expected) in [
            (literal!({"replicas": 0}), literal!({"replicas": 1}), "spec.replicas"),
            (literal!({"version": "1.10"}), literal!({"version": "1.1"}), "spec.version"),
            (literal!({"args": ["a"]}), literal!({"args": ["a", "b"]}), "spec.args"),
            (literal!({"args": ["b", "a"]}), literal!({"args": ["a", "b"]}), "spec.args[0]"),
            (literal!({"ports": [{"port": 81}]}), literal!({"ports": [{"port": 80}]}), "spec.ports[0].port"),
            (
                literal!({"resources": {"storage": "1Gi"}}),
                literal!({"resources": {"storage": "1G"}}),
                "spec.resources.storage",
            ),
        ] {
            assert_eq!(field(wanted, stored), expected);
        }
    }
}
