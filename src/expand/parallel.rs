//! Runs work on threads whose stacks are large enough for any input.

use std::panic::resume_unwind;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread::{self, Scope, ScopedJoinHandle};

/// The stack size that the deepest input within the limits needs. Only the part that is used costs memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Runs `work` on a thread with a large stack. Where no thread can be started, as in a browser, it runs on this one.
pub fn with_large_stack<T: Send>(work: impl Fn() -> T + Sync) -> T {
    thread::scope(|scope| match spawn(scope, &work) {
        Some(worker) => join(worker),
        None => work(),
    })
}

/// Returns `work(0)` to `work(count - 1)`, in that order. Each thread takes `batch_size` positions at a time.
/// With one thread, or with little to do, all the work is done on the calling thread.
pub fn map_in_parallel<T: Send>(
    count: usize,
    batch_size: usize,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let next_start = AtomicUsize::new(0);
    let run_batches = || {
        let mut batches: Vec<(usize, Vec<T>)> = Vec::new();
        loop {
            let start = next_start.fetch_add(batch_size, Ordering::Relaxed);
            if start >= count {
                return batches;
            }
            let end = count.min(start + batch_size);
            batches.push((start, (start..end).map(&work).collect()));
        }
    };

    let mut batches = thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 1..threads.min(count / batch_size) {
            // If a thread cannot be started, the others do its share.
            if let Some(worker) = spawn(scope, &run_batches) {
                workers.push(worker);
            }
        }
        let mut batches = run_batches();
        for worker in workers {
            batches.extend(join(worker));
        }
        batches
    });

    batches.sort_unstable_by_key(|(start, _)| *start);
    let mut results = Vec::with_capacity(count);
    for (_, batch) in batches {
        results.extend(batch);
    }
    results
}

fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope Scope<'scope, '_>,
    work: impl FnOnce() -> T + Send + 'scope,
) -> Option<ScopedJoinHandle<'scope, T>> {
    thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, work).ok()
}

/// Waits for a thread's result. If the thread has panicked, the panic goes on in this one.
fn join<T>(worker: ScopedJoinHandle<'_, T>) -> T {
    worker.join().unwrap_or_else(|panic| resume_unwind(panic))
}
