//! The HTTP server that Metacontroller calls.
//!
//! One thread serves all connections, and each expansion runs on a thread of a pool. An expansion that runs away
//! cannot be stopped, so its thread is abandoned and the process then replaces itself; see `renewal`.

mod call;
mod loaded;
mod metrics;
mod reload;
mod renewal;
mod routes;
mod runaway;

use std::net::{SocketAddr, TcpListener};
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::Duration;

use anyhow::{Context, Result};
use prometheus_client::registry::Registry;
use serde_json::json;

use crate::app::server::{Readiness, Server, StopSignal, log, probes};
use crate::host::render::{Builds, Project};
use loaded::Loaded;
use metrics::Metrics;
use renewal::Handover;
use runaway::Runaways;

/// Reads and compiles the definitions as they are on disk now.
pub type Loader = Box<dyn Fn() -> Result<Project> + Send + Sync>;

pub struct Options {
    pub max_body_bytes: usize,
    pub max_child_bytes: usize,
    pub timeout: Duration,
    pub reload_every: Duration,
    pub snapshot_namespace: String,
    pub token_file: Option<PathBuf>,
    /// The certificate chain and the key.
    pub tls: Option<(PathBuf, PathBuf)>,
}

/// What the routes and the reloader share.
struct State {
    options: Options,
    loader: Loader,
    current: RwLock<Arc<Loaded>>,
    /// The digest of the files as they were at the last attempt to load them.
    fingerprint: RwLock<String>,
    /// Whether that attempt failed, so that older definitions are being served.
    is_stale: AtomicBool,
    metrics: Metrics,
    runaways: Runaways,
}

impl State {
    fn current(&self) -> Arc<Loaded> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn replace(&self, loaded: Loaded) {
        self.metrics.set_definitions(loaded.project.definitions().len());
        *self.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(loaded);
    }

    fn fingerprint(&self) -> String {
        self.fingerprint.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn set_fingerprint(&self, fingerprint: String) {
        *self.fingerprint.write().unwrap_or_else(PoisonError::into_inner) = fingerprint;
    }

    fn is_stale(&self) -> bool {
        self.is_stale.load(Ordering::Relaxed)
    }

    fn set_stale(&self, is_stale: bool) {
        self.is_stale.store(is_stale, Ordering::Relaxed);
        self.metrics.set_stale(is_stale);
    }
}

/// Returns after SIGTERM or SIGINT, once the requests under way have been answered.
pub fn serve(address: SocketAddr, options: Options, loader: Loader) -> Result<()> {
    let stop = StopSignal::install().context("cannot handle signals")?;
    let handover = Handover::receive()?;
    let inherited_listener = if handover.is_some() { Some(renewal::inherited_listener()?) } else { None };
    let mut registry = Registry::with_prefix("krm_expand");
    let state = Arc::new(start(options, loader, handover, &mut registry)?);
    crate::app::watchdog::disable_timer(runaway::out_of_memory);

    let listener = match inherited_listener {
        Some(listener) => listener,
        None => TcpListener::bind(address).with_context(|| format!("cannot listen on {address}"))?,
    };
    let readiness = Readiness::default();
    let server = Server {
        router: routes::router(state.clone(), probes(readiness.clone(), registry)),
        tls: || state.current().tls.clone(),
        // The body may take that long to arrive, and the parent as long again to expand.
        drain_limit: 2 * state.options.timeout,
    };
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;

    let signal_arrives = stop.arrival();
    let closing = async {
        tokio::select! {
            () = signal_arrives => {}
            () = renewal::becomes_due(&state) => {}
        }
        readiness.set(false);
        log::info("finishing the calls under way", json!({}));
    };
    let kinds = state.current().project.definitions().len();
    log::info("listening", json!({"address": listener.local_addr()?.to_string(), "kinds": kinds}));
    readiness.set(true);
    runtime.spawn(reload::watch_files(state.clone()));
    let served = runtime.block_on(server.run(listener.try_clone()?, closing));
    drop(runtime);
    served?;

    renewal::replace_process_unless_stopped(&state, listener, &stop)?;
    log::info("stopped", json!({}));
    Ok(())
}

/// Loads the files. After a renewal, what the previous process served stands in for files that are broken.
fn start(options: Options, loader: Loader, handover: Option<Handover>, registry: &mut Registry) -> Result<State> {
    let (loaded, is_stale) = match &handover {
        Some(handover) => handover.load(&options, &loader)?,
        None => (Loaded::from_files(&options, &loader)?, false),
    };
    let (fingerprint, refused) = match handover {
        Some(handover) => (handover.fingerprint, handover.refused),
        None => (reload::fingerprint(&loaded.watched), Vec::new()),
    };
    let metrics = Metrics::register(registry);
    metrics.set_definitions(loaded.project.definitions().len());
    metrics.set_stale(is_stale);
    Ok(State {
        options,
        loader,
        current: RwLock::new(Arc::new(loaded)),
        fingerprint: RwLock::new(fingerprint),
        is_stale: AtomicBool::new(is_stale),
        metrics,
        runaways: Runaways::new(refused),
    })
}
