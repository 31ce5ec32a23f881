//! Spreads slow work over the cores, and shows how far it has come.

use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{ProgressBar, ProgressStyle};

use super::machine::{self, secrets};
use crate::app::io::stderr;
use crate::expand::map_in_parallel;

/// A log gets a line this often, since it cannot show a bar.
const LOG_INTERVAL: Duration = Duration::from_secs(20);

/// Returns the result of `work` for each of `items`, in order.
pub fn map<I: Sync, T: Send>(label: &'static str, items: &[I], work: impl Fn(&I) -> T + Sync) -> Vec<T> {
    let style = ProgressStyle::with_template("{spinner} {prefix} {wide_bar} {pos}/{len}");
    let bar = ProgressBar::new(items.len() as u64).with_prefix(label);
    bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
    if !bar.is_hidden() && !items.is_empty() {
        bar.enable_steady_tick(Duration::from_millis(100));
    }
    let last_line = Mutex::new(Instant::now());
    let threads = if items.len() > 1 { machine::threads() } else { 1 };
    let results = map_in_parallel(items.len(), 1, threads, |index| {
        let result = work(&items[index]);
        bar.inc(1);
        let mut last_line = last_line.lock().unwrap_or_else(PoisonError::into_inner);
        if bar.is_hidden() && last_line.elapsed() > LOG_INTERVAL && bar.position() < items.len() as u64 {
            *last_line = Instant::now();
            stderr::write(&secrets().made_of_masked(format!("{label}: {} of {} done\n", bar.position(), items.len())));
        }
        result
    });
    bar.finish_and_clear();
    results
}
