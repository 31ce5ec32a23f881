//! What can be told about definitions and their output: differences, origins, checks, pages and manifests.

#[cfg(feature = "cli")]
pub mod check;
pub mod describe;
pub mod diff;
#[cfg(feature = "cli")]
pub mod explain;
#[cfg(feature = "cli")]
pub mod install;
