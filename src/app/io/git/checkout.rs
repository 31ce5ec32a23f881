//! The files of a work tree as git stores them, which is after its filters.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, ensure};

use super::{command, output, run};
use crate::app::io::tree::{Blob, Entries, Entry, Mode, Store};

const SUBMODULE_MODE: &str = "160000";
/// A command line has room for this many paths.
const PATHS_PER_CALL: usize = 500;

/// The tracked files under a folder, those of its submodules included.
#[derive(Default)]
pub struct Checkout {
    pub files: Entries,
    /// The files that git has, but the work tree lacks.
    pub deleted: Vec<String>,
}

impl Checkout {
    /// Returns `None` if git tracks nothing there, since the folder is then no part of a Git repository.
    pub fn of(root: &Path) -> Result<Option<Checkout>> {
        if !root.canonicalize()?.ancestors().any(|folder| folder.join(".git").exists()) {
            return Ok(None);
        }
        let mut checkout = Checkout::default();
        checkout.add(root, "")?;
        Ok(Some(checkout).filter(|checkout| !checkout.files.is_empty()))
    }

    /// An edited file is stored as `git add` would store it, but in a scratch folder.
    fn add(&mut self, folder: &Path, prefix: &str) -> Result<()> {
        let scratch = Arc::new(tempfile::Builder::new().prefix("krm-expand").tempdir()?);
        let objects = PathBuf::from(run(folder, &["rev-parse", "--path-format=absolute", "--git-path", "objects"])?);
        std::fs::create_dir(scratch.path().join("info"))?;
        std::fs::write(scratch.path().join("info/alternates"), objects.as_os_str().as_encoded_bytes())?;
        let git = || {
            let mut git = command(folder);
            git.env("GIT_OBJECT_DIRECTORY", scratch.path());
            git
        };
        let store = Store::open(git(), vec![scratch.path().to_owned()], scratch.clone())?;

        let listed = run(folder, &["ls-files", "-z", "--modified"])?;
        let modified: HashSet<&str> = listed.split_terminator('\0').collect();
        let mut edited = Vec::new();
        for line in run(folder, &["ls-files", "-z", "-t", "--stage"])?.split_terminator('\0') {
            let (header, name) = line.split_once('\t').context("git ls-files listed an entry without a path")?;
            let [tag, mode, id, _stage] = header.split(' ').collect::<Vec<_>>()[..] else { continue };
            let (path, on_disk) = (format!("{prefix}{name}"), folder.join(name));
            if mode == SUBMODULE_MODE {
                ensure!(
                    on_disk.join(".git").exists(),
                    "the submodule {path} is not checked out, so its files would be missing; run `git submodule update --init --recursive`"
                );
                self.add(&on_disk, &format!("{path}/"))?;
            } else if !on_disk.is_file() && !on_disk.is_symlink() {
                ensure!(
                    tag != "S",
                    "{path} is not in this sparse checkout, so it would be missing; run `git sparse-checkout disable`"
                );
                self.deleted.push(path);
            } else if modified.contains(name) && !on_disk.is_symlink() {
                edited.push(name.to_owned());
            } else {
                let mut blob = Blob { id: id.to_owned(), store: store.clone() };
                let mut mode = Mode::from_git(mode);
                if modified.contains(name) {
                    let target = scratch.path().join("link");
                    std::fs::write(&target, std::fs::read_link(&on_disk)?.as_os_str().as_encoded_bytes())?;
                    blob.id = output(git().args(["hash-object", "-w", "--no-filters"]).arg(target))?;
                    mode = Mode::Link;
                }
                self.files.insert(path, Entry::in_git(mode, blob, Some(on_disk)));
            }
        }
        for names in edited.chunks(PATHS_PER_CALL) {
            let ids = output(git().args(["hash-object", "-w", "--"]).args(names))?;
            for (name, id) in names.iter().zip(ids.lines()) {
                let blob = Blob { id: id.to_owned(), store: store.clone() };
                let on_disk = folder.join(name);
                self.files.insert(
                    format!("{prefix}{name}"),
                    Entry::in_git(Mode::of(&on_disk.metadata()?), blob, Some(on_disk)),
                );
            }
        }
        Ok(())
    }
}

/// Returns the first of `files`, which are absolute, that git stores only through a filter, such as git-crypt's. LFS hides nothing.
pub fn first_filtered(files: &[PathBuf]) -> Option<&PathBuf> {
    let mut by_folder: BTreeMap<&Path, Vec<&PathBuf>> = BTreeMap::new();
    for file in files {
        let repository = file.ancestors().find(|folder| folder.join(".git").exists());
        by_folder.entry(repository.unwrap_or(Path::new(""))).or_default().push(file);
    }
    for (repository, files) in by_folder.into_iter().filter(|(repository, _)| !repository.as_os_str().is_empty()) {
        for files in files.chunks(PATHS_PER_CALL) {
            // The answer has a path, the attribute and its value for each file.
            let answer = output(command(repository).args(["check-attr", "-z", "filter", "--"]).args(files)).ok()?;
            let mut values = answer.split('\0').skip(2).step_by(3);
            if let Some(position) = values.position(|value| !matches!(value, "unspecified" | "unset" | "lfs")) {
                return Some(files[position]);
            }
        }
    }
    None
}
