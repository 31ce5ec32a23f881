//! Writes a tree into a directory that may also hold other people's files.
//!
//! New content is staged first, and the index always covers every file of ours that exists. So a failure changes
//! nothing, and after a kill each file is whole and the next run finishes the work. A new directory appears in one
//! step.

use std::collections::{BTreeSet, HashSet};
use std::fs;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use super::{Entries, Entry, Format, INDEX, Index, Mode, is_private};

/// The name of a folder that holds files until they are complete, or the end of that name.
pub const STAGING: &str = ".krm-expand-staging";

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub written: usize,
    pub removed: usize,
}

pub fn write_tree(directory: &Path, format: &Format, entries: &Entries) -> Result<Changes> {
    let context = || format!("cannot write to {}", directory.display());
    if fs::symlink_metadata(directory).is_err() && create(directory, format, entries).with_context(context)? {
        return Ok(Changes { written: entries.len(), removed: 0 });
    }
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    let _turn = take_turn(directory);
    let result = update(directory, format, entries);
    _ = fs::remove_dir_all(directory.join(STAGING));
    result.with_context(context)
}

/// Makes two runs in one directory wait for each other. Not every file system can lock a directory.
fn take_turn(directory: &Path) -> io::Result<fs::File> {
    let handle = fs::File::open(directory)?;
    handle.lock()?;
    Ok(handle)
}

/// Writes a new directory beside its place, and then renames it. Returns false if the directory exists by now.
fn create(directory: &Path, format: &Format, entries: &Entries) -> Result<bool> {
    let directory = std::path::absolute(directory)?;
    let (Some(parent), Some(name)) = (directory.parent(), directory.file_name()) else { return Ok(false) };
    fs::create_dir_all(parent)?;
    let _turn = take_turn(parent);
    if directory.exists() {
        return Ok(false);
    }
    let staging = parent.join(format!(".{}{STAGING}", name.display()));
    _ = fs::remove_dir_all(&staging);
    let result = fill(&staging, format, entries).and_then(|()| Ok(fs::rename(&staging, &directory)?));
    if result.is_err() {
        _ = fs::remove_dir_all(&staging);
    }
    result.map(|()| true)
}

fn fill(directory: &Path, format: &Format, entries: &Entries) -> Result<()> {
    fs::create_dir(directory)?;
    fs::write(directory.join(INDEX), format.index_text(entries.keys()))?;
    for folder in folders_of(entries.keys()) {
        fs::create_dir(directory.join(folder)).context(folder.to_owned())?;
    }
    for (path, entry) in entries {
        entry.create(&directory.join(path)).with_context(|| path.clone())?;
    }
    Ok(())
}

/// Returns the folders that hold `paths`, each after those above it.
fn folders_of<'a>(paths: impl Iterator<Item = &'a String>) -> BTreeSet<&'a str> {
    let mut folders = BTreeSet::new();
    for path in paths {
        for (end, _) in path.rmatch_indices('/') {
            if !folders.insert(&path[..end]) {
                break;
            }
        }
    }
    folders
}

fn update(directory: &Path, format: &Format, entries: &Entries) -> Result<Changes> {
    let earlier = Index::read(directory)?.unwrap_or_else(|| Index { format: format.clone(), paths: BTreeSet::new() });
    let stale: BTreeSet<&String> = earlier.paths.iter().filter(|path| !entries.contains_key(*path)).collect();
    let folders = folders_of(entries.keys());
    let stale_folders = folders_of(stale.iter().copied());
    for folder in folders.union(&stale_folders) {
        // A link could lead a write or a removal out of the directory.
        if directory.join(folder).is_symlink() && (stale_folders.contains(folder) || !earlier.paths.contains(*folder)) {
            bail!("{folder} is a symbolic link; remove it");
        }
    }
    // These files must make way for a folder, or are in a folder that must make way for a file.
    let mut obstacles = HashSet::new();
    for &path in &stale {
        if folders.contains(path.as_str()) || path.match_indices('/').any(|(end, _)| entries.contains_key(&path[..end]))
        {
            obstacles.insert(path.as_str());
        }
    }
    let mut changed = Vec::new();
    for (path, entry) in entries {
        let replaces_our_folder = stale_folders.contains(path.as_str()) && holds_only(directory, path, &earlier.paths)?;
        let is_below_our_file = path.match_indices('/').any(|(end, _)| obstacles.contains(&path[..end]));
        if replaces_our_folder || is_below_our_file || must_write(directory, path, entry, &earlier)? {
            changed.push((path, entry));
        }
    }

    let staging = directory.join(STAGING);
    _ = fs::remove_dir_all(&staging);
    fs::create_dir(&staging)?;
    let staged = |number: usize| -> PathBuf { staging.join(number.to_string()) };
    for (number, (path, entry)) in changed.iter().enumerate() {
        entry.create(&staged(number)).with_context(|| (*path).clone())?;
    }
    // A hydrated tree may list any file, so its format serves while both trees are there.
    let interim_format = if *format == Format::Rendered { &earlier.format } else { format };
    fs::write(staging.join("interim"), interim_format.index_text(entries.keys().chain(stale.iter().copied())))?;
    fs::write(staging.join("final"), format.index_text(entries.keys()))?;

    fs::rename(staging.join("interim"), directory.join(INDEX))?;
    for path in &obstacles {
        remove(directory, path)?;
    }
    for folder in folders_of(changed.iter().map(|(path, _)| *path)) {
        fs::create_dir_all(directory.join(folder))?;
    }
    for (number, (path, _)) in changed.iter().enumerate() {
        fs::rename(staged(number), directory.join(path))?;
    }
    for path in stale.iter().filter(|path| !obstacles.contains(path.as_str())) {
        remove(directory, path)?;
    }
    fs::rename(staging.join("final"), directory.join(INDEX))?;
    Ok(Changes { written: changed.len(), removed: stale.len() })
}

/// Returns false if the file is there already. It fails if something that is not ours is in its place.
fn must_write(directory: &Path, path: &str, entry: &Entry, earlier: &Index) -> Result<bool> {
    let file = directory.join(path);
    let metadata = match fs::symlink_metadata(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(true),
        metadata => metadata.with_context(|| path.to_owned())?,
    };
    let present = Entry::on_disk(Mode::of(&metadata), file);
    if present.mode == Mode::Link && earlier.format == Format::Rendered {
        bail!("{path} is a symbolic link; remove it");
    }
    let is_same = present.content().with_context(|| path.to_owned())? == entry.content()?;
    if !is_same && !earlier.paths.contains(path) {
        bail!("{path} is in the way and is not ours; move or remove it");
    }
    Ok(!is_same || present.mode != entry.mode || entry.is_private && entry.mode != Mode::Link && !is_private(&metadata))
}

/// Whether `folder` is a folder with no files but those in `owned`.
fn holds_only(directory: &Path, folder: &str, owned: &BTreeSet<String>) -> io::Result<bool> {
    if !directory.join(folder).is_dir() {
        return Ok(false);
    }
    for entry in fs::read_dir(directory.join(folder))? {
        let path = format!("{folder}/{}", entry?.file_name().display());
        if !owned.contains(&path) && !holds_only(directory, &path, owned)? {
            return Ok(false);
        }
    }
    Ok(true)
}

fn remove(directory: &Path, path: &str) -> Result<()> {
    // After a kill, a later file or folder of ours may have taken the file's place.
    let is_gone = |error: &io::Error| {
        matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory | ErrorKind::IsADirectory)
    };
    if let Err(error) = fs::remove_file(directory.join(path))
        && !is_gone(&error)
    {
        return Err(error).context(path.to_owned());
    }
    for (end, _) in path.rmatch_indices('/') {
        // This fails, as it should, while the folder holds anything.
        if fs::remove_dir(directory.join(&path[..end])).is_err() {
            break;
        }
    }
    Ok(())
}
