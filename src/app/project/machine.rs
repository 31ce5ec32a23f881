//! What a run takes from this machine: its files, its installed definitions and its cores.

use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock};

use super::lock;
use crate::app::io::files::{self, Purpose};
use crate::app::project::kustomization::read_from_disk;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics, Secrets};
use crate::expand::{Files, Settings};
use crate::k8s::Object;

pub const DEFINITIONS_VARIABLE: &str = "KRM_EXPAND_DEFINITIONS";
pub const DEFINITIONS_DIRECTORY: &str = "/definitions";
pub const THREADS_VARIABLE: &str = "KRM_EXPAND_THREADS";
/// The sidecar sets this for its workers. It is a variable so that it reaches the function under kustomize too.
pub const CONFINEMENT_VARIABLE: &str = "KRM_EXPAND_CONFINED_TO";

/// Returns the settings of a run for which the user has asked nothing special.
pub fn settings() -> Settings {
    Settings { installed: installed_definitions(), threads, secrets: secrets().clone(), ..Settings::default() }
}

/// A command is one run, so its secrets are the same for each build, for both sides of a diff, and for all that it prints.
pub fn secrets() -> &'static Arc<Secrets> {
    static SECRETS: LazyLock<Arc<Secrets>> = LazyLock::new(Arc::default);
    &SECRETS
}

/// Returns how many threads to use. The output does not depend on it.
pub fn threads() -> usize {
    let chosen = std::env::var(THREADS_VARIABLE).ok().and_then(|count| count.parse().ok());
    chosen.unwrap_or_else(|| std::thread::available_parallelism().map_or(1, usize::from))
}

pub fn installed_definitions() -> Vec<PathBuf> {
    match std::env::var_os(DEFINITIONS_VARIABLE) {
        Some(list) => std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()).collect(),
        None if Path::new(DEFINITIONS_DIRECTORY).is_dir() => vec![DEFINITIONS_DIRECTORY.into()],
        None => Vec::new(),
    }
}

/// Returns the folder outside which no definition or module may be read, if there is one. It holds no links.
pub fn confinement() -> Option<PathBuf> {
    std::env::var_os(CONFINEMENT_VARIABLE).map(PathBuf::from)
}

fn check_confinement(path: &Path) -> Result<(), Diagnostic> {
    let Some(folder) = confinement() else { return Ok(()) };
    if std::path::absolute(path).is_ok_and(|path| files::tidy(&path).starts_with(folder)) {
        return Ok(());
    }
    let error = Diagnostic::error(format!("{} is outside the source", files::tidy(path).display()));
    Err(error.hint("the sidecar reads nothing else, so commit the file to this repository"))
}

/// The real file system.
pub struct Disk;

impl Files for Disk {
    /// A path that may not be read counts as present, so that reading it gives the reason.
    fn exists(&self, path: &Path) -> bool {
        check_confinement(path).is_err() || path.exists()
    }

    fn read(&self, file: &Path) -> Option<Result<Arc<SourceText>, Diagnostic>> {
        if let Err(refusal) = check_confinement(file) {
            return Some(Err(refusal));
        }
        if file.is_file() { Some(files::read(file)) } else { None }
    }

    fn load_definitions(&self, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object> {
        let mut allowed = Vec::new();
        for path in paths {
            match check_confinement(path) {
                Ok(()) => allowed.push(path.clone()),
                Err(refusal) => diagnostics.push(refusal),
            }
        }
        files::load_all(&allowed, Purpose::Definitions, diagnostics).objects
    }

    fn listed_by_kustomization(&self, directory: &Path) -> Vec<Object> {
        read_from_disk(&Path::new(".").join(directory)).sources().cloned().collect()
    }

    fn verify_packages(&self, folders: Vec<PathBuf>, diagnostics: &mut Diagnostics) {
        lock::verify_folders(folders.into_iter(), diagnostics);
    }

    fn shorten(&self, path: &Path) -> PathBuf {
        let here = std::env::current_dir().unwrap_or_default();
        path.strip_prefix(here).unwrap_or(path).to_owned()
    }
}
