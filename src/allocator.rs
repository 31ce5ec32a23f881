//! mimalloc, with each allocation reported to the meter.

#![allow(unsafe_code)]

use std::alloc::{GlobalAlloc, Layout};
use std::ptr::null_mut;
use std::sync::atomic::{AtomicPtr, Ordering};

use mimalloc::{MiMalloc, sys};

use crate::{meter, watchdog};

#[global_allocator]
static ALLOCATOR: Metered = Metered;

/// Starlark takes such a block for every call, and touches only its start. mimalloc would give each a fresh place.
const SCRATCH: Layout = Layout::new::<[u64; 125_000]>();
static SPARES: [AtomicPtr<u8>; 8] = [const { AtomicPtr::new(null_mut()) }; 8];

#[cold]
fn take_spare() -> Option<*mut u8> {
    SPARES.iter().map(|spare| spare.swap(null_mut(), Ordering::Acquire)).find(|block| !block.is_null())
}

#[cold]
fn keep_spare(block: *mut u8) -> bool {
    SPARES.iter().any(|spare| spare.compare_exchange(null_mut(), block, Ordering::Release, Ordering::Relaxed).is_ok())
}

/// For a server: freed memory goes back to the system at once, and so does the code that only start-up needed.
pub fn stay_small() {
    // SAFETY: the option may be changed at any time.
    unsafe { sys::mi_option_set(sys::mi_option_purge_delay, 0) };
    mimalloc::collect(true);
    #[cfg(target_os = "linux")]
    {
        unsafe extern "C" {
            static __executable_start: u8;
            static etext: u8;
        }
        let (start, end) = (&raw const __executable_start, &raw const etext);
        // SAFETY: these pages are never written, so any that is used again comes back from the file.
        unsafe { libc::madvise(start.cast_mut().cast(), (end.addr() - start.addr()) & !0xffff, libc::MADV_DONTNEED) };
    }
}

/// Huge pages make a large run a tenth faster, but cost a small one or a server 6 MiB or more. So they
/// are off until a large input has been read, and then on for the heap that lies above `input`.
pub fn expect_much(input: &[u8]) {
    #[cfg(target_os = "linux")]
    // SAFETY: both calls are advice, and change neither contents nor mappings.
    unsafe {
        libc::prctl(libc::PR_SET_THP_DISABLE, 0, 0, 0, 0);
        let start = input.as_ptr_range().end.addr().next_multiple_of(2 << 20);
        libc::madvise(start as *mut libc::c_void, 12 * input.len(), libc::MADV_HUGEPAGE);
    }
}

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

// SAFETY: every block comes from mimalloc, and a spare is reused only for the layout that it was made for.
// Sizes fit `isize`, as `Layout` guarantees.
unsafe impl GlobalAlloc for Metered {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        if layout == SCRATCH
            && let Some(spare) = take_spare()
        {
            return spare;
        }
        granted(unsafe { MiMalloc.alloc(layout) })
    }

    #[inline]
    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        account(layout.size() as isize);
        granted(unsafe { MiMalloc.alloc_zeroed(layout) })
    }

    #[inline]
    unsafe fn realloc(&self, pointer: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        account(size as isize - layout.size() as isize);
        granted(unsafe { MiMalloc.realloc(pointer, layout, size) })
    }

    #[inline]
    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        meter::admit(-(layout.size() as isize));
        if layout != SCRATCH || !keep_spare(pointer) {
            unsafe { MiMalloc.dealloc(pointer, layout) }
        }
    }
}
