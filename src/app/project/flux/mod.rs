//! A Flux repository, as it is: a graph of Flux Kustomizations that starts at a cluster folder.
//!
//! 1. `repository` lists the files. `sources` tells which Flux sources hold them, and a `view` is what one source has.
//! 2. `walk` follows the Kustomizations, and gives a `graph`. For each, `build` reads the kustomization files. A folder
//!    that names a function is built by `function`.
//! 3. Wherever the files do not prove what becomes of an object, a `probe` asks kustomize. That gives `items` its
//!    parents after their patches, and `search` the objects for look-ups and variables.
//! 4. `rounds` expands all the parents in one run. Their `children` may lead to further Kustomizations, and their
//!    look-ups to further questions, so it repeats the last two steps until nothing new turns up.
//! 5. `tree` puts the children into the files. If the `uses` of one file need different children, `split` gives each a
//!    copy. The parents that are `unreached` are disarmed. `checks`, `unhydrated` and `policies` look
//!    for mistakes. `hydration` runs all of this, and the result is a `cluster`.
//! 6. `applied` works out what Flux will apply from the hydrated files, and `comparison` what a change does to that. An
//!    `inventory` is as much of it as the sidecar's guards need. `charts` adds what a changed Helm chart reaches.

mod aim;
mod applied;
mod build;
mod charts;
mod checks;
mod children;
mod cluster;
mod comparison;
mod config;
mod context;
mod discovery;
mod function;
mod graph;
mod hydration;
mod inventory;
mod items;
mod kept;
mod listed;
mod patched;
mod policies;
mod probe;
mod reduced_build;
mod repository;
mod rounds;
mod search;
mod sources;
mod split;
mod tree;
mod unchecked;
mod unhydrated;
mod unreached;
mod uses;
mod view;
mod walk;

pub use cluster::{Cluster, Purpose};
pub use config::definitions_of;
pub use hydration::Hydration;
pub use inventory::{LiveKustomization, Previous};
pub use repository::Repository;
pub use unchecked::unchecked_parents;
