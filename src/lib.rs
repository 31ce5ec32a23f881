//! Expands your own Kubernetes kinds into ordinary objects.
//!
//! The product is the `krm-expand` command, which this crate exposes as `main`. A Rust program can also call the
//! expansion itself, through [`run_function`] or a [`Catalog`]. Neither reads a file, the network, the clock or the
//! environment. Each returns a whole result or [`Errors`], and never a part of the output.
//!
//! ```
//! use krm_expand::Catalog;
//!
//! let definition = r#"
//! apiVersion: krm-expand.dev/v1alpha1
//! kind: Expander
//! metadata: {name: team}
//! spec:
//!   schema:
//!     group: example.com
//!     apiVersion: v1
//!     kind: Team
//!     spec:
//!       pods: integer | default=10
//!   resources:
//!   - id: quota
//!     template:
//!       apiVersion: v1
//!       kind: ResourceQuota
//!       metadata: {name: "${schema.metadata.name}"}
//!       spec: {hard: {pods: "${string(schema.spec.pods)}"}}
//! "#;
//! let catalog = Catalog::compile("team.yaml", definition)?.value;
//!
//! let parent = "{apiVersion: example.com/v1, kind: Team, metadata: {name: shop}, spec: {pods: 20}}";
//! let children = catalog.expand("shop.yaml", parent)?.value;
//! assert!(children.contains(r#"pods: "20""#));
//!
//! let errors = catalog.expand("shop.yaml", &parent.replace("pods", "pod")).unwrap_err();
//! let error = &errors.diagnostics()[0];
//! assert_eq!(error.field(), Some("spec.pod"));
//! assert_eq!(error.hint(), Some("did you mean `pods`?"));
//! # Ok::<(), krm_expand::Errors>(())
//! ```
//!
//! # Using the library
//!
//! Turn off the default `cli` feature unless you call `main`. That feature sets the global allocator, and brings in the
//! servers and the clients of the command.
//!
//! Definitions are trusted code. In a library call, Starlark's limits on steps and memory are checked between
//! operations, and there is no limit on time. Only the command can stop a script in the middle of one operation.

#![deny(unsafe_code)]
#![warn(missing_docs)]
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
#[cfg(feature = "playground")]
mod playground;
mod public_api;
mod public_result;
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
pub use public_api::{Catalog, run_function};
pub use public_result::{Checked, Diagnostic, Errors};
