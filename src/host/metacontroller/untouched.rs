//! Returns an observed run so that Metacontroller neither changes it nor creates it anew.
//!
//! Under `Never` Metacontroller updates runs in place, since a release is an update. A sync may see a run that has
//! since been deleted, and a server-side apply would then create it.

use crate::data::value::{Map, Value};

/// The API server refuses to create a custom resource with this `generateName`, and does not read it in an update.
const NOT_TO_BE_CREATED: &str = "STARTED";

/// Returns the fields that `applied` has, with the values that they have in `observed`.
///
/// So what the API server has normalised, or what a user has changed since, is no difference that calls for an update.
pub fn project(observed: &Value, applied: &Value) -> Value {
    if observed.as_map().is_none() || applied.as_map().is_none() {
        return observed.clone();
    }
    let mut fields = Map::new();
    for (key, field) in applied.entries() {
        if let Some(actual) = observed.get(key) {
            fields.insert(key, project(actual, field));
        }
    }
    fields.into()
}

/// Gives the run something that the API server accepts only in an update. A Pod has no such thing.
pub fn forbid_creation(run: &mut Value, observed: &Value) {
    match run["kind"].text() {
        "Pod" => {}
        // The selector holds the uid of the Job, so it does not fit a new one.
        "Job" => {
            if let Some(selector) = observed["spec"].get("selector") {
                run.map_at(&["spec"]).insert("selector", selector.clone());
            }
        }
        _ => run.map_at(&["metadata"]).insert("generateName", NOT_TO_BE_CREATED),
    }
}
