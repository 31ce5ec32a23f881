//! Spreads independent work over threads, with results in the order of the input.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::thread;

/// Room for the deepest input that the limits admit. Only the part that is used costs memory.
pub const STACK_BYTES: usize = 64 << 20;

/// `work(0)` to `work(count - 1)`, handed out `batch` at a time. With one thread, or little to do, nothing is spawned.
pub fn map_in_parallel<T: Send>(
    count: usize,
    batch: usize,
    threads: usize,
    work: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    let next = AtomicUsize::new(0);
    let drain = || {
        let starts =
            std::iter::repeat_with(|| next.fetch_add(batch, Ordering::Relaxed)).take_while(|start| *start < count);
        starts
            .map(|start| (start, (start..count.min(start + batch)).map(&work).collect()))
            .collect::<Vec<(usize, Vec<T>)>>()
    };
    let mut batches = thread::scope(|scope| {
        // If a thread cannot be had, the others do its share.
        let spawn = |_| thread::Builder::new().stack_size(STACK_BYTES).spawn_scoped(scope, drain).ok();
        let helpers: Vec<_> = (1..threads.min(count / batch)).filter_map(spawn).collect();
        let mut batches = drain();
        for helper in helpers {
            batches.extend(helper.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        batches
    });
    batches.sort_unstable_by_key(|(start, _)| *start);
    let mut all = Vec::with_capacity(count);
    batches.into_iter().for_each(|(_, results)| all.extend(results));
    all
}
