//! What can be told about definitions and their output: differences, origins, checks, pages and manifests.

pub mod breaking;
pub mod check;
pub mod describe;
pub mod diff;
pub mod explain;
pub mod guards;
pub mod import;
pub mod install;
mod markdown;
pub mod migrate;
pub mod modules;
