//! The string formats that the API server checks in custom resources.

use std::net::IpAddr;

use chrono::TimeDelta;

use super::Url;
use crate::k8s::Quantity;
use crate::k8s::names::{is_dns_label, is_dns_subdomain};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Each unit of a duration: its abbreviations, the start of its full name, and its length in nanoseconds.
const DURATION_UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs"], "micro", 1000),
    (&["ms"], "milli", 1_000_000),
    (&["s"], "sec", NANOS_PER_SECOND),
    (&["m"], "min", 60 * NANOS_PER_SECOND),
    (&["h", "hr"], "hour", 3600 * NANOS_PER_SECOND),
    (&["d"], "day", 86_400 * NANOS_PER_SECOND),
    (&["w", "wk"], "week", 604_800 * NANOS_PER_SECOND),
];

/// Returns whether `text` is in the format. An unknown format accepts anything, as it does in the API server.
pub fn format_accepts(format: &str, text: &str) -> bool {
    match format {
        "byte" => is_base64(text),
        // The next two formats come only from our table of built-in kinds.
        "byte-or-empty" => text.is_empty() || is_base64(&text.replace(['\r', '\n'], "")),
        "quantity" => Quantity::parse(text.trim()).is_some(),
        "date" => text.len() == 10 && text.parse::<chrono::NaiveDate>().is_ok(),
        "date-time" | "datetime" => is_date_time(text),
        "duration" => text == "0" || parse_loose_duration(text).is_some(),
        "ipv4" => text.contains('.') && without_leading_zeroes(text).parse::<IpAddr>().is_ok(),
        "ipv6" => text.contains(':') && text.parse::<IpAddr>().is_ok(),
        "cidr" => without_leading_zeroes(text).parse::<ipnet::IpNet>().is_ok(),
        "mac" => is_mac_address(text),
        "hostname" => text.len() <= 255 && text.split('.').all(is_host_label) && has_host_ending(text),
        "uri" => Url::parse(text).is_some(),
        "email" => is_email(text),
        "uuid" => is_uuid(text, None),
        "uuid3" => is_uuid(text, Some('3')),
        "uuid4" => is_uuid(text, Some('4')),
        "uuid5" => is_uuid(text, Some('5')),
        "bsonobjectid" => text.len() == 24 && is_hex(text),
        "hexcolor" => is_hex_color(text),
        "k8s-short-name" => is_dns_label(text),
        "k8s-long-name" => is_dns_subdomain(text),
        _ => true,
    }
}

/// Adds up the counts with units in a text such as `1h30m`, `2d` or `3 days`, and ignores the rest of it. Returns
/// `None` if there is no such count.
pub fn parse_loose_duration(text: &str) -> Option<TimeDelta> {
    let is_digit = |character: char| character.is_ascii_digit();
    let lower_case = text.to_lowercase();
    let text = lower_case.trim_start_matches(|character| !is_digit(character));
    let counts = text.split(|character| !is_digit(character)).filter(|count| !count.is_empty());
    let units = text.split(is_digit).filter(|unit| !unit.is_empty());

    let mut total: Option<i64> = None;
    for (count, unit) in counts.zip(units) {
        if let Some(nanos) = duration_in_nanos(count, unit) {
            total = Some(total.unwrap_or(0).saturating_add(nanos));
        }
    }
    total.map(TimeDelta::nanoseconds)
}

fn duration_in_nanos(count: &str, text_after_count: &str) -> Option<i64> {
    let unit = text_after_count.split_whitespace().next()?;
    for (abbreviations, full_name, nanos) in DURATION_UNITS {
        if abbreviations.contains(&unit) || unit.starts_with(full_name) {
            return count.parse::<i64>().ok()?.checked_mul(nanos);
        }
    }
    None
}

fn is_base64(text: &str) -> bool {
    let unpadded = text.strip_suffix("==").or_else(|| text.strip_suffix('=')).unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && unpadded.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// The API server refuses two things that `chrono` accepts: a space in place of the `T`, and a leap second.
fn is_date_time(text: &str) -> bool {
    let is_leap_second = text.get(17..19) == Some("60");
    !text.contains(' ') && !is_leap_second && chrono::DateTime::parse_from_rfc3339(text).is_ok()
}

/// The API server still takes `010.0.0.1` for `10.0.0.1`.
fn without_leading_zeroes(address: &str) -> String {
    let mut trimmed = String::new();
    for mut part in address.split_inclusive(['.', '/']) {
        while let [b'0', b'0'..=b'9', ..] = part.as_bytes() {
            part = &part[1..];
        }
        trimmed.push_str(part);
    }
    trimmed
}

fn is_host_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.chars().all(|character| character.is_alphanumeric() || character == '-')
}

/// The API server's pattern wants letters after the last dot. In a name without dots, it allows a dash only as the
/// second character.
fn has_host_ending(text: &str) -> bool {
    match text.rsplit_once('.') {
        Some((_, last)) => last.chars().count() > 1 && last.chars().all(char::is_alphabetic),
        None => !text.chars().skip(2).any(|character| character == '-'),
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_hex_color(text: &str) -> bool {
    let digits = text.strip_prefix('#').unwrap_or(text);
    matches!(digits.len(), 3 | 6) && is_hex(digits)
}

/// An address has 6, 8 or 20 bytes, written as in `00:00:5e`, `00-00-5e` or `0000.5e00`.
fn is_mac_address(text: &str) -> bool {
    for (separator, group_width) in [(':', 2), ('-', 2), ('.', 4)] {
        let digit_count = text.split(separator).count() * group_width;
        if matches!(digit_count, 12 | 16 | 40)
            && text.split(separator).all(|group| group.len() == group_width && is_hex(group))
        {
            return true;
        }
    }
    false
}

/// Accepts `user@domain`, alone or as in `Name <user@domain>`.
fn is_email(text: &str) -> bool {
    let mut address = text;
    if let Some(unclosed) = text.strip_suffix('>')
        && let Some((_name, bracketed)) = unclosed.rsplit_once('<')
    {
        address = bracketed;
    }
    let Some((user, domain)) = address.split_once('@') else { return false };
    user.split('.').all(is_email_atom) && domain.split('.').all(is_email_atom)
}

fn is_email_atom(atom: &str) -> bool {
    !atom.is_empty() && !atom.contains(|c: char| c.is_whitespace() || "()<>[]:;@\\,\"".contains(c))
}

fn is_uuid(text: &str, version: Option<char>) -> bool {
    let digits = text.replace('-', "");
    if digits.len() != 32 || !is_hex(&digits) {
        return false;
    }
    let Some(version) = version else { return true };
    // The API server does not check the variant of a version 3 UUID.
    let has_standard_variant = digits[16..].starts_with(['8', '9', 'a', 'b', 'A', 'B']);
    digits[12..].starts_with(version) && (version == '3' || has_standard_variant)
}
