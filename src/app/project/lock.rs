//! The lock of a vendored package: where it came from, and what its files must hold.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::path::{Component, Path, PathBuf};

use anyhow::{Result, bail, ensure};
use serde::{Deserialize, Serialize};

use crate::app::io::archive::Files;
use crate::app::io::files::names::MANIFEST;
use crate::app::io::files::{has_manifest_extension, tidy};
use crate::app::io::registry::Signer;
use crate::data::encoding::digest;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::{Diagnostic, Diagnostics};

pub const LOCK: &str = "krm-expand.lock";
const FORMAT_WITHOUT_SIGNER: i64 = 1;
/// A release that knows no signers refuses this format. In format 1 it would ignore the signer, and an update would drop it.
const FORMAT_WITH_SIGNER: i64 = 2;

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
    /// Who must have signed each version that replaces this one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    signer: Option<Signer>,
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
        Lock { format: FORMAT_WITHOUT_SIGNER, name, version, digest, source, range, plain_http, signer: None, files }
    }

    pub fn signer(&self) -> Option<&Signer> {
        self.signer.as_ref()
    }

    pub fn remember(&mut self, signer: Signer) {
        self.format = FORMAT_WITH_SIGNER;
        self.signer = Some(signer);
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
            value["format"].as_int().is_none_or(|format| format <= FORMAT_WITH_SIGNER),
            "{} is of a newer format than this release knows",
            file.display()
        );
        let stays_inside =
            |name: &String| Path::new(name).components().all(|part| matches!(part, Component::Normal(_)));
        let has_lost_signer = |lock: &Lock| lock.format == FORMAT_WITH_SIGNER && lock.signer.is_none();
        match serde_json::from_str::<Lock>(&value.to_string()) {
            Ok(lock) if lock.files.keys().all(stays_inside) && !has_lost_signer(&lock) => Ok(Some(lock)),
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

    /// Checks all that a run could read. An editor or a file manager may leave other hidden files behind.
    pub fn verify(&self, folder: &Path) -> Result<()> {
        self.verify_with(folder, |file| {
            let name = file.file_name().unwrap_or_default().to_string_lossy();
            let may_be_read = has_manifest_extension(file) || name.ends_with(".star") || name == ".krmignore";
            !name.starts_with('.') || may_be_read && !name.starts_with("._") && !name.starts_with(".#")
        })
    }

    /// Checks that nothing would be lost if the folder were replaced.
    pub fn verify_all(&self, folder: &Path) -> Result<()> {
        self.verify_with(folder, |file| !file.ends_with(".DS_Store"))
    }

    fn verify_with(&self, folder: &Path, counts: impl Fn(&Path) -> bool) -> Result<()> {
        let mut faults = Vec::new();
        for (name, expected) in &self.files {
            match fs::read(folder.join(name)) {
                Ok(content) if content_digest(name, &content) == *expected => {}
                Ok(_) => faults.push(format!("{name} was changed")),
                Err(_) => faults.push(format!("{name} is missing")),
            }
        }
        for entry in ignore::WalkBuilder::new(folder).standard_filters(false).build() {
            let entry = entry?;
            let name = entry.path().strip_prefix(folder)?.to_string_lossy();
            let is_file = entry.file_type().is_some_and(|file_type| !file_type.is_dir());
            if is_file && name != LOCK && !self.files.contains_key(&*name) && counts(entry.path()) {
                faults.push(format!("{name} was added"));
            }
        }
        faults.sort();
        if !faults.is_empty() {
            let folder = tidy(folder);
            bail!(
                "{} differs from its lock: {}. `krm-expand package update --locked --force {0}` restores it",
                folder.display(),
                faults.join(", ")
            );
        }
        Ok(())
    }
}

/// Checks each of `folders` that is a vendored package against its lock, and returns the packages' labels.
pub(super) fn verify_folders(folders: impl Iterator<Item = PathBuf>, diagnostics: &mut Diagnostics) -> Vec<String> {
    let mut packages = Vec::new();
    for folder in folders.map(|folder| tidy(&folder)).collect::<BTreeSet<PathBuf>>() {
        let folder = Path::new(".").join(folder);
        let verified = Lock::read(&folder).and_then(|lock| match lock {
            Some(lock) => lock.verify(&folder).and_then(|()| verify_version(&lock, &folder)).map(|()| Some(lock)),
            None => Ok(None),
        });
        match verified {
            Ok(Some(lock)) => packages.push(lock.label()),
            Ok(None) => {}
            Err(error) => diagnostics.push(Diagnostic::error(format!("{error:#}"))),
        }
    }
    packages
}

/// A bot such as Renovate may write a new version into the lock, and leave the files as they were.
fn verify_version(lock: &Lock, folder: &Path) -> Result<()> {
    let manifests = crate::app::io::files::load(&folder.join(MANIFEST), &mut Diagnostics::default());
    if let Some(version) = manifests.first().and_then(|manifest| manifest.value["spec"]["version"].as_str())
        && version != lock.version
    {
        bail!(
            "{0} holds version {version}, but its lock says {1}. `krm-expand package update --force {0}` fetches the files",
            tidy(folder).display(),
            lock.version
        );
    }
    Ok(())
}
