//! The arguments that say what to expand, and with which settings.

use std::path::PathBuf;

use anyhow::{Result, bail, ensure};

use super::output::Reporter;
use crate::api::config;
use crate::app::io::files::{self, Purpose};
use crate::app::io::git::Snapshot;
use crate::app::project::kustomize;
use crate::app::project::machine;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::Diagnostics;
use crate::expand::Settings;
use crate::host::render::{Builds, Project};
use crate::k8s::{API_VERSION, GROUP};

#[derive(clap::Args)]
pub struct Paths {
    /// Files, directories, kustomizations, or - for stdin
    #[arg(required = true, value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    #[command(flatten)]
    pub options: Options,
}

#[derive(Clone, Default, clap::Args)]
#[command(next_help_heading = "Input")]
pub struct Options {
    /// An ExpandConfig for input that has none, or a ConfigMap of values
    #[arg(long, value_name = "FILE")]
    pub config: Option<PathBuf>,
    /// A value for the definitions; dots in the key nest
    #[arg(long, value_name = "KEY=VALUE", value_parser = assignment)]
    pub set: Vec<(String, String)>,
    /// The namespace of parents that have none
    #[arg(short, long)]
    pub namespace: Option<String>,
    /// Expand live kinds too, rather than pass them through
    #[arg(long)]
    pub expand_live: bool,
    /// Let a kustomization run functions other than krm-expand
    #[arg(long)]
    pub allow_functions: bool,
    /// A flag for kustomize, such as --kustomize-flag=--enable-helm
    #[arg(long, value_name = "FLAG", allow_hyphen_values = true)]
    pub kustomize_flag: Vec<String>,
    #[arg(skip)]
    pub installed: Option<Vec<PathBuf>>,
    /// These take the place of the `paths` of `--config`.
    #[arg(skip)]
    pub config_paths: Option<Vec<PathBuf>>,
}

fn assignment(text: &str) -> Result<(String, String), &'static str> {
    let (key, value) = text.split_once('=').filter(|(key, _)| is_value_key(key)).ok_or("write it as key=value")?;
    Ok((key.to_owned(), value.to_owned()))
}

/// Dots in a key nest, so each part needs a name.
pub fn is_value_key(key: &str) -> bool {
    !key.split('.').any(str::is_empty)
}

impl Paths {
    pub fn load(&self) -> Result<Project> {
        self.options.load(&self.paths, Purpose::Objects)
    }

    /// Loads the paths for a command that needs definitions, and no parents.
    pub fn load_definitions(&self, reporter: Reporter) -> Result<Project> {
        let project = self.options.load(&self.paths, Purpose::Definitions)?;
        reporter.accept(project.check_definitions())?;
        ensure!(!project.definitions().is_empty() || !project.policies().is_empty(), "the input holds no definition");
        Ok(project)
    }
}

impl Options {
    pub fn load(&self, paths: &[PathBuf], purpose: Purpose) -> Result<Project> {
        Ok(crate::app::project::load(paths, purpose, &self.settings()?, &self.for_kustomize()))
    }

    /// Points the config and the installed definitions at their copies in a snapshot, where it has them.
    pub fn in_snapshot(&self, snapshot: &Snapshot) -> Result<Options> {
        let as_it_was = |path: PathBuf| snapshot.locate(&path).map(|old| if old.exists() { old } else { path });
        let mut old = self.clone();
        old.config = self.config.clone().map(as_it_was).transpose()?;
        // A config that the repository lacked may still name definitions that it had.
        if let (Some(file), Some(config)) =
            (self.config.as_ref().filter(|_| old.config == self.config), self.settings()?.config)
        {
            let paths = config.value["spec"]["paths"].items().iter().map(|path| file.with_file_name(path.text()));
            old.config_paths =
                Some(paths.map(|path| Ok(std::path::absolute(as_it_was(path)?)?)).collect::<Result<_>>()?);
        }
        old.installed = Some(machine::installed_definitions().into_iter().map(as_it_was).collect::<Result<_>>()?);
        Ok(old)
    }

    pub fn for_kustomize(&self) -> kustomize::Options {
        let flags = self.kustomize_flag.clone();
        kustomize::Options { allow_functions: self.allow_functions, flags, ..kustomize::Options::default() }
    }

    pub fn settings(&self) -> Result<Settings> {
        let mut settings = Settings {
            values: self.set.clone(),
            default_namespace: self.namespace.clone(),
            expand_live: self.expand_live,
            ..machine::settings()
        };
        if let Some(installed) = &self.installed {
            settings.installed = installed.clone();
        }
        if let Some(file) = &self.config {
            let mut diagnostics = Diagnostics::default();
            let objects = files::load(file, &mut diagnostics);
            match &diagnostics.into_result(objects)?.value[..] {
                [object] if object.is(GROUP, config::KIND) => settings.config = Some(object.clone()),
                [object] if object.is("", "ConfigMap") => settings.add_values_of(object, &FieldPath::of(&["data"])),
                [object] => bail!(
                    "{} must hold an ExpandConfig of {API_VERSION} or a ConfigMap, but holds {:?} of {:?}",
                    file.display(),
                    object.kind(),
                    object.api_version()
                ),
                objects => bail!(
                    "{} must hold exactly one ExpandConfig or ConfigMap, but holds {} objects",
                    file.display(),
                    objects.len()
                ),
            }
        }
        if let (Some(config), Some(paths)) = (&mut settings.config, &self.config_paths) {
            let paths: Value = paths.iter().map(|path| Value::from(path.display().to_string())).collect();
            config.value.map_at(&["spec"]).insert("paths", paths);
        }
        Ok(settings)
    }
}
