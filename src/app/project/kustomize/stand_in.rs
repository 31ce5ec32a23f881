//! This program under the names that kustomize calls: `krm-expand` for an exec function, and
//! `docker` for a container. It records each call, so that the caller can replay it for errors
//! with file lines, and to learn where each child came from.

use std::ffi::OsString;
use std::fs;
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, bail};
use serde::{Deserialize, Serialize};

use crate::api::config::is_stock_image;
use crate::app::project::machine::{self, DEFINITIONS_DIRECTORY, DEFINITIONS_VARIABLE};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::expand::Settings;
use crate::k8s::Object;
use crate::lang::manifest;

const FOLDER_VARIABLE: &str = "KRM_EXPAND_STAND_IN";
const ORDERS: &str = "orders.json";

/// What the caller tells the stand-in.
#[derive(Deserialize, Serialize)]
struct Orders {
    config: Option<SentConfig>,
    cluster_config: Option<SentConfig>,
    final_namespace: Option<String>,
    values: Vec<(String, String)>,
    default_namespace: Option<String>,
    shared_files: Vec<PathBuf>,
    /// The kustomization that is being built, in whose folder a call from the wrapper is taken to run.
    kustomization: PathBuf,
    expand_live: bool,
    allow_functions: bool,
    /// PATH as it was, on which the real `docker` is.
    search_path: OsString,
}

/// A config on its way to the stand-in. It goes as text, since its file may hold more or be a pipe.
#[derive(Deserialize, Serialize)]
struct SentConfig {
    text: String,
    /// The file that its `paths` are relative to.
    file: Option<PathBuf>,
}

impl SentConfig {
    fn of(config: &Object) -> std::io::Result<SentConfig> {
        let file = config.file().map(std::path::absolute).transpose()?;
        Ok(SentConfig { text: yaml::to_string(&config.value), file })
    }

    fn into_object(self) -> Result<Object> {
        let source = SourceText::decode(ORDERS, self.file, self.text.into_bytes()).map_err(anyhow::Error::msg)?;
        manifest::load(&source, &mut Diagnostics::default()).pop().context("the config was lost")
    }
}

/// One call of the function.
#[derive(Deserialize, Serialize)]
pub struct Trace {
    pub directory: PathBuf,
    pub installed: Vec<PathBuf>,
    pub input: String,
}

pub struct StandIn {
    folder: tempfile::TempDir,
    allow_functions: bool,
    installed: Vec<PathBuf>,
}

fn search_path() -> OsString {
    std::env::var_os("PATH").unwrap_or_default()
}

impl StandIn {
    pub fn install(kustomization: &Path, settings: &Settings, allow_functions: bool) -> Result<StandIn> {
        let kustomization = kustomization.canonicalize()?;
        // kustomize refuses a base that holds the kustomization which lists it, and the wrapper goes in this folder.
        let is_outside = |folder: &PathBuf| folder.canonicalize().is_ok_and(|real| !real.starts_with(&kustomization));
        let parent = [std::env::temp_dir(), "/tmp".into(), "/var/tmp".into()].into_iter().find(is_outside);
        let folder = tempfile::Builder::new()
            .prefix("krm-expand")
            .tempdir_in(parent.unwrap_or_else(std::env::temp_dir))
            .context("cannot make a temporary folder")?;
        let orders = Orders {
            config: settings.config.as_ref().map(SentConfig::of).transpose()?,
            cluster_config: settings.cluster_config.as_ref().map(SentConfig::of).transpose()?,
            final_namespace: settings.final_namespace.clone(),
            values: settings.values.clone(),
            expand_live: settings.expand_live,
            default_namespace: settings.default_namespace.clone(),
            shared_files: absolute(&settings.shared_files)?,
            kustomization,
            allow_functions,
            search_path: search_path(),
        };
        fs::write(folder.path().join(ORDERS), serde_json::to_vec(&orders)?)?;
        ["bin", "calls"].iter().try_for_each(|name| fs::create_dir(folder.path().join(name)))?;
        for name in ["docker", "krm-expand"] {
            std::os::unix::fs::symlink(std::env::current_exe()?, folder.path().join("bin").join(name))?;
        }
        let installed = absolute(&settings.installed)?;
        Ok(StandIn { folder, allow_functions, installed })
    }

    pub fn folder(&self) -> &Path {
        self.folder.path()
    }

    pub fn apply_to(&self, kustomize: &mut Command) -> Result<()> {
        let path =
            std::env::join_paths([self.folder().join("bin")].into_iter().chain(std::env::split_paths(&search_path())))?;
        kustomize.env("PATH", path).env(FOLDER_VARIABLE, self.folder());
        kustomize.env(DEFINITIONS_VARIABLE, std::env::join_paths(&self.installed)?);
        if !self.allow_functions {
            kustomize.env("KUSTOMIZE_PLUGIN_HOME", self.folder().join("calls"));
        }
        Ok(())
    }

    pub fn traces(&self) -> Result<Vec<Trace>> {
        let files = (0..)
            .map(|number: usize| self.folder().join("calls").join(number.to_string()))
            .take_while(|file| file.exists());
        files.map(|file| Ok(serde_json::from_slice(&fs::read(file)?)?)).collect()
    }
}

fn absolute(paths: &[PathBuf]) -> std::io::Result<Vec<PathBuf>> {
    paths.iter().map(std::path::absolute).collect()
}

/// This process, started by kustomize on behalf of `render`.
pub struct Called {
    folder: PathBuf,
    pub settings: Settings,
}

impl Called {
    /// `None` if it was started in any other way. For another image it becomes the real `docker`.
    pub fn detect() -> Option<Result<Called>> {
        let folder = PathBuf::from(std::env::var_os(FOLDER_VARIABLE)?);
        let arguments: Vec<String> =
            std::env::args_os().map(|argument| argument.to_string_lossy().into_owned()).collect();
        let is_docker = Path::new(arguments.first()?).ends_with("docker");
        (is_docker || arguments.len() == 1).then(|| Called::new(folder, &arguments[1..]))
    }

    fn new(folder: PathBuf, docker_arguments: &[String]) -> Result<Called> {
        let orders: Orders = serde_json::from_slice(&fs::read(folder.join(ORDERS))?)?;
        let mut installed = machine::installed_definitions();
        match docker_arguments.last() {
            None => {}
            Some(image) if is_stock_image(image) => installed.extend(mounted_definitions(docker_arguments)),
            Some(_) if orders.allow_functions => {
                let error = Command::new("docker")
                    .args(docker_arguments)
                    .env("PATH", orders.search_path)
                    .env_remove(FOLDER_VARIABLE)
                    .exec();
                bail!("cannot run docker: {error}")
            }
            Some(image) => {
                bail!("`{image}` is not the stock krm-expand function; pass --allow-functions to let it run")
            }
        }
        let mut directory = std::env::current_dir()?;
        if directory.starts_with(folder.canonicalize()?) {
            directory = orders.kustomization;
        }
        let settings = Settings {
            config: orders.config.map(SentConfig::into_object).transpose()?,
            cluster_config: orders.cluster_config.map(SentConfig::into_object).transpose()?,
            final_namespace: orders.final_namespace,
            values: orders.values,
            default_namespace: orders.default_namespace,
            expand_live: orders.expand_live,
            installed: absolute(&installed)?,
            shared_files: orders.shared_files,
            directory,
            threads: machine::threads,
        };
        Ok(Called { folder, settings })
    }

    pub fn record(&self, input: &Arc<SourceText>) -> Result<()> {
        let calls = self.folder.join("calls");
        let trace = Trace {
            directory: self.settings.directory.clone(),
            installed: self.settings.installed.clone(),
            input: input.text.clone(),
        };
        Ok(fs::write(calls.join(fs::read_dir(&calls)?.count().to_string()), serde_json::to_vec(&trace)?)?)
    }
}

/// The folders that the container would have seen under `/definitions`.
fn mounted_definitions(arguments: &[String]) -> impl Iterator<Item = PathBuf> {
    arguments.windows(2).filter(|pair| pair[0] == "--mount").filter_map(|pair| {
        let option = |name: &str| pair[1].split(',').find_map(|part| part.strip_prefix(name));
        Path::new(option("target=")?)
            .starts_with(DEFINITIONS_DIRECTORY)
            .then(|| option("source=").map(PathBuf::from))?
    })
}
