//! The string formats that the API server checks in custom resources.

use std::net::IpAddr;
use std::sync::LazyLock;

use chrono::TimeDelta;
use regex::Regex;

use super::Url;
use crate::k8s::Quantity;
use crate::k8s::names::{is_dns_label, is_dns_subdomain};

const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// Each unit of a duration: its abbreviations, the start of its full name, and its length in nanoseconds.
const DURATION_UNITS: [(&[&str], &str, i64); 8] = [
    (&["ns"], "nano", 1),
    (&["us", "µs", "μs"], "micro", 1000),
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
        "duration" => parse_go_duration(text).is_some() || parse_loose_duration(text).is_some(),
        "ipv4" => text.contains('.') && without_leading_zeroes(text).parse::<IpAddr>().is_ok(),
        "ipv6" => text.contains(':') && text.parse::<IpAddr>().is_ok(),
        "cidr" => without_leading_zeroes(text).parse::<ipnet::IpNet>().is_ok(),
        "mac" => is_mac_address(text),
        "hostname" => is_hostname(text),
        "uri" => text == "*" || Url::parse(text).is_some(),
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

/// Reads a duration as Go does, such as `1h30m`, `-1.5s` or `500µs`.
pub fn parse_go_duration(text: &str) -> Option<TimeDelta> {
    let mut rest = text.strip_prefix(['+', '-']).unwrap_or(text);
    if rest == "0" {
        return Some(TimeDelta::zero());
    }
    let is_in_number = |character: char| character.is_ascii_digit() || character == '.';
    let mut total: i128 = 0;
    loop {
        let (number, after_number) = rest.split_at(rest.find(|character| !is_in_number(character))?);
        let (unit, after_unit) = after_number.split_at(after_number.find(is_in_number).unwrap_or(after_number.len()));
        let go_units = &DURATION_UNITS[..6];
        let (_, _, nanos) =
            go_units.iter().find(|(abbreviations, ..)| unit != "hr" && abbreviations.contains(&unit))?;
        // Digits beyond these are less than a nanosecond.
        let (whole, fraction) = number.split_once('.').unwrap_or((number, ""));
        let fraction = &fraction[..fraction.len().min(15)];
        let scaled = format!("{whole}{fraction}").parse::<i128>().ok()?.checked_mul(i128::from(*nanos))?;
        total = total.checked_add(scaled / 10_i128.pow(fraction.len() as u32))?;
        rest = after_unit;
        if rest.is_empty() {
            return i64::try_from(if text.starts_with('-') { -total } else { total }).ok().map(TimeDelta::nanoseconds);
        }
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

/// This is looser than RFC 3339: any character may start the fraction, and the offset has no upper limit.
fn is_date_time(text: &str) -> bool {
    static TIME: LazyLock<Regex> = LazyLock::new(|| {
        Regex::new(r"^([01][0-9]|2[0-3]):[0-5][0-9]:[0-5][0-9](.[0-9]+)?([zZ]|[+-][0-9]{2}:[0-9]{2})$")
            .expect("the pattern is valid")
    });
    text.split_once(['T', 't']).is_some_and(|(date, time)| format_accepts("date", date) && TIME.is_match(time))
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

/// The API server wants letters after the last dot. In a name without dots, it allows a dash only as the second
/// character.
fn is_hostname(text: &str) -> bool {
    let Some((domains, last)) = text.rsplit_once('.') else {
        return is_host_label(&text.replacen('-', "a", 1))
            && !text.starts_with('-')
            && !text.chars().skip(2).any(|character| character == '-');
    };
    let has_valid_ending = (2..=63).contains(&last.chars().count()) && last.chars().all(char::is_alphabetic);
    text.len() <= 255 && domains.split('.').all(is_host_label) && has_valid_ending
}

fn is_host_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.chars().all(|character| character.is_alphanumeric() || character == '-')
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

/// Accepts `user@domain`, alone, with a comment after it, or as in `Name <user@domain>`.
fn is_email(text: &str) -> bool {
    let mut address = text.trim_matches([' ', '\t']);
    if let Some((before_comment, _)) = address.strip_suffix(')').and_then(|rest| rest.split_once('(')) {
        address = before_comment.trim_end();
    }
    if let Some((_name, bracketed)) = address.strip_suffix('>').and_then(|rest| rest.rsplit_once('<')) {
        address = bracketed;
    }
    let Some((user, domain)) = address.rsplit_once('@') else { return false };
    let is_quoted = user.len() > 2 && user.starts_with('"') && user.ends_with('"');
    let in_brackets = domain.strip_prefix('[').and_then(|rest| rest.strip_suffix(']'));
    let is_ip_address = in_brackets.is_some_and(|address| address.parse::<IpAddr>().is_ok());
    (is_quoted || user.split('.').all(is_email_atom)) && (is_ip_address || domain.split('.').all(is_email_atom))
}

fn is_email_atom(atom: &str) -> bool {
    !atom.is_empty() && !atom.contains(|c: char| c.is_whitespace() || "()<>[]:;@\\,\"".contains(c))
}

fn is_uuid(text: &str, version: Option<char>) -> bool {
    // A dash is optional, but may stand only between two groups.
    let mut digits = String::new();
    for part in text.split('-') {
        digits += part;
        if part.is_empty() || ![8, 12, 16, 20, 32].contains(&digits.len()) {
            return false;
        }
    }
    if digits.len() != 32 || !is_hex(&digits) {
        return false;
    }
    let Some(version) = version else { return true };
    // The API server does not check the variant of a version 3 UUID.
    let has_standard_variant = digits[16..].starts_with(['8', '9', 'a', 'b', 'A', 'B']);
    digits[12..].starts_with(version) && (version == '3' || has_standard_variant)
}
