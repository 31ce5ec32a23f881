//! The API server's rules for names, labels and annotations.

use crate::data::encoding::sha256;

const LOWER_OR_DIGIT: u8 = 1;
const UPPER: u8 = 2;
const DASH: u8 = 4;
const DOT_OR_UNDERSCORE: u8 = 8;
const OTHER: u8 = 16;

static CLASSES: [u8; 256] = {
    let (mut table, mut byte) = ([OTHER; 256], 0);
    while byte < 128 {
        table[byte as usize] = match byte {
            b'a'..=b'z' | b'0'..=b'9' => LOWER_OR_DIGIT,
            b'A'..=b'Z' => UPPER,
            b'-' => DASH,
            b'.' | b'_' => DOT_OR_UNDERSCORE,
            _ => OTHER,
        };
        byte += 1;
    }
    table
};

/// `edge` are the classes that it may have anywhere, and `inner` those for all but its ends.
fn is_word(bytes: &[u8], edge: u8, inner: u8) -> bool {
    let class = |byte: &u8| CLASSES[usize::from(*byte)];
    bytes.first().zip(bytes.last()).is_some_and(|(first, last)| (class(first) | class(last)) & !edge == 0)
        && bytes.iter().fold(0, |found, byte| found | class(byte)) & !(edge | inner) == 0
}

fn is_lower_word(text: &str) -> bool {
    is_word(text.as_bytes(), LOWER_OR_DIGIT, DASH)
}

pub fn is_dns_label(text: &str) -> bool {
    text.len() <= 63 && is_lower_word(text)
}

pub fn is_dns_subdomain(text: &str) -> bool {
    text.len() <= 253 && text.as_bytes().split(|byte| *byte == b'.').all(|label| is_word(label, LOWER_OR_DIGIT, DASH))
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
    text.is_empty() || text.len() <= 63 && is_word(text.as_bytes(), LOWER_OR_DIGIT | UPPER, DASH | DOT_OR_UNDERSCORE)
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
