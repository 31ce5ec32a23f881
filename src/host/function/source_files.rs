//! Finds an object that a host has sent in the user's own files, so that an error can show its line.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::expand::{Files, file_of};
use crate::k8s::{Object, annotations};
use crate::lang::manifest;

/// Objects as they stand in their files. It serves messages only, and decides nothing.
#[derive(Default)]
pub struct SourceIndex {
    /// The key is the kind and the name that are written.
    written: HashMap<(String, String), Vec<Object>>,
    /// The key is the kind, and a namespace and a name that kustomize gives the object.
    renamed: HashMap<[String; 3], Vec<Object>>,
}

/// What kustomize does to an object's identity. An empty part changes nothing.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Rename {
    pub namespace: String,
    pub prefix: String,
    pub suffix: String,
}

impl SourceIndex {
    pub fn of(objects: impl IntoIterator<Item = Object>) -> SourceIndex {
        let mut index = SourceIndex::default();
        for object in objects {
            index.written.entry((object.kind().to_owned(), object.name().to_owned())).or_default().push(object);
        }
        index
    }

    pub fn add_rename(&mut self, object: &Object, rename: &Rename) {
        let namespace = if rename.namespace.is_empty() { object.namespace() } else { &rename.namespace };
        let name = format!("{}{}{}", rename.prefix, object.name(), rename.suffix);
        let sources = self.renamed.entry([object.kind().to_owned(), namespace.to_owned(), name]).or_default();
        if !sources.iter().any(|source| source.file() == object.file()) {
            sources.push(object.clone());
        }
    }

    /// Returns what `object` was before a host renamed it or gave it a namespace, if only one source fits.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        if object.file().is_some() {
            return None;
        }
        let key = [object.kind(), object.namespace(), object.name()].map(str::to_owned);
        if let Some([only]) = self.renamed.get(&key).map(Vec::as_slice) {
            return Some(only.clone());
        }

        let first_of = |key| object.annotation(key).and_then(|list| list.split(',').next());
        let name = first_of(annotations::PREVIOUS_NAMES).unwrap_or(object.name());
        let namespace = match first_of(annotations::PREVIOUS_NAMESPACES).unwrap_or(object.namespace()) {
            "" => "default",
            namespace => namespace,
        };
        let namesakes = self.written.get(&(object.kind().to_owned(), name.to_owned()))?;
        let mut candidates: Vec<&Object> = namesakes.iter().collect();
        if candidates.len() > 1 {
            candidates.retain(|candidate| candidate.identity().key()[0] == namespace);
        }
        if candidates.len() > 1 {
            candidates.retain(|candidate| candidate.value["spec"] == object.value["spec"]);
        }
        match candidates[..] {
            [only] => Some(only.clone()),
            _ => None,
        }
    }
}

/// Where the host names an object's file and we can read it, errors get that file's lines.
pub fn point_at_files(diagnostics: &mut Diagnostics, files: &dyn Files) {
    let mut indexes: HashMap<PathBuf, SourceIndex> = HashMap::new();
    diagnostics.relocate(|object| {
        let file = file_of(object).or_else(|| file_in_origin_annotation(object))?;
        let index = indexes.entry(file).or_insert_with_key(|file| match files.read(&files.shorten(file)) {
            Some(Ok(source)) => SourceIndex::of(manifest::load(&source, &mut Diagnostics::default())),
            Some(Err(_)) | None => SourceIndex::default(),
        });
        index.source_of(object)
    });
}

fn file_in_origin_annotation(object: &Object) -> Option<PathBuf> {
    let origin = yaml::read_value(object.annotation(annotations::ORIGIN)?).ok()?;
    origin["path"].as_str().map(PathBuf::from)
}
