//! What one Flux Kustomization builds, as far as its files tell without running kustomize.

mod fields;
mod patches;
mod reader;

use std::collections::BTreeSet;
use std::ops::Range;
use std::sync::Arc;

pub use reader::read;

use super::repository::{File, Files};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostics, Site};
use crate::host::flux::{FluxKustomization, Target};
use crate::k8s::Object;

pub struct Build {
    pub kustomization: FluxKustomization,
    /// The folder in the Flux source.
    pub folder: String,
    /// The kustomization that Flux writes into the folder before it builds.
    pub top: Value,
    /// The file that Flux makes it from, unless the folder has none.
    pub top_file: Option<Arc<File>>,
    /// Every other file that kustomize will read, by its path in the Flux source.
    pub inputs: Files,
    pub resources: Vec<Resource>,
    /// The kind and name of each object that a generator makes.
    pub generated: Vec<Value>,
    pub selections: Vec<Selection>,
    pub effect: Effect,
    /// The folders that are listed as a base or a Component.
    pub bases: BTreeSet<String>,
    pub has_remote_base: bool,
    /// The functions that the build names, which Flux cannot run.
    pub functions: Vec<Use<Site>>,
    /// The files that generators and patches read. Flux decrypts them before it builds.
    pub decryptable: Vec<Use<Arc<File>>>,
    /// The folders that name a function, and so give way to their output.
    pub replaced_folders: Vec<String>,
    /// The files that stand in for those folders, and the files that they were built from.
    pub replacements: Files,
    pub replaced_inputs: Files,
    pub diagnostics: Diagnostics,
}

impl Build {
    /// Returns every file of the repository that the build's output depends on.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.inputs.values().chain(self.replaced_inputs.values()).chain(&self.top_file)
    }
}

/// How much kustomize does to the objects of a build. Each level includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, PartialOrd, Eq, Ord)]
pub enum Effect {
    /// It only gathers the objects of the files.
    Gathers,
    /// It sets namespaces, images and replicas, adds objects, and changes what `selections` select.
    ChangesSelected,
    ChangesAnything,
}

/// The path of a file in the repository, and the position of an object in it.
pub type ObjectId = (Arc<str>, usize);

/// An object of a file, as one build includes it.
pub struct Resource {
    pub file: Arc<File>,
    /// The position among the objects of the file.
    pub index: usize,
    /// Each namespace that kustomize gives it, the innermost first.
    pub namespaces: Vec<String>,
    /// Its whole prefix and suffix after each kustomization that adds one, the innermost first.
    pub affixes: Vec<(String, String)>,
}

impl Resource {
    pub fn object(&self) -> &Object {
        &self.file.manifest().objects[self.index]
    }

    /// Returns the namespace that it ends up in, if kustomize sets one.
    pub fn namespace(&self) -> Option<&str> {
        self.namespaces.last().map(String::as_str)
    }

    /// Tells the object from every other in the repository.
    pub fn id(&self) -> ObjectId {
        (self.file.path.clone(), self.index)
    }

    pub fn is_selected_by(&self, target: &Target) -> bool {
        target.selects(&self.object().value, &self.affixes, &self.namespaces)
    }
}

/// The objects that a patch or a replacement is aimed at.
pub struct Selection {
    /// Either "patch" or "replacement".
    pub what: &'static str,
    pub target: Target,
    /// The resources that it can reach.
    pub resources: Range<usize>,
    pub site: Option<Site>,
    /// Is true if it is in the Flux Kustomization rather than in a file of the build.
    pub is_in_flux_spec: bool,
}

/// Something that a build uses.
pub struct Use<T> {
    pub used: T,
    /// The outermost folder with a kustomization file that leads to it. It is `None` if `spec.components` does.
    pub through: Option<String>,
}
