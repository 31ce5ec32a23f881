//! Expands your own Kubernetes kinds into ordinary objects.
//!
//! The product is the `krm-expand` command, which this crate exposes as [`main`].

#![deny(unsafe_code)]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

// The core: no files, network, clock, environment or async.
mod cel;
mod config;
mod definition;
mod describe;
mod diagnostic;
mod diff;
mod engine;
mod envsubst;
mod expand;
mod kinds;
mod live;
mod meter;
mod object;
mod schema;
mod secrets;
mod starlark;
mod template;
mod value;
mod yaml;

// The edges.
#[cfg(feature = "cli")]
mod action;
#[cfg(feature = "cli")]
mod allocator;
#[cfg(feature = "cli")]
mod archive;
#[cfg(feature = "cli")]
mod check;
#[cfg(feature = "cli")]
mod cli;
#[cfg(feature = "cli")]
mod explain;
#[cfg(feature = "cli")]
mod files;
#[cfg(feature = "cli")]
mod function;
#[cfg(feature = "cli")]
mod git;
#[cfg(feature = "cli")]
mod hook;
#[cfg(feature = "cli")]
mod kustomize;
#[cfg(feature = "cli")]
mod machine;
#[cfg(feature = "cli")]
mod net;
#[cfg(feature = "cli")]
mod package;
#[cfg(feature = "cli")]
mod publish;
#[cfg(feature = "cli")]
mod registry;
#[cfg(feature = "cli")]
mod render;
#[cfg(feature = "cli")]
mod watchdog;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
#[allow(dead_code, reason = "the other suites use the rest")]
#[path = "../tests/support/random.rs"]
mod random;

#[cfg(feature = "cli")]
pub use cli::main;
