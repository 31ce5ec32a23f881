//! Finds an object that a host has sent in the user's own files, so that an error can show its line.

use std::collections::HashMap;
use std::path::PathBuf;

use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::expand::{Files, file_of};
use crate::k8s::{Object, annotations};
use crate::lang::manifest;

/// Objects as they stand in their files, by kind and name. It serves messages only, and decides nothing.
#[derive(Default)]
pub struct SourceIndex(HashMap<(String, String), Vec<Object>>);

impl SourceIndex {
    pub fn of(objects: impl IntoIterator<Item = Object>) -> SourceIndex {
        let mut index = SourceIndex::default();
        for object in objects {
            index.0.entry((object.kind().to_owned(), object.name().to_owned())).or_default().push(object);
        }
        index
    }

    pub fn into_objects(self) -> impl Iterator<Item = Object> {
        self.0.into_values().flatten()
    }

    /// Returns what `object` was before a host renamed it or gave it a namespace, if only one source fits.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        if object.file().is_some() {
            return None;
        }
        let first_of = |key| object.annotation(key).and_then(|list| list.split(',').next());
        let name = first_of(annotations::PREVIOUS_NAMES).unwrap_or(object.name());
        let namespace = match first_of(annotations::PREVIOUS_NAMESPACES).unwrap_or(object.namespace()) {
            "" => "default",
            namespace => namespace,
        };
        let mut candidates: Vec<&Object> = self.0.get(&(object.kind().to_owned(), name.to_owned()))?.iter().collect();
        if candidates.len() > 1 {
            candidates.retain(|candidate| candidate.identity().key()[0] == namespace);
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
