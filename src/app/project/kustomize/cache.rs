//! Keeps kustomize's output on disk, by the digest of all its input.
//!
//! An entry is a line with the digest of the output, and then the output. One that does not match counts as missing.

use std::fs::{self, DirBuilder};
use std::io::Write;
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

use crate::data::encoding::sha256;

/// The entries are in this folder of the one that the user names. Its number is the version of their format.
pub const CACHE_FOLDER: &str = "krm-expand-cache-1";

pub struct CacheEntry(PathBuf);

impl CacheEntry {
    pub fn new(cache: &Path, kustomize_version: &str, input_digest: &str) -> CacheEntry {
        let key = sha256([env!("CARGO_PKG_VERSION"), kustomize_version, input_digest].join("\n"));
        CacheEntry(cache.join(CACHE_FOLDER).join(key))
    }

    pub fn read(&self) -> Option<Vec<u8>> {
        let content = fs::read(&self.0).ok()?;
        let (header, output) = content.split_at(content.iter().position(|byte| *byte == b'\n')? + 1);
        if header == header_of(output).as_bytes() { Some(output.to_vec()) } else { None }
    }

    /// The output may hold Secrets, so only this user can read it, and git is told to ignore it.
    pub fn write(&self, output: &[u8]) -> Result<()> {
        let folder = self.0.with_file_name("");
        let write = || -> Result<()> {
            DirBuilder::new().recursive(true).mode(0o700).create(&folder)?;
            let ignore_file = folder.join(".gitignore");
            if !ignore_file.exists() {
                fs::write(ignore_file, "*\n")?;
            }
            let mut file = tempfile::NamedTempFile::new_in(&folder)?;
            file.write_all(&[header_of(output).as_bytes(), output].concat())?;
            file.persist(&self.0)?;
            Ok(())
        };
        write().with_context(|| format!("cannot write to the cache {}", folder.display()))
    }
}

fn header_of(output: &[u8]) -> String {
    format!("{}\n", sha256(output))
}
