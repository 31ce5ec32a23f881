//! The string formats that the API server checks in custom resources.

use std::net::IpAddr;

use crate::k8s::names::{is_dns_label, is_dns_subdomain};

/// A format that is not known here accepts anything, as it does in the API server.
pub fn accepts(format: &str, text: &str) -> bool {
    match format {
        "byte" => is_base64(text),
        // These two come only from the table of built-in kinds.
        "byte-or-empty" => text.is_empty() || is_base64(&text.replace(['\r', '\n'], "")),
        "quantity" => crate::k8s::Quantity::parse(text.trim()).is_some(),
        "date" => text.len() == 10 && text.parse::<chrono::NaiveDate>().is_ok(),
        "date-time" | "datetime" => {
            !text.contains(' ') && text.get(17..19) != Some("60") && chrono::DateTime::parse_from_rfc3339(text).is_ok()
        }
        "duration" => text == "0" || spelt_duration(text).is_some(),
        "ipv4" => text.contains('.') && without_leading_zeroes(text).parse::<IpAddr>().is_ok(),
        "ipv6" => text.contains(':') && text.parse::<IpAddr>().is_ok(),
        "cidr" => without_leading_zeroes(text).parse::<ipnet::IpNet>().is_ok(),
        "mac" => is_mac(text),
        "hostname" => text.len() <= 255 && text.split('.').all(is_host_label) && has_host_ending(text),
        "uri" => is_uri(text),
        "email" => is_email(text),
        "uuid" => is_uuid(text, None),
        "uuid3" | "uuid4" | "uuid5" => is_uuid(text, format.chars().last()),
        "bsonobjectid" => text.len() == 24 && is_hex(text),
        "hexcolor" => {
            Some(text.strip_prefix('#').unwrap_or(text)).is_some_and(|hex| matches!(hex.len(), 3 | 6) && is_hex(hex))
        }
        "k8s-short-name" => is_dns_label(text),
        "k8s-long-name" => is_dns_subdomain(text),
        _ => true,
    }
}

fn is_base64(text: &str) -> bool {
    let body = text.strip_suffix("==").or_else(|| text.strip_suffix('=')).unwrap_or(text);
    !text.is_empty()
        && text.len().is_multiple_of(4)
        && body.bytes().all(|byte| byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'/'))
}

/// The API server still takes `010.0.0.1` for `10.0.0.1`.
fn without_leading_zeroes(address: &str) -> String {
    let parts = address.split_inclusive(['.', '/']).map(|part| {
        let zeroes = part.as_bytes().windows(2).take_while(|pair| pair[0] == b'0' && pair[1].is_ascii_digit()).count();
        &part[zeroes..]
    });
    parts.collect()
}

/// The API server's pattern wants letters after the last dot, and in a single label allows a dash
/// only in second place.
fn has_host_ending(text: &str) -> bool {
    match text.rsplit_once('.') {
        Some((_, last)) => last.chars().count() > 1 && last.chars().all(char::is_alphabetic),
        None => !text.chars().skip(2).any(|character| character == '-'),
    }
}

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Sums counts with units, such as `1h30m`, `2d` or `3 days`.
pub fn spelt_duration(text: &str) -> Option<chrono::TimeDelta> {
    const SECOND: i64 = 1_000_000_000;
    const UNITS: [(&[&str], &str, i64); 8] = [
        (&["ns"], "nano", 1),
        (&["us", "µs"], "micro", 1000),
        (&["ms"], "milli", 1_000_000),
        (&["s"], "sec", SECOND),
        (&["m"], "min", 60 * SECOND),
        (&["h", "hr"], "hour", 3600 * SECOND),
        (&["d"], "day", 86_400 * SECOND),
        (&["w", "wk"], "week", 604_800 * SECOND),
    ];
    let lower = text.to_lowercase();
    let counts = lower.split(|c: char| !c.is_ascii_digit()).filter(|count| !count.is_empty());
    let units = lower
        .trim_start_matches(|c: char| !c.is_ascii_digit())
        .split(|c: char| c.is_ascii_digit())
        .filter(|unit| !unit.is_empty());
    let parts = counts.zip(units).filter_map(|(count, unit)| {
        let unit = unit.split_whitespace().next()?;
        let (.., nanos) = UNITS.iter().find(|(short, long, _)| short.contains(&unit) || unit.starts_with(long))?;
        count.parse::<i64>().ok()?.checked_mul(*nanos)
    });
    parts.reduce(i64::saturating_add).map(chrono::TimeDelta::nanoseconds)
}

fn is_mac(text: &str) -> bool {
    [(':', 2), ('-', 2), ('.', 4)].into_iter().any(|(separator, width)| {
        let groups: Vec<&str> = text.split(separator).collect();
        matches!(groups.len() * width, 12 | 16 | 40) && groups.iter().all(|group| group.len() == width && is_hex(group))
    })
}

fn is_host_label(label: &str) -> bool {
    (1..=63).contains(&label.len())
        && !label.starts_with('-')
        && !label.ends_with('-')
        && label.chars().all(|character| character.is_alphanumeric() || character == '-')
}

/// An absolute URL or an absolute path.
fn is_uri(text: &str) -> bool {
    super::Url::parse(text).is_some()
}

fn is_email(text: &str) -> bool {
    let address = text.strip_suffix('>').and_then(|named| named.rsplit_once('<')).map_or(text, |(_, address)| address);
    let is_atom =
        |atom: &str| !atom.is_empty() && !atom.contains(|c: char| c.is_whitespace() || "()<>[]:;@\\,\"".contains(c));
    address.split_once('@').is_some_and(|(user, domain)| user.split('.').chain(domain.split('.')).all(is_atom))
}

fn is_uuid(text: &str, version: Option<char>) -> bool {
    let digits = text.replace('-', "");
    digits.len() == 32
        && is_hex(&digits)
        && version.is_none_or(|version| {
            digits[12..].starts_with(version)
                && (version == '3' || digits[16..].starts_with(['8', '9', 'a', 'b', 'A', 'B']))
        })
}
