//! An expansion that cannot be stopped: one far past its memory limit, or past the time limit.
//!
//! Its caller is hung up on, and the parent is refused from then on, until it changes or the
//! files are reloaded. The thread and its memory cannot be taken back, so the process finishes its other
//! requests and then replaces itself. The listening socket stays open throughout.

use std::cell::RefCell;
use std::collections::BTreeSet;
use std::net::{Shutdown, TcpListener, TcpStream};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::{Duration, Instant};

use super::log;
use crate::data::value::literal;
use crate::diagnostic::Diagnostic;

/// Set on the new process, whose standard input is then the listening socket.
const RENEWAL_VARIABLE: &str = "KRM_EXPAND_RENEWED";
const MAX_REFUSED: usize = 500;

thread_local!(static CURRENT: RefCell<Weak<Line>> = RefCell::default());

/// One open connection.
pub struct Line {
    socket: TcpStream,
    /// What it is expanding, and since when.
    work: Mutex<Option<(String, Instant)>>,
    is_exhausted: AtomicBool,
}

pub struct Watch {
    lines: Mutex<Vec<Weak<Line>>>,
    refused: Mutex<BTreeSet<String>>,
    has_lost_a_thread: AtomicBool,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

pub fn inherited_listener() -> Option<TcpListener> {
    std::env::var_os(RENEWAL_VARIABLE)?;
    std::io::stdin().as_fd().try_clone_to_owned().ok().map(TcpListener::from)
}

/// The allocator's handler.
pub fn out_of_memory(error: Diagnostic) -> ! {
    log("error", &error.message, literal!({}));
    if let Some(line) = CURRENT.with_borrow(Weak::upgrade) {
        line.is_exhausted.store(true, Ordering::Relaxed);
    }
    loop {
        std::thread::park();
    }
}

impl Line {
    /// Runs `work` under watch. `subject` names the parent and all that its expansion depends on.
    pub fn run<T>(self: &Arc<Line>, subject: String, work: impl FnOnce() -> T) -> T {
        CURRENT.set(Arc::downgrade(self));
        *lock(&self.work) = Some((subject, Instant::now()));
        let result = work();
        *lock(&self.work) = None;
        result
    }
}

impl Watch {
    pub fn inherited() -> Watch {
        let refused = std::env::var(RENEWAL_VARIABLE).unwrap_or_default().lines().map(str::to_owned).collect();
        Watch { lines: Mutex::default(), refused: Mutex::new(refused), has_lost_a_thread: false.into() }
    }

    pub fn open(&self, socket: TcpStream) -> Arc<Line> {
        let line = Arc::new(Line { socket, work: Mutex::default(), is_exhausted: false.into() });
        lock(&self.lines).push(Arc::downgrade(&line));
        line
    }

    pub fn open_connections(&self) -> usize {
        let mut lines = lock(&self.lines);
        lines.retain(|line| line.strong_count() > 0);
        lines.len()
    }

    pub fn is_refused(&self, subject: &str) -> bool {
        lock(&self.refused).contains(subject)
    }

    pub fn forgive_all(&self) {
        lock(&self.refused).clear();
    }

    /// Gives up on each expansion that has run away, and returns whether any ever has.
    pub fn needs_renewal(&self, timeout: Duration) -> bool {
        lock(&self.lines).retain(|line| {
            let Some(line) = line.upgrade() else { return false };
            let is_lost = |(_, since): &mut (String, Instant)| {
                since.elapsed() > timeout || line.is_exhausted.load(Ordering::Relaxed)
            };
            let Some((subject, _)) = lock(&line.work).take_if(is_lost) else { return true };
            log(
                "error",
                "an expansion ran away, and its parent is refused until it changes",
                literal!({"parent": subject}),
            );
            let mut refused = lock(&self.refused);
            if refused.len() >= MAX_REFUSED {
                refused.pop_first();
            }
            refused.insert(subject);
            self.has_lost_a_thread.store(true, Ordering::Relaxed);
            _ = line.socket.shutdown(Shutdown::Both);
            false
        });
        self.has_lost_a_thread.load(Ordering::Relaxed)
    }

    /// Returns only if the process could not be replaced.
    pub fn renew(&self, listener: TcpListener) -> anyhow::Error {
        let refused: String = lock(&self.refused).iter().map(|subject| format!("{subject}\n")).collect();
        let mut arguments = std::env::args_os();
        let mut command = std::process::Command::new(std::env::current_exe().unwrap_or_default());
        command
            .arg0(arguments.next().unwrap_or_default())
            .args(arguments)
            .env(RENEWAL_VARIABLE, refused)
            .stdin(OwnedFd::from(listener));
        anyhow::Error::from(command.exec()).context("cannot start afresh")
    }
}
