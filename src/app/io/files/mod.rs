//! Finds and reads input files.

pub mod names;
mod walk;

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub use walk::{Listing, Purpose, folders, has_manifest_extension, list};

pub use crate::data::file_path::tidy;
use crate::data::yaml::{self, Location, MAX_INPUT_BYTES, SourceText};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{FileEntry, SkipReason};
use crate::k8s::Object;
use crate::lang::manifest;

pub const KPTFILE: &str = "Kptfile";
pub const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn read_stream(name: &str, path: Option<PathBuf>, stream: impl Read) -> Result<Arc<SourceText>, Diagnostic> {
    let mut bytes = Vec::new();
    let read = stream.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string());
    read.and_then(|_| SourceText::decode(name, path.map(locate), bytes))
        .map_err(|reason| Diagnostic::error(format!("cannot read {name}: {reason}")))
}

/// Reads a file, or standard input for `-`.
pub fn read(path: &Path) -> Result<Arc<SourceText>, Diagnostic> {
    if path == Path::new("-") {
        return read_stream("<stdin>", None, std::io::stdin().lock());
    }
    let name = tidy(path).display().to_string();
    let file = File::open(path).map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    read_stream(&name, Some(path.to_owned()), file)
}

pub fn load(path: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    match read(path) {
        Ok(source) => manifest::load(&source, diagnostics),
        Err(error) => {
            diagnostics.push(error);
            Vec::new()
        }
    }
}

/// What was found at or under some paths.
#[derive(Default)]
pub struct Loaded {
    pub objects: Vec<Object>,
    /// Each file that was read, and each file or folder that was skipped.
    pub files: Vec<FileEntry>,
    pub folders: Vec<PathBuf>,
}

/// Reads all the files at or under `paths`. A file that is named twice is read once.
pub fn load_all(paths: &[PathBuf], purpose: Purpose, diagnostics: &mut Diagnostics) -> Loaded {
    let mut loaded = Loaded::default();
    let mut seen = HashSet::new();
    for path in paths {
        let Listing { files, folders, skipped } = list(path, purpose, diagnostics);
        let mut has_manifest = false;
        for file in files {
            let skipped = if purpose != Purpose::KptPackage && is_hidden_below(path, &file) && !holds_objects(&file) {
                Some(SkipReason::HiddenWithoutObjects)
            } else if seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())) {
                loaded.objects.extend(load(&file, diagnostics));
                None
            } else {
                Some(SkipReason::AlreadyRead)
            };
            has_manifest |= skipped != Some(SkipReason::HiddenWithoutObjects);
            loaded.files.push(FileEntry { path: tidy(&file), skipped });
        }
        if !has_manifest {
            diagnostics.push(Diagnostic::error(format!("{} holds no .yaml, .yml or .json file", path.display())));
        }
        loaded.files.extend(skipped);
        loaded.folders.extend(folders);
    }
    loaded
}

fn is_hidden_below(folder: &Path, file: &Path) -> bool {
    file.strip_prefix(folder).is_ok_and(|inner| inner.iter().any(|part| part.as_encoded_bytes().starts_with(b".")))
}

/// Hidden files are mostly the settings of other tools, but kpt and Flux read them like any other. Broken YAML may
/// hold an object, so it counts. JSON that does not parse does not, since editors allow comments in their settings.
fn holds_objects(file: &Path) -> bool {
    match read(file).ok().and_then(|source| yaml::read(&source.text).ok()) {
        Some(documents) => documents.iter().any(|document| document.root.value.get("apiVersion").is_some()),
        None => file.extension().is_none_or(|extension| extension != "json"),
    }
}

pub fn kustomization_file(directory: &Path) -> Option<PathBuf> {
    KUSTOMIZATION_FILES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
}

pub fn is_kustomization_file(path: &Path) -> bool {
    KUSTOMIZATION_FILES.iter().any(|name| path.ends_with(name))
}

pub fn locate(path: PathBuf) -> Location {
    Location { absolute_path: std::path::absolute(&path).unwrap_or_else(|_| path.clone()), path }
}
