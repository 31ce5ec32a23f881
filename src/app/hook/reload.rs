//! Replaces the definitions when their files change.

use std::collections::BTreeSet;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::anyhow;
use serde_json::json;

use super::State;
use super::loaded::Loaded;
use crate::app::io::files;
use crate::app::server::log;
use crate::data::encoding::sha256;
use crate::diagnostic::Errors;
use crate::host::render::Builds;

/// Loading runs the top level of each module, which may run away like any other Starlark.
const LOAD_LIMIT: Duration = Duration::from_secs(60);

/// Reloads once a change has settled, so that a half-copied set is not taken for a whole one.
pub async fn watch_files(state: Arc<State>) {
    let mut previous = state.fingerprint();
    loop {
        tokio::time::sleep(state.options.reload_every).await;
        let loaded = state.current();
        let Ok(current) = tokio::task::spawn_blocking(move || fingerprint(&loaded.watched)).await else { continue };
        if current == previous && current != state.fingerprint() {
            reload(&state).await;
            state.set_fingerprint(current.clone());
        }
        previous = current;
    }
}

/// Returns a digest that changes whenever a file does. It follows links, since that is how a mounted ConfigMap
/// changes.
pub fn fingerprint(watched: &[PathBuf]) -> String {
    let mut paths: BTreeSet<PathBuf> = watched.iter().cloned().collect();
    for folder in watched.iter().flat_map(|path| files::folders(path)) {
        if let Ok(entries) = folder.read_dir() {
            paths.extend(entries.flatten().map(|entry| entry.path()));
        }
    }
    let mut listing = String::new();
    for path in paths {
        match path.metadata() {
            Ok(file) if file.is_dir() => {}
            Ok(file) => listing += &format!("{path:?} {} {:?}\n", file.len(), file.modified().ok()),
            Err(_) => listing += &format!("{path:?}\n"),
        }
    }
    sha256(listing)
}

async fn reload(state: &Arc<State>) {
    let shared = state.clone();
    let load = move || Loaded::from_files(&shared.options, &shared.loader);
    let loaded = match state.runaways.run(LOAD_LIMIT, load).await {
        Ok(loaded) => loaded,
        Err(_) => Err(anyhow!("loading passed the memory or time limit")),
    };
    state.metrics.count_reload(loaded.is_ok());
    state.set_stale(loaded.is_err());
    match loaded {
        Ok(loaded) => {
            let kinds = loaded.project.definitions().len();
            state.replace(loaded);
            log::info("definitions reloaded", json!({"kinds": kinds}));
        }
        Err(error) => {
            let errors = match error.downcast_ref::<Errors>() {
                Some(errors) => {
                    errors.diagnostics().masked(crate::app::project::machine::secrets()).in_lines().into_inner()
                }
                None => format!("{error:#}"),
            };
            log::error("the new definitions are broken; the last good ones stay", json!({"errors": errors.trim_end()}));
        }
    }
}
