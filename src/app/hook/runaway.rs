//! Runs work on a thread that can be abandoned, and remembers the parents for which that was needed.
//!
//! Starlark cannot be interrupted inside one operation. So work that is past its time limit, or far past its memory
//! limit, keeps its thread until the process is renewed.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Mutex, MutexGuard, PoisonError, mpsc};
use std::time::Duration;

use serde_json::json;
use tokio::sync::{Semaphore, oneshot};

use crate::app::server::log;
use crate::diagnostic::Diagnostic;

const MAX_REFUSED: usize = 500;
/// Even on one core, a slow parent should not hold up the others.
const MIN_THREADS: usize = 4;

thread_local! {
    /// Tells the task that waits for this thread's work that the work has run out of memory.
    static OUT_OF_MEMORY: RefCell<Option<oneshot::Sender<()>>> = const { RefCell::new(None) };
}

type Job = Box<dyn FnOnce() + Send>;

pub struct Runaways {
    /// This has a permit for each thread that may be at work.
    threads: Semaphore,
    /// The last of these is used first, so that a light load touches the memory of few threads. Tokio's own pool would
    /// start many more threads than are ever at work, and each thread has a heap of its own.
    idle_threads: Mutex<Vec<mpsc::Sender<Job>>>,
    has_lost_a_thread: AtomicBool,
    /// The digests of the parents that are not expanded again, oldest first.
    refused: Mutex<VecDeque<String>>,
}

/// Why some work gave no result.
pub enum Unfinished {
    RanAway,
    Panicked,
}

impl Runaways {
    pub fn new(refused: Vec<String>) -> Runaways {
        Runaways {
            threads: Semaphore::new(crate::app::project::machine::threads().max(MIN_THREADS)),
            idle_threads: Mutex::default(),
            has_lost_a_thread: AtomicBool::new(false),
            refused: Mutex::new(refused.into()),
        }
    }

    /// Runs `work` on a thread of the pool. The time spent waiting for a thread does not count towards `limit`.
    pub async fn run<T: Send + 'static>(
        &self,
        limit: Duration,
        work: impl FnOnce() -> T + Send + 'static,
    ) -> Result<T, Unfinished> {
        let _permit = self.threads.acquire().await;
        let idle_threads = || self.idle_threads.lock().unwrap_or_else(PoisonError::into_inner);
        let thread = idle_threads().pop().map_or_else(start_thread, Ok).map_err(|_| Unfinished::Panicked)?;
        let (alarm, out_of_memory) = oneshot::channel();
        let (reply, result) = oneshot::channel();
        let job = move || {
            OUT_OF_MEMORY.set(Some(alarm));
            _ = reply.send(work());
        };
        thread.send(Box::new(job)).map_err(|_| Unfinished::Panicked)?;
        tokio::select! {
            biased;
            result = result => {
                // A panic has ended the thread.
                let value = result.map_err(|_| Unfinished::Panicked)?;
                idle_threads().push(thread);
                return Ok(value);
            }
            Ok(()) = out_of_memory => {}
            () = tokio::time::sleep(limit) => {}
        }
        self.has_lost_a_thread.store(true, Ordering::Relaxed);
        Err(Unfinished::RanAway)
    }

    pub fn has_lost_a_thread(&self) -> bool {
        self.has_lost_a_thread.load(Ordering::Relaxed)
    }

    pub fn refuse(&self, digest: String) {
        let mut refused = self.lock();
        if refused.len() >= MAX_REFUSED {
            refused.pop_front();
        }
        refused.push_back(digest);
    }

    /// Calls `digest` only if some parent is refused, which is rare.
    pub fn is_refused(&self, digest: impl FnOnce() -> String) -> bool {
        if self.lock().is_empty() {
            return false;
        }
        let digest = digest();
        self.lock().contains(&digest)
    }

    pub fn refused(&self) -> Vec<String> {
        self.lock().iter().cloned().collect()
    }

    fn lock(&self) -> MutexGuard<'_, VecDeque<String>> {
        self.refused.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn start_thread() -> std::io::Result<mpsc::Sender<Job>> {
    let (sender, jobs) = mpsc::channel::<Job>();
    std::thread::Builder::new().stack_size(crate::expand::STACK_BYTES).spawn(move || {
        for job in jobs {
            job();
        }
    })?;
    Ok(sender)
}

/// The allocator calls this on a thread that is far past its memory limit. It may neither return nor unwind.
pub fn out_of_memory(error: Diagnostic) -> ! {
    log::error(&error.message, json!({}));
    if let Some(alarm) = OUT_OF_MEMORY.take() {
        _ = alarm.send(());
    }
    loop {
        std::thread::park();
    }
}
