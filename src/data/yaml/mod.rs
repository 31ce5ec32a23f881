//! YAML as the Go tools mean it: reading with positions, writing, and copying text verbatim.
//!
//! `source` turns bytes into text. A parser turns the text into events: `quick` for plain block YAML, and libyaml,
//! behind `events`, for the rest. `read` builds values from the events. `emit` writes values, and `verbatim` copies
//! the text of those that were read. `original` carries single values and comments from one document to another.

mod emit;
mod error;
mod events;
mod json_input;
mod lines;
mod locate;
mod original;
mod portable;
mod quick;
mod read;
mod scalar;
mod source;
mod verbatim;

pub use emit::{Layout, SEPARATOR, emit, emit_all, to_stream, to_string};
pub use error::SyntaxError;
pub use locate::Outline;
pub use original::{Comment, Original, indented, with_comments};
pub use portable::make_portable;
pub use read::{Document, Node, Oddity, read, read_value};
#[cfg(test)]
pub use read::{read_with_libyaml, read_with_quick_parser};
pub use source::{Location, MAX_INPUT_BYTES, SourceText};
pub use verbatim::Region;
