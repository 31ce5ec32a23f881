//! The Kubernetes libraries for URLs, IP addresses and CIDR ranges.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::{Function, Outcome, function};
use crate::lang::cel::val::{Key, Opaque};
use crate::lang::cel::{Budget, Error, Result, Val};
use crate::lang::schema::Url;

pub const FUNCTIONS: &[Function] = &[
    function("url", "(string) url"),
    function("isURL", "(string) bool"),
    function("getScheme", "url.() string"),
    function("getHost", "url.() string"),
    function("getHostname", "url.() string"),
    function("getPort", "url.() string"),
    function("getEscapedPath", "url.() string"),
    function("getQuery", "url.() map<list<string>>"),
    function("ip", "(string) ip | cidr.() ip"),
    function("isIP", "(string) bool"),
    function("ip.isCanonical", "(string) bool"),
    function("family", "ip.() int"),
    function("isLoopback", "ip.() bool"),
    function("isUnspecified", "ip.() bool"),
    function("isGlobalUnicast", "ip.() bool"),
    function("isLinkLocalUnicast", "ip.() bool"),
    function("isLinkLocalMulticast", "ip.() bool"),
    function("cidr", "(string) cidr"),
    function("isCIDR", "(string) bool"),
    function("containsIP", "cidr.(ip) bool | cidr.(string) bool"),
    function("containsCIDR", "cidr.(cidr) bool | cidr.(string) bool"),
    function("prefixLength", "cidr.() int"),
    function("masked", "cidr.() cidr"),
];

pub fn call<'a>(name: &str, arguments: &[Val<'a>], _: &Budget) -> Outcome<'a> {
    Some(match (name, arguments) {
        ("url", [Val::String(text)]) => {
            Url::parse(text).map(|url| Val::opaque(Opaque::Url(url))).ok_or_else(|| invalid(text, "an absolute URL"))
        }
        ("isURL", [Val::String(text)]) => Ok(Val::Bool(Url::parse(text).is_some())),
        ("ip", [Val::String(text)]) => address(text).map(|address| Val::opaque(Opaque::Ip(address))),
        ("isIP", [Val::String(text)]) => Ok(Val::Bool(address(text).is_ok())),
        ("ip.isCanonical", [Val::String(text)]) => {
            address(text).map(|address| Val::Bool(address.to_string() == text.as_str()))
        }
        ("cidr", [Val::String(text)]) => network(text).map(|network| Val::opaque(Opaque::Cidr(network))),
        ("isCIDR", [Val::String(text)]) => Ok(Val::Bool(network(text).is_ok())),
        (_, [Val::Opaque(receiver), rest @ ..]) => match &**receiver {
            Opaque::Url(url) => Ok(url_method(name, url)?),
            Opaque::Ip(address) => Ok(address_method(name, *address)?),
            Opaque::Cidr(network) => network_method(name, *network, rest)?,
            _ => return None,
        },
        _ => return None,
    })
}

fn invalid(text: &str, what: &str) -> Error {
    Error::new(format!("{text:?} is not {what}"))
}

/// Kubernetes refuses IPv4 addresses in IPv6 form.
fn address(text: &str) -> Result<IpAddr> {
    text.parse()
        .ok()
        .filter(|address: &IpAddr| address.to_canonical() == *address)
        .ok_or_else(|| invalid(text, "an IP address"))
}

fn network(text: &str) -> Result<IpNet> {
    let parsed =
        text.split_once('/').and_then(|(start, length)| IpNet::new(address(start).ok()?, length.parse().ok()?).ok());
    parsed.ok_or_else(|| invalid(text, "a CIDR range"))
}

fn url_method<'a>(name: &str, url: &Url) -> Option<Val<'a>> {
    Some(match name {
        "getScheme" => Val::string(&url.scheme),
        "getHost" => Val::string(&url.host),
        "getHostname" => Val::string(url.split_host().0),
        "getPort" => Val::string(url.split_host().1),
        "getEscapedPath" => Val::string(url.escaped_path()),
        "getQuery" => {
            let entries = url
                .query()
                .into_iter()
                .map(|(key, values)| (Key::String(key.into()), Val::list(values.into_iter().map(Val::string))));
            Val::Map(Arc::new(entries.collect()))
        }
        _ => return None,
    })
}

fn address_method<'a>(name: &str, address: IpAddr) -> Option<Val<'a>> {
    let (link_local, link_local_multicast, broadcast) = match address {
        IpAddr::V4(v4) => (v4.is_link_local(), v4.octets()[..3] == [224, 0, 0], v4.is_broadcast()),
        IpAddr::V6(v6) => (v6.is_unicast_link_local(), v6.segments()[0] & 0xff0f == 0xff02, false),
    };
    Some(Val::Bool(match name {
        "family" => return Some(Val::Int(if address.is_ipv4() { 4 } else { 6 })),
        "isLoopback" => address.is_loopback(),
        "isUnspecified" => address.is_unspecified(),
        "isLinkLocalUnicast" => link_local,
        "isLinkLocalMulticast" => link_local_multicast,
        "isGlobalUnicast" => {
            !(address.is_unspecified() || address.is_loopback() || address.is_multicast() || link_local || broadcast)
        }
        _ => return None,
    }))
}

fn network_method<'a>(name: &str, range: IpNet, rest: &[Val<'a>]) -> Outcome<'a> {
    Some(match (name, rest) {
        ("ip", []) => Ok(Val::opaque(Opaque::Ip(range.addr()))),
        ("masked", []) => Ok(Val::opaque(Opaque::Cidr(range.trunc()))),
        ("prefixLength", []) => Ok(Val::Int(range.prefix_len().into())),
        ("containsIP", [Val::String(text)]) => address(text).map(|other| Val::Bool(range.contains(&other))),
        ("containsCIDR", [Val::String(text)]) => network(text).map(|other| Val::Bool(range.contains(&other))),
        ("containsIP", [Val::Opaque(other)]) if let Opaque::Ip(other) = &**other => {
            Ok(Val::Bool(range.contains(other)))
        }
        ("containsCIDR", [Val::Opaque(other)]) if let Opaque::Cidr(other) = &**other => {
            Ok(Val::Bool(range.contains(other)))
        }
        _ => return None,
    })
}
