//! The Kubernetes libraries for URLs, IP addresses and CIDR ranges.

use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::overload::*;
use super::{Function, Invocation, function};
use crate::lang::cel::val::{Entries, MapKey, Opaque};
use crate::lang::cel::{Error, Result, Val};
use crate::lang::schema::Url;

const URL: DeclaredType = DeclaredType::Opaque("url");
const TEXT_TEST: &[Overload] = &[global(&[STRING], BOOL)];
const URL_PART: &[Overload] = &[method(URL, &[], STRING)];
const IP_TEST: &[Overload] = &[method(IP, &[], BOOL)];

pub const FUNCTIONS: &[Function] = &[
    // URLs
    function("url", &[global(&[STRING], URL)], url),
    function("isURL", TEXT_TEST, |call| Ok(Val::Bool(Url::parse(call.text(0)?).is_some()))),
    function("getScheme", URL_PART, |call| Ok(Val::string(call.url(0)?.scheme.as_str()))),
    function("getHost", URL_PART, |call| Ok(Val::string(call.url(0)?.host.as_str()))),
    function("getHostname", URL_PART, |call| Ok(Val::string(call.url(0)?.hostname()))),
    function("getPort", URL_PART, |call| Ok(Val::string(call.url(0)?.port()))),
    function("getEscapedPath", URL_PART, |call| Ok(Val::string(call.url(0)?.escaped_path()))),
    function("getQuery", &[method(URL, &[], DeclaredType::Map(&STRING_LIST))], query),
    // IP addresses
    function("ip", &[global(&[STRING], IP), method(CIDR, &[], IP)], ip),
    function("isIP", TEXT_TEST, |call| Ok(Val::Bool(parse_ip(call.text(0)?).is_ok()))),
    function("ip.isCanonical", TEXT_TEST, is_canonical),
    function("family", &[method(IP, &[], INT)], |call| Ok(Val::Int(if call.ip(0)?.is_ipv4() { 4 } else { 6 }))),
    function("isLoopback", IP_TEST, |call| Ok(Val::Bool(call.ip(0)?.is_loopback()))),
    function("isUnspecified", IP_TEST, |call| Ok(Val::Bool(call.ip(0)?.is_unspecified()))),
    function("isGlobalUnicast", IP_TEST, |call| Ok(Val::Bool(is_global_unicast(call.ip(0)?)))),
    function("isLinkLocalUnicast", IP_TEST, |call| Ok(Val::Bool(is_link_local_unicast(call.ip(0)?)))),
    function("isLinkLocalMulticast", IP_TEST, |call| Ok(Val::Bool(is_link_local_multicast(call.ip(0)?)))),
    // CIDR ranges
    function("cidr", &[global(&[STRING], CIDR)], |call| Ok(Val::opaque(Opaque::Cidr(parse_cidr(call.text(0)?)?)))),
    function("isCIDR", TEXT_TEST, |call| Ok(Val::Bool(parse_cidr(call.text(0)?).is_ok()))),
    function("containsIP", &[method(CIDR, &[IP], BOOL), method(CIDR, &[STRING], BOOL)], contains_ip),
    function("containsCIDR", &[method(CIDR, &[CIDR], BOOL), method(CIDR, &[STRING], BOOL)], contains_cidr),
    function("prefixLength", &[method(CIDR, &[], INT)], |call| Ok(Val::Int(call.cidr(0)?.prefix_len().into()))),
    function("masked", &[method(CIDR, &[], CIDR)], |call| Ok(Val::opaque(Opaque::Cidr(call.cidr(0)?.trunc())))),
];

fn url<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    match Url::parse(text) {
        Some(url) => Ok(Val::opaque(Opaque::Url(url))),
        None => Err(Error::new(format!("{text:?} is not an absolute URL"))),
    }
}

fn query<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let mut entries = Entries::new();
    for (key, values) in call.url(0)?.query() {
        entries.insert(MapKey::String(key.into()), Val::list(values.into_iter().map(Val::string)));
    }
    Ok(Val::Map(Arc::new(entries)))
}

/// Kubernetes refuses an IPv4 address that is written in IPv6 form.
fn parse_ip(text: &str) -> Result<IpAddr> {
    match text.parse::<IpAddr>() {
        Ok(address) if address.to_canonical() == address => Ok(address),
        _ => Err(Error::new(format!("{text:?} is not an IP address"))),
    }
}

fn parse_cidr(text: &str) -> Result<IpNet> {
    if let Some((address, prefix_length)) = text.split_once('/')
        && let Ok(address) = parse_ip(address)
        && (prefix_length == "0" || !prefix_length.starts_with(['0', '+']))
        && let Ok(prefix_length) = prefix_length.parse()
        && let Ok(range) = IpNet::new(address, prefix_length)
    {
        return Ok(range);
    }
    Err(Error::new(format!("{text:?} is not a CIDR range")))
}

/// Parses an address, or returns the address of a range.
fn ip<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let address = match call.value(0)? {
        Val::String(text) => parse_ip(text)?,
        _ => call.cidr(0)?.addr(),
    };
    Ok(Val::opaque(Opaque::Ip(address)))
}

fn is_canonical<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let text = call.text(0)?;
    Ok(Val::Bool(parse_ip(text)?.to_string() == text))
}

/// As in Go, a private address counts as global.
fn is_global_unicast(address: IpAddr) -> bool {
    let is_broadcast = matches!(address, IpAddr::V4(v4) if v4.is_broadcast());
    !(address.is_unspecified()
        || address.is_loopback()
        || address.is_multicast()
        || is_link_local_unicast(address)
        || is_broadcast)
}

fn is_link_local_unicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local(),
        IpAddr::V6(v6) => v6.is_unicast_link_local(),
    }
}

fn is_link_local_multicast(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.octets()[..3] == [224, 0, 0],
        IpAddr::V6(v6) => v6.segments()[0] & 0xff0f == 0xff02,
    }
}

fn contains_ip<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let range = call.cidr(0)?;
    let address = match call.value(1)? {
        Val::String(text) => parse_ip(text)?,
        _ => call.ip(1)?,
    };
    Ok(Val::Bool(range.contains(&address)))
}

fn contains_cidr<'a>(call: &Invocation<'_, 'a>) -> Result<Val<'a>> {
    let range = call.cidr(0)?;
    let inner_range = match call.value(1)? {
        Val::String(text) => parse_cidr(text)?,
        _ => call.cidr(1)?,
    };
    Ok(Val::Bool(range.contains(&inner_range)))
}
