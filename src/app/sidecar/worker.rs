//! The child process that unpacks one source, hydrates it and packs the result. It trusts nothing in the source.
//!
//! It starts in an empty folder that is to hold the source. It prints one line for each error or warning, and its exit
//! code tells the sidecar what kind of failure there was.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{self, BufReader};
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, Result, ensure};
use serde::{Deserialize, Serialize};

use super::failure::{Failure, Reason};
use super::sandbox;
use crate::app::io::tree::INDEX;
use crate::app::io::{archive, stderr};
use crate::app::project::flux::{Cluster, Previous, Purpose, Repository};
use crate::app::project::kustomize::{self, Confinement};
use crate::app::project::machine;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::flux::SourceRef;
use crate::report::guards::{self, Overrides, Review};

/// These are in the folder above the one that the worker starts in.
pub const DOWNLOAD_FILE: &str = "source.tar.gz";
pub const RESULT_FILE: &str = "hydrated.tar.gz";
/// It holds a [`Previous`]. Without it, the guards do not run.
pub const PREVIOUS_FILE: &str = "previous.json";
/// The worker writes what [`PREVIOUS_FILE`] is to hold for the next revision.
pub const INVENTORY_FILE: &str = "inventory.json";

/// The exit code for each failure. Any other code means that the worker was killed or ran out of memory.
pub const EXIT_CODES: [(Reason, u8); 4] = [
    (Reason::SourceRefused, 3),
    (Reason::ExpansionFailed, 4),
    (Reason::InternalError, 5),
    (Reason::DeletionRefused, 6),
];

/// Each file and folder takes at least this much of a disk.
const BLOCK_BYTES: u64 = 4096;

/// The bounds of one hydration.
#[derive(Clone, Copy, clap::Args, Deserialize, Serialize)]
#[command(next_help_heading = "Limits of one hydration")]
pub struct Limits {
    /// The largest source, both packed and unpacked
    #[arg(long, value_name = "MIB", default_value_t = 100, value_parser = clap::value_parser!(u32).range(1..))]
    pub max_source_mib: u32,
    /// The most memory for each of its processes
    #[arg(long, value_name = "MIB", default_value_t = 384, value_parser = clap::value_parser!(u32).range(128..))]
    pub max_memory_mib: u32,
    /// The longest that the download may take, and likewise the hydration
    #[arg(long, value_name = "SECONDS", default_value_t = 60, value_parser = clap::value_parser!(u32).range(1..))]
    pub timeout: u32,
    /// Run kustomize even where the kernel cannot confine it, which lets a commit read this container's files
    #[arg(long)]
    pub allow_unconfined_kustomize: bool,
}

#[derive(Deserialize, Serialize)]
pub struct Task {
    pub cluster: String,
    /// The Flux sources that hold the repository.
    pub known_as: Vec<SourceRef>,
    pub limits: Limits,
}

/// `task` is a [`Task`] as JSON.
pub fn run(task: &str) -> Result<ExitCode> {
    ensure!(machine::confinement().is_some(), "only `krm-expand sidecar` can start a worker");
    let task: Task = serde_json::from_str(task)?;
    crate::app::watchdog::set_handler(give_up);
    match hydrate(task) {
        Ok(warnings) => print(&warnings),
        Err(failure) => exit_with(&failure),
    }
    Ok(ExitCode::SUCCESS)
}

/// Returns the warnings.
fn hydrate(task: Task) -> Result<String, Failure> {
    let job_folder = Path::new("..");
    let confinement = confine(job_folder, &task.limits).map_err(because(Reason::InternalError))?;
    unpack(File::open(job_folder.join(DOWNLOAD_FILE))?, task.limits.max_source_mib)?;

    let mut repository = Repository::scan_without_git(Path::new(".")).map_err(because(Reason::SourceRefused))?;
    repository.known_as = task.known_as;
    if !Path::new(".").join(&task.cluster).is_dir() {
        return Err(Reason::ExpansionFailed.because(format!("the source has no cluster folder {}", task.cluster)));
    }
    let options = kustomize::Options { confinement, ..kustomize::Options::default() };
    let checked = Cluster::hydrate(repository, &task.cluster, &machine::settings(), &options, Purpose::Current)
        .result
        .map_err(|errors| Reason::ExpansionFailed.because(in_lines(errors.diagnostics())))?;
    let cluster = checked.value;
    if cluster.session().config_object.is_none() {
        let message = format!(
            "./{} has no ExpandConfig, so its parents would reach the cluster unexpanded \
             (hint: if the config is committed, the source's ignore rules hide it)",
            task.cluster
        );
        return Err(Reason::ExpansionFailed.because(message));
    }
    guard(&cluster, job_folder)?;

    let entries = cluster.entries();
    let mut files = archive::files_of(&entries).map_err(because(Reason::InternalError))?;
    files.insert(INDEX.to_owned(), cluster.format().index_text(entries.keys()).into_bytes());
    fs::write(job_folder.join(RESULT_FILE), archive::pack(&files).map_err(because(Reason::InternalError))?)?;
    // The process is about to end, so freeing the cluster piece by piece would only delay the artifact.
    std::mem::forget((cluster, entries));
    Ok(in_lines(&checked.warnings))
}

fn guard(cluster: &Cluster, job_folder: &Path) -> Result<(), Failure> {
    let file = job_folder.join(PREVIOUS_FILE);
    let mut previous = Previous::Cluster(Vec::new());
    if file.exists() {
        previous = serde_json::from_slice(&fs::read(&file)?).map_err(io::Error::other)?;
    }
    let (inventory, old, new) = cluster.inventory(&previous);
    if file.exists() {
        let comparison = cluster.compare(old, &new, None);
        let (objects, sessions) = (new.objects().collect(), cluster.sessions());
        let review = Review { comparison: &comparison, objects, unknown_losses: &[], sessions };
        let objections = guards::objections(&review, Overrides::default());
        if objections.has_errors() {
            return Err(Reason::DeletionRefused.because(in_lines(&objections)));
        }
    }
    let text = serde_json::to_vec(&Previous::Artifact(inventory)).map_err(io::Error::other)?;
    Ok(fs::write(job_folder.join(INVENTORY_FILE), text)?)
}

fn confine(job_folder: &Path, limits: &Limits) -> Result<Confinement> {
    sandbox::limit_resources(limits).context("cannot limit the worker's memory")?;
    let programs = [std::env::current_exe()?, PathBuf::from(kustomize::program())];
    let is_isolated =
        sandbox::isolate(job_folder, &[&programs[0], &programs[1]]).context("cannot confine the worker")?;
    Ok(if is_isolated || limits.allow_unconfined_kustomize { Confinement::Offline } else { Confinement::Unavailable })
}

/// Unpacks into the current folder. The archive can hold no link, so no later path can lead out through one.
fn unpack(download: File, max_mib: u32) -> Result<(), Failure> {
    let max_bytes = u64::from(max_mib) << 20;
    let mut folders = HashSet::new();
    let mut bytes_on_disk = 0;
    let unpacked = archive::for_each_file(BufReader::new(download), max_bytes, |name, content| {
        let path = Path::new(name);
        for folder in path.ancestors().skip(1) {
            if folders.insert(folder.to_owned()) {
                bytes_on_disk += BLOCK_BYTES;
            }
        }
        ensure!(bytes_on_disk <= max_bytes, "it takes more than {max_mib} MiB on a disk");
        fs::create_dir_all(Path::new(".").join(path).with_file_name(""))
            .with_context(|| format!("cannot make {name}"))?;
        let mut file = File::create_new(path).with_context(|| format!("cannot make {name}"))?;
        bytes_on_disk += io::copy(content, &mut file)?.max(BLOCK_BYTES);
        Ok(())
    });
    unpacked.map_err(|error| {
        let is_disk_full = error
            .downcast_ref::<io::Error>()
            .is_some_and(|error| matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded));
        let reason = if is_disk_full { Reason::InternalError } else { Reason::SourceRefused };
        reason.because(format!("cannot unpack the source: {error:#}"))
    })
}

fn because(reason: Reason) -> impl Fn(anyhow::Error) -> Failure {
    move |error| reason.because(format!("{error:#}"))
}

fn give_up(error: Diagnostic) -> ! {
    exit_with(&Reason::ExpansionFailed.because(in_lines(&error.into())))
}

fn exit_with(failure: &Failure) -> ! {
    print(&failure.message);
    let code = EXIT_CODES.iter().find(|(reason, _)| *reason == failure.reason).map_or(1, |(_, code)| *code);
    std::process::exit(code.into())
}

fn in_lines(diagnostics: &Diagnostics) -> String {
    diagnostics.masked(machine::secrets()).in_lines().into_inner()
}

/// The exit code still tells the outcome if the text cannot be written.
fn print(text: &str) {
    stderr::write(&machine::secrets().mask(text));
}
