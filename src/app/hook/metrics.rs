//! The hook's Prometheus metrics. No label comes from a request, so the number of series is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::call::HookName;

const BUCKET_SECONDS: [f64; 5] = [0.001, 0.01, 0.1, 1.0, 10.0];

#[derive(Clone, Copy)]
pub enum Outcome {
    Ok,
    /// A call was answered with 200, and the failure is in the parent's status.
    Failed,
    /// A call was answered with an error.
    Refused,
}

impl Outcome {
    fn label(self) -> Label {
        match self {
            Outcome::Ok => ("outcome", "ok"),
            Outcome::Failed => ("outcome", "failed"),
            Outcome::Refused => ("outcome", "refused"),
        }
    }
}

type Label = (&'static str, &'static str);

pub struct Metrics {
    requests: Family<[Label; 2], Counter>,
    request_seconds: Histogram,
    reloads: Family<[Label; 1], Counter>,
    definitions: Gauge,
    definitions_stale: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Metrics {
        let metrics = Metrics {
            requests: Family::default(),
            request_seconds: Histogram::new(BUCKET_SECONDS),
            reloads: Family::default(),
            definitions: Gauge::default(),
            definitions_stale: Gauge::default(),
        };
        registry.register("requests", "Hook calls", metrics.requests.clone());
        registry.register("request_seconds", "Time to answer a hook call", metrics.request_seconds.clone());
        registry.register("reloads", "Reloads of the definitions", metrics.reloads.clone());
        registry.register("definitions", "Kinds being served", metrics.definitions.clone());
        registry.register("definitions_stale", "1 while the files are broken", metrics.definitions_stale.clone());

        // Each series starts at zero, so that an alert on its rate sees the first event.
        for hook in HookName::ALL {
            for outcome in [Outcome::Ok, Outcome::Failed, Outcome::Refused] {
                metrics.requests.get_or_create(&[("hook", hook.as_str()), outcome.label()]).inc_by(0);
            }
        }
        for outcome in [Outcome::Ok, Outcome::Failed] {
            metrics.reloads.get_or_create(&[outcome.label()]).inc_by(0);
        }
        metrics
    }

    pub fn count_call(&self, hook: HookName, outcome: Outcome, time: Duration) {
        self.requests.get_or_create(&[("hook", hook.as_str()), outcome.label()]).inc();
        self.request_seconds.observe(time.as_secs_f64());
    }

    pub fn count_reload(&self, has_succeeded: bool) {
        let outcome = if has_succeeded { Outcome::Ok } else { Outcome::Failed };
        self.reloads.get_or_create(&[outcome.label()]).inc();
    }

    pub fn set_definitions(&self, count: usize) {
        self.definitions.set(count as i64);
    }

    pub fn set_stale(&self, is_stale: bool) {
        self.definitions_stale.set(is_stale.into());
    }
}
