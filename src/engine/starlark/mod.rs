//! The Starlark engine. Nothing in it is initialised until a definition uses it.

mod context;
mod convert;
mod entry;
mod flow;
mod later_states;
mod library;
mod lookups;
mod modules;
mod nesting;
mod outside;
mod program;
#[cfg(feature = "playground")]
pub mod progress;
mod regex;
mod syntax;
mod trace;

#[cfg(feature = "playground")]
pub use modules::Text;
pub use modules::{Modules, gather, gather_file};
pub use outside::{Call, Outside, Reply};
pub use program::Program;
pub use trace::Replay;
