//! Checks an object's namespace, labels and annotations as the API server does.

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::k8s::names::{is_dns_label, is_label_value, is_qualified_name};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

/// Checks a namespace, labels and annotations. What a name may be depends on the kind.
pub fn check_metadata(metadata: &Value, problems: &mut Vec<FieldError>) {
    check_labels(metadata, problems);
    check_namespace_and_annotations(metadata, problems);
}

fn bad_key(section: &str, key: &str) -> FieldError {
    let problem = FieldError::new(FieldPath::of(&["metadata", section, key]), "is not a valid key").at_key();
    problem.hint("use an optional `domain/`, then at most 63 letters, digits, `-`, `_` and `.`")
}

pub fn check_labels(metadata: &Value, problems: &mut Vec<FieldError>) {
    for (key, value) in metadata["labels"].entries() {
        if !is_qualified_name(key) {
            problems.push(bad_key("labels", key));
        } else if !is_label_value(value.text()) {
            let problem = FieldError::new(
                FieldPath::of(&["metadata", "labels", key]),
                format!("{value} is not a valid label value"),
            );
            problems.push(
                problem.hint("use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"),
            );
        }
    }
}

pub fn check_namespace_and_annotations(metadata: &Value, problems: &mut Vec<FieldError>) {
    let (namespace, annotations) = (metadata["namespace"].text(), metadata["annotations"].entries());
    if !namespace.is_empty() && !is_dns_label(namespace) {
        let problem = FieldError::new(
            FieldPath::of(&["metadata", "namespace"]),
            format!("{namespace:?} is not a valid namespace"),
        );
        problems.push(problem.hint("use at most 63 lower-case letters, digits and `-`"));
    }
    let invalid =
        annotations.iter().filter(|(key, _)| !is_qualified_name(key) && !is_qualified_name(&key.to_lowercase()));
    problems.extend(invalid.map(|(key, _)| bad_key("annotations", key)));
    if annotations.iter().map(|(key, value)| key.len() + value.text().len()).sum::<usize>() > MAX_ANNOTATION_BYTES {
        problems.push(FieldError::new(
            FieldPath::of(&["metadata", "annotations"]),
            format!("must hold at most {MAX_ANNOTATION_BYTES} bytes"),
        ));
    }
}
