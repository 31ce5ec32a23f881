//! Counts the memory that a script holds on its thread.
//!
//! Starlark polls its own limits only now and then, and one operation can double a string, so the
//! allocator reports here too. Without that allocator the count stays at zero.

use std::cell::{Cell, RefCell};

thread_local! {
    static HELD: Cell<isize> = const { Cell::new(0) };
    static CEILING: Cell<isize> = const { Cell::new(isize::MAX) };
    static VERDICT: RefCell<String> = const { RefCell::new(String::new()) };
}

/// While it lives, allocations on this thread count towards a limit.
pub struct Meter {
    limit: isize,
}

impl Meter {
    /// `verdict` is the message for a script that takes twice the limit before it can be stopped.
    pub fn start(limit: usize, verdict: std::fmt::Arguments<'_>) -> Meter {
        VERDICT.with_borrow_mut(|text| {
            text.clear();
            _ = std::fmt::write(text, verdict);
        });
        let limit = isize::try_from(limit).unwrap_or(isize::MAX);
        HELD.set(0);
        CEILING.set(limit.saturating_mul(2));
        Meter { limit }
    }

    pub fn is_over(&self) -> bool {
        HELD.get() > self.limit
    }
}

impl Drop for Meter {
    fn drop(&mut self) {
        CEILING.set(isize::MAX);
    }
}

/// Records a change in size. False means that the allocation must not go ahead.
#[inline]
pub fn admit(bytes: isize) -> bool {
    let held = HELD.get().wrapping_add(bytes);
    HELD.set(held);
    held <= CEILING.get()
}

/// Ends the count, and returns the message that it was started with.
pub fn verdict() -> String {
    CEILING.set(isize::MAX);
    VERDICT.take()
}
