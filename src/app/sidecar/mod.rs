//! Hydrates each new revision of a Flux source inside kustomize-controller's pod, and serves it as an ExternalArtifact.
//!
//! 1. `watch` follows the annotated ExternalArtifacts and their sources, and calls `reconcile` for each.
//! 2. `input` says what to hydrate. `job` fetches it with `download`, and starts a `worker` process in a `sandbox`.
//!    The worker's guards compare with the last artifact, or else with what is `live`.
//! 3. `storage` keeps the result, `status` and `alerts` announce it, and `routes` serves it to kustomize-controller.

mod alerts;
mod download;
mod failure;
mod input;
mod job;
mod live;
mod metrics;
mod reconcile;
mod routes;
mod sandbox;
mod status;
mod storage;
mod watch;
pub mod worker;

use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result};
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::app::io::net;
use crate::app::server::{Readiness, Server, StopSignal, log, probes};
use alerts::Alerts;
use job::Jobs;
use metrics::Metrics;
use reconcile::Reconciler;
use storage::Storage;
pub use worker::Limits;

/// A download that is under way when the sidecar is told to stop has this long to finish.
const DRAIN_LIMIT: Duration = Duration::from_secs(5);

pub struct Options {
    pub listen: SocketAddr,
    /// A second address, which serves the probes and metrics but no artifact.
    pub metrics_listen: Option<SocketAddr>,
    pub namespace: String,
    /// Where notification-controller takes events.
    pub events: Option<reqwest::Url>,
    pub storage: Option<PathBuf>,
    /// The space for artifacts that no status names any more.
    pub keep_bytes: u64,
    pub limits: Limits,
}

/// Returns after SIGTERM or SIGINT, once the downloads under way have been answered.
pub fn run(options: Options) -> Result<()> {
    let stop = StopSignal::install().context("cannot handle signals")?;
    let listener = bind(options.listen)?;
    let metrics_listener = options.metrics_listen.map(bind).transpose()?;
    let address = listener.local_addr()?;
    let default_folder = std::env::temp_dir().join(format!("krm-expand-sidecar-{}-{}", address.ip(), address.port()));
    let storage = Arc::new(Storage::open(&options.storage.unwrap_or(default_folder), options.keep_bytes)?);

    let mut registry = Registry::with_prefix("krm_expand");
    let metrics = Metrics::register(&mut registry);
    let readiness = Readiness::default();
    let probes = probes(readiness.clone(), registry);

    let runtime = net::runtime()?;
    let outcome = runtime.block_on(async {
        let client = kube::Client::try_default().await.context(
            "cannot find the API server; run in a pod that has a service account, or set KUBECONFIG to a readable file",
        )?;
        let (controller, trigger) = watch::controller(&client, &options.namespace);
        let reconciler = Arc::new(Reconciler::new(
            client.clone(),
            &options.namespace,
            controller.store(),
            Jobs::new(client, storage, options.limits)?,
            Alerts::new(options.events)?,
            base_url(address),
            metrics,
        ));
        let router = routes::router(reconciler.clone(), trigger).merge(probes.clone());
        let artifacts = Server { router, tls: || None, drain_limit: DRAIN_LIMIT };
        let metrics_only = Server { router: probes, tls: || None, drain_limit: DRAIN_LIMIT };
        let serve_metrics = async {
            match metrics_listener {
                Some(listener) => metrics_only.run(listener, stop.arrival()).await,
                None => Ok(()),
            }
        };
        let reconcile_until_stopped = async {
            tokio::select! {
                () = watch::run(controller, reconciler, readiness.clone()) => {}
                () = stop.arrival() => {}
            }
            readiness.set(false);
            Ok(())
        };
        log::info("listening", json!({"address": address.to_string(), "namespace": options.namespace}));
        tokio::try_join!(artifacts.run(listener, stop.arrival()), serve_metrics, reconcile_until_stopped)?;
        log::info("stopped", json!({}));
        Ok(())
    });
    // This drops the reconciles under way, and each of them kills its worker.
    drop(runtime);
    outcome
}

fn bind(address: SocketAddr) -> Result<TcpListener> {
    TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))
}

/// Returns the URL at which the other containers of the pod reach the listener.
fn base_url(mut address: SocketAddr) -> String {
    if address.ip().is_unspecified() {
        address.set_ip(IpAddr::V4(Ipv4Addr::LOCALHOST));
    }
    format!("http://{address}")
}
