//! Makes kustomize call this program in place of the stock function.
//!
//! A scratch folder holds links to this program under the two names that kustomize looks for on PATH: `krm-expand` for
//! an exec function, and `docker` for a container. The folder also carries the user's settings to each call, and a
//! record of each call back. The other side of that exchange is in `called`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, io};

use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};

use crate::app::project::machine::DEFINITIONS_VARIABLE;
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::expand::Settings;
use crate::k8s::Object;
use crate::lang::manifest;

/// This variable tells a call where the scratch folder is.
pub(super) const FOLDER_VARIABLE: &str = "KRM_EXPAND_STAND_IN";
pub(super) const SETTINGS_FILE: &str = "settings.json";
/// This folder has a trace for each call, named by its number.
pub(super) const CALLS_FOLDER: &str = "calls";
const PROGRAMS_FOLDER: &str = "bin";

/// What each call needs to know of the command that started kustomize.
#[derive(Deserialize, Serialize)]
pub(super) struct SentSettings {
    pub config: Option<SentConfig>,
    pub cluster_config: Option<SentConfig>,
    pub final_namespace: Option<String>,
    pub values: Vec<(String, String)>,
    pub default_namespace: Option<String>,
    pub destination_namespace: Option<String>,
    pub shared_files: Vec<PathBuf>,
    pub expand_live: bool,
    /// The kustomization that is being built. A call from the wrapper is taken to run in this folder.
    pub kustomization: PathBuf,
    pub allow_functions: bool,
    /// The user's own PATH, on which the real `docker` is.
    pub search_path: OsString,
}

/// A config goes to the calls as text, since its file may hold other objects or be a pipe.
#[derive(Deserialize, Serialize)]
pub(super) struct SentConfig {
    text: String,
    /// The file that its `paths` are relative to.
    file: Option<PathBuf>,
}

impl SentConfig {
    fn of(config: &Object) -> io::Result<SentConfig> {
        let file = config.file().map(std::path::absolute).transpose()?;
        Ok(SentConfig { text: yaml::to_string(&config.value), file })
    }

    pub fn into_object(self) -> Result<Object> {
        let source =
            SourceText::decode(SETTINGS_FILE, self.file.map(crate::app::io::files::locate), self.text.into_bytes())
                .map_err(anyhow::Error::msg)?;
        manifest::load(&source, &mut Diagnostics::default()).pop().context("the config was lost")
    }
}

/// The record of one call of the function. Replaying it gives errors with file lines, and each child's origin.
#[derive(Deserialize, Serialize)]
pub struct Trace {
    pub directory: PathBuf,
    pub installed: Vec<PathBuf>,
    /// The ResourceList that the function was given.
    pub input: String,
}

impl Trace {
    /// Returns the settings that the call had, given those of the command.
    pub fn settings(&self, of_command: &Settings) -> Settings {
        Settings {
            directory: self.directory.clone(),
            installed: self.installed.clone(),
            leaves_policies_to_caller: true,
            ..of_command.clone()
        }
    }
}

pub struct StandIn {
    folder: tempfile::TempDir,
    allow_functions: bool,
    installed: Vec<PathBuf>,
}

impl StandIn {
    pub fn install(kustomization: &Path, settings: &Settings, allow_functions: bool) -> Result<StandIn> {
        let kustomization = kustomization.canonicalize()?;
        let folder = scratch_folder_outside(&kustomization).context("cannot make a temporary folder")?;
        let sent = SentSettings {
            config: settings.config.as_ref().map(SentConfig::of).transpose()?,
            cluster_config: settings.cluster_config.as_ref().map(SentConfig::of).transpose()?,
            final_namespace: settings.final_namespace.clone(),
            values: settings.values.clone(),
            default_namespace: settings.default_namespace.clone(),
            destination_namespace: settings.destination_namespace.clone(),
            shared_files: absolute(&settings.shared_files)?,
            expand_live: settings.expand_live,
            kustomization,
            allow_functions,
            search_path: search_path(),
        };
        fs::write(folder.path().join(SETTINGS_FILE), serde_json::to_vec(&sent)?)?;
        fs::create_dir(folder.path().join(CALLS_FOLDER))?;

        let programs = folder.path().join(PROGRAMS_FOLDER);
        fs::create_dir(&programs)?;
        for name in ["docker", "krm-expand"] {
            std::os::unix::fs::symlink(env::current_exe()?, programs.join(name))?;
        }
        Ok(StandIn { folder, allow_functions, installed: absolute(&settings.installed)? })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    /// Sets the variables that kustomize and the calls will find.
    pub fn apply_to(&self, kustomize: &mut Command) -> Result<()> {
        let mut folders = vec![self.folder().join(PROGRAMS_FOLDER)];
        folders.extend(env::split_paths(&search_path()));
        kustomize.env("PATH", env::join_paths(folders)?);
        kustomize.env(FOLDER_VARIABLE, self.folder());
        kustomize.env(DEFINITIONS_VARIABLE, env::join_paths(&self.installed)?);
        if !self.allow_functions {
            // This folder holds no plugin, so kustomize finds none of those that the user has installed.
            kustomize.env("KUSTOMIZE_PLUGIN_HOME", self.folder().join(CALLS_FOLDER));
        }
        Ok(())
    }

    /// Returns the calls that kustomize has made, in order.
    pub fn traces(&self) -> Result<Vec<Trace>> {
        let calls = self.folder().join(CALLS_FOLDER);
        let mut traces = Vec::new();
        for number in 0..fs::read_dir(&calls)?.count() {
            let text = fs::read(calls.join(number.to_string()))?;
            traces.push(serde_json::from_slice(&text)?);
        }
        Ok(traces)
    }
}

/// The wrapper goes in this folder, and kustomize refuses a base that holds the kustomization which lists it.
fn scratch_folder_outside(kustomization: &Path) -> io::Result<tempfile::TempDir> {
    let is_outside = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| !real.starts_with(kustomization));
    let candidates = [env::temp_dir(), PathBuf::from("/tmp"), PathBuf::from("/var/tmp")];
    let parent = candidates.into_iter().find(is_outside).unwrap_or_else(env::temp_dir);
    tempfile::Builder::new().prefix("krm-expand").tempdir_in(parent)
}

fn search_path() -> OsString {
    env::var_os("PATH").unwrap_or_default()
}

pub(super) fn absolute(paths: &[PathBuf]) -> io::Result<Vec<PathBuf>> {
    paths.iter().map(std::path::absolute).collect()
}
