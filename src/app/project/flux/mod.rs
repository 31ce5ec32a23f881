//! A Flux repository, as it is: a graph of Flux Kustomizations that starts at a cluster folder.
//!
//! 1. `repository` lists the files, and `sources` tells which of them each Flux source holds.
//! 2. `graph` follows the Kustomizations. For each, `build` reads the kustomization files to learn which objects it
//!    has and what kustomize will do to them. A folder that names a function is built by `function`.
//! 3. `expansion` expands all the parents in one run. Their children may be further Kustomizations, so `cluster`
//!    repeats the last two steps until nothing new turns up. `checks` and `routes` then look for mistakes.
//! 4. `applied` works out what Flux will apply, with kustomize where that is needed.

mod applied;
mod build;
mod checks;
mod cluster;
mod config;
mod expansion;
mod function;
mod graph;
mod kustomize;
mod repository;
mod routes;
mod source_ignore;
mod sources;

pub use cluster::{Cluster, Hydration};
pub use repository::Repository;
