//! The lock of a vendored package: where it came from, and what its files must hold.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Component, Path};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::app::io::archive::Files;
use crate::data::encoding::digest;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};

pub const LOCK: &str = "krm-expand.lock";
const FORMAT: i64 = 1;

#[derive(Clone, Debug, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Lock {
    format: i64,
    pub name: String,
    pub version: String,
    /// Of the OCI manifest.
    pub digest: String,
    pub source: String,
    /// The version or range that `update` follows.
    pub range: String,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub plain_http: bool,
    files: BTreeMap<String, String>,
}

/// Where a package was pulled from. The fields mean what they do in [`Lock`].
pub struct Origin {
    pub digest: String,
    pub source: String,
    pub range: String,
    pub plain_http: bool,
}

/// YAML counts by its data, since kpt and Git may reformat a file without changing it.
fn content_digest(name: &str, content: &[u8]) -> String {
    if name.ends_with(".yaml")
        && let Ok(source) = SourceText::decode(name, None, content.to_vec())
        && let Ok(documents) = yaml::read(&source.text)
    {
        return digest(documents.iter().map(|document| document.root.value.sorted()).collect::<Value>().to_string());
    }
    digest(content)
}

impl Lock {
    pub fn new(name: &str, version: &str, files: &Files, origin: Origin) -> Lock {
        let files = files.iter().map(|(name, content)| (name.clone(), content_digest(name, content))).collect();
        let Origin { digest, source, range, plain_http } = origin;
        let (name, version) = (name.to_owned(), version.to_owned());
        Lock { format: FORMAT, name, version, digest, source, range, plain_http, files }
    }

    /// `None` if the folder is no vendored package.
    pub fn read(folder: &Path) -> Result<Option<Lock>> {
        let file = folder.join(LOCK);
        if !file.exists() {
            return Ok(None);
        }
        let value = crate::app::io::files::read(&file)
            .ok()
            .and_then(|source| yaml::read_value(&source.text).ok())
            .unwrap_or_default();
        ensure!(
            value["format"].as_int().is_none_or(|format| format <= FORMAT),
            "{} is of a newer format than this release knows",
            file.display()
        );
        let stays_inside =
            |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        match serde_json::from_str::<Lock>(&value.to_string()) {
            Ok(lock) if lock.files.keys().all(stays_inside) => Ok(Some(lock)),
            _ => bail!("{} is damaged; pull the package again with --force", file.display()),
        }
    }

    pub fn text(&self) -> String {
        format!("# Written by `krm-expand package`. Do not edit this folder.\n{}", yaml::to_string(&literal!(self)))
    }

    /// As commit messages and annotations name it.
    pub fn label(&self) -> String {
        format!("{} {} {}", self.name, self.version, self.digest)
    }

    pub fn verify(&self, folder: &Path) -> Result<()> {
        let mut faults = Vec::new();
        for (name, expected) in &self.files {
            match fs::read(folder.join(name)) {
                Ok(content) if content_digest(name, &content) == *expected => {}
                Ok(_) => faults.push(format!("{name} was changed")),
                Err(_) => faults.push(format!("{name} is missing")),
            }
        }
        for entry in fs::read_dir(folder)? {
            let name = entry?.file_name().to_string_lossy().into_owned();
            let is_locked = self.files.keys().any(|path| path.split('/').next() == Some(&name));
            if !is_locked && name != LOCK && !name.starts_with('.') {
                faults.push(format!("{name} was added"));
            }
        }
        faults.sort();
        if !faults.is_empty() {
            let folder = crate::app::io::files::tidy(folder);
            bail!(
                "{} differs from its lock: {}. `krm-expand package update --locked --force {0}` restores it",
                folder.display(),
                faults.join(", ")
            );
        }
        Ok(())
    }
}
