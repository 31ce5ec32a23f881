//! Expands your own Kubernetes kinds into ordinary objects.
//!
//! The product is the `krm-expand` command, which this crate exposes as [`main`].

#![deny(unsafe_code)]
#![cfg_attr(not(test), warn(clippy::disallowed_methods, clippy::disallowed_types))]
#![cfg_attr(not(feature = "cli"), allow(dead_code, unused_imports))]

mod api;
#[cfg(feature = "cli")]
#[allow(clippy::disallowed_methods, clippy::disallowed_types, reason = "only the core must be pure")]
mod app;
mod data;
mod diagnostic;
mod engine;
mod expand;
mod host;
mod k8s;
mod lang;
mod report;

// This dependency is there only to turn on one of its features.
#[cfg(all(target_arch = "wasm32", target_os = "unknown"))]
use getrandom as _;

#[cfg(test)]
mod fuzz;
#[cfg(test)]
#[allow(dead_code, reason = "the other suites use the rest")]
#[path = "../tests/support/random.rs"]
mod random;

#[cfg(feature = "cli")]
pub use app::commands::main;
