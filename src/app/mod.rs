//! Every edge of the program. Only this module touches files, the network, the clock or the environment.

mod allocator;
pub mod commands;
mod hook;
mod io;
pub mod package;
pub mod project;
mod publish;
mod rewrite;
mod runner;
mod server;
mod sidecar;
mod watchdog;
