//! Enforces policies on what kustomize builds.

mod built;
mod owners;

pub use built::{review_built, review_kustomization};
pub use owners::Owners;
