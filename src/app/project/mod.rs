//! From the paths of a command to the units that they stand for.

mod component;
mod kpt_package;
mod kustomization;
pub mod kustomize;
mod load;
pub mod lock;
pub mod machine;

pub use load::{load, of_objects};
pub use lock::Lock;
