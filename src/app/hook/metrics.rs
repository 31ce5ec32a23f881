//! Prometheus metrics. No label comes from a request, so their number is fixed.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

pub const HOOKS: [&str; 3] = ["sync", "finalize", "customize"];
/// `failed` is answered with 200, and the failure in the parent's status.
const OUTCOMES: [&str; 3] = ["ok", "failed", "refused"];
const BUCKETS: [f64; 6] = [0.001, 0.01, 0.1, 1.0, 10.0, f64::INFINITY];

#[derive(Default)]
pub struct Metrics {
    requests: [[AtomicU64; OUTCOMES.len()]; HOOKS.len()],
    buckets: [AtomicU64; BUCKETS.len()],
    microseconds: AtomicU64,
    reloads: [AtomicU64; 2],
}

impl Metrics {
    /// `failed` is `None` for a request that was refused.
    pub fn answered(&self, hook: usize, failed: Option<bool>, time: Duration) {
        self.requests[hook][failed.map_or(2, usize::from)].fetch_add(1, Relaxed);
        self.buckets[BUCKETS.partition_point(|bound| *bound < time.as_secs_f64())].fetch_add(1, Relaxed);
        self.microseconds.fetch_add(time.as_micros() as u64, Relaxed);
    }

    pub fn reloaded(&self, succeeded: bool) {
        self.reloads[usize::from(!succeeded)].fetch_add(1, Relaxed);
    }

    pub fn text(&self, definitions: usize, is_fresh: bool) -> String {
        let mut text = String::new();
        let mut family = |name: &str, kind: &str, help: &str, samples: Vec<(String, String)>| {
            text += &format!("# HELP krm_expand_{name} {help}\n# TYPE krm_expand_{name} {kind}\n");
            samples.iter().for_each(|(labels, value)| text += &format!("krm_expand_{name}{labels} {value}\n"));
        };
        let read = |counter: &AtomicU64| counter.load(Relaxed).to_string();
        let requests = HOOKS.iter().zip(&self.requests).flat_map(|(hook, counters)| {
            OUTCOMES
                .iter()
                .zip(counters)
                .map(move |(outcome, counter)| (format!("{{hook=\"{hook}\",outcome=\"{outcome}\"}}"), read(counter)))
        });
        family("requests_total", "counter", "Hook calls.", requests.collect());
        let (mut count, mut times) = (0, Vec::new());
        for (bound, bucket) in BUCKETS.iter().zip(&self.buckets) {
            count += bucket.load(Relaxed);
            times.push((format!("_bucket{{le=\"{}\"}}", bound.to_string().replace("inf", "+Inf")), count.to_string()));
        }
        times.extend([
            ("_sum".into(), (self.microseconds.load(Relaxed) as f64 / 1e6).to_string()),
            ("_count".into(), count.to_string()),
        ]);
        family("request_seconds", "histogram", "Time to answer a hook call.", times);
        let reloads = OUTCOMES
            .iter()
            .zip(&self.reloads)
            .map(|(outcome, counter)| (format!("{{outcome=\"{outcome}\"}}"), read(counter)));
        family("reloads_total", "counter", "Reloads of the definitions.", reloads.collect());
        family("definitions", "gauge", "Kinds being served.", vec![(String::new(), definitions.to_string())]);
        family(
            "definitions_stale",
            "gauge",
            "1 while the files on disk are broken.",
            vec![(String::new(), u8::from(!is_fresh).to_string())],
        );
        text
    }
}
