//! From the paths of a command to the units that they stand for.

mod component;
pub mod flux;
mod kpt_package;
mod kustomization;
pub mod kustomize;
mod load;
pub mod lock;
pub mod machine;
mod progress;
mod stale_namespace;

pub use load::{load, of_objects};
pub use lock::Lock;
