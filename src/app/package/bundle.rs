//! A built package: the files that are pushed, and that `pull` vendors as they are.
//!
//! They form a kustomize Component. Definitions are marked as local configuration and modules sit
//! in a ConfigMap, so that kpt and containers can use the same files.

use std::collections::BTreeMap;
use std::path::Path;

use anyhow::{Context, Result, anyhow, bail, ensure};
use semver::Version;

use super::MANIFEST;
use crate::api::config;
use crate::api::kinds;
use crate::api::library::is_library;
use crate::api::policy::is_policy;
use crate::app::io::archive::{self, Files};
use crate::app::io::files;
use crate::app::io::files::Purpose;
use crate::app::io::registry::Artifact;
use crate::app::project;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, Layout, SourceText};
use crate::diagnostic::{Checked, Diagnostics};
use crate::engine::starlark::Modules;
use crate::expand::Settings;
use crate::expand::definition::is_definition;
use crate::host::render::{Builds, Project};
use crate::k8s::{API_VERSION, GROUP, Object, annotations, names};
use crate::lang::manifest;
use crate::lang::validate::{Envelope, parse_typed};
use crate::report::modules::modules;

/// The `v1` in both media types is the version of the package format.
pub const LAYER_TYPE: &str = "application/vnd.krm-expand.package.v1.tar+gzip";
const CONFIG_TYPE: &str = "application/vnd.krm-expand.package.config.v1+json";
const DEFINITIONS: &str = "definitions.yaml";
const FUNCTION: &str = "expand.yaml";

pub struct Bundle {
    pub name: String,
    pub version: Version,
    description: Option<String>,
    pub files: Files,
    pub archive: Vec<u8>,
}

impl Bundle {
    /// Builds the package whose source is in `folder`. The same source always gives the same bytes.
    pub fn build(folder: &Path) -> Result<Checked<Bundle>> {
        let manifest_file = folder.join(MANIFEST);
        ensure!(manifest_file.is_file(), "{} has no {MANIFEST}; `krm-expand init` shows one", folder.display());
        let mut diagnostics = Diagnostics::default();
        let objects = files::load_all(&[folder.to_owned()], Purpose::Definitions, &mut diagnostics).objects;
        let project = project::of_objects(objects, &Settings::default(), diagnostics);
        let checked = project.check_definitions()?;
        let definitions = project.definitions();
        ensure!(!definitions.is_empty() || !project.policies().is_empty(), "{} holds no definition", folder.display());
        let manifest = project
            .plain()
            .objects()
            .find(|object| object.is(GROUP, kinds::PACKAGE) && object.file() == Some(&manifest_file))
            .with_context(|| format!("{MANIFEST} holds no Package"))?;

        let mut function_config = default_function_config()?;
        let mut resources = Vec::new();
        for object in project.plain().objects() {
            if object.is(GROUP, kinds::PACKAGE) || Modules::is_module(object) {
                // The manifest has a file to itself, and the modules are gathered from the definitions below.
            } else if object.is(GROUP, config::KIND) {
                ensure!(
                    only_names_the_function(object),
                    "{} has settings, which belong to those who use the package; put values for tests in tests/",
                    object.identity()
                );
                function_config = object.clone();
            } else if is_definition(object) || is_library(object) || is_policy(object) {
                resources.push(as_local_config(object));
            } else if object.kind() == "CustomResourceDefinition" {
                resources.push(as_written(object));
            } else {
                bail!(
                    "{} is not a definition, a library, a policy or a CRD; move it, or list it in .krmignore",
                    object.identity()
                );
            }
        }
        if let Some(config_map) = modules(manifest.name(), &definitions)? {
            resources.push(yaml::to_string(&config_map));
        }

        let component = literal!({
            "apiVersion": "kustomize.config.k8s.io/v1alpha1",
            "kind": "Component",
            "metadata": local_config_metadata(manifest.name()),
            "resources": [DEFINITIONS],
            "transformers": [FUNCTION],
        });
        let texts = [
            (MANIFEST, as_local_config(manifest)),
            (DEFINITIONS, resources.join(yaml::SEPARATOR)),
            (FUNCTION, as_local_config(&function_config)),
            ("kustomization.yaml", yaml::to_string(&component)),
        ];
        let files = texts.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect();
        // Opening the archive puts it through the checks that a pull makes.
        let bundle = Bundle::open(archive::pack(&files)?)?;
        Ok(checked.map(|()| bundle))
    }

    /// Unpacks an archive, and checks the name and version in its manifest.
    pub fn open(archive: Vec<u8>) -> Result<Bundle> {
        let files = archive::unpack(&archive)?;
        let bytes = files.get(MANIFEST).with_context(|| format!("this is not a package: it has no {MANIFEST}"))?;
        let source = SourceText::decode(MANIFEST, None, bytes.clone()).map_err(|reason| anyhow!(reason))?;
        let mut diagnostics = Diagnostics::default();
        let objects = manifest::load(&source, &mut diagnostics);
        let manifest = objects
            .iter()
            .find(|object| object.api_version() == API_VERSION)
            .with_context(|| format!("{MANIFEST} is of no version that this release knows"))?;
        let package = match parse_typed::<Envelope<kinds::Package>>(&manifest.value) {
            Ok(package) => package,
            Err(errors) => {
                diagnostics.add_problems(errors, manifest);
                return Err(diagnostics.into());
            }
        };
        let spec = package.spec.with_context(|| format!("{MANIFEST} has no `spec.version`"))?;
        ensure!(names::is_dns_label(manifest.name()), "the package's name must be lower-case letters, digits and `-`");
        let version = Version::parse(&spec.version)
            .map_err(|error| anyhow!("`{}` is not a semantic version such as 1.4.0: {error}", spec.version))?;
        Ok(Bundle { name: manifest.name().to_owned(), version, description: spec.description, files, archive })
    }

    /// Compiles the package's definitions.
    pub fn load(&self) -> Result<Project> {
        let bytes = self.files.get(DEFINITIONS).with_context(|| format!("the package has no {DEFINITIONS}"))?;
        let source = SourceText::decode(DEFINITIONS, None, bytes.clone()).map_err(|reason| anyhow!(reason))?;
        let mut diagnostics = Diagnostics::default();
        let project = project::of_objects(manifest::load(&source, &mut diagnostics), &Settings::default(), diagnostics);
        project.check_definitions()?;
        Ok(project)
    }

    /// Returns the package as a registry stores it.
    pub fn artifact(&self) -> Artifact {
        let mut annotations = BTreeMap::new();
        annotations.insert("org.opencontainers.image.title".to_owned(), self.name.clone());
        annotations.insert("org.opencontainers.image.version".to_owned(), self.version.to_string());
        if let Some(description) = &self.description {
            annotations.insert("org.opencontainers.image.description".to_owned(), description.clone());
        }
        let config = literal!({"name": self.name, "version": self.version.to_string()});
        Artifact {
            config: (CONFIG_TYPE, config.to_string().into_bytes()),
            layer: (LAYER_TYPE, self.archive.clone()),
            annotations,
        }
    }
}

fn only_names_the_function(config: &Object) -> bool {
    config.value["spec"].entries().is_empty() && config.annotation(annotations::FUNCTION).is_some()
}

fn as_written(object: &Object) -> String {
    let mut text = String::new();
    object.write(Layout::Document, &mut text);
    text
}

fn as_local_config(object: &Object) -> String {
    let mut text = String::new();
    object.write_as_local_config(Layout::Document, &mut text);
    text
}

fn local_config_metadata(name: &str) -> Value {
    literal!({"name": name, "annotations": {annotations::LOCAL_CONFIG: "true"}})
}

fn default_function_config() -> Result<Object> {
    let source = SourceText::new(FUNCTION, include_str!("scaffold/expand.txt"));
    manifest::load(&source, &mut Diagnostics::default()).pop().context("the default function config does not load")
}
