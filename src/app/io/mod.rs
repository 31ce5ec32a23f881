//! Files, git, OCI registries and archives.

pub mod archive;
pub mod backoff;
pub mod files;
pub mod git;
pub mod net;
pub mod registry;
pub mod stderr;
pub mod tree;
