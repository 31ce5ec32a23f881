//! Digests and escapes of text.

use sha2::{Digest, Sha256};

/// Percent-encodes `text`, so that it is safe as one segment of a URL's path or as a value in its query.
pub fn url_escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// Returns the SHA-256 hash of `data` in hexadecimal.
pub fn sha256(data: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(data))
}

/// Returns the hash of `data` as OCI writes it: `sha256:` and then the hexadecimal digits.
pub fn digest(data: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", sha256(data))
}

/// Writes each control character as an escape such as `\n`, so that a user's text cannot start a line of its own or
/// steer a terminal.
pub fn on_one_line(text: &str) -> String {
    let mut line = String::with_capacity(text.len());
    for character in text.chars() {
        if character.is_control() || matches!(character, '\u{2028}' | '\u{2029}') {
            line.extend(character.escape_default());
        } else {
            line.push(character);
        }
    }
    line
}
