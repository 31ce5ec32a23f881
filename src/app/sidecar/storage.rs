//! The sidecar's folder. It holds each artifact under its digest, with its inventory, and a scratch folder for each
//! hydration.

use std::collections::HashSet;
use std::fs::{self, DirBuilder, File};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

const DIGEST_PREFIX: &str = "sha256:";

pub struct Storage {
    artifacts: PathBuf,
    /// Only the process that has written an inventory reads it, so it has no format to keep.
    inventories: PathBuf,
    scratch: PathBuf,
    keep_bytes: u64,
    /// While this is open, no other sidecar can use the folder.
    _lock: File,
}

/// An archive in the storage.
#[derive(Clone, Debug, PartialEq)]
pub struct Archive {
    /// It is written as `sha256:HEX`.
    pub digest: String,
    pub size: u64,
}

pub fn file_name_of(digest: &str) -> String {
    format!("{}.tar.gz", digest.trim_start_matches(DIGEST_PREFIX))
}

/// Returns `None` for a name that no archive can have.
pub fn digest_in(file_name: &str) -> Option<String> {
    let hex = file_name.strip_suffix(".tar.gz")?;
    if hex.len() == 64 && hex.bytes().all(|byte| byte.is_ascii_hexdigit()) {
        Some(format!("{DIGEST_PREFIX}{hex}"))
    } else {
        None
    }
}

impl Storage {
    /// Keeps the archives of an earlier process, and removes its unfinished work.
    pub fn open(folder: &Path, keep_bytes: u64) -> Result<Storage> {
        let unusable = || format!("cannot use {} as storage; name a writable folder with --storage", folder.display());
        let folder = std::path::absolute(folder).with_context(unusable)?;
        let (artifacts, scratch) = (folder.join("krm-expand-artifacts"), folder.join("krm-expand-scratch"));
        let make_folder = |path: &Path| DirBuilder::new().recursive(true).mode(0o700).create(path);
        make_folder(&artifacts).with_context(unusable)?;
        let lock = File::open(&artifacts).with_context(unusable)?;
        lock.try_lock().with_context(|| format!("{} is the storage of another sidecar", folder.display()))?;
        if scratch.exists() {
            fs::remove_dir_all(&scratch).with_context(unusable)?;
        }
        let inventories = scratch.join("inventories");
        make_folder(&inventories).with_context(unusable)?;
        Ok(Storage { artifacts, inventories, scratch, keep_bytes, _lock: lock })
    }

    pub fn scratch_folder(&self) -> io::Result<TempDir> {
        tempfile::Builder::new().prefix("job").tempdir_in(&self.scratch)
    }

    /// Moves a finished archive out of a scratch folder.
    pub fn add(&self, file: &Path) -> io::Result<Archive> {
        let archive = measure(&mut File::open(file)?)?;
        fs::rename(file, self.path_of(&archive.digest))?;
        Ok(archive)
    }

    pub fn add_inventory(&self, digest: &str, file: &Path) -> io::Result<()> {
        fs::rename(file, self.inventories.join(file_name_of(digest)))
    }

    pub fn inventory_of(&self, digest: &str) -> Option<Vec<u8>> {
        fs::read(self.inventories.join(file_name_of(digest))).ok()
    }

    pub fn has(&self, digest: &str) -> bool {
        self.path_of(digest).is_file()
    }

    /// Opens an archive, having checked all its bytes. One that is damaged is removed, and counts as missing.
    pub fn open_verified(&self, digest: &str) -> io::Result<Option<(File, u64)>> {
        let mut file = match File::open(self.path_of(digest)) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            opened => opened?,
        };
        let archive = measure(&mut file)?;
        if archive.digest != digest {
            fs::remove_file(self.path_of(digest))?;
            return Ok(None);
        }
        file.rewind()?;
        Ok(Some((file, archive.size)))
    }

    /// Removes the oldest archives that are not in use, until the others fit their space. Returns the bytes left.
    pub fn collect_garbage(&self, digests_in_use: &HashSet<String>) -> io::Result<u64> {
        for entry in fs::read_dir(&self.inventories)? {
            let entry = entry?;
            if !self.artifacts.join(entry.file_name()).exists() {
                fs::remove_file(entry.path())?;
            }
        }
        let mut bytes_in_use = 0;
        let mut unused = Vec::new();
        for entry in fs::read_dir(&self.artifacts)? {
            let entry = entry?;
            let metadata = entry.metadata()?;
            if digest_in(&entry.file_name().to_string_lossy()).is_some_and(|digest| digests_in_use.contains(&digest)) {
                bytes_in_use += metadata.len();
            } else {
                unused.push((metadata.modified()?, metadata.len(), entry.path()));
            }
        }
        unused.sort();
        let mut unused_bytes: u64 = unused.iter().map(|(_, size, _)| size).sum();
        for (_, size, path) in unused {
            if unused_bytes <= self.keep_bytes {
                break;
            }
            fs::remove_file(path)?;
            unused_bytes -= size;
        }
        Ok(bytes_in_use + unused_bytes)
    }

    fn path_of(&self, digest: &str) -> PathBuf {
        self.artifacts.join(file_name_of(digest))
    }
}

fn measure(file: &mut File) -> io::Result<Archive> {
    let mut hasher = Sha256::new();
    let size = io::copy(file, &mut hasher)?;
    Ok(Archive { digest: format!("{DIGEST_PREFIX}{:x}", hasher.finalize()), size })
}

#[cfg(test)]
mod tests {
    use std::time::{Duration, SystemTime};

    use super::*;

    fn add(storage: &Storage, content: &str, age_seconds: u64) -> String {
        let scratch = storage.scratch_folder().unwrap();
        let path = scratch.path().join("archive");
        fs::write(&path, content).unwrap();
        File::open(&path).unwrap().set_modified(SystemTime::now() - Duration::from_secs(age_seconds)).unwrap();
        storage.add(&path).unwrap().digest
    }

    #[test]
    fn the_oldest_unused_archives_go_first_and_one_in_use_never() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::open(folder.path(), 4).unwrap();
        let digests = [add(&storage, "in use", 30), add(&storage, "old", 20), add(&storage, "new", 10)];
        assert_eq!(storage.collect_garbage(&HashSet::from([digests[0].clone()])).unwrap(), 9);
        assert_eq!(digests.map(|digest| storage.has(&digest)), [true, false, true]);
    }

    #[test]
    fn a_damaged_archive_counts_as_missing() {
        let folder = tempfile::tempdir().unwrap();
        let storage = Storage::open(folder.path(), 0).unwrap();
        let digest = add(&storage, "whole", 0);
        assert!(storage.open_verified(&digest).unwrap().is_some());
        fs::write(storage.path_of(&digest), "other").unwrap();
        assert!(storage.open_verified(&digest).unwrap().is_none());
        assert!(!storage.has(&digest));
    }

    #[test]
    fn two_sidecars_cannot_share_a_folder() {
        let folder = tempfile::tempdir().unwrap();
        let _first = Storage::open(folder.path(), 0).unwrap();
        assert!(Storage::open(folder.path(), 0).err().unwrap().to_string().contains("another sidecar"));
    }
}
