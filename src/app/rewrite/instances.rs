//! Reads the instances of `import` from their files, and puts a parent in the place of each.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};

use super::surroundings::{Surroundings, real};
use super::{Documents, Edits, listing};
use crate::app::io::files::{self, Purpose};
use crate::diagnostic::Diagnostics;
use crate::report::import::{Instance, Parent, why_unfit};

/// Where the objects of an instance are written.
pub struct Sources {
    files: Vec<Documents>,
    /// For each object of the instance, its file and its position there.
    places: Vec<(usize, usize)>,
    /// The kustomizations that list the files.
    listed_by: BTreeSet<PathBuf>,
    /// What stays as it is, each with the reason.
    pub left_alone: Vec<String>,
}

pub fn read_all(paths: &[PathBuf]) -> Result<(Vec<Instance>, Vec<Sources>)> {
    let surroundings = Surroundings::of(&paths[0])?;
    let mut seen = HashSet::new();
    let mut all = (Vec::new(), Vec::new());
    for path in paths {
        let (instance, sources) = read(&files::tidy(path), &surroundings)?;
        for file in &sources.files {
            ensure!(seen.insert(real(&file.path)), "{} is in two of the instances", file.path.display());
        }
        all.extend([(instance, sources)]);
    }
    Ok(all)
}

fn read(path: &Path, surroundings: &Surroundings) -> Result<(Instance, Sources)> {
    ensure!(path.exists(), "{} does not exist", path.display());
    let mut diagnostics = Diagnostics::default();
    let mut candidates = files::list(path, Purpose::Objects, &mut diagnostics).files;
    diagnostics.into_result(())?;
    candidates.retain(|file| !files::is_kustomization_file(file));
    candidates.sort_by_cached_key(|file| surroundings.position(file));

    // One parent can stand only for objects of one build, which is that of the folder's own kustomization if it has one.
    let own = files::kustomization_file(path).map(real);
    let builds: Vec<BTreeSet<PathBuf>> = candidates.iter().map(|file| surroundings.listing(file)).collect();
    let size_of = |build: &&BTreeSet<PathBuf>| {
        let is_own = own.as_ref().is_some_and(|own| build.contains(own));
        (is_own, !build.is_empty(), builds.iter().filter(|other| other == build).count())
    };
    let listed_by = builds.iter().rev().max_by_key(size_of).cloned().unwrap_or_default();

    let mut instance = Instance { title: path.display().to_string(), objects: Vec::new(), is_moved: false };
    let mut sources = Sources { files: Vec::new(), places: Vec::new(), listed_by, left_alone: Vec::new() };
    for (file, build) in candidates.iter().zip(&builds) {
        let file = files::tidy(file);
        let reason = if surroundings.is_input(&file) {
            "a generator or a patch reads it"
        } else if *build != sources.listed_by || own.is_some() && build.is_empty() {
            "it is not in the same build as the rest"
        } else if file.is_symlink() {
            "it is a link"
        } else {
            match Documents::read(&file) {
                Ok(documents) => {
                    sources.add(documents, &mut instance, surroundings);
                    continue;
                }
                Err(errors) if !build.is_empty() || file == path => return Err(errors.into()),
                Err(_) => "it is no file of Kubernetes objects",
            }
        };
        sources.left_alone.push(format!("{}, since {reason}", file.display()));
    }
    Ok((instance, sources))
}

impl Sources {
    fn add(&mut self, documents: Documents, instance: &mut Instance, surroundings: &Surroundings) {
        // SOPS signs all the values of a file together.
        let is_signed = documents.objects.iter().any(|(object, _)| object.value.get("sops").is_some());
        for (position, (object, _)) in documents.objects.iter().enumerate() {
            let reason = why_unfit(object).or(is_signed.then_some("its file is encrypted with SOPS"));
            let Some(original) = documents.original(position).filter(|_| reason.is_none()) else {
                let reason = reason.unwrap_or("it is an item of a List");
                self.left_alone.push(format!("{} in {}, since {reason}", object.identity(), documents.path.display()));
                continue;
            };
            instance.is_moved |=
                !object.namespace().is_empty() && surroundings.moves(&documents.path, object.namespace());
            instance.objects.push(original);
            self.places.push((self.files.len(), position));
        }
        self.files.push(documents);
    }

    /// Describes the objects that no parent stands for.
    pub fn misfits(&self, parent: Option<&Parent>) -> Vec<String> {
        let mut misfits = Vec::new();
        for (number, (file, position)) in self.places.iter().enumerate() {
            if parent.is_none_or(|parent| !parent.replaces.contains(&number)) {
                let (object, path) =
                    (self.files[*file].objects[*position].0.identity(), self.files[*file].path.display());
                misfits.push(format!("{object} in {path}, since the other instances have nothing like it"));
            }
        }
        misfits
    }

    pub fn lines_of(&self, parent: &Parent) -> usize {
        let places = parent.replaces.iter().map(|number| self.places[*number]);
        places.map(|(file, position)| self.files[file].lines_of(position)).sum()
    }

    /// The parent takes the place of its first object. If it empties several files, it gets one that is named after its kind.
    pub fn replace_by(&self, parent: &Parent, kind: &str, edits: &mut Edits) -> Result<()> {
        let mut replaced: BTreeMap<usize, BTreeMap<usize, &str>> = BTreeMap::new();
        for (file, position) in parent.replaces.iter().map(|number| self.places[*number]) {
            replaced.entry(file).or_default().insert(position, "");
        }
        let is_emptied = |file: &usize| replaced[file].len() == self.files[*file].objects.len();
        let emptied: Vec<usize> = replaced.keys().copied().filter(is_emptied).collect();
        let Some(&host) = emptied.first().or(replaced.keys().next()) else { return Ok(()) };
        replaced.entry(host).and_modify(|texts| texts.values_mut().take(1).for_each(|text| *text = &parent.text));

        let name = format!("{}.yaml", kind.to_lowercase());
        let new_path = self.files[host].path.with_file_name(&name);
        let is_json =
            new_path.extension() != self.files[host].path.extension() && self.files[host].text.starts_with('{');
        let in_one_folder = emptied.iter().all(|file| self.files[*file].path.with_file_name(&name) == new_path);
        let is_free = !new_path.exists() && !edits.0.contains_key(&new_path);
        let is_renamed = (emptied.len() > 1 || is_json && !emptied.is_empty()) && in_one_folder && is_free;
        let mut removed = Vec::new();
        for (file, texts) in &replaced {
            let Documents { path, .. } = &self.files[*file];
            let text = Some(self.files[*file].with(texts));
            if *file == host && is_renamed {
                edits.0.insert(new_path.clone(), text.clone());
            }
            let is_removed = emptied.contains(file) && (*file != host || is_renamed);
            removed.extend(is_removed.then(|| real(path)));
            edits.0.insert(path.clone(), text.filter(|_| !is_removed));
        }

        let here = real(".");
        for kustomization in self.listed_by.iter().filter(|_| !removed.is_empty()) {
            let path = kustomization.strip_prefix(&here).unwrap_or(kustomization);
            let text = match edits.0.get(path) {
                Some(Some(edited)) => edited.clone(),
                _ => files::read(path).map_err(Diagnostics::from)?.text.clone(),
            };
            let text = listing::edit(path, &text, &removed, is_renamed.then_some(&name))?;
            edits.0.insert(path.to_owned(), Some(text));
        }
        Ok(())
    }
}
