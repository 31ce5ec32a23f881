//! Works out the namespaces and names that kustomize gives an object, so that an error can be traced to its file.

use std::collections::{BTreeSet, HashMap};
use std::path::{Path, PathBuf};

use super::scan::field;
use crate::data::value::Value;
use crate::host::function::{Rename, SourceIndex};
use crate::k8s::Object;

/// The kustomizations of one build, by the real paths of their folders.
#[derive(Default)]
pub struct Renames(HashMap<PathBuf, Folder>);

#[derive(Default)]
struct Folder {
    rename: Rename,
    objects: Vec<Object>,
    included_by: BTreeSet<PathBuf>,
}

impl Renames {
    fn folder(&mut self, path: &Path) -> &mut Folder {
        self.0.entry(real_path(path)).or_default()
    }

    pub fn add_folder(&mut self, path: &Path, kustomization: &Value) {
        let text = |name| field(kustomization, name).text().to_owned();
        self.folder(path).rename =
            Rename { namespace: text("namespace"), prefix: text("namePrefix"), suffix: text("nameSuffix") };
    }

    pub fn add_inclusion(&mut self, outer: &Path, inner: &Path) {
        self.folder(inner).included_by.insert(real_path(outer));
    }

    pub fn add_objects(&mut self, path: &Path, objects: &[Object]) {
        self.folder(path).objects.extend_from_slice(objects);
    }

    pub fn add_to(&self, index: &mut SourceIndex) {
        for (path, folder) in self.0.iter().filter(|(_, folder)| !folder.objects.is_empty()) {
            let mut stages = BTreeSet::new();
            self.follow(path, &Rename::default(), &mut Vec::new(), &mut stages);
            for rename in &stages {
                for object in &folder.objects {
                    index.add_rename(object, rename);
                }
            }
        }
    }

    /// Adds the whole rename after each kustomization, from the one at `path` outwards. `route` ends a cycle.
    fn follow<'a>(&'a self, path: &'a Path, inner: &Rename, route: &mut Vec<&'a Path>, stages: &mut BTreeSet<Rename>) {
        let Some(folder) = self.0.get(path).filter(|_| !route.contains(&path)) else { return };
        let Rename { namespace, prefix, suffix } = &folder.rename;
        let whole = Rename {
            namespace: if namespace.is_empty() { inner.namespace.clone() } else { namespace.clone() },
            prefix: format!("{prefix}{}", inner.prefix),
            suffix: format!("{}{suffix}", inner.suffix),
        };
        route.push(path);
        for outer in &folder.included_by {
            self.follow(outer, &whole, route, stages);
        }
        route.pop();
        stages.insert(whole);
    }
}

fn real_path(path: &Path) -> PathBuf {
    path.canonicalize().unwrap_or_else(|_| path.to_owned())
}
