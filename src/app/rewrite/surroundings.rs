//! What the kustomizations of a repository do with each file.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use crate::app::io::{files, git};
use crate::app::project::kustomization::{Listed, read_from_disk};
use crate::diagnostic::Diagnostics;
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
    /// The namespaces that kustomize or Flux gives to the objects of a file, or to all those in a folder.
    namespaces: HashMap<PathBuf, BTreeSet<String>>,
}

pub fn real(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().canonicalize().unwrap_or_else(|_| path.as_ref().to_owned())
}

impl Surroundings {
    /// Reads the git repository that holds `path`, or else the folder that does.
    pub fn of(path: &Path) -> Surroundings {
        let folder = git::folder_of(path);
        let top = git::run(folder, &["rev-parse", "--show-toplevel"]).map_or_else(|_| real(folder), real);
        let all: Vec<PathBuf> = ignore::Walk::new(&top).flatten().map(|entry| entry.into_path()).collect();

        let mut surroundings = Surroundings::default();
        let mut targets: HashMap<PathBuf, BTreeSet<String>> = HashMap::new();
        for file in all.iter().filter(|file| files::has_manifest_extension(file) && file.is_file()) {
            for object in
                files::load(file, &mut Diagnostics::default()).iter().filter(|it| is_flux_kustomization(&it.value))
            {
                let spec = &object.value["spec"];
                let namespace = spec["targetNamespace"].as_str().map(str::to_owned);
                targets
                    .entry(real(top.join(spec["path"].text().trim_start_matches('/'))))
                    .or_default()
                    .extend(namespace);
            }
        }
        for file in all.iter().filter(|file| files::is_kustomization_file(file)) {
            let folder = git::folder_of(file);
            let of_flux = targets.iter().filter(|(path, _)| folder.starts_with(path)).flat_map(|(_, it)| it);
            surroundings.add(&real(file), of_flux.cloned().collect());
        }
        for (folder, namespaces) in targets {
            surroundings.namespaces.entry(folder).or_default().extend(namespaces);
        }
        surroundings
    }

    fn add(&mut self, kustomization: &Path, of_flux: BTreeSet<String>) {
        let plan = read_from_disk(git::folder_of(kustomization));
        let Some(top) = plan.layers.first() else { return };
        self.inputs.extend(top.inputs.iter().map(|input| real(&input.path)));
        for entry in &top.entries {
            if let Listed::File(input, _) = &entry.listed {
                self.listed_by.entry(real(&input.path)).or_default().insert(kustomization.to_owned());
                self.positions.insert(real(&input.path), entry.index);
            }
        }
        for (input, positions) in plan.listed_files() {
            let routes = positions.clone().map(|at| plan.route(at, &plan.resources[at].object.value));
            let given = routes.filter_map(|route| route.namespace.map(String::from)).chain(of_flux.iter().cloned());
            self.namespaces.entry(real(&input.path)).or_default().extend(given);
        }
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
        real(file).ancestors().filter_map(|path| self.namespaces.get(path)).flatten().any(|given| given != written)
    }
}
