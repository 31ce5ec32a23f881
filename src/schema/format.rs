//! The string formats that the API server checks in custom resources.

use std::net::{IpAddr, Ipv4Addr};

use base64::Engine as _;

use crate::object::names::{is_dns_label, is_dns_subdomain};

/// A format that is not known here accepts anything, as it does in the API server.
pub fn accepts(format: &str, text: &str) -> bool {
    match format {
        "byte" => base64::engine::general_purpose::STANDARD.decode(text.replace(['\r', '\n'], "")).is_ok(),
        "date" => text.len() == 10 && text.parse::<chrono::NaiveDate>().is_ok(),
        "date-time" | "datetime" => !text.contains(' ') && chrono::DateTime::parse_from_rfc3339(text).is_ok(),
        "duration" => is_duration(text),
        "ipv4" => text.parse::<Ipv4Addr>().is_ok(),
        "ipv6" => text.contains(':') && text.parse::<IpAddr>().is_ok(),
        "cidr" => text.parse::<ipnet::IpNet>().is_ok(),
        "mac" => is_mac(text),
        "hostname" => text.len() <= 255 && text.split('.').all(is_host_label),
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

fn is_hex(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

/// Go's `1h30m`, or a count with a spelt-out unit such as `3 days`.
fn is_duration(text: &str) -> bool {
    const SHORT: &[&str] = &["ns", "us", "µs", "ms", "s", "m", "h", "hr", "d", "w", "wk"];
    const LONG: &[&str] = &["nano", "micro", "milli", "sec", "min", "hour", "day", "week"];
    let lower = text.to_lowercase();
    let mut units = lower.split(|c: char| c.is_ascii_digit()).skip(1).filter_map(|rest| rest.split_whitespace().next());
    text == "0" || units.any(|unit| SHORT.contains(&unit) || LONG.iter().any(|word| unit.starts_with(word)))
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
    crate::cel::Url::parse(text).is_some()
}

fn is_email(text: &str) -> bool {
    let address = text.strip_suffix('>').and_then(|named| named.rsplit_once('<')).map_or(text, |(_, address)| address);
    let is_atom =
        |atom: &str| !atom.is_empty() && !atom.contains(|c: char| c.is_whitespace() || "()<>[]:;@\\,\"".contains(c));
    address.split_once('@').is_some_and(|(user, domain)| user.split('.').chain(domain.split('.')).all(is_atom))
}

fn is_uuid(text: &str, version: Option<char>) -> bool {
    let digits = text.replace('-', "");
    digits.len() == 32 && is_hex(&digits) && version.is_none_or(|version| digits[12..].starts_with(version))
}
