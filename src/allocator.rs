//! mimalloc, with each allocation reported to the meter.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::sync::Mutex;

use mimalloc::MiMalloc;

use crate::meter;

#[global_allocator]
static ALLOCATOR: Metered = Metered;
static ON_EXHAUSTION: Mutex<Option<Handler>> = Mutex::new(None);

type Handler = fn(String) -> !;

/// An allocator may neither unwind nor, without an abort, fail. So a script that is far over its
/// limit is never returned to: `handler` gets its thread, and the message to report.
pub fn on_exhaustion(handler: Handler) {
    _ = ON_EXHAUSTION.lock().map(|mut current| *current = Some(handler));
}

#[inline]
fn account(bytes: isize) {
    if !meter::admit(bytes) {
        exhausted();
    }
}

#[cold]
fn exhausted() {
    let verdict = meter::verdict();
    if let Some(handler) = ON_EXHAUSTION.lock().ok().and_then(|handler| *handler) {
        handler(verdict);
    }
}

struct Metered;

// SAFETY: every call goes to mimalloc unchanged. Sizes fit `isize`, as `Layout` guarantees.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        unsafe { MiMalloc.alloc(layout) }
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        unsafe { MiMalloc.alloc_zeroed(layout) }
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        account(size as isize - layout.size() as isize);
        unsafe { MiMalloc.realloc(pointer, layout, size) }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        meter::admit(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}
