//! The one way to stderr.

use std::io::Write;

use crate::diagnostic::Masked;

/// Unlike `eprint!`, it does not panic if stderr is closed.
pub fn write(text: &Masked) {
    _ = std::io::stderr().write_all(text.as_bytes());
}
