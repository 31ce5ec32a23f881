//! Ends a run whose script cannot be stopped from inside, because it is stuck in one operation, has overflowed its
//! stack or is far over its memory limit.

#![allow(unsafe_code, reason = "there is no safe way to catch a stack overflow")]

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::diagnostic::Diagnostic;
use crate::engine::meter;

const TICK_MILLISECONDS: u64 = 100;

/// A handler reports the error, and then exits the process or blocks its thread for good.
pub type Handler = fn(Diagnostic) -> !;

static HANDLER: Mutex<Option<Handler>> = Mutex::new(None);
static IS_TIMER_DISABLED: AtomicBool = AtomicBool::new(false);

/// Starts to watch all scripts. `handler` is called with the error of one that has to be aborted.
pub fn start(handler: Handler) {
    set_handler(handler);
    // If the system has no thread to give, the run goes on without a time limit.
    let _ = std::thread::Builder::new().spawn(run_timer);
    silence_script_panics();
    catch_stack_overflows();
}

/// Stops the timer and replaces the handler. A server calls this, because it keeps its own deadlines and must not exit.
pub fn disable_timer(handler: Handler) {
    IS_TIMER_DISABLED.store(true, Ordering::Relaxed);
    set_handler(handler);
}

/// Passes the error of a script to the handler. This returns only if no handler has been set.
pub fn abort_script(error: Diagnostic) {
    // The handler never returns, so the lock is released before it is called.
    let handler = *HANDLER.lock().unwrap_or_else(PoisonError::into_inner);
    if let Some(handler) = handler {
        handler(error);
    }
}

pub fn set_handler(handler: Handler) {
    *HANDLER.lock().unwrap_or_else(PoisonError::into_inner) = Some(handler);
}

fn run_timer() {
    while !IS_TIMER_DISABLED.load(Ordering::Relaxed) {
        if let Some(error) = meter::tick(TICK_MILLISECONDS) {
            abort_script(error);
        }
        std::thread::sleep(Duration::from_millis(TICK_MILLISECONDS));
    }
}

/// Starlark panics on some values that are too large. The engine catches that and reports it as the script's error,
/// so Rust's own message is not wanted.
fn silence_script_panics() {
    let default_hook = std::panic::take_hook();
    std::panic::set_hook(Box::new(move |panic| {
        if !meter::is_running() {
            default_hook(panic);
        }
    }));
}

fn catch_stack_overflows() {
    for signal in [libc::SIGSEGV, libc::SIGBUS] {
        // SAFETY: all zeroes is an empty `sigaction`, and Rust gives each thread a stack for signal handlers.
        unsafe {
            let mut action: libc::sigaction = std::mem::zeroed();
            action.sa_sigaction = on_memory_fault as *const () as usize;
            action.sa_flags = libc::SA_ONSTACK;
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}

/// A fault while a script runs is taken for a stack overflow. Little is allowed in a signal handler, so this one only
/// sets a flag and blocks its thread. The next tick of the meter reports the error.
extern "C" fn on_memory_fault(signal: libc::c_int) {
    if meter::is_running() {
        meter::note_overflow();
        loop {
            // SAFETY: `pause` takes no arguments, and may be called in a signal handler.
            unsafe { libc::pause() };
        }
    }
    // SAFETY: `signal` may be called in a signal handler. The fault then happens again, and ends the process.
    unsafe { libc::signal(signal, libc::SIG_DFL) };
}
