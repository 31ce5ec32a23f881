//! What any of our long-running HTTP servers needs: connections, probes, a log and a graceful stop.

mod connections;
pub mod log;
mod probes;
mod signals;

pub use connections::Server;
pub use probes::{Readiness, probes};
pub use signals::StopSignal;
