//! URLs as Go splits them. Unlike a browser's parser, it normalises nothing.

use std::collections::BTreeMap;

use percent_encoding::{AsciiSet, CONTROLS, percent_decode_str, utf8_percent_encode};

const UNSAFE_IN_PATH: &AsciiSet =
    &CONTROLS.add(b' ').add(b'"').add(b'<').add(b'>').add(b'\\').add(b'^').add(b'`').add(b'{').add(b'|').add(b'}');

#[derive(Debug, Default, PartialEq)]
pub struct Url {
    pub scheme: String,
    /// With the port, if there is one.
    pub host: String,
    path: String,
    query: String,
}

impl Url {
    /// Accepts an absolute URL or an absolute path.
    pub fn parse(text: &str) -> Option<Url> {
        let text = text.split('#').next().filter(|_| !text.contains(|c: char| c.is_ascii_control()))?;
        let (text, query) = text.split_once('?').unwrap_or((text, ""));
        let mut url = Url { query: query.to_owned(), path: text.to_owned(), ..Url::default() };
        if !text.starts_with('/') {
            let is_scheme = |scheme: &str| {
                scheme.starts_with(|c: char| c.is_ascii_alphabetic())
                    && scheme.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
            };
            let (scheme, rest) = text.split_once(':').filter(|(scheme, _)| is_scheme(scheme))?;
            let (authority, path) = match rest.strip_prefix("//") {
                Some(rest) => rest.split_at(rest.find('/').unwrap_or(rest.len())),
                None => ("", if rest.starts_with('/') { rest } else { "" }),
            };
            (url.scheme, url.path) = (scheme.to_lowercase(), path.to_owned());
            url.host = authority.rsplit('@').next()?.to_owned();
        }
        let escapes_are_whole = url
            .path
            .split('%')
            .skip(1)
            .all(|rest| rest.get(..2).is_some_and(|hex| u8::from_str_radix(hex, 16).is_ok()));
        let host_is_valid = !url.host.contains([' ', '\\', '^', '`', '{', '|', '}'])
            && url.split_host().1.bytes().all(|b| b.is_ascii_digit());
        (escapes_are_whole && host_is_valid).then_some(url)
    }

    /// The host name, without brackets, and the port.
    pub fn split_host(&self) -> (&str, &str) {
        let (name, port) =
            self.host.rsplit_once(':').filter(|(_, port)| !port.contains(']')).unwrap_or((&self.host, ""));
        (name.trim_start_matches('[').trim_end_matches(']'), port)
    }

    pub fn escaped_path(&self) -> String {
        utf8_percent_encode(&self.path, UNSAFE_IN_PATH).to_string()
    }

    pub fn query(&self) -> BTreeMap<String, Vec<String>> {
        let decode = |text: &str| percent_decode_str(&text.replace('+', " ")).decode_utf8_lossy().into_owned();
        let mut query = BTreeMap::<String, Vec<String>>::new();
        for pair in self.query.split('&').filter(|pair| !pair.is_empty()) {
            let (key, value) = pair.split_once('=').unwrap_or((pair, ""));
            query.entry(decode(key)).or_default().push(decode(value));
        }
        query
    }
}
