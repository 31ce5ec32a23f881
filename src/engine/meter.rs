//! What the script on each thread holds and is called, for those who watch from outside.
//!
//! Starlark polls its own limits only now and then, and one operation can double a string or never end. So
//! the allocator reports here too, and a watchdog counts the time. Without them, neither is limited.

use std::cell::Cell;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};

use crate::api::config::Limits;
use crate::diagnostic::Diagnostic;
use crate::k8s::Identity;

static SLOTS: Mutex<Vec<Weak<Slot>>> = Mutex::new(Vec::new());

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
    static SLOT: Arc<Slot> = {
        let (slot, mut slots) = (Arc::default(), lock(&SLOTS));
        slots.retain(|other| other.strong_count() > 0);
        slots.push(Arc::downgrade(&slot));
        slot
    };
}

#[derive(Default)]
struct Slot {
    call: Mutex<Option<Call>>,
    has_overflowed: AtomicBool,
}

struct Call {
    subject: Identity,
    limits: Limits,
    milliseconds: u64,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// While it lives, this thread's allocations and time count towards the limits.
pub struct Meter {
    limit: isize,
}

impl Meter {
    pub fn start(subject: &Identity, limits: &Limits) -> Meter {
        SLOT.with(|slot| *lock(&slot.call) = Some(Call { subject: subject.clone(), limits: *limits, milliseconds: 0 }));
        let limit = isize::try_from(limits.starlark_mib.saturating_mul(1 << 20)).unwrap_or(isize::MAX);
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

fn end() -> Option<Call> {
    CEILING.set(isize::MAX);
    SLOT.with(|slot| lock(&slot.call).take())
}

pub fn is_running() -> bool {
    CEILING.get() != isize::MAX
}

/// Records a change in size. False means that the script is at twice its limit, and must not go on.
#[inline]
pub fn admit(bytes: isize) -> bool {
    let held = HELD.get().wrapping_add(bytes);
    HELD.set(held);
    held <= CEILING.get()
}

/// Ends the count after `admit` has refused.
pub fn exhaustion() -> Diagnostic {
    let (subject, limits) = end().map(|call| (call.subject, call.limits)).unwrap_or_default();
    Diagnostic::error(format!("{subject}: Starlark passed the memory limit of {} MiB", limits.starlark_mib))
        .hint("look for a value that keeps doubling, or raise `limits.starlarkMib` in the ExpandConfig")
}

/// For a signal handler, on a thread whose script `is_running`.
pub fn note_overflow() {
    SLOT.with(|slot| slot.has_overflowed.store(true, Ordering::Relaxed));
}

/// Adds time to every running call. Returns the error of one that is not going to end.
pub fn tick(milliseconds: u64) -> Option<Diagnostic> {
    lock(&SLOTS).iter().filter_map(Weak::upgrade).find_map(|slot| {
        let mut running = lock(&slot.call);
        let call = running.as_mut()?;
        call.milliseconds += milliseconds;
        let (subject, seconds) = (&call.subject, call.limits.starlark_seconds);
        if slot.has_overflowed.load(Ordering::Relaxed) {
            let error = Diagnostic::error(format!("{subject}: a Starlark value nests too deeply for the stack"));
            return Some(error.hint("look for a loop that wraps a value in itself"));
        }
        (call.milliseconds / 1000 >= seconds).then(|| {
            Diagnostic::error(format!("{subject}: Starlark passed the time limit of {seconds} s")).hint(
                "look for a built-in that works on a huge value, or raise `limits.starlarkSeconds` in the ExpandConfig",
            )
        })
    })
}
