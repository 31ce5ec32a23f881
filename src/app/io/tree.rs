//! Writes rendered objects into a directory that may also hold other people's files.
//!
//! The index lists the files that are ours. New content is staged first and the index always covers
//! every file of ours that exists, so a failure changes nothing, and after a kill each file is whole
//! and the next run finishes the work.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::ErrorKind;
use std::path::{Component, Path};

use anyhow::{Context, Result, bail, ensure};

use crate::host::render::Tree;

pub const INDEX: &str = ".krm-expand-index";
const INDEX_HEADER: &str = "# krm-expand tree, format 1. These files are replaced or removed by the next render.";
const STAGING: &str = ".krm-expand-staging";

pub type Files<'a> = BTreeMap<String, &'a str>;

#[derive(Debug, Default, PartialEq)]
pub struct Changes {
    pub written: usize,
    pub removed: usize,
}

pub fn is_rendered_tree(directory: &Path) -> bool {
    directory.join(INDEX).is_file()
}

pub fn files_of(tree: &Tree) -> Result<Files<'_>> {
    let mut files = Files::new();
    for object in tree.objects() {
        let path = object.path();
        ensure!(files.insert(path.clone(), &object.text).is_none(), "two objects would be written to {path}");
    }
    Ok(files)
}

pub fn index_text<'a>(paths: impl IntoIterator<Item = &'a String>) -> String {
    paths.into_iter().fold(format!("{INDEX_HEADER}\n"), |text, path| text + path + "\n")
}

/// The files of ours in `directory`.
fn read_index(directory: &Path) -> Result<BTreeSet<String>> {
    let file = directory.join(INDEX);
    let text = match fs::read_to_string(&file) {
        Err(error) if error.kind() == ErrorKind::NotFound => return Ok(BTreeSet::new()),
        read => read.with_context(|| format!("cannot read {}", file.display()))?,
    };
    parse_index(&text, &file)
}

/// `file` is for messages.
pub fn parse_index(text: &str, file: &Path) -> Result<BTreeSet<String>> {
    let mut lines = text.lines();
    ensure!(
        lines.next() == Some(INDEX_HEADER),
        "{} is damaged, or of a newer format than this release knows",
        file.display()
    );
    let is_ours = |path: &str| {
        path.ends_with(".yaml") && Path::new(path).components().all(|part| matches!(part, Component::Normal(_)))
    };
    let check = |path: &str| {
        if is_ours(path) {
            Ok(path.to_owned())
        } else {
            bail!("{} lists `{path}`, which is no file of a rendered tree", file.display())
        }
    };
    lines.filter(|line| !line.is_empty()).map(check).collect()
}

pub fn write_tree(directory: &Path, tree: &Tree) -> Result<Changes> {
    let files = files_of(tree)?;
    let existed = directory.exists();
    fs::create_dir_all(directory).with_context(|| format!("cannot create {}", directory.display()))?;
    // Two renders into one directory take turns. Not every file system can lock a directory.
    let _turn = fs::File::open(directory).inspect(|handle| _ = handle.lock());
    let result = update(directory, &files);
    _ = fs::remove_dir_all(directory.join(STAGING));
    if result.is_err() && !existed {
        _ = fs::remove_dir(directory);
    }
    result.with_context(|| format!("cannot write to {}", directory.display()))
}

fn update(directory: &Path, files: &Files<'_>) -> Result<Changes> {
    let owned = read_index(directory)?;
    let stale: Vec<&String> = owned.iter().filter(|path| !files.contains_key(*path)).collect();
    files.keys().chain(stale.iter().copied()).try_for_each(|path| refuse_links(directory, path))?;
    let mut changed = Vec::new();
    for (path, text) in files {
        match fs::read(directory.join(path)) {
            Ok(present) if present == text.as_bytes() => {}
            Ok(_) if !owned.contains(path) => bail!("{path} is in the way and is not ours; move or remove it"),
            Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).context(path.clone()),
            _ => changed.push((path.as_str(), *text)),
        }
    }
    let (interim, last) = (index_text(files.keys().chain(stale.iter().copied())), index_text(files.keys()));
    let steps: Vec<(&str, &str)> = [(INDEX, interim.as_str())]
        .into_iter()
        .chain(changed.iter().copied())
        .chain([(INDEX, last.as_str())])
        .collect();
    let staged = |step: usize| directory.join(STAGING).join(step.to_string());
    _ = fs::remove_dir_all(directory.join(STAGING));
    fs::create_dir(directory.join(STAGING))?;
    steps.iter().enumerate().try_for_each(|(step, (_, text))| fs::write(staged(step), text))?;
    changed
        .iter()
        .filter_map(|(path, _)| Path::new(path).parent())
        .try_for_each(|parent| fs::create_dir_all(directory.join(parent)))?;
    for (step, (path, _)) in steps.iter().enumerate() {
        if step + 1 == steps.len() {
            stale.iter().try_for_each(|path| remove(directory, path))?;
        }
        fs::rename(staged(step), directory.join(path))?;
    }
    Ok(Changes { written: changed.len(), removed: stale.len() })
}

/// A link could lead a write or a removal out of the directory.
fn refuse_links(directory: &Path, path: &str) -> Result<()> {
    match Path::new(path).ancestors().find(|part| !part.as_os_str().is_empty() && directory.join(part).is_symlink()) {
        Some(link) => bail!("{} is a symbolic link; remove it", link.display()),
        None => Ok(()),
    }
}

fn remove(directory: &Path, path: &str) -> Result<()> {
    match fs::remove_file(directory.join(path)) {
        Err(error) if error.kind() != ErrorKind::NotFound => return Err(error).context(path.to_owned()),
        _ => {}
    }
    // This fails, as it should, while the folder holds anything.
    Path::new(path)
        .parent()
        .filter(|parent| !parent.as_os_str().is_empty())
        .into_iter()
        .for_each(|parent| _ = fs::remove_dir(directory.join(parent)));
    Ok(())
}
