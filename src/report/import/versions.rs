//! The values that update bots look for: images, the versions of charts, and whatever has a bot's marker.

use super::identity_of;
use crate::data::value::{FieldPath, Step, Value};
use crate::data::yaml::{Comment, Original};
use crate::k8s::secret::scalars;

fn is_marker(comment: &Comment) -> bool {
    comment.text.contains("$imagepolicy") || comment.text.contains("renovate:")
}

/// Whether a bot keeps anything at or below a field up to date.
pub fn is_tracked(object: &Original, field: &FieldPath) -> bool {
    let inside = scalars(object.value.at(field).unwrap_or(&Value::Null), field.clone());
    object.comments_at(field).any(is_marker) || inside.iter().any(|(path, value)| is_version(object, path, value))
}

fn is_version(object: &Original, field: &FieldPath, value: &Value) -> bool {
    let keys: Vec<&str> =
        field.steps().iter().map(|step| if let Step::Key(key) = step { key.as_str() } else { "" }).collect();
    match (object.value["kind"].text(), &keys[..]) {
        (_, [.., "image"]) => value.as_str().is_some(),
        (_, [.., "image", "tag" | "digest"]) => true,
        ("HelmRelease", ["spec", "chart", "spec", "version"]) | ("HelmChart", ["spec", "version"]) => true,
        ("OCIRepository" | "GitRepository", ["spec", "ref", "tag" | "digest" | "commit"]) => true,
        _ => false,
    }
}

/// Describes each version of an object that Renovate finds there, but not in the text of its `parent`. It finds a value that
/// has a marker, and an image on a line of its own if that is outside Helm's values, where it reads other files.
pub fn hidden_by(object: &Original, parent: &str) -> Vec<String> {
    let mut hidden = Vec::new();
    for (field, value) in scalars(&object.value, FieldPath::root()) {
        let is_its_line = |line: &str| {
            line.trim_start_matches([' ', '-']).strip_prefix("image:").is_some_and(|rest| rest.contains(value.text()))
        };
        let is_found = object.comments_at(&field).any(is_marker)
            || object.value["kind"].text() != "HelmRelease"
                && value.as_str().is_some()
                && parent.lines().any(is_its_line);
        if is_version(object, &field, value) && !is_found {
            hidden.push(format!("{}, {field}: {value}", identity_of(object)));
        }
    }
    hidden
}
