//! Which program is calling, and where its objects are on disk.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use super::ResourceList;
use crate::build::file_of;
use crate::diagnostic::Diagnostics;
use crate::files;
use crate::object::{Object, annotations};
use crate::yaml;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Host {
    /// Also `kustomize fn run`, which likewise writes the output over the user's files.
    Kpt,
    Kustomize,
    None,
}

impl Host {
    /// A path on an item says nothing: kustomize invents one once any function has run.
    pub fn detect(list: &ResourceList) -> Host {
        let items_have = |key| list.items.iter().any(|item| item.annotation(key).is_some());
        let config_has = |key| list.function_config.iter().any(|config| config.annotation(key).is_some());
        // `kustomize fn run` makes up this config for a function that is named by a flag.
        let is_by_flag = list.function_config.as_ref().is_some_and(|config| config.name() == "function-input")
            && items_have(annotations::PATH);
        if items_have(annotations::KUSTOMIZE_ID) {
            Host::Kustomize
        } else if items_have(annotations::SEQUENCE_INDENT) || config_has(annotations::PATH) || is_by_flag {
            Host::Kpt
        } else if config_has(annotations::FUNCTION) {
            Host::Kustomize
        } else {
            Host::None
        }
    }
}

/// Where the host names an object's file and we can read it, errors get that file's lines.
pub fn point_at_files(diagnostics: &mut Diagnostics) {
    let mut cache: HashMap<PathBuf, Vec<Object>> = HashMap::new();
    diagnostics.relocate(|object| {
        let origin =
            || yaml::read_value(object.annotation(annotations::ORIGIN)?).ok()?["path"].as_str().map(PathBuf::from);
        let file = file_of(object).or_else(origin).filter(|file| object.file().is_none() && file.is_file())?;
        let shown = std::env::current_dir()
            .ok()
            .and_then(|here| file.strip_prefix(here).ok().map(Path::to_owned))
            .unwrap_or(file);
        let objects = cache.entry(shown).or_insert_with_key(|file| files::load(file, &mut Diagnostics::default()));
        same_object(objects, object)
    });
}

/// The one of `candidates` that `object` was before a host renamed it or gave it a namespace.
pub fn same_object(candidates: &[Object], object: &Object) -> Option<Object> {
    let mut origins = origins(candidates, object);
    origins.pop().filter(|_| origins.is_empty()).cloned()
}

/// All of `candidates` that it may have been.
pub fn origins<'a>(candidates: &'a [Object], object: &Object) -> Vec<&'a Object> {
    let first = |key| object.annotation(key).and_then(|list| list.split(',').next());
    let name = first("internal.config.kubernetes.io/previousNames").unwrap_or(object.name());
    let namespace = first("internal.config.kubernetes.io/previousNamespaces")
        .unwrap_or(object.value["metadata"]["namespace"].text());
    let mut named: Vec<&Object> =
        candidates.iter().filter(|other| other.kind() == object.kind() && other.name() == name).collect();
    if named.len() > 1 {
        named.retain(|other| other.identity().key()[0] == if namespace.is_empty() { "default" } else { namespace });
    }
    named
}
