//! Reads a kustomization straight from the disk, where kustomize will read it too.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::Path;
use std::sync::Arc;

use super::fields::{self, Strictness};
use super::plan::Plan;
use super::reader::{self, FileTree, Top};
use crate::app::io::files;
use crate::app::io::tree::{Entry, Mode};
use crate::app::project::file::File;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::Site;
use crate::k8s::Object;

/// What cannot be read is left for kustomize to report.
pub fn read_from_disk(directory: &Path) -> Plan {
    let (disk, folder) = (Disk::default(), directory.to_string_lossy());
    let file = reader::kustomization_files(&disk, &folder).into_iter().next();
    let Some(Ok((top, _))) = file.as_ref().map(|input| fields::read(&input.file, Strictness::Kustomize)) else {
        return Plan { hidden_parts: vec![format!("the kustomization in {folder}")], ..Plan::default() };
    };
    let site_of = |field: &FieldPath| Some(Site::field(&top, field.clone()));
    reader::read(&disk, Top { folder: &folder, file, fields: top.value.clone(), site_of: &site_of, title: &folder })
}

/// Returns `None` if the folder has no kustomization file, and null if that file cannot be read.
pub fn read_fields(directory: &Path) -> Option<Value> {
    let path = files::kustomization_file(directory)?;
    let file = File::new(&path.to_string_lossy(), Entry::on_disk(Mode::File, path.clone()));
    Some(fields::read(&file, Strictness::Kustomize).map_or(Value::Null, |(Object { value, .. }, _)| value))
}

/// A Component cannot be built alone, so it counts as a plain folder.
pub fn is_buildable(directory: &Path) -> bool {
    read_fields(directory).is_some_and(|kustomization| kustomization["kind"].text() != "Component")
}

/// It keeps each file that it has been asked for, so that a base which is used twice is parsed once.
#[derive(Default)]
struct Disk(RefCell<HashMap<String, Arc<File>>>);

impl FileTree for Disk {
    fn file(&self, path: &str) -> Option<Arc<File>> {
        if !Path::new(path).is_file() {
            return None;
        }
        let open = || File::new(path, Entry::on_disk(Mode::File, path.into()));
        Some(self.0.borrow_mut().entry(path.to_owned()).or_insert_with(open).clone())
    }

    fn is_folder(&self, path: &str) -> bool {
        Path::new(path).is_dir()
    }

    /// Removes each `..` with the part before it, unless a symbolic link would make that another folder.
    fn resolve(&self, folder: &str, entry: &str) -> Option<String> {
        let path = Path::new(folder).join(entry);
        let tidied = files::tidy(&path);
        let is_same = !entry.contains("..") && !tidied.as_os_str().is_empty()
            || tidied.canonicalize().ok() == path.canonicalize().ok();
        Some(if is_same { tidied } else { path }.to_string_lossy().into_owned())
    }

    fn real_path(&self, folder: &str) -> String {
        Path::new(folder).canonicalize().map_or_else(|_| folder.to_owned(), |path| path.to_string_lossy().into_owned())
    }

    fn why_missing(&self, path: &str) -> (String, Option<String>) {
        (format!("{path} does not exist"), None)
    }
}
