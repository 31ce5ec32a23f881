//! What a run takes from this machine: its files, its installed definitions and its cores.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::app::io::files::{self, Purpose};
use crate::app::project::kustomize::Scan;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{Files, Settings};
use crate::k8s::Object;

pub const DEFINITIONS_VARIABLE: &str = "KRM_EXPAND_DEFINITIONS";
pub const DEFINITIONS_DIRECTORY: &str = "/definitions";
const THREADS_VARIABLE: &str = "KRM_EXPAND_THREADS";

/// Returns the settings of a run for which the user has asked nothing special.
pub fn settings() -> Settings {
    Settings { installed: installed_definitions(), threads, ..Settings::default() }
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

/// The real file system.
pub struct Disk;

impl Files for Disk {
    fn exists(&self, path: &Path) -> bool {
        path.exists()
    }

    fn read(&self, file: &Path) -> Option<Result<Arc<SourceText>, Diagnostic>> {
        if file.is_file() { Some(files::read(file)) } else { None }
    }

    fn load_definitions(&self, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object> {
        files::load_all(paths, Purpose::Definitions, diagnostics).objects
    }

    fn listed_by_kustomization(&self, directory: &Path) -> Vec<Object> {
        Scan::of(&Path::new(".").join(directory)).sources
    }

    fn shorten(&self, path: &Path) -> PathBuf {
        let here = std::env::current_dir().unwrap_or_default();
        path.strip_prefix(here).unwrap_or(path).to_owned()
    }
}
