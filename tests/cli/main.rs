//! Tests of the binary that need no other tool.

#![cfg(feature = "cli")]

mod corpus;
mod forms;
mod hook;
mod import;
mod library;
mod limits;
mod sandbox;
mod serve;
mod structure;
#[path = "../support/mod.rs"]
mod support;
mod transcripts;
mod tree;
mod wire;
mod workload;
