//! Counts the memory and the time of the Starlark call on each thread.
//!
//! Starlark checks its own limits only now and then, and one operation can double a string or never end. So the
//! program's allocator reports to this module, and its watchdog adds the time. A build without them has only
//! Starlark's own checks.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::api::config::Limits;
use crate::diagnostic::Diagnostic;
use crate::k8s::Identity;

/// The slot of every thread that has run Starlark, for the watchdog to look at.
static SLOTS: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

thread_local! {
    /// The bytes that this thread has allocated and not freed since its call started.
    static HELD: Cell<isize> = const { Cell::new(0) };
    /// The bytes at which the allocator refuses. It is `isize::MAX` while no call runs.
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
    static SLOT: Arc<Slot> = {
        let slot = Arc::default();
        let mut slots = lock(&SLOTS);
        slots.retain(|other| other.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        slot
    };
}

/// What one thread shares with the watchdog.
#[derive(Default)]
struct Slot {
    call: Mutex<Option<RunningCall>>,
    has_overflowed: AtomicBool,
}

struct RunningCall {
    subject: Identity,
    limits: Limits,
    milliseconds: u64,
}

/// Converts a limit to bytes. On a 32-bit target, a limit of 4 GiB or more becomes the largest size there is.
pub fn mib_to_bytes(mib: usize) -> usize {
    mib.saturating_mul(1 << 20)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While a meter lives, this thread's allocations and time count towards the limits.
pub struct Meter {
    limit: isize,
}

impl Meter {
    pub fn start(subject: &Identity, limits: &Limits) -> Meter {
        let call = RunningCall { subject: subject.clone(), limits: *limits, milliseconds: 0 };
        SLOT.with(|slot| *lock(&slot.call) = Some(call));
        let limit = isize::try_from(mib_to_bytes(limits.starlark_mib)).unwrap_or(isize::MAX);
        HELD.set(0);
        CEILING.set(limit.saturating_mul(2).min(isize::MAX - 1));
        Meter { limit }
    }

    pub fn is_over(&self) -> bool {
        HELD.get() > self.limit
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        end();
    }
}

fn end() -> Option<RunningCall> {
    CEILING.set(isize::MAX);
    SLOT.with(|slot| lock(&slot.call).take())
}

/// Does work that a script has asked for, but that serves the whole run, so that it is not charged to the script.
/// The work may run other scripts.
pub fn unmetered<T>(work: impl FnOnce() -> T) -> T {
    let (held, ceiling) = (HELD.get(), CEILING.get());
    let call = end();
    let result = work();
    SLOT.with(|slot| *lock(&slot.call) = call);
    HELD.set(held);
    CEILING.set(ceiling);
    result
}

pub fn is_running() -> bool {
    CEILING.get() != isize::MAX
}

/// Records a change in size. Returns false if the script is at twice its limit, and must not go on.
#[inline]
pub fn admit(bytes: isize) -> bool {
    let held = HELD.get().wrapping_add(bytes);
    HELD.set(held);
    held <= CEILING.get()
}

/// Ends the count after `admit` has refused, and returns the error to show.
pub fn exhaustion() -> Diagnostic {
    let (subject, limits) = end().map(|call| (call.subject, call.limits)).unwrap_or_default();
    Diagnostic::error(format!("{subject}: Starlark passed the memory limit of {} MiB", limits.starlark_mib))
        .hint("look for a value that keeps doubling, or raise `limits.starlarkMib` in the ExpandConfig")
}

/// Records that the running script has overflowed this thread's stack. A signal handler calls it.
pub fn note_overflow() {
    SLOT.with(|slot| slot.has_overflowed.store(true, Ordering::Relaxed));
}

/// Adds time to every running call. Returns the error of one that is not going to end.
pub fn tick(milliseconds: u64) -> Option<Diagnostic> {
    for slot in lock(&SLOTS).iter().filter_map(Weak::upgrade) {
        let mut running = lock(&slot.call);
        let Some(call) = running.as_mut() else { continue };
        call.milliseconds += milliseconds;
        let subject = &call.subject;
        if slot.has_overflowed.load(Ordering::Relaxed) {
            let error = Diagnostic::error(format!("{subject}: a Starlark value nests too deeply for the stack"));
            return Some(error.hint("look for a loop that wraps a value in itself"));
        }
        let seconds = call.limits.starlark_seconds;
        if call.milliseconds / 1000 >= seconds {
            let error = Diagnostic::error(format!("{subject}: Starlark passed the time limit of {seconds} s"));
            return Some(error.hint(
                "look for a built-in that works on a huge value, or raise `limits.starlarkSeconds` in the ExpandConfig",
            ));
        }
    }
    None
}
