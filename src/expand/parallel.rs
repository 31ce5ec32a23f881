//! Spreads independent work over threads, with results in the order of the input.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// A stack of this size is enough for the deepest input that the limits admit. Only the part in use costs memory.
pub const STACK_BYTES: usize = 64 << 20;

/// Returns the results of `work(0)` to `work(count - 1)`. Each thread takes `batch_size` indexes at a time. No thread
/// is started if `threads` is 1 or there are fewer than two full batches.
pub fn map_in_parallel<T: Send>(
    count: usize,
    batch_size: usize,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let next_index = AtomicUsize::new(0);
    let run_batches = || {
        let mut batches = Vec::new();
        loop {
            let start = next_index.fetch_add(batch_size, Ordering::Relaxed);
            if start >= count {
                return batches;
            }
            let end = count.min(start + batch_size);
            let results: Vec<T> = (start..end).map(&work).collect();
            batches.push((start, results));
        }
    };
    let mut batches = thread::scope(|scope| {
        let mut workers = Vec::new();
        for _ in 1..threads.min(count / batch_size) {
            // If the system refuses a thread, the other threads do its share.
            if let Ok(worker) = thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, run_batches) {
                workers.push(worker);
            }
        }
        let mut batches = run_batches();
        for worker in workers {
            batches.extend(worker.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        batches
    });
    batches.sort_unstable_by_key(|(start, _)| *start);
    let mut all_results = Vec::with_capacity(count);
    for (_, results) in batches {
        all_results.extend(results);
    }
    all_results
}
