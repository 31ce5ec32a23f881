//! From the paths of a command to the units that they stand for.

mod component;
mod file;
pub mod flux;
mod kpt_package;
pub mod kustomization;
pub mod kustomize;
mod load;
pub mod lock;
pub mod machine;
mod overlay;
mod policies;
mod progress;
pub mod schema_folders;
mod stale_namespace;

pub use load::{load, of_objects};
pub use lock::Lock;
