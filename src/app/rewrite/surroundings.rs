//! What the kustomizations of a repository do with each file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Component, Path, PathBuf};

use anyhow::Result;

use crate::app::io::{files, git};
use crate::app::project::flux::Repository;
use crate::app::project::kustomization::{Action, Body, Listed, Step, read_from_disk};
use crate::data::value::{FieldPath, Value};
use crate::host::flux::is_flux_kustomization;

/// Each path in here is a real one.
#[derive(Default)]
pub struct Surroundings {
    /// The kustomization files that list each file among their resources.
    listed_by: HashMap<PathBuf, BTreeSet<PathBuf>>,
    /// The position of each such file in its list.
    positions: HashMap<PathBuf, usize>,
    /// The files that are read as patches, by generators, and the like.
    inputs: HashSet<PathBuf>,
    /// The folders whose builds hold each file.
    built_in: HashMap<PathBuf, Vec<PathBuf>>,
    /// The files of which kustomize may give an object another namespace than it is written with.
    moved: HashSet<PathBuf>,
    targets: Vec<FluxTarget>,
    /// A patch or a replacement may set the `targetNamespace` or the `path` of a Flux Kustomization.
    has_patched_targets: bool,
}

/// A Flux Kustomization that sets a namespace.
struct FluxTarget {
    /// Its path, up to the first variable. The root of its source may be any folder of the repository.
    path: PathBuf,
    namespace: String,
}

pub fn real(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().canonicalize().unwrap_or_else(|_| path.as_ref().to_owned())
}

impl Surroundings {
    /// Reads the git repository that holds `path`, or else the folder that does.
    pub fn of(path: &Path) -> Result<Surroundings> {
        let top = real(git::top_of(path).unwrap_or_else(|_| git::folder_of(path).to_owned()));
        let mut surroundings = Surroundings::default();
        for (path, file) in &Repository::scan(&top, None)?.files {
            let path = top.join(path);
            if files::is_kustomization_file(&path) {
                surroundings.add_kustomization(&real(path));
            } else if files::has_manifest_extension(&path) {
                for object in file.manifest().objects.iter().filter(|object| is_flux_kustomization(&object.value)) {
                    surroundings.add_flux_kustomization(&object.value["spec"]);
                }
            }
        }
        Ok(surroundings)
    }

    fn add_kustomization(&mut self, kustomization: &Path) {
        let folder = git::folder_of(kustomization);
        let plan = read_from_disk(folder);
        let Some(top) = plan.layers.first() else { return };
        self.inputs.extend(top.inputs.iter().map(|input| real(&input.path)));
        for entry in &top.entries {
            if let Listed::File(input, _) = &entry.listed {
                self.listed_by.entry(real(&input.path)).or_default().insert(kustomization.to_owned());
                self.positions.insert(real(&input.path), entry.index);
            }
        }
        for (input, positions) in plan.listed_files() {
            self.built_in.entry(real(&input.path)).or_default().push(folder.to_owned());
            for position in positions.clone() {
                let object = &plan.resources[position].object;
                if !object.namespace().is_empty() && plan.route(position, &object.value).may_leave(object.namespace()) {
                    self.moved.insert(real(&input.path));
                }
            }
        }
        self.has_patched_targets |= plan.steps.iter().any(may_patch_target);
    }

    fn add_flux_kustomization(&mut self, spec: &Value) {
        for patch in spec["patches"].items() {
            self.has_patched_targets |= Body::inline(patch["patch"].text()).written_fields().iter().any(is_target);
        }
        let namespace = spec["targetNamespace"].text();
        if namespace.is_empty() {
            return;
        }
        let names = Path::new(spec["path"].text()).components().filter(|part| matches!(part, Component::Normal(_)));
        let path = names.take_while(|name| !name.as_os_str().to_string_lossy().contains('$')).collect();
        self.targets.push(FluxTarget { path, namespace: namespace.to_owned() });
    }

    pub fn listing(&self, file: &Path) -> BTreeSet<PathBuf> {
        self.listed_by.get(&real(file)).cloned().unwrap_or_default()
    }

    pub fn position(&self, file: &Path) -> Option<usize> {
        self.positions.get(&real(file)).copied()
    }

    pub fn is_input(&self, file: &Path) -> bool {
        self.inputs.contains(&real(file))
    }

    /// Whether an object of this file may end up in another namespace than the one that it is written with.
    pub fn moves(&self, file: &Path, written: &str) -> bool {
        let file = real(file);
        if self.has_patched_targets || self.moved.contains(&file) {
            return true;
        }
        let builds = self.built_in.get(&file).into_iter().flatten();
        let folders: HashSet<&Path> = builds.chain([&file]).flat_map(|path| path.ancestors()).collect();
        let mut others = self.targets.iter().filter(|target| target.namespace != written);
        others.any(|target| folders.iter().any(|folder| folder.ends_with(&target.path)))
    }
}

fn may_patch_target(step: &Step) -> bool {
    match &step.action {
        Action::Patch(patch) => patch.body.written_fields().iter().any(is_target),
        Action::Replacement(replacement) => replacement.targets.iter().flat_map(|(_, fields)| fields).any(is_target),
        _ => false,
    }
}

fn is_target(field: &FieldPath) -> bool {
    *field == FieldPath::of(&["spec", "targetNamespace"]) || *field == FieldPath::of(&["spec", "path"])
}
