//! Runs work on threads whose stacks are large enough for any input.

use std::panic::resume_unwind;
use std::sync::{Mutex, PoisonError};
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
    let mut results: Vec<Option<T>> = (0..count).map(|_| None).collect();
    let batches = Mutex::new(results.chunks_mut(batch_size).enumerate());
    let next_batch = || batches.lock().unwrap_or_else(PoisonError::into_inner).next();
    let run_batches = || {
        while let Some((number, batch)) = next_batch() {
            for (offset, result) in batch.iter_mut().enumerate() {
                *result = Some(work(number * batch_size + offset));
            }
        }
    };

    run_on_threads(threads.min(count / batch_size), &run_batches);
    results.into_iter().map(|result| result.expect("every batch has been run")).collect()
}

/// Runs `work` once on each of so many threads, of which this one is the first.
fn run_on_threads(threads: usize, work: &(dyn Fn() + Sync)) {
    thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 1..threads {
            // If a thread cannot be started, the others do its share.
            if let Some(worker) = spawn(scope, work) {
                workers.push(worker);
            }
        }
        work();
        for worker in workers {
            join(worker);
        }
    });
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
