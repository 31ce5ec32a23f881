//! The API server's rules for names, labels and annotations.

use sha2::{Digest, Sha256};

use crate::diagnostic::Problem;
use crate::value::{FieldPath, Value};

const MAX_ANNOTATION_BYTES: usize = 256 << 10;

fn is_word(text: &str, edge: impl Fn(&u8) -> bool, inner: &[u8]) -> bool {
    let bytes = text.as_bytes();
    bytes.first().is_some_and(&edge)
        && bytes.last().is_some_and(&edge)
        && bytes.iter().all(|byte| edge(byte) || inner.contains(byte))
}

fn is_lower_word(text: &str) -> bool {
    is_word(text, |byte| byte.is_ascii_lowercase() || byte.is_ascii_digit(), b"-")
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.split('.').all(is_lower_word)
}

pub fn is_kind(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|c: char| c.is_ascii_uppercase())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

pub fn plural(kind: &str) -> String {
    match kind.strip_suffix('y').filter(|stem| !stem.ends_with(['a', 'e', 'o', 'u'])) {
        Some(stem) => format!("{stem}ies"),
        None if kind == "Endpoints" => kind.to_owned(),
        None if kind.ends_with(['s', 'x', 'z']) || kind.ends_with("ch") || kind.ends_with("sh") => format!("{kind}es"),
        None => format!("{kind}s"),
    }
}

pub fn is_label_value(text: &str) -> bool {
    text.is_empty() || text.len() <= 63 && is_word(text, u8::is_ascii_alphanumeric, b"-_.")
}

pub fn is_qualified_name(text: &str) -> bool {
    let (prefix, name) = text.split_once('/').unwrap_or(("x", text));
    is_dns_subdomain(prefix) && !name.is_empty() && is_label_value(name)
}

/// A DNS label of at most `max` characters. Text that must be changed for that ends in a hash of
/// itself, so that different texts stay different.
pub fn shorten(text: &str, max: usize) -> String {
    if text.len() <= max && is_lower_word(text) {
        return text.to_owned();
    }
    let cleaned = text.to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let start = cleaned.trim_start_matches('-');
    let start = start[..start.len().min(max.saturating_sub(9))].trim_end_matches('-');
    format!("{start}-{}", &sha256(text)[..8]).trim_start_matches('-').to_owned()
}

/// Safe as one segment of a path, or as a value in a query.
pub fn url_escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// In hex.
pub fn sha256(data: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(data))
}

/// Checks a namespace, labels and annotations. What a name may be depends on the kind.
pub fn check_metadata(metadata: &Value, problems: &mut Vec<Problem>) {
    let at = |keys: &[&str]| FieldPath::of(&["metadata"]).join(&FieldPath::of(keys));
    let namespace = metadata["namespace"].text();
    if !namespace.is_empty() && !is_dns_label(namespace) {
        let problem = Problem::new(at(&["namespace"]), format!("{namespace:?} is not a valid namespace"));
        problems.push(problem.hint("use at most 63 lower-case letters, digits and `-`"));
    }
    for section in ["labels", "annotations"] {
        for (key, value) in metadata[section].entries() {
            let is_valid = is_qualified_name(key) || section == "annotations" && is_qualified_name(&key.to_lowercase());
            if !is_valid {
                let problem = Problem::new(at(&[section, key]), "is not a valid key").at_key();
                problems
                    .push(problem.hint("use an optional `domain/`, then at most 63 letters, digits, `-`, `_` and `.`"));
            } else if section == "labels" && !is_label_value(value.text()) {
                let problem = Problem::new(at(&[section, key]), format!("{value} is not a valid label value"));
                problems.push(
                    problem
                        .hint("use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end"),
                );
            }
        }
    }
    let size: usize = metadata["annotations"].entries().iter().map(|(key, value)| key.len() + value.text().len()).sum();
    if size > MAX_ANNOTATION_BYTES {
        problems.push(Problem::new(at(&["annotations"]), format!("must hold at most {MAX_ANNOTATION_BYTES} bytes")));
    }
}
