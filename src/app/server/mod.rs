//! What any of our long-running HTTP servers needs: connections, probes, a log and a graceful stop.

mod connections;
pub mod log;
mod probes;
mod signals;

pub use connections::Server;
pub use probes::{Readiness, probes};
pub use signals::StopSignal;

/// The allocator asks for huge pages, which speed up a short run but make a server hold memory that it never uses.
/// This also holds for the processes that the server starts.
pub fn avoid_huge_pages() {
    // A kernel that refuses has no such pages to give.
    #[cfg(target_os = "linux")]
    let _ = nix::sys::prctl::set_thp_disable(true);
}
