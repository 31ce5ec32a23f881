//! Runs one hydration: it downloads the source, starts a worker on it, and ends all of the worker's processes.

use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Result;
use kube::Client;
use nix::sys::signal::{Signal, killpg};
use nix::sys::wait::waitpid;
use nix::unistd::Pid;
use tokio::process::Command;
use tokio::sync::Semaphore;

use super::download::download;
use super::failure::{Failure, Reason};
use super::input::Input;
use super::live;
use super::status::Status;
use super::storage::{Archive, Storage};
use super::worker::{DOWNLOAD_FILE, EXIT_CODES, INVENTORY_FILE, Limits, PREVIOUS_FILE, RESULT_FILE, Task};
use crate::app::io::net;
use crate::app::project::flux::Previous;
use crate::app::project::{kustomize, machine};

/// With two, a source that uses up all its time does not hold up the others.
const MAX_WORKERS: usize = 2;
/// A condition's message may have 32 KiB.
const MAX_MESSAGE_BYTES: u64 = 8 << 10;
const MESSAGES_FILE: &str = "messages";

pub struct Jobs {
    client: Client,
    pub storage: Arc<Storage>,
    limits: Limits,
    http: reqwest::Client,
    kustomize: PathBuf,
    workers: Semaphore,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Hydrated {
    pub archive: Archive,
    /// There is one on each line.
    pub warnings: String,
}

impl Jobs {
    pub fn new(client: Client, storage: Arc<Storage>, limits: Limits) -> Result<Jobs> {
        let http = net::client(None, Duration::from_secs(limits.timeout.into()))?;
        Ok(Jobs { client, storage, limits, http, kustomize: find_kustomize(), workers: Semaphore::new(MAX_WORKERS) })
    }

    /// `status` tells which artifact Flux has now.
    pub async fn run(&self, input: &Input, status: Status<'_>) -> Result<Hydrated, Failure> {
        let _turn = self.workers.acquire().await;
        if let Some(inventory) = status.digest().and_then(|digest| self.storage.inventory_of(digest)) {
            return self.hydrate(input, Some(inventory)).await;
        }
        // A new pod mostly makes the very artifact that is announced, and that can delete nothing.
        if status.has_artifact_of(input) {
            let hydrated = self.hydrate(input, None).await?;
            if status.digest() == Some(&hydrated.archive.digest) {
                return Ok(hydrated);
            }
        }
        let live = live::kustomizations(&self.client, &input.target.namespace).await.map_err(|error| {
            Reason::InternalError.because(format!("the guards cannot read what Flux has applied: {error}"))
        })?;
        self.hydrate(input, Some(serde_json::to_vec(&Previous::Cluster(live)).map_err(std::io::Error::other)?)).await
    }

    async fn hydrate(&self, input: &Input, previous: Option<Vec<u8>>) -> Result<Hydrated, Failure> {
        let scratch = self.storage.scratch_folder()?;
        if let Some(previous) = previous {
            fs::write(scratch.path().join(PREVIOUS_FILE), previous)?;
        }
        let hydrated = self.run_in(scratch.path(), input).await;
        // Removing many files takes a while, and nothing needs to wait for it.
        tokio::task::spawn_blocking(move || drop(scratch));
        hydrated
    }

    async fn run_in(&self, folder: &Path, input: &Input) -> Result<Hydrated, Failure> {
        download(&self.http, input, &folder.join(DOWNLOAD_FILE), self.limits.max_source_mib).await?;
        let Some(exit) = self.run_worker(folder, input).await? else {
            let message = format!("hydrating took over {} seconds, which --timeout sets", self.limits.timeout);
            return Err(Reason::LimitExceeded.because(message));
        };

        let mut printed = Vec::new();
        File::open(folder.join(MESSAGES_FILE))?.take(MAX_MESSAGE_BYTES).read_to_end(&mut printed)?;
        let printed = String::from_utf8_lossy(&printed).trim_end().to_owned();
        if exit.success() {
            let archive = self.storage.add(&folder.join(RESULT_FILE))?;
            self.storage.add_inventory(&archive.digest, &folder.join(INVENTORY_FILE))?;
            return Ok(Hydrated { archive, warnings: printed });
        }
        match EXIT_CODES.iter().find(|(_, code)| exit.code() == Some((*code).into())) {
            Some((reason, _)) => Err(reason.because(printed)),
            None => Err(Reason::LimitExceeded.because(format!(
                "hydrating was cut short ({exit}); it may use {} MiB, which --max-memory-mib sets\n{printed}",
                self.limits.max_memory_mib
            ))),
        }
    }

    /// Returns `None` if the worker ran out of time.
    async fn run_worker(&self, folder: &Path, input: &Input) -> std::io::Result<Option<ExitStatus>> {
        let (source, temporary) = (folder.join("source"), folder.join("tmp"));
        fs::create_dir(&source)?;
        fs::create_dir(&temporary)?;
        let known_as = vec![input.target.clone(), input.source.clone()];
        let task = Task { cluster: input.cluster.clone(), known_as, limits: self.limits };

        let mut command = Command::new(std::env::current_exe()?);
        command.arg("sidecar-worker").arg(serde_json::to_string(&task)?).current_dir(&source).process_group(0);
        command.stdin(Stdio::null()).stdout(Stdio::null()).stderr(File::create(folder.join(MESSAGES_FILE))?);
        command.env_clear().env("TMPDIR", &temporary).env("PATH", &temporary);
        command.env(machine::CONFINEMENT_VARIABLE, source.canonicalize()?);
        command.env(machine::DEFINITIONS_VARIABLE, "").env(kustomize::PROGRAM_VARIABLE, &self.kustomize);
        // Each further thread's stack, and all that the allocator reserves, would count against the memory limit.
        command.env(machine::THREADS_VARIABLE, "1").env("MIMALLOC_ARENA_RESERVE", "32MiB");
        let mut worker = command.spawn()?;
        let group = Pid::from_raw(worker.id().ok_or(std::io::ErrorKind::NotFound)? as i32);

        let kill_on_drop = ProcessGroup(group);
        let exit = tokio::time::timeout(Duration::from_secs(self.limits.timeout.into()), worker.wait()).await;
        drop(kill_on_drop);
        worker.wait().await?;
        // As the first process of its container, the sidecar inherits the processes that the worker has left behind.
        tokio::task::spawn_blocking(move || while waitpid(Pid::from_raw(-group.as_raw()), None).is_ok() {});
        exit.ok().transpose()
    }
}

/// Dropping this kills a worker and all that it has started.
struct ProcessGroup(Pid);

impl Drop for ProcessGroup {
    fn drop(&mut self) {
        // This fails only if all of them have ended already.
        _ = killpg(self.0, Signal::SIGKILL);
    }
}

/// A worker has no search path, and must know which file it may run. Without kustomize, most sources still hydrate.
fn find_kustomize() -> PathBuf {
    let program = PathBuf::from(kustomize::program());
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    let mut candidates = std::env::split_paths(&search_path).map(|folder| folder.join(&program));
    let found =
        if program.components().count() > 1 { Some(program.clone()) } else { candidates.find(|file| file.is_file()) };
    found.and_then(|file| file.canonicalize().ok()).unwrap_or(program)
}
