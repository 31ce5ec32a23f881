//! A built package: the files that are pushed, and that `pull` vendors as they are.
//!
//! They form a kustomize Component. Definitions are marked as local configuration and modules sit
//! in a ConfigMap, so that kpt and containers can use the same files.

use std::path::Path;

use anyhow::{Context, Result, anyhow, ensure};
use semver::Version;

use super::MANIFEST;
use crate::api::config;
use crate::api::kinds;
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
use crate::k8s::{API_VERSION, GROUP, Object, annotations, names};
use crate::lang::manifest;
use crate::lang::validate::{Envelope, parse_typed};
use crate::report::modules::modules;

/// The `v1` in both is the version of the package format.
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
    pub fn build(folder: &Path) -> Result<Checked<Bundle>> {
        ensure!(folder.join(MANIFEST).is_file(), "{} has no {MANIFEST}; `krm-expand init` shows one", folder.display());
        let mut diagnostics = Diagnostics::default();
        let objects = files::load_all(&[folder.to_owned()], Purpose::Definitions, &mut diagnostics).objects;
        let project = project::of_objects(objects, &Settings::default(), diagnostics);
        let checked = project.check_definitions()?;
        let definitions = project.definitions();
        ensure!(!definitions.is_empty(), "{} holds no definition", folder.display());
        let manifest = project
            .plain()
            .objects()
            .find(|object| object.is(GROUP, kinds::PACKAGE) && object.file() == Some(&folder.join(MANIFEST)))
            .with_context(|| format!("{MANIFEST} holds no Package"))?;
        let (mut function, mut resources) = (default_function()?, Vec::new());
        for object in
            project.plain().objects().filter(|object| !object.is(GROUP, kinds::PACKAGE) && !Modules::is_module(object))
        {
            if object.is(GROUP, config::KIND) {
                let is_bare =
                    object.value["spec"].entries().is_empty() && object.annotation(annotations::FUNCTION).is_some();
                ensure!(
                    is_bare,
                    "{} has settings, which belong to those who use the package; put values for tests in tests/",
                    object.identity()
                );
                function = object.clone();
            } else {
                ensure!(
                    is_definition(object) || object.kind() == "CustomResourceDefinition",
                    "{} is neither a definition nor a CRD; move it, or list it in .krmignore",
                    object.identity()
                );
                resources.push(document(object, is_definition(object)));
            }
        }
        resources.extend(modules(manifest.name(), &definitions)?.map(|modules| yaml::to_string(&modules)));
        let component = literal!({
            "apiVersion": "kustomize.config.k8s.io/v1alpha1", "kind": "Component", "metadata": local(manifest.name()),
            "resources": [DEFINITIONS], "transformers": [FUNCTION],
        });
        let texts = [
            (MANIFEST, document(manifest, true)),
            (DEFINITIONS, resources.join(yaml::SEPARATOR)),
            (FUNCTION, document(&function, true)),
            ("kustomization.yaml", yaml::to_string(&component)),
        ];
        let files = texts.into_iter().map(|(name, text)| (name.to_owned(), text.into_bytes())).collect();
        let bundle = Bundle::open(archive::pack(&files)?)?;
        Ok(checked.map(|()| bundle))
    }

    pub fn open(archive: Vec<u8>) -> Result<Bundle> {
        let files = archive::unpack(&archive)?;
        let text = files.get(MANIFEST).with_context(|| format!("this is not a package: it has no {MANIFEST}"))?;
        let mut diagnostics = Diagnostics::default();
        let objects = manifest::load(
            &SourceText::decode(MANIFEST, None, text.clone()).map_err(|reason| anyhow!(reason))?,
            &mut diagnostics,
        );
        let manifest = objects
            .iter()
            .find(|object| object.api_version() == API_VERSION)
            .with_context(|| format!("{MANIFEST} is of no version that this release knows"))?;
        let parsed = parse_typed::<Envelope<kinds::Package>>(&manifest.value)
            .map_err(|problems| diagnostics.add_problems(problems, manifest));
        let spec =
            parsed.map_err(|()| diagnostics)?.spec.with_context(|| format!("{MANIFEST} has no `spec.version`"))?;
        ensure!(names::is_dns_label(manifest.name()), "the package's name must be lower-case letters, digits and `-`");
        let version = Version::parse(&spec.version)
            .map_err(|error| anyhow!("`{}` is not a semantic version such as 1.4.0: {error}", spec.version))?;
        Ok(Bundle { name: manifest.name().to_owned(), version, description: spec.description, files, archive })
    }

    pub fn artifact(&self) -> Artifact {
        let notes = [
            ("title", Some(self.name.clone())),
            ("version", Some(self.version.to_string())),
            ("description", self.description.clone()),
        ];
        Artifact {
            config: (
                CONFIG_TYPE,
                literal!({"name": self.name, "version": self.version.to_string()}).to_string().into_bytes(),
            ),
            layer: (LAYER_TYPE, self.archive.clone()),
            annotations: notes
                .into_iter()
                .filter_map(|(key, value)| Some((format!("org.opencontainers.image.{key}"), value?)))
                .collect(),
        }
    }
}

fn document(object: &Object, is_local: bool) -> String {
    let mut text = String::new();
    if is_local {
        object.write_as_local_config(Layout::Document, &mut text)
    } else {
        object.write(Layout::Document, &mut text)
    }
    text
}

fn local(name: &str) -> Value {
    literal!({"name": name, "annotations": {annotations::LOCAL_CONFIG: "true"}})
}

fn default_function() -> Result<Object> {
    let source = SourceText::new(FUNCTION, include_str!("scaffold/expand.txt"));
    manifest::load(&source, &mut Diagnostics::default()).pop().context("the default function config does not load")
}
