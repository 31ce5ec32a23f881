//! The programs that ask for an expansion, each with its protocol and its rules.

pub mod flux;
pub mod function;
pub mod metacontroller;
pub mod render;
