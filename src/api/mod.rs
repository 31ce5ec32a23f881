//! krm-expand's own kinds, as serde types.
//!
//! The doc comments of their fields are published, as the descriptions in `fn-config/schemas`.

pub mod action;
pub mod config;
pub mod declared;
pub mod definition;
pub mod deletions;
pub mod kinds;
pub mod library;
pub mod policy;
