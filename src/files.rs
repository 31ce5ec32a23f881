//! Finds and reads input files.

use std::collections::HashSet;
use std::fs::File;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::object::{self, Object};
use crate::package::{EXPECTED, EXPECTED_ERROR, MANIFEST, TESTS};
pub use crate::yaml::tidy;
use crate::yaml::{MAX_INPUT_BYTES, Source};

/// Holds gitignore patterns. kpt reads the same file.
const IGNORE_FILE: &str = ".krmignore";
const KUSTOMIZATION_FILES: [&str; 3] = ["kustomization.yaml", "kustomization.yml", "Kustomization"];

pub fn read_stream(name: &str, path: Option<PathBuf>, stream: impl Read) -> Result<Arc<Source>, Diagnostic> {
    let mut bytes = Vec::new();
    let read = stream.take(MAX_INPUT_BYTES as u64 + 1).read_to_end(&mut bytes).map_err(|error| error.to_string());
    crate::allocator::expect(12 * bytes.len());
    read.and_then(|_| Source::decode(name, path, bytes))
        .map_err(|reason| Diagnostic::error(format!("cannot read {name}: {reason}")))
}

/// `-` is standard input.
pub fn read(path: &Path) -> Result<Arc<Source>, Diagnostic> {
    if path == Path::new("-") {
        return read_stream("<stdin>", None, std::io::stdin().lock());
    }
    let name = tidy(path).display().to_string();
    let file = File::open(path).map_err(|error| Diagnostic::error(format!("cannot read {name}: {error}")))?;
    read_stream(&name, Some(path.to_owned()), file)
}

pub fn load(path: &Path, diagnostics: &mut Diagnostics) -> Vec<Object> {
    let source = read(path).map_err(|error| diagnostics.push(error));
    source.map(|source| object::load(&source, diagnostics)).unwrap_or_default()
}

/// The objects of all the files at or under `paths`. A file that is named twice is read once.
pub fn load_all(paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object> {
    let mut files: Vec<PathBuf> = paths.iter().flat_map(|path| manifests(path, diagnostics)).collect();
    let mut seen = HashSet::new();
    files.retain(|file| seen.insert(file.canonicalize().unwrap_or_else(|_| file.clone())));
    files.iter().flat_map(|file| load(file, diagnostics)).collect()
}

pub fn kustomization_file(directory: &Path) -> Option<PathBuf> {
    KUSTOMIZATION_FILES.iter().map(|name| directory.join(name)).find(|file| file.is_file())
}

/// `path` itself if it is no directory; else the YAML and JSON files under it, in order of name.
/// Hidden and ignored files are left out, and so are a package's tests and what `render -o` wrote.
pub fn manifests(path: &Path, diagnostics: &mut Diagnostics) -> Vec<PathBuf> {
    if !path.is_dir() {
        return vec![path.to_owned()];
    }
    let mut files = Vec::new();
    for entry in walk(path) {
        match entry {
            Ok(entry) if is_manifest(entry.path()) => files.push(entry.into_path()),
            Ok(_) => {}
            Err(error) => diagnostics.push(Diagnostic::error(format!("cannot read {}: {error}", path.display()))),
        }
    }
    if files.is_empty() {
        diagnostics.push(Diagnostic::error(format!("{} holds no .yaml, .yml or .json file", path.display())));
    }
    files
}

pub fn is_manifest(path: &Path) -> bool {
    let has_extension = |wanted| path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case(wanted));
    ["yaml", "yml", "json"].into_iter().any(has_extension) && path.is_file() && !is_kustomization_file(path)
}

pub fn is_kustomization_file(path: &Path) -> bool {
    KUSTOMIZATION_FILES.iter().any(|name| path.ends_with(name))
}

/// The folders that [`manifests`] would look in.
pub fn folders(path: &Path) -> Vec<PathBuf> {
    let entries = path.is_dir().then(|| walk(path)).into_iter().flatten().flatten();
    entries
        .filter(|entry| entry.file_type().is_some_and(|kind| kind.is_dir()))
        .map(ignore::DirEntry::into_path)
        .collect()
}

fn walk(path: &Path) -> ignore::Walk {
    let mut walk = ignore::WalkBuilder::new(path);
    walk.standard_filters(false).hidden(true).follow_links(true).add_custom_ignore_filename(IGNORE_FILE);
    let is_wanted = |entry: &ignore::DirEntry| {
        !entry.path().is_dir() || !crate::render::is_rendered_tree(entry.path()) && !holds_tests(entry.path())
    };
    walk.sort_by_file_name(Ord::cmp).filter_entry(is_wanted).build()
}

fn holds_tests(folder: &Path) -> bool {
    let is_case =
        |case: std::fs::DirEntry| [EXPECTED, EXPECTED_ERROR].iter().any(|name| case.path().join(name).exists());
    let is_in_package = || {
        let objects = load(&folder.with_file_name(MANIFEST), &mut Diagnostics::default());
        objects.iter().any(|object| object.is(object::GROUP, crate::kinds::PACKAGE))
    };
    folder.ends_with(TESTS) && (is_in_package() || folder.read_dir().into_iter().flatten().flatten().any(is_case))
}
