//! Tests of the binary that need no other tool.

mod corpus;
mod golden;
#[path = "../support/mod.rs"]
mod support;
mod tree;
mod wire;
mod workload;
