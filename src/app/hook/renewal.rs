//! Replaces the process with a fresh one, which is the only way to end a thread that has run away.
//!
//! The listening socket is handed over as standard input, so no connection is refused meanwhile. The rest is handed
//! over in the environment, since the pod has no file system to write to.

use std::io::{Read, Write};
use std::net::TcpListener;
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use anyhow::{Context, Result};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use flate2::Compression;
use flate2::read::GzDecoder;
use flate2::write::GzEncoder;
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::loaded::{Credentials, Loaded};
use super::{Loader, Options, State};
use crate::app::project;
use crate::app::server::{StopSignal, log};
use crate::data::yaml::SourceText;
use crate::diagnostic::Diagnostics;
use crate::expand::Settings;
use crate::host::render::{Builds, Project};
use crate::lang::manifest;
use crate::report::install::bundle;

/// The handover is spread over variables with this prefix and a number, since Linux limits each to 128 KiB.
const VARIABLE_PREFIX: &str = "KRM_EXPAND_HANDOVER_";
const BYTES_PER_VARIABLE: usize = 64 << 10;
const POLL_INTERVAL: Duration = Duration::from_millis(100);

/// What a process tells its successor.
#[derive(Deserialize, Serialize)]
pub struct Handover {
    pub refused: Vec<String>,
    pub fingerprint: String,
    is_stale: bool,
    /// The definitions that were being served, as one YAML stream.
    definitions: Option<String>,
    credentials: Credentials,
    watched: Vec<PathBuf>,
}

impl Handover {
    /// Returns `None` in a process that was started in the ordinary way.
    pub fn receive() -> Result<Option<Handover>> {
        let mut packed = Vec::new();
        for index in 0.. {
            let Ok(part) = std::env::var(format!("{VARIABLE_PREFIX}{index}")) else { break };
            packed.extend(STANDARD.decode(part)?);
        }
        if packed.is_empty() {
            return Ok(None);
        }
        let mut json = Vec::new();
        GzDecoder::new(&packed[..]).read_to_end(&mut json)?;
        Ok(Some(serde_json::from_slice(&json)?))
    }

    fn send(&self, command: &mut Command) -> Result<()> {
        let mut encoder = GzEncoder::new(Vec::new(), Compression::default());
        encoder.write_all(&serde_json::to_vec(self)?)?;
        for (name, _) in std::env::vars_os() {
            if name.to_string_lossy().starts_with(VARIABLE_PREFIX) {
                command.env_remove(name);
            }
        }
        for (index, part) in encoder.finish()?.chunks(BYTES_PER_VARIABLE).enumerate() {
            command.env(format!("{VARIABLE_PREFIX}{index}"), STANDARD.encode(part));
        }
        Ok(())
    }

    /// Returns what to serve, and whether it is older than the files.
    pub fn load(&self, options: &Options, loader: &Loader) -> Result<(Loaded, bool)> {
        let Some(definitions) = &self.definitions else {
            return Ok((Loaded::from_files(options, loader)?, false));
        };
        // Files that are known to be broken are not tried again, since loading them may be what ran away.
        if !self.is_stale
            && let Ok(loaded) = Loaded::from_files(options, loader)
        {
            return Ok((loaded, false));
        }
        Ok((Loaded::new(compile(definitions)?, self.credentials.clone(), self.watched.clone())?, true))
    }
}

pub fn inherited_listener() -> Result<TcpListener> {
    Ok(std::io::stdin().as_fd().try_clone_to_owned().context("cannot take over the listening socket")?.into())
}

/// Completes once a thread has been lost, and a new process would have definitions to start from.
pub async fn becomes_due(state: &State) {
    while !state.runaways.has_lost_a_thread() {
        tokio::time::sleep(POLL_INTERVAL).await;
    }
    if state.is_stale()
        && let Err(error) = bundled_definitions(&state.current().project)
    {
        log::error("a runaway cannot be stopped until the files are mended", json!({"cause": format!("{error:#}")}));
        while state.is_stale() {
            tokio::time::sleep(POLL_INTERVAL).await;
        }
    }
}

/// Returns `Ok` only if the process has been asked to stop.
pub fn replace_process_unless_stopped(state: &State, listener: TcpListener, stop: &StopSignal) -> Result<()> {
    stop.hold_for_next_process()?;
    if stop.has_arrived() {
        return Ok(());
    }
    log::warn("starting afresh, to take back what a runaway expansion holds", json!({}));
    let loaded = state.current();
    let handover = Handover {
        refused: state.runaways.refused(),
        fingerprint: state.fingerprint(),
        is_stale: state.is_stale(),
        definitions: bundled_definitions(&loaded.project).ok(),
        credentials: loaded.credentials.clone(),
        watched: loaded.watched.clone(),
    };
    let mut arguments = std::env::args_os();
    let mut command = Command::new(std::env::current_exe()?);
    command.arg0(arguments.next().unwrap_or_default()).args(arguments).stdin(OwnedFd::from(listener));
    handover.send(&mut command)?;
    Err(command.exec()).context("cannot start afresh")
}

/// Returns the definitions as `install` would put them in a ConfigMap. That fails if two modules share a name.
fn bundled_definitions(project: &Project) -> Result<String> {
    let text = bundle(project, &project.definitions(), &[])?;
    compile(&text)?;
    Ok(text)
}

fn compile(bundle: &str) -> Result<Project> {
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load(&SourceText::new("the last good definitions", bundle.to_owned()), &mut diagnostics);
    let project = project::of_objects(objects, &Settings::default(), diagnostics);
    project.check_definitions()?;
    Ok(project)
}
