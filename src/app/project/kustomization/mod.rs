//! The one reader of kustomization files. It runs nothing, and it works out no value but a namespace.
//!
//! `reader` and `steps` turn the files into a [`Plan`], which lists what a build reads and what it does. `route` tells
//! which of those steps may reach one object. It may err only by saying that a step reaches an object when it does
//! not, so an empty answer is a proof. For all else, kustomize must be asked.

mod blame;
mod disk;
mod fields;
mod patch;
mod plan;
mod reader;
mod route;
mod secrets;
mod steps;
mod target;

pub use blame::step_that_sets;
pub use disk::{is_buildable, read_fields, read_from_disk};
pub use fields::{Strictness, read as read_file};
pub use patch::{Body, Patch};
pub use plan::{Action, Input, Layer, Listed, Plan, Step};
pub use reader::{FileTree, Top, kustomization_files, read};
pub use route::{Route, is_read_as_written};
pub use secrets::{add_secrets_of, documents_in};
pub use target::Target;
