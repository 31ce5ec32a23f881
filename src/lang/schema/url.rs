//! Splits URLs as Go does, for the `uri` format and CEL's `url()`. Unlike a browser's parser, it normalises nothing.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const UNSAFE_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');
const FORBIDDEN_IN_HOST: [char; 7] = [' ', '\\', '^', '`', '{', '|', '}'];

#[derive(Debug, Default, PartialEq)]
pub struct Url {
    pub scheme: String,
    /// The host includes the port, if there is one.
    pub host: String,
    path: String,
    query: String,
}

impl Url {
    /// Returns `None` unless the text is an absolute URL or an absolute path.
    pub fn parse(text: &str) -> Option<Url> {
        if text.contains(|character: char| character.is_ascii_control()) {
            return None;
        }
        let (text, _fragment) = text.split_once('#').unwrap_or((text, ""));
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let mut url = Url { query: query.to_owned(), ..Url::default() };
        if text.starts_with('/') {
            url.path = text.to_owned();
        } else {
            let (scheme, after_scheme) = text.split_once(':')?;
            if !is_scheme(scheme) {
                return None;
            }
            let (authority, path) = split_authority(after_scheme);
            let (_user, host) = authority.rsplit_once('@').unwrap_or(("", authority));
            url.scheme = scheme.to_lowercase();
            url.host = host.to_owned();
            url.path = path.to_owned();
        }

        let is_valid_host =
            !url.host.contains(FORBIDDEN_IN_HOST) && url.port().bytes().all(|byte| byte.is_ascii_digit());
        if is_valid_host && has_valid_escapes(&url.path) { Some(url) } else { None }
    }

    /// Returns the host without its port, and without the brackets of an IPv6 address.
    pub fn hostname(&self) -> &str {
        let (name, _) = self.split_host();
        name.trim_start_matches('[').trim_end_matches(']')
    }

    /// Returns an empty string if the URL has no port.
    pub fn port(&self) -> &str {
        let (_, port) = self.split_host();
        port
    }

    fn split_host(&self) -> (&str, &str) {
        match self.host.rsplit_once(':') {
            // In `[::1]`, the last colon is a part of the address.
            Some((name, port)) if !port.contains(']') => (name, port),
            _ => (&self.host, ""),
        }
    }

    pub fn escaped_path(&self) -> String {
        utf8_percent_encode(&self.path, UNSAFE_IN_PATH).to_string()
    }

    /// Returns the decoded values of each query parameter.
    pub fn query(&self) -> BTreeMap<String, Vec<String>> {
        let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let mut parameters = BTreeMap::<String, Vec<String>>::new();
        // Go leaves out a pair that has a semicolon.
        for pair in self.query.split('&').filter(|pair| !pair.is_empty() && !pair.contains(';')) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            parameters.entry(decode(key)).or_default().push(decode(value));
        }
        parameters
    }
}

fn is_scheme(text: &str) -> bool {
    text.starts_with(|c: char| c.is_ascii_alphabetic())
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
}

/// Returns the authority and the path. A URL such as `mailto:someone` has neither.
fn split_authority(after_scheme: &str) -> (&str, &str) {
    if let Some(rest) = after_scheme.strip_prefix("//") {
        rest.split_at(rest.find('/').unwrap_or(rest.len()))
    } else if after_scheme.starts_with('/') {
        ("", after_scheme)
    } else {
        ("", "")
    }
}

/// Returns whether two hexadecimal digits follow each `%`.
fn has_valid_escapes(path: &str) -> bool {
    path.split('%').skip(1).all(|rest| rest.get(..2).is_some_and(|hex| u8::from_str_radix(hex, 16).is_ok()))
}
