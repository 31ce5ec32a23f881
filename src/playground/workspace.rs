//! The files in the playground's editors, which stand in for a folder on disk.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::data::value::Value;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{Files, HostPolicy, Inputs, NoFiles, Session, Settings};
use crate::host::render::{Project, Unit};
use crate::k8s::Object;
use crate::lang::manifest;

#[derive(Default)]
pub struct Workspace {
    files: Vec<Arc<SourceText>>,
    errors: Diagnostics,
}

impl Workspace {
    /// Reads a JSON list in which each file has a `name` and a `text`.
    pub fn read(json: &str) -> Workspace {
        let mut workspace = Workspace::default();
        let files: Value = serde_json::from_str(json).unwrap_or_else(|error| {
            workspace.errors.push(Diagnostic::error(format!("cannot read the files: {error}")));
            Value::Null
        });
        for file in files.items() {
            let name = file["name"].text();
            match SourceText::decode(
                name,
                Some(crate::data::yaml::Location { path: name.into(), absolute_path: name.into() }),
                file["text"].text().into(),
            ) {
                Ok(source) => workspace.files.push(source),
                Err(reason) => workspace.errors.push(Diagnostic::error(format!("cannot read {name}: {reason}"))),
            }
        }
        workspace
    }

    pub fn yaml_files(&self) -> impl Iterator<Item = &Arc<SourceText>> {
        self.files.iter().filter(|file| file.name.ends_with(".yaml"))
    }

    pub fn into_project(self) -> Project {
        super::progress::forget_statements();
        let mut diagnostics = self.errors.clone();
        let mut objects = Vec::new();
        for file in self.yaml_files() {
            objects.extend(manifest::load(file, &mut diagnostics));
        }
        let inputs = Inputs { diagnostics, ..Inputs::new("the playground", HostPolicy::Files, objects) };
        Project::of(Unit::of(Session::prepare(inputs, &Settings::default(), &self), Vec::new()))
    }
}

/// Only Starlark modules are read in this way. Every YAML file is in the input already.
impl Files for Workspace {
    fn exists(&self, path: &Path) -> bool {
        NoFiles.exists(path)
    }

    fn read(&self, file: &Path) -> Option<Result<Arc<SourceText>, Diagnostic>> {
        self.files.iter().find(|source| source.path.as_deref() == Some(file)).cloned().map(Ok)
    }

    fn load_definitions(&self, paths: &[PathBuf], diagnostics: &mut Diagnostics) -> Vec<Object> {
        NoFiles.load_definitions(paths, diagnostics)
    }

    fn listed_by_kustomization(&self, directory: &Path) -> Vec<Object> {
        NoFiles.listed_by_kustomization(directory)
    }

    fn shorten(&self, path: &Path) -> PathBuf {
        path.to_owned()
    }
}
