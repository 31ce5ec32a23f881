//! The Starlark engine. Nothing in it is initialised until a definition uses it.

mod context;
mod convert;
mod entry;
mod library;
mod modules;
mod nesting;
mod program;

pub use modules::{Modules, gather};
pub use program::Program;
