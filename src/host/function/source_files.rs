//! Finds an object that a host has sent in the user's own files, so that an error can show its line.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml;
use crate::diagnostic::{Diagnostics, Site};
use crate::expand::{Files, file_of};
use crate::k8s::{Object, annotations, same_field_in};
use crate::lang::manifest;

/// Objects as they stand in their files. It serves messages only, and decides nothing.
#[derive(Default)]
pub struct SourceIndex {
    /// The key is the kind and the name that are written.
    written: HashMap<(String, String), Vec<Object>>,
    /// The key is the kind, and a namespace and a name that kustomize gives the object.
    renamed: HashMap<[String; 3], Vec<Object>>,
    pub steps: Option<Arc<dyn Steps>>,
    /// The place of last resort, as for an object of a remote base.
    pub build: Option<Site>,
}

/// The patches, generators and other steps of a build.
pub trait Steps: Send + Sync {
    /// Returns the step that has set a field of an object that is `built`. `source` is that object as it is written, or
    /// its parent. A generated object has none.
    fn site_of(&self, source: Option<&Object>, built: &Value, field: &FieldPath) -> Option<Site>;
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
        self.add_alias(object, namespace, name);
    }

    /// Lets a written object be found by another namespace and name.
    pub fn add_alias(&mut self, object: &Object, namespace: &str, name: String) {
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

    /// Returns the parent that a child names in its annotation.
    pub fn parent_of(&self, child: &Object) -> Option<Object> {
        let (kind, _, name) = annotations::parent_of(&child.value)?;
        let metadata = literal!({"name": name, "namespace": child.namespace()});
        self.source_of(&Object::made(literal!({"kind": kind, "metadata": metadata})))
    }

    /// Returns the name of the file that has the parent of an object, the object itself, or its generator.
    pub fn file_of(&self, built: &Value) -> Option<String> {
        let built = Object::made(built.clone());
        match self.parent_of(&built).or_else(|| self.source_of(&built)) {
            Some(source) => Some(source.written?.source.name.clone()),
            None => self.site_of(&built, &FieldPath::root(), false)?.locate().file,
        }
    }

    /// Moves each site from an object that was built to the line that is to blame.
    pub fn relocate_all(&self, diagnostics: &mut Diagnostics) {
        diagnostics.move_sites(|site| self.relocate(site));
    }

    pub fn relocate(&self, site: &mut Site) {
        match site {
            Site::Field { object, field, in_key } if self.steps.is_some() && object.file().is_none() => {
                if let Some(found) = self.site_of(object, field, *in_key) {
                    *site = found;
                }
            }
            _ => site.relocate(&mut |object| self.source_of(object)),
        }
    }

    /// Returns the line that has given a field its value, or else the nearest that is known.
    fn site_of(&self, built: &Object, field: &FieldPath, in_key: bool) -> Option<Site> {
        let source = self.source_of(built);
        let mut in_source = None;
        if let Some(source) = &source
            && let Some(path) = same_field_in(&source.value, &built.value, field)
        {
            let written = source.value.at(&path);
            let site = Site::Field { object: source.clone(), field: path, in_key };
            if field.is_root() || is_as_written(written, built.value.at(field)) {
                return Some(site);
            }
            in_source = written.map(|_| site);
        }

        let author = source.or_else(|| self.parent_of(built));
        let step_at = |field: &FieldPath| self.steps.as_ref()?.site_of(author.as_ref(), &built.value, field);
        let mut nearest = field.clone();
        let mut step = step_at(&nearest);
        while step.is_none() && built.value.at(&nearest).is_none() && nearest.pop().is_some() {
            step = step_at(&nearest);
        }
        if let Some(Site::Field { in_key: at_key, .. }) = &mut step {
            *at_key = in_key;
        }
        step.or(in_source).or_else(|| author.as_ref().map(Site::name_of)).or_else(|| self.build.clone())
    }
}

/// Whether a value is the one that was written, but for the variables that postBuild has filled in.
pub fn is_as_written(written: Option<&Value>, built: Option<&Value>) -> bool {
    written == built || written.is_some_and(|written| written.text().contains("${"))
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
