//! The API server's rules for names, labels and annotations.

use crate::data::encoding::sha256;

fn is_lowercase_alphanumeric(byte: &u8) -> bool {
    byte.is_ascii_lowercase() || byte.is_ascii_digit()
}

/// Returns true for lower-case letters and digits with dashes between them, at any length.
fn has_dns_label_syntax(label: &[u8]) -> bool {
    label.first().is_some_and(is_lowercase_alphanumeric)
        && label.last().is_some_and(is_lowercase_alphanumeric)
        && label.iter().all(|byte| is_lowercase_alphanumeric(byte) || *byte == b'-')
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && has_dns_label_syntax(text.as_bytes())
}

/// Returns true for DNS labels that are joined by dots. The API server limits only the length of the whole.
pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.as_bytes().split(|byte| *byte == b'.').all(has_dns_label_syntax)
}

pub fn is_kind(text: &str) -> bool {
    text.len() <= 63
        && text.starts_with(|first: char| first.is_ascii_uppercase())
        && text.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// Returns the English plural of a kind, in the kind's own case.
pub fn plural(kind: &str) -> String {
    if kind == "Endpoints" {
        kind.to_owned()
    } else if let Some(stem) = kind.strip_suffix('y')
        && !stem.ends_with(['a', 'e', 'o', 'u'])
    {
        format!("{stem}ies")
    } else if kind.ends_with(['s', 'x', 'z']) || kind.ends_with("ch") || kind.ends_with("sh") {
        format!("{kind}es")
    } else {
        format!("{kind}s")
    }
}

pub fn is_label_value(text: &str) -> bool {
    let bytes = text.as_bytes();
    bytes.len() <= 63
        && bytes.first().is_none_or(u8::is_ascii_alphanumeric)
        && bytes.last().is_none_or(u8::is_ascii_alphanumeric)
        && bytes.iter().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'-' | b'.' | b'_'))
}

/// Returns true for a valid key of a label or an annotation: a name, which may follow a DNS subdomain and a slash.
pub fn is_qualified_name(text: &str) -> bool {
    let is_name = |name: &str| !name.is_empty() && is_label_value(name);
    match text.split_once('/') {
        Some((prefix, name)) => is_dns_subdomain(prefix) && is_name(name),
        None => is_name(text),
    }
}

/// Returns a DNS label of at most `max` characters. If `text` must be changed for that, the label ends in a hash of
/// it, so that different texts stay different.
pub fn shorten(text: &str, max: usize) -> String {
    const HASH_LENGTH: usize = 8;
    if text.len() <= max && has_dns_label_syntax(text.as_bytes()) {
        return text.to_owned();
    }
    let cleaned = text.to_lowercase().replace(|character: char| !character.is_ascii_alphanumeric(), "-");
    let cleaned = cleaned.trim_start_matches('-');
    let prefix_length = cleaned.len().min(max.saturating_sub(HASH_LENGTH + 1));
    let prefix = cleaned[..prefix_length].trim_end_matches('-');
    let hash = &sha256(text)[..HASH_LENGTH];
    if prefix.is_empty() { hash.to_owned() } else { format!("{prefix}-{hash}") }
}

#[cfg(test)]
mod tests {
    use regex::Regex;

    use super::*;

    #[test]
    fn every_short_text_is_judged_as_by_the_patterns_of_kubernetes() {
        let label = "[a-z0-9]([-a-z0-9]*[a-z0-9])?";
        let subdomain = format!(r"{label}(\.{label})*");
        let name = "([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9]";
        let whole = |pattern: &str| Regex::new(&format!("^({pattern})$")).unwrap();
        let patterns = [label, &subdomain, &format!("({name})?"), &format!("({subdomain}/)?{name}")].map(whole);
        let mut texts = vec![String::new()];
        for _ in 0..5 {
            for text in &texts {
                let ours = [is_dns_label(text), is_dns_subdomain(text), is_label_value(text), is_qualified_name(text)];
                assert_eq!(ours, patterns.each_ref().map(|pattern| pattern.is_match(text)), "{text:?}");
            }
            texts = texts.iter().flat_map(|text| "a0Z-._/é".chars().map(move |last| format!("{text}{last}"))).collect();
        }
    }

    #[test]
    fn lengths_are_limited() {
        assert!(is_dns_label(&"a".repeat(63)) && !is_dns_label(&"a".repeat(64)));
        assert!(is_label_value(&"a".repeat(63)) && !is_label_value(&"a".repeat(64)));
        assert!(is_dns_subdomain(&"a".repeat(253)) && !is_dns_subdomain(&"a".repeat(254)));
    }
}
