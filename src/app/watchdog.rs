//! Ends a run whose script cannot be stopped from inside: it is stuck in one operation, or has overflowed its stack.

#![allow(unsafe_code, reason = "there is no safe way to catch an overflow")]

use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::engine::meter;

const TICK_MILLISECONDS: u64 = 100;

/// It reports the error and exits, or keeps the thread for good.
pub type Handler = fn(Diagnostic) -> !;

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);
static IS_RELIEVED: AtomicBool = AtomicBool::new(false);

pub fn start(handler: Handler) {
    _ = HANDLER.lock().map(|mut current| *current = Some(handler));
    _ = std::thread::Builder::new().spawn(|| {
        while !IS_RELIEVED.load(Ordering::Relaxed) {
            meter::tick(TICK_MILLISECONDS).into_iter().for_each(give_up);
            std::thread::sleep(Duration::from_millis(TICK_MILLISECONDS));
        }
    });
    // Starlark panics on some values that are too large. That is caught, and reported as the script's error.
    let usual = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !meter::is_running() {
            usual(panic);
        }
    }));
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: all zeroes is an empty `sigaction`, and Rust gives each thread a stack for signals.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            (action.sa_sigaction, action.sa_flags) = (on_fault as *const () as usize, libc::SA_ONSTACK);
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// For a server, which keeps the time itself and must not exit.
pub fn relieve(handler: Handler) {
    IS_RELIEVED.store(true, Ordering::Relaxed);
    _ = HANDLER.lock().map(|mut current| *current = Some(handler));
}

/// Returns only if nobody watches.
pub fn give_up(error: Diagnostic) {
    if let Some(handler) = HANDLER.lock().ok().and_then(|handler| *handler) {
        handler(error);
    }
}

extern "C" fn on_fault(signal: libc::c_int) {
    if meter::is_running() {
        meter::note_overflow();
        loop {
            // SAFETY: it takes no arguments, and may be called in a handler.
            unsafe { libc::pause() };
        }
    }
    // SAFETY: as above. The fault then comes again, and ends the process.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
