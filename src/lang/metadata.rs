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
    for (key, value) in metadata["labels"].entries() {
        if !is_qualified_name(key) {
            errors.push(invalid_key("labels", key));
        } else if !is_label_value(value.text()) {
            let field = FieldPath::of(&["metadata", "labels", key]);
            let hint = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";
            errors.push(FieldError::new(field, format!("{value} is not a valid label value")).hint(hint));
        }
    }
}

pub fn check_namespace_and_annotations(metadata: &Value, errors: &mut Vec<FieldError>) {
    let namespace = metadata["namespace"].text();
    if !namespace.is_empty() && !is_dns_label(namespace) {
        let field = FieldPath::of(&["metadata", "namespace"]);
        let hint = "use at most 63 lower-case letters, digits and `-`";
        errors.push(FieldError::new(field, format!("{namespace:?} is not a valid namespace")).hint(hint));
    }

    let mut annotation_bytes = 0;
    for (key, value) in metadata["annotations"].entries() {
        // The API server checks an annotation's key in lower case. The first test avoids a copy of most keys.
        if !is_qualified_name(key) && !is_qualified_name(&key.to_lowercase()) {
            errors.push(invalid_key("annotations", key));
        }
        annotation_bytes += key.len() + value.text().len();
    }
    if annotation_bytes > MAX_ANNOTATION_BYTES {
        let field = FieldPath::of(&["metadata", "annotations"]);
        errors.push(FieldError::new(field, format!("must hold at most {MAX_ANNOTATION_BYTES} bytes")));
    }
}

fn invalid_key(section: &str, key: &str) -> FieldError {
    FieldError::new(FieldPath::of(&["metadata", section, key]), "is not a valid key")
        .at_key()
        .hint("use an optional `domain/`, then at most 63 letters, digits, `-`, `_` and `.`")
}
