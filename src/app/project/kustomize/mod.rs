//! Runs kustomize, in two ways.
//!
//! `build` takes a kustomization on disk, with this program standing in for the stock function.
//!
//! 1. `survey` looks at the kustomization's files, and `functions` refuses any function that may not run.
//! 2. `run` has kustomize build it as the base of a `wrapper`, which keeps local configuration in sight.
//! 3. `stand_in` makes kustomize call this program, where `called` records each call. If the kustomization names no
//!    function, `shortcut` usually makes the one call in this process instead.
//!
//! `scratch` takes files that are in memory, and builds them as Flux would. `cache` keeps what comes of that.

mod build;
mod cache;
mod called;
mod functions;
mod local_config;
mod openapi;
mod order;
mod program;
mod run;
mod scratch;
mod shortcut;
mod stand_in;
mod survey;
mod wrapper;

pub use build::{Built, build};
pub use cache::CACHE_FOLDER;
pub use called::Called;
pub use local_config::{restore_local_config, show_local_config};
pub use program::{Confinement, NO_LOAD_RESTRICTOR, Options, PROGRAM_VARIABLE, program};
pub use scratch::{COPY_PREFIX, Kustomize, ScratchBuild};
pub use survey::Survey;
pub use wrapper::EditedTop;
