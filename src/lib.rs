//! Expands your own Kubernetes kinds into ordinary objects.
//!
//! The product is the `krm-expand` command, which this crate exposes as [`main`].

#![deny(unsafe_code)]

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
mod starlark;
mod template;
mod value;
mod yaml;

// The edges.
mod action;
mod allocator;
mod archive;
mod build;
mod check;
mod cli;
mod explain;
mod files;
mod function;
mod git;
mod hook;
mod kustomize;
mod net;
mod package;
mod publish;
mod registry;
mod render;

pub use cli::main;
