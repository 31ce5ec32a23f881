//! This process, when kustomize has started it in place of the stock function. `stand_in` has prepared its folder.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use anyhow::{Result, anyhow};

use super::stand_in::{CALLS_FOLDER, FOLDER_VARIABLE, SETTINGS_FILE, SentConfig, SentSettings, Trace, absolute};
use crate::api::config::is_stock_image;
use crate::app::project::machine::{self, DEFINITIONS_DIRECTORY};
use crate::data::yaml::SourceText;
use crate::expand::Settings;

pub struct Called {
    folder: PathBuf,
    pub settings: Settings,
}

impl Called {
    /// Returns `None` if the process was started in any other way.
    pub fn detect() -> Option<Result<Called>> {
        let folder = PathBuf::from(env::var_os(FOLDER_VARIABLE)?);
        let words: Vec<String> = env::args_os().map(|word| word.to_string_lossy().into_owned()).collect();
        let (program, arguments) = words.split_first()?;
        // With arguments of its own, the program is being run as a command by some other function.
        if !arguments.is_empty() && !Path::new(program).ends_with("docker") {
            return None;
        }
        Some(Called::new(folder, arguments))
    }

    /// An exec function has no `docker_arguments`. For a container, the last one is the image.
    fn new(folder: PathBuf, docker_arguments: &[String]) -> Result<Called> {
        let sent: SentSettings = serde_json::from_slice(&fs::read(folder.join(SETTINGS_FILE))?)?;
        if let Some(image) = docker_arguments.last()
            && !is_stock_image(image)
        {
            return Err(run_other_image(image, docker_arguments, &sent));
        }
        let mut installed = machine::installed_definitions();
        installed.extend(mounted_definitions(docker_arguments));

        let mut directory = env::current_dir()?;
        if directory.starts_with(folder.canonicalize()?) {
            directory = sent.kustomization;
        }
        let settings = Settings {
            config: sent.config.map(SentConfig::into_object).transpose()?,
            cluster_config: sent.cluster_config.map(SentConfig::into_object).transpose()?,
            final_namespace: sent.final_namespace,
            values: sent.values,
            default_namespace: sent.default_namespace,
            destination_namespace: sent.destination_namespace,
            expand_live: sent.expand_live,
            leaves_policies_to_caller: true,
            installed: absolute(&installed)?,
            shared_files: sent.shared_files,
            directory,
            ..machine::settings()
        };
        Ok(Called { folder, settings })
    }

    /// Leaves a trace of this call. kustomize makes one call at a time, so the count of traces gives its number.
    pub fn record(&self, input: &SourceText) -> Result<()> {
        let calls = self.folder.join(CALLS_FOLDER);
        let number = fs::read_dir(&calls)?.count();
        let trace = Trace {
            directory: self.settings.directory.clone(),
            installed: self.settings.installed.clone(),
            input: input.text.clone(),
        };
        fs::write(calls.join(number.to_string()), serde_json::to_vec(&trace)?)?;
        Ok(())
    }
}

/// Replaces this process with the real `docker`. It returns only if that is forbidden or fails.
fn run_other_image(image: &str, arguments: &[String], sent: &SentSettings) -> anyhow::Error {
    if !sent.allow_functions {
        return anyhow!("`{image}` is not the stock krm-expand function; pass --allow-functions to let it run");
    }
    let error =
        Command::new("docker").args(arguments).env("PATH", &sent.search_path).env_remove(FOLDER_VARIABLE).exec();
    anyhow!("cannot run docker: {error}")
}

/// Returns the folders that the container would have seen under `/definitions`.
fn mounted_definitions(docker_arguments: &[String]) -> Vec<PathBuf> {
    let mut folders = Vec::new();
    for pair in docker_arguments.windows(2) {
        let (flag, mount) = (&pair[0], &pair[1]);
        let option = |name: &str| mount.split(',').find_map(|part| part.strip_prefix(name));
        if flag == "--mount"
            && let (Some(source), Some(target)) = (option("source="), option("target="))
            && Path::new(target).starts_with(DEFINITIONS_DIRECTORY)
        {
            // The path may lead through the scratch folder, which is gone when the call is replayed.
            folders.push(Path::new(source).canonicalize().unwrap_or_else(|_| source.into()));
        }
    }
    folders
}
