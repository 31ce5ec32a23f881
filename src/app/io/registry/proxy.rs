//! Chooses the proxy for a request by the rules of Go, which Docker, the Flux CLI and cosign follow.
//!
//! reqwest's own rules differ. It sends loopback through a proxy, reads `$ALL_PROXY`, and knows no ports in `$NO_PROXY`.

use std::fmt;
use std::net::IpAddr;

use anyhow::{Result, bail};
use ipnet::IpNet;
use reqwest::Url;

use super::variable;

pub struct Proxy {
    pub url: Url,
    variable: &'static str,
}

/// A proxy prints without the password that its URL may hold.
impl fmt::Display for Proxy {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "the proxy {} from ${}", self.url.origin().ascii_serialization(), self.variable)
    }
}

/// Returns `None` if the URL is to be reached directly.
pub fn for_url(url: &Url) -> Result<Option<Proxy>> {
    let names = if url.scheme() == "https" { ["HTTPS_PROXY", "https_proxy"] } else { ["HTTP_PROXY", "http_proxy"] };
    let Some((name, text)) = names.into_iter().find_map(|name| Some((name, variable(name)?))) else {
        return Ok(None);
    };
    if is_direct(url, &variable("NO_PROXY").or_else(|| variable("no_proxy")).unwrap_or_default()) {
        return Ok(None);
    }
    let text = if text.contains("://") { text } else { format!("http://{text}") };
    match Url::parse(&text) {
        Ok(url) if matches!(url.scheme(), "http" | "https") => Ok(Some(Proxy { url, variable: name })),
        _ => bail!("${name} is not the URL of an HTTP or HTTPS proxy"),
    }
}

fn is_direct(url: &Url, no_proxy: &str) -> bool {
    let host = url.host_str().unwrap_or_default().trim_matches(['[', ']']);
    if host == "localhost" || host.parse::<IpAddr>().is_ok_and(|address| address.to_canonical().is_loopback()) {
        return true;
    }
    no_proxy.to_lowercase().split(',').any(|entry| covers(entry.trim(), host, url.port_or_known_default()))
}

/// Whether one entry of `$NO_PROXY` covers a host.
fn covers(entry: &str, host: &str, port: Option<u16>) -> bool {
    if entry == "*" {
        return true;
    }
    let address = host.parse::<IpAddr>().ok();
    if let Ok(range) = entry.parse::<IpNet>() {
        return address.is_some_and(|address| range.contains(&address));
    }
    let name = match entry.rsplit_once(':') {
        Some((name, only_port)) if entry.parse::<IpAddr>().is_err() => {
            if only_port.parse().ok() != port {
                return false;
            }
            name.trim_matches(['[', ']'])
        }
        _ => entry,
    };
    if address.is_some() {
        return name.parse().ok() == address;
    }
    match name.strip_prefix("*.").or(name.strip_prefix('.')) {
        Some(domain) => host.ends_with(&format!(".{domain}")),
        None => !name.is_empty() && (host == name || host.ends_with(&format!(".{name}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn no_proxy_is_read_as_go_reads_it() {
        for (host, no_proxy, expected) in [
            ("localhost:5000", "", true),
            ("127.8.0.1", "", true),
            ("[::1]:5000", "", true),
            ("a.test", "", false),
            ("a.test.", " , ", false),
            ("10.1.2.3", "b.test, *", true),
            ("a.test", "b.test, A.Test", true),
            ("sub.a.test", "a.test", true),
            ("nota.test", "a.test", false),
            ("a.test", ".a.test,*.a.test", false),
            ("sub.a.test", ".a.test", true),
            ("sub.a.test", "*.a.test", true),
            ("a.test:5000", "a.test:5000", true),
            ("a.test", "a.test:5000", false),
            ("a.test", "a.test:443", true),
            ("10.1.2.3", "10.0.0.0/8", true),
            ("11.1.2.3", "10.0.0.0/8,2.3", false),
            ("10.1.2.3:5000", "10.1.2.3:5000", true),
            ("[fd00::1]", "fd00::1", true),
            ("[fd00::1]:5000", "[fd00::1]:5000", true),
        ] {
            let url = Url::parse(&format!("https://{host}/v2/")).unwrap();
            assert_eq!(is_direct(&url, no_proxy), expected, "{host} with {no_proxy}");
        }
    }
}
