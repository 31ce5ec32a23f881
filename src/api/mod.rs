//! krm-expand's own kinds, as serde types.

pub mod action;
pub mod config;
pub mod declared;
pub mod definition;
pub mod kinds;
