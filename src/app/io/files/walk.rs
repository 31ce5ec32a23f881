//! Lists the manifests under a folder, and says why each other entry is passed over.

use std::io;
use std::path::{Path, PathBuf};

use ignore::gitignore::Gitignore;

use super::names::{EXPECTED, EXPECTED_ERROR, MANIFEST, TESTS};
use super::{is_kustomization_file, load, tidy};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{FileEntry, SkipReason};
use crate::k8s::GROUP;

/// Holds gitignore patterns. kpt reads the same file.
const IGNORE_FILE: &str = ".krmignore";

#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// The objects will be applied, so no folder may be left out on a guess.
    Objects,
    /// Only definitions are wanted, so a folder that looks like tests can be left out.
    Definitions,
    /// The files are those that kpt would read.
    KptPackage,
}

#[derive(Default)]
pub struct Listing {
    /// The YAML and JSON files, in order of name.
    pub files: Vec<PathBuf>,
    pub folders: Vec<PathBuf>,
    pub skipped: Vec<FileEntry>,
}

/// A path that is no folder stands for itself.
pub fn list(path: &Path, purpose: Purpose, diagnostics: &mut Diagnostics) -> Listing {
    let mut walk = Walk { purpose, listing: Listing::default(), ignores: Vec::new(), open: Vec::new(), diagnostics };
    if path.is_dir() {
        walk.folder(path);
    } else {
        walk.listing.files.push(path.to_owned());
    }
    walk.listing
}

/// Returns the folders that definitions would be read from.
pub fn folders(path: &Path) -> Vec<PathBuf> {
    list(path, Purpose::Definitions, &mut Diagnostics::default()).folders
}

pub fn has_manifest_extension(path: &Path) -> bool {
    let extension = path.extension().unwrap_or_default();
    ["yaml", "yml", "json"].iter().any(|wanted| extension.eq_ignore_ascii_case(wanted))
}

struct Walk<'d> {
    purpose: Purpose,
    listing: Listing,
    /// The ignore files of the folders that are being read, the outermost first.
    ignores: Vec<Gitignore>,
    /// The real paths of the same folders, to notice a link that leads in a circle.
    open: Vec<PathBuf>,
    diagnostics: &'d mut Diagnostics,
}

impl Walk<'_> {
    fn folder(&mut self, folder: &Path) {
        if let Err(error) = self.try_folder(folder) {
            self.diagnostics.push(Diagnostic::error(format!("cannot read {}: {error}", folder.display())));
        }
    }

    fn try_folder(&mut self, folder: &Path) -> io::Result<()> {
        let real_path = folder.canonicalize()?;
        if self.open.contains(&real_path) {
            return Err(io::Error::other("it is a link to a folder above it"));
        }
        let mut entries = folder.read_dir()?.collect::<io::Result<Vec<_>>>()?;
        entries.sort_by_cached_key(|entry| entry.file_name());
        let mut ignore = Gitignore::empty();
        if entries.iter().any(|entry| entry.file_name() == IGNORE_FILE) {
            let (patterns, error) = Gitignore::new(folder.join(IGNORE_FILE));
            if let Some(error) = error {
                return Err(io::Error::other(error));
            }
            ignore = patterns;
        }

        self.listing.folders.push(folder.to_owned());
        self.open.push(real_path);
        self.ignores.push(ignore);
        for entry in entries {
            let path = entry.path();
            let file_type = entry.file_type()?;
            let is_folder = file_type.is_dir() || file_type.is_symlink() && path.is_dir();
            match self.reason_to_skip(&path, is_folder, file_type.is_symlink()) {
                Some(reason) => self.listing.skipped.push(FileEntry { path: tidy(&path), skipped: Some(reason) }),
                None if is_folder => self.folder(&path),
                None => self.listing.files.push(path),
            }
        }
        self.ignores.pop();
        self.open.pop();
        Ok(())
    }

    fn reason_to_skip(&mut self, path: &Path, is_folder: bool, is_link: bool) -> Option<SkipReason> {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        // These are git's folder, the versions of a mounted ConfigMap, macOS's metadata, and Emacs's locks.
        if name == ".git" || ["..", "._", ".#"].iter().any(|prefix| name.starts_with(prefix)) {
            return Some(SkipReason::SystemFile);
        }
        let verdict =
            self.ignores.iter().rev().map(|ignore| ignore.matched(path, is_folder)).find(|verdict| !verdict.is_none());
        if verdict.is_some_and(|verdict| verdict.is_ignore()) {
            return Some(SkipReason::Ignored);
        }
        if is_link && self.purpose == Purpose::KptPackage {
            return Some(SkipReason::SymbolicLink);
        }
        if is_folder {
            return self.reason_to_skip_folder(path);
        }
        if is_kustomization_file(path) {
            return Some(SkipReason::Kustomization);
        }
        // A link that leads nowhere may have been a folder, so reading it must fail.
        let is_broken_link = is_link && !path.exists() && !name.starts_with('.');
        if has_manifest_extension(path) || is_broken_link { None } else { Some(SkipReason::NotAManifest) }
    }

    fn reason_to_skip_folder(&mut self, folder: &Path) -> Option<SkipReason> {
        if self.purpose == Purpose::KptPackage {
            return None;
        }
        if crate::app::io::tree::is_rendered_tree(folder) {
            return Some(SkipReason::RenderedTree);
        }
        if !folder.ends_with(TESTS) {
            return None;
        }
        if is_in_package(folder) {
            return Some(SkipReason::PackageTests);
        }
        let expectation = first_expectation(folder)?;
        if self.purpose == Purpose::Objects {
            let message = format!(
                "{} may hold tests or objects to apply, since it has {} and is not in a package",
                tidy(folder).display(),
                tidy(&expectation).display()
            );
            let hint =
                format!("list what is not to be applied in `{IGNORE_FILE}`, or put a {MANIFEST} beside the folder");
            self.diagnostics.push(Diagnostic::error(message).hint(hint));
        }
        Some(SkipReason::PackageTests)
    }
}

fn is_in_package(tests: &Path) -> bool {
    let objects = load(&tests.with_file_name(MANIFEST), &mut Diagnostics::default());
    objects.iter().any(|object| object.is(GROUP, crate::api::kinds::PACKAGE))
}

/// Returns the first file under `tests` that says what a test case must give.
fn first_expectation(tests: &Path) -> Option<PathBuf> {
    let cases = tests.read_dir().ok()?.flatten();
    cases
        .flat_map(|case| [EXPECTED, EXPECTED_ERROR].map(|name| case.path().join(name)))
        .filter(|file| file.exists())
        .min()
}
