//! What an unquoted scalar means to kubectl, and which strings may safely go unquoted.

use std::borrow::Cow;
use std::sync::LazyLock;

use regex::Regex;

use crate::data::value::Value;

/// Reads the words that are booleans in YAML 1.1 but not in 1.2. kubectl takes them as booleans, and kustomize as
/// strings.
#[inline]
pub fn old_boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// Whether kustomize takes an unquoted scalar for a time, and writes that time with another spelling.
#[inline]
pub fn is_rewritten_timestamp(text: &str) -> bool {
    static FORMS: LazyLock<[Regex; 2]> = LazyLock::new(|| {
        let time = r"\d\d?:\d\d?:\d\d?(\.\d+)?";
        let as_read = format!(r"(?-u)^\d{{4}}-\d\d?-\d\d?( {time}|[Tt]{time}(Z|[+-]\d\d:\d\d))?$");
        let as_written = r"(?-u)^\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(\.\d*[1-9])?(Z|[+-]\d\d:\d\d)$";
        [as_read.as_str(), as_written].map(|pattern| Regex::new(pattern).expect("the pattern is valid"))
    });
    let bytes = text.as_bytes();
    if bytes.get(4) != Some(&b'-') || !bytes[0].is_ascii_digit() {
        return false;
    }
    let [as_read, as_written] = &*FORMS;
    // Go writes an offset of zero as `Z`.
    as_read.is_match(text) && (!as_written.is_match(text) || text.ends_with("00:00"))
}

/// Returns the value of an unquoted scalar, or `None` if it is a string.
#[inline]
pub fn resolve(text: &str) -> Option<Value> {
    match text.as_bytes().first() {
        None => Some(Value::Null),
        Some(b'0'..=b'9' | b'+' | b'-' | b'.') => number(text),
        Some(_) => keyword(text),
    }
}

/// Reads the words that stand for null or a boolean.
#[inline]
fn keyword(text: &str) -> Option<Value> {
    if text.len() > "false".len() {
        return None;
    }
    match text {
        "~" | "null" | "Null" | "NULL" => Some(Value::Null),
        "true" | "True" | "TRUE" => Some(Value::Bool(true)),
        "false" | "False" | "FALSE" => Some(Value::Bool(false)),
        _ => old_boolean(text).map(Value::Bool),
    }
}

/// Reads a number. One that is too large for Go, such as the commit hash `12e3456`, is a string.
fn number(text: &str) -> Option<Value> {
    match text {
        ".inf" | ".Inf" | ".INF" | "+.inf" | "+.Inf" | "+.INF" => return Some(Value::Float(f64::INFINITY)),
        "-.inf" | "-.Inf" | "-.INF" => return Some(Value::Float(f64::NEG_INFINITY)),
        ".nan" | ".NaN" | ".NAN" => return Some(Value::Float(f64::NAN)),
        _ => {}
    }
    if !text.bytes().all(can_be_in_number) {
        return None;
    }
    let digits = if text.contains('_') { Cow::Owned(text.replace('_', "")) } else { Cow::Borrowed(text) };
    if let Some(value) = integer(&digits) {
        return Some(value);
    }
    let float: f64 = digits.parse().ok()?;
    if float.is_finite() { Some(Value::number(float)) } else { None }
}

fn integer(text: &str) -> Option<Value> {
    let unsigned = text.strip_prefix(['+', '-']).unwrap_or(text);
    let has_sign = unsigned.len() < text.len();
    let (radix, digits) = match unsigned.as_bytes() {
        [b'0', b'x' | b'X', ..] => (16, &unsigned[2..]),
        [b'0', b'o' | b'O', ..] => (8, &unsigned[2..]),
        [b'0', b'b' | b'B', ..] => (2, &unsigned[2..]),
        [b'0', _, ..] => (8, &unsigned[1..]),
        _ => (10, unsigned),
    };
    // Rust would accept a sign after the prefix, as in `0x+1`.
    if digits.starts_with('+') {
        return None;
    }
    let magnitude = i128::from(u64::from_str_radix(digits, radix).ok()?);
    let signed = if text.starts_with('-') { -magnitude } else { magnitude };
    match i64::try_from(signed) {
        Ok(number) => Some(Value::Int(number)),
        // Go next tries an unsigned integer, which may have no sign.
        Err(_) if has_sign => None,
        Err(_) => Some(Value::number(magnitude as f64)),
    }
}

fn can_be_in_number(byte: u8) -> bool {
    byte.is_ascii_hexdigit() || matches!(byte, b'x' | b'X' | b'o' | b'O' | b'_' | b'+' | b'-' | b'.')
}

/// Returns true if every YAML 1.1 and 1.2 reader takes `text`, unquoted in block style, as that string.
///
/// The emitter calls this for every key and string, so the common case of a word comes first.
#[inline]
pub fn is_safe_plain(text: &str) -> bool {
    let bytes = text.as_bytes();
    let starts_with_letter = bytes.first().is_some_and(u8::is_ascii_alphabetic);
    if starts_with_letter && is_harmless(text) {
        return keyword(text).is_none();
    }
    has_safe_start(text) && has_safe_characters(text)
}

/// Returns false if the start of `text` is YAML syntax, or makes it a value of another type.
fn has_safe_start(text: &str) -> bool {
    match text.as_bytes().first() {
        Some(b'a'..=b'z' | b'A'..=b'Z') => keyword(text).is_none(),
        Some(b'/' | b'_' | b'$' | b'(' | b'^' | 0x80..) => true,
        Some(b'0'..=b'9' | b'+' | b'.') => !may_be_number_or_date(text),
        Some(b'-') => !text.starts_with("- ") && !text.starts_with("---") && !may_be_number_or_date(text),
        _ => false,
    }
}

fn may_be_number_or_date(text: &str) -> bool {
    let bytes = text.as_bytes();
    let is_date = bytes.len() > 7 && bytes[..4].iter().all(u8::is_ascii_digit) && bytes[4] == b'-';
    is_date
        || text.starts_with("...")
        || bytes.iter().all(|byte| can_be_in_number(*byte) || matches!(byte, b':' | b','))
        || resolve(text).is_some()
}

/// Returns false if something in `text` would end an unquoted scalar or needs an escape.
fn has_safe_characters(text: &str) -> bool {
    if is_harmless(text) {
        return true;
    }
    !text.ends_with([' ', ':']) && !text.contains(": ") && !text.contains(" #") && text.chars().all(is_printable)
}

/// Returns true for a character that needs no escape. Tabs and line breaks of every kind need one.
pub fn is_printable(character: char) -> bool {
    !character.is_control() && !matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// The loop has no early exit, since nearly all text passes and a branch for each byte would cost more.
fn is_harmless(text: &str) -> bool {
    let mut are_all_harmless = true;
    for byte in text.bytes() {
        are_all_harmless &= IS_HARMLESS[usize::from(byte)];
    }
    are_all_harmless
}

/// For each byte, this says whether it is harmless anywhere after the start of an unquoted scalar. Those bytes are
/// the visible ASCII characters other than the colon.
static IS_HARMLESS: [bool; 256] = {
    let mut table = [false; 256];
    let mut byte = b'!';
    while byte <= b'~' {
        table[byte as usize] = byte != b':';
        byte += 1;
    }
    table
};

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_are_read_as_kubectl_reads_them() {
        let whole = [("0755", 493), ("0o7", 7), ("089", 89), ("0X1F", 31), ("0b11", 3), ("1_000", 1000), ("1_", 1)];
        for (text, number) in whole.into_iter().chain([("+1", 1), ("12e03", 12000), ("1.", 1), ("-0", 0)]) {
            assert_eq!(resolve(text), Some(Value::Int(number)), "{text}");
        }
        for (text, number) in [("1_0.5", 10.5), (".5", 0.5), ("1.10", 1.1), ("9223372036854775808", 2f64.powi(63))] {
            assert_eq!(resolve(text), Some(Value::Float(number)), "{text}");
        }
    }

    #[test]
    fn near_misses_are_strings() {
        let texts = "= oN tRUE _1 1.2.3 500m 1e999 12e3456 0x1FFFFFFFFFFFFFFFFF inf NaN 12:30 2024-01-01 - + . 0x+1";
        for text in texts.split(' ') {
            assert_eq!(resolve(text), None, "{text}");
        }
    }

    #[test]
    fn anything_that_some_reader_retypes_is_quoted() {
        let texts = "on off y N TRUE null ~ 0755 1e3 1_000 0X1F 12:30 2024-1-1 2024-01-01T10:00:00Z = << .inf -.INF";
        for text in texts.split(' ').chain(["", " a", "a ", "a: b", "a #b", "a:", "-", "- a", "---", "*a", "a\tb"]) {
            assert!(!is_safe_plain(text), "{text}");
        }
        for text in ["100m", "128Mi", "/healthz", "a:b", "a#b", "two words", "--flag=1", "${VAR}", "é"] {
            assert!(is_safe_plain(text), "{text}");
        }
    }
}
