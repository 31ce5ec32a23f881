//! The global allocator: mimalloc, with every allocation reported to the meter that limits a script's memory.
//!
//! The library sets it, and not `main.rs`, because any program may call `krm_expand::main`. Without this allocator,
//! the scripts of such a program would run with no limit on their memory.

#![allow(unsafe_code, reason = "`GlobalAlloc` is an unsafe trait")]

use std::alloc::{GlobalAlloc, Layout};

use mimalloc::MiMalloc;

use crate::app::watchdog;
use crate::engine::meter;

#[global_allocator]
static ALLOCATOR: MeteredAllocator = MeteredAllocator;

struct MeteredAllocator;

// SAFETY: each method passes its arguments on to mimalloc unchanged, and none unwinds. Sizes fit `isize`, as `Layout`
// and the contract of `realloc` guarantee.
unsafe impl GlobalAlloc for MeteredAllocator {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        record_growth(layout.size() as isize);
        exit_if_null(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        record_growth(layout.size() as isize);
        exit_if_null(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, new_size: usize) -> *mut u8 {
        record_growth(new_size as isize - layout.size() as isize);
        exit_if_null(unsafe { MiMalloc.realloc(pointer, layout, new_size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        meter::admit(-(layout.size() as isize));
        unsafe { MiMalloc.dealloc(pointer, layout) }
    }
}

/// Tells the meter that this thread holds more memory. An allocator may not unwind, and a failed allocation aborts
/// the process. So a script that is far over its limit is stopped by never returning to it.
#[inline]
fn record_growth(bytes: isize) {
    if !meter::admit(bytes) {
        abort_script_over_limit();
    }
}

#[cold]
fn abort_script_over_limit() {
    watchdog::abort_script(meter::exhaustion());
}

/// Exits with a clear message if the system had no memory to give, where Rust would abort.
#[inline]
fn exit_if_null(pointer: *mut u8) -> *mut u8 {
    const MESSAGE: &str = "error: out of memory; split the input, or allow the process more\n";
    if pointer.is_null() {
        // SAFETY: the text is valid for its length. Neither call allocates.
        unsafe {
            libc::write(libc::STDERR_FILENO, MESSAGE.as_ptr().cast(), MESSAGE.len());
            libc::_exit(1);
        }
    }
    pointer
}
