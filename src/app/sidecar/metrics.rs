//! The sidecar's Prometheus metrics. No label comes from an object, so the number of series is fixed.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::Histogram;
use prometheus_client::registry::Registry;

use super::failure::Reason;
use super::status::SUCCEEDED;

const BUCKET_SECONDS: [f64; 5] = [0.1, 0.3, 1.0, 10.0, 60.0];

type Labels = [(&'static str, &'static str); 1];

pub struct Metrics {
    hydrations: Family<Labels, Counter>,
    hydration_seconds: Histogram,
    downloads: Family<Labels, Counter>,
    not_ready: Gauge,
    storage_bytes: Gauge,
}

impl Metrics {
    pub fn register(registry: &mut Registry) -> Metrics {
        let metrics = Metrics {
            hydrations: Family::default(),
            hydration_seconds: Histogram::new(BUCKET_SECONDS),
            downloads: Family::default(),
            not_ready: Gauge::default(),
            storage_bytes: Gauge::default(),
        };
        registry.register("hydrations", "Attempts to hydrate a revision", metrics.hydrations.clone());
        registry.register("hydration_seconds", "Time to download and hydrate", metrics.hydration_seconds.clone());
        registry.register("downloads", "Requests for an artifact", metrics.downloads.clone());
        registry.register("artifacts_not_ready", "ExternalArtifacts that are not ready", metrics.not_ready.clone());
        registry.register("storage_bytes", "Size of the stored artifacts", metrics.storage_bytes.clone());

        // Each series starts at zero, so that an alert on its rate sees the first event.
        for reason in Reason::ALL.map(Reason::as_str).into_iter().chain([SUCCEEDED]) {
            metrics.hydrations.get_or_create(&[("reason", reason)]).inc_by(0);
        }
        for is_found in [true, false] {
            metrics.downloads.get_or_create(&download_labels(is_found)).inc_by(0);
        }
        metrics
    }

    pub fn count_hydration(&self, reason: &'static str, time: Duration) {
        self.hydrations.get_or_create(&[("reason", reason)]).inc();
        self.hydration_seconds.observe(time.as_secs_f64());
    }

    pub fn count_download(&self, is_found: bool) {
        self.downloads.get_or_create(&download_labels(is_found)).inc();
    }

    pub fn set_not_ready(&self, count: usize) {
        self.not_ready.set(count as i64);
    }

    pub fn set_storage_bytes(&self, bytes: u64) {
        self.storage_bytes.set(bytes as i64);
    }
}

fn download_labels(is_found: bool) -> Labels {
    [("outcome", if is_found { "served" } else { "missing" })]
}
