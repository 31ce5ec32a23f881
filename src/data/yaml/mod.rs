//! YAML as the Go tools mean it: reading with positions, writing, and copying text verbatim.

mod emit;
mod events;
mod lines;
mod locate;
mod portable;
mod quick;
mod read;
mod scalar;
mod source;
mod verbatim;

pub use emit::{Layout, SEPARATOR, emit, emit_all, to_stream, to_string};
pub use locate::Outline;
pub use portable::make_portable;
pub use read::{Document, Node, SyntaxError, read, read_value};
#[cfg(test)]
pub use read::{read_quickly, read_thoroughly};
pub use source::{MAX_INPUT_BYTES, SourceText};
pub use verbatim::Region;
