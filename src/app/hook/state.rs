//! What the server has loaded, and its replacement when the files change.

use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, PoisonError, RwLock};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};

use super::log;
use super::metrics::Metrics;
use super::runaway::Watch;
use crate::app::io::files;
use crate::data::value::literal;
use crate::diagnostic::Errors;
use crate::host::render::Project;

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

pub struct Loaded {
    pub project: Project,
    pub token: Option<String>,
    pub tls: Option<tokio_rustls::TlsAcceptor>,
}

pub struct State {
    pub options: Options,
    load: Loader,
    current: RwLock<Arc<Loaded>>,
    is_fresh: AtomicBool,
    pub metrics: Metrics,
    pub watch: Watch,
    pub closing: tokio::sync::watch::Sender<bool>,
}

fn load(options: &Options, loader: &Loader) -> Result<Loaded> {
    let read =
        |file: &PathBuf| std::fs::read_to_string(file).with_context(|| format!("cannot read {}", file.display()));
    let token = options.token_file.as_ref().map(read).transpose()?.map(|token| token.trim().to_owned());
    ensure!(token.as_deref() != Some(""), "the token file is empty");
    let tls = options.tls.as_ref().map(|(chain, key)| {
        let chain = CertificateDer::pem_slice_iter(read(chain)?.as_bytes())
            .collect::<Result<_, _>>()
            .context("the certificate is not PEM")?;
        let key = PrivateKeyDer::from_pem_slice(read(key)?.as_bytes()).context("the key is not PEM")?;
        let config = rustls::ServerConfig::builder_with_provider(crate::app::io::net::cryptography().into())
            .with_safe_default_protocol_versions()?;
        anyhow::Ok(Arc::new(config.with_no_client_auth().with_single_cert(chain, key)?).into())
    });
    Ok(Loaded { project: loader()?, token, tls: tls.transpose()? })
}

impl State {
    pub fn new(options: Options, loader: Loader) -> Result<State> {
        let current = RwLock::new(Arc::new(load(&options, &loader)?));
        Ok(State {
            options,
            load: loader,
            current,
            is_fresh: true.into(),
            metrics: Metrics::default(),
            watch: Watch::inherited(),
            closing: Default::default(),
        })
    }

    pub fn current(&self) -> Arc<Loaded> {
        self.current.read().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Whether the files on disk are those being served, so that a new process could start from them.
    pub fn is_fresh(&self) -> bool {
        self.is_fresh.load(Ordering::Relaxed)
    }

    /// Changes whenever a file does. Links are followed, since that is how a mounted ConfigMap changes.
    fn fingerprint(&self) -> Vec<(PathBuf, Option<(u64, SystemTime)>)> {
        let current = self.current();
        let secrets =
            self.options.token_file.iter().chain(self.options.tls.iter().flat_map(|(chain, key)| [chain, key]));
        let inside = |path: &Path| {
            files::folders(path)
                .into_iter()
                .flat_map(|folder| folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()))
        };
        let mut paths: Vec<PathBuf> =
            current.project.inputs().chain(secrets).flat_map(|path| inside(path).chain([path.clone()])).collect();
        paths.retain(|path| !path.is_dir());
        paths.sort();
        paths.dedup();
        paths
            .into_iter()
            .map(|path| (path.clone(), path.metadata().and_then(|file| Ok((file.len(), file.modified()?))).ok()))
            .collect()
    }

    fn reload(&self) {
        self.is_fresh.store(false, Ordering::Relaxed);
        let loaded = load(&self.options, &self.load);
        self.metrics.reloaded(loaded.is_ok());
        match loaded {
            Ok(loaded) => {
                let kinds = loaded.project.definitions().len();
                *self.current.write().unwrap_or_else(PoisonError::into_inner) = Arc::new(loaded);
                self.is_fresh.store(true, Ordering::Relaxed);
                // The limits or the values may be new, too.
                self.watch.forgive_all();
                log("info", "definitions reloaded", literal!({"kinds": kinds}));
            }
            Err(error) => {
                let errors = error
                    .downcast_ref::<Errors>()
                    .map_or_else(|| format!("{error:#}"), |errors| errors.diagnostics().in_lines());
                log(
                    "error",
                    "the new definitions are broken; the last good ones stay",
                    literal!({"errors": errors.trim_end()}),
                );
            }
        }
    }
}

/// Reloads once a change has settled, so that a half-copied set is not taken for a whole one.
pub fn keep_reloading(state: Arc<State>) -> std::io::Result<()> {
    let mut loaded = state.fingerprint();
    let mut previous = loaded.clone();
    let poll = move || loop {
        std::thread::sleep(state.options.reload_every);
        let now = state.fingerprint();
        if now != loaded && now == previous {
            loaded = now.clone();
            // On a thread of its own, which is lost if a module's top level runs away.
            let (state, (done, finished)) = (state.clone(), std::sync::mpsc::channel::<()>());
            let reload = move || {
                state.reload();
                drop(done);
            };
            _ = std::thread::Builder::new().stack_size(crate::expand::STACK_BYTES).spawn(reload);
            _ = finished.recv_timeout(Duration::from_secs(60));
        }
        previous = now;
    };
    std::thread::Builder::new().spawn(poll).map(drop)
}
