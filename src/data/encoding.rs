//! Digests and escapes of text.

use sha2::{Digest, Sha256};

/// Safe as one segment of a path, or as a value in a query.
pub fn url_escape(text: &str) -> String {
    const RESERVED: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_').remove(b'~');
    percent_encoding::utf8_percent_encode(text, RESERVED).to_string()
}

/// In hex.
pub fn sha256(data: impl AsRef<[u8]>) -> String {
    format!("{:x}", Sha256::digest(data))
}

/// As OCI writes it.
pub fn digest(data: impl AsRef<[u8]>) -> String {
    format!("sha256:{}", sha256(data))
}
