//! The programs that ask for an expansion, each with its protocol and its rules.

#[cfg(feature = "cli")]
pub mod function;
pub mod metacontroller;
