//! Checks an object's namespace, labels and annotations as the API server does.

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::k8s::names::{is_dns_label, is_label_value, is_qualified_name};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Checks the namespace, labels and annotations. The name is not checked here, because its rules depend on the kind.
pub fn check_metadata(metadata: &Value, errors: &mut Vec<FieldError>) {
    check_labels(metadata, errors);
    check_namespace_and_annotations(metadata, errors);
}

pub fn check_labels(metadata: &Value, errors: &mut Vec<FieldError>) {
    for error in label_errors(&metadata["labels"]) {
        errors.push(error.under(&FieldPath::of(&["metadata", "labels"])));
    }
}

pub fn check_namespace_and_annotations(metadata: &Value, errors: &mut Vec<FieldError>) {
    let namespace = metadata["namespace"].text();
    if !namespace.is_empty() && !is_dns_label(namespace) {
        let field = FieldPath::of(&["metadata", "namespace"]);
        let hint = "use at most 63 lower-case letters, digits and `-`";
        errors.push(FieldError::new(field, format!("{namespace:?} is not a valid namespace")).hint(hint));
    }
    for error in annotation_errors(&metadata["annotations"]) {
        errors.push(error.under(&FieldPath::of(&["metadata", "annotations"])));
    }
}

/// Returns the errors in a map of labels, with paths that start in that map.
pub fn label_errors(labels: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    for (key, value) in labels.entries() {
        if !is_qualified_name(key) {
            errors.push(invalid_key(key));
        } else if !is_label_value(value.text()) {
            let hint = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
            errors
                .push(FieldError::new(FieldPath::of(&[key]), format!("{value} is not a valid label value")).hint(hint));
        }
    }
    errors
}

/// Returns the errors in a map of annotations, with paths that start in that map.
pub fn annotation_errors(annotations: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    let mut total_bytes = 0;
    for (key, value) in annotations.entries() {
        // The API server checks an annotation's key in lower case. The first test avoids a copy of most keys.
        if !is_qualified_name(key) && !is_qualified_name(&key.to_lowercase()) {
            errors.push(invalid_key(key));
        }
        total_bytes += key.len() + value.text().len();
    }
    if total_bytes > MAX_ANNOTATION_BYTES {
        errors.push(FieldError::new(FieldPath::root(), format!("must hold at most {MAX_ANNOTATION_BYTES} bytes")));
    }
    errors
}

/// Returns the errors in the type and the metadata of an object that a custom resource embeds.
pub fn embedded_resource_errors(object: &Value) -> Vec<FieldError> {
    let mut errors = Vec::new();
    if object["apiVersion"].as_str().is_some_and(|text| text.is_empty() || text.matches('/').count() > 1) {
        errors.push(FieldError::new(FieldPath::of(&["apiVersion"]), "must be `VERSION` or `GROUP/VERSION`"));
    }
    if object["kind"].as_str().is_some_and(|kind| !is_dns_label(&kind.to_lowercase())) {
        errors.push(FieldError::new(FieldPath::of(&["kind"]), "is not a valid kind"));
    }
    check_metadata(&object["metadata"], &mut errors);
    errors
}

fn invalid_key(key: &str) -> FieldError {
    FieldError::new(FieldPath::of(&[key]), "is not a valid key")
        .at_key()
        .hint("use an optional `domain/`, then at most 63 letters, digits, `-`, `_` and `.`")
}
