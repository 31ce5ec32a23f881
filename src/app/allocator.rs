//! The allocator. It reports each allocation to the meter.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout, System};

use mimalloc::MiMalloc;

use crate::app::watchdog;
use crate::engine::meter;

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// mimalloc is the faster for small blocks. For larger ones it keeps pages of each size on each thread, which
/// doubles a server's heap.
const MAX_SMALL: usize = 4096;

/// An allocator may neither unwind nor, without an abort, fail. So a script that is far over its
/// limit is never returned to.
#[inline]
fn account(bytes: isize) {
    if !meter::admit(bytes) {
        exhausted();
    }
}

#[cold]
fn exhausted() {
    watchdog::give_up(meter::exhaustion());
}

#[inline]
fn granted(pointer: *mut u8) -> *mut u8 {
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

struct Metered;

// SAFETY: a block's size decides which allocator has it, and never changes without the block moving.
// Sizes fit `isize`, as `Layout` guarantees.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        granted(unsafe { if layout.size() <= MAX_SMALL { MiMalloc.alloc(layout) } else { System.alloc(layout) } })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        granted(unsafe {
            if layout.size() <= MAX_SMALL { MiMalloc.alloc_zeroed(layout) } else { System.alloc_zeroed(layout) }
        })
    }

    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        let is_small = size <= MAX_SMALL;
        if is_small == (layout.size() <= MAX_SMALL) {
            account(size as isize - layout.size() as isize);
            return granted(unsafe {
                if is_small { MiMalloc.realloc(pointer, layout, size) } else { System.realloc(pointer, layout, size) }
            });
        }
        unsafe {
            let moved = self.alloc(Layout::from_size_align_unchecked(size, layout.align()));
            moved.copy_from_nonoverlapping(pointer, size.min(layout.size()));
            self.dealloc(pointer, layout);
            moved
        }
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        meter::admit(-(layout.size() as isize));
        unsafe {
            if layout.size() <= MAX_SMALL { MiMalloc.dealloc(pointer, layout) } else { System.dealloc(pointer, layout) }
        }
    }
}
