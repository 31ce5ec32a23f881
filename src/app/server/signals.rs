//! SIGTERM and SIGINT, handled so that none is lost, even by a process that replaces itself.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use nix::sys::signal::{SigSet, Signal};

const SIGNALS: [Signal; 2] = [Signal::SIGTERM, Signal::SIGINT];
const POLL_INTERVAL: Duration = Duration::from_millis(50);

/// The request to stop. While no call is under way that could be cut short, it ends the process at once.
pub struct StopSignal {
    has_arrived: Arc<AtomicBool>,
    exits_at_once: Arc<AtomicBool>,
}

impl StopSignal {
    /// Call this first. The kernel drops a signal for the first process of a container unless it has a handler.
    pub fn install() -> io::Result<StopSignal> {
        let stop = StopSignal { has_arrived: Arc::default(), exits_at_once: Arc::new(AtomicBool::new(true)) };
        for signal in SIGNALS {
            signal_hook::flag::register(signal as i32, stop.has_arrived.clone())?;
            signal_hook::flag::register_conditional_shutdown(signal as i32, 0, stop.exits_at_once.clone())?;
        }
        // This delivers a signal that `hold_for_next_process` has kept pending.
        SigSet::from_iter(SIGNALS).thread_unblock()?;
        Ok(stop)
    }

    /// Waits for the signal. From the first call on, the signal no longer ends the process by itself.
    pub fn arrival(&self) -> impl Future<Output = ()> {
        self.exits_at_once.store(false, Ordering::SeqCst);
        async {
            while !self.has_arrived() {
                tokio::time::sleep(POLL_INTERVAL).await;
            }
        }
    }

    pub fn has_arrived(&self) -> bool {
        self.has_arrived.load(Ordering::SeqCst)
    }

    /// Prepares this thread to call `exec`. A later signal either ends this process or stays pending for the next.
    /// The caller must then check `has_arrived` for an earlier one.
    pub fn hold_for_next_process(&self) -> io::Result<()> {
        self.exits_at_once.store(true, Ordering::SeqCst);
        Ok(SigSet::from_iter(SIGNALS).thread_block()?)
    }
}
