//! Gives each route its own copy of a file that cannot serve them all.
//!
//! The kustomizations on the way to the file are copied too, and list the copy in its place. The outermost one is
//! rewritten where it is. If another build uses it, it is copied as well, and the Flux Kustomization is redirected.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::build::Build;
use super::graph::Graph;
use super::uses::{Conflict, Use};
use crate::app::io::tree::Entry;
use crate::app::project::file::{File, Files, below};
use crate::app::project::kustomization::Listed;
use crate::data::value::{FieldPath, Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostic;
use crate::host::flux::{folder_of, prefix_of, relative};

/// This folder is in the path of the Flux Kustomization, so that a source which has that path has the copies too.
const ROUTES_FOLDER: &str = "krm-expand.routes";
const NOTE: &str = "# krm-expand wrote this file, so that this route gets its own children.";

#[derive(Default)]
pub struct Copies {
    /// The files to write, by their paths in the repository.
    pub files: Files,
    /// For each node whose Flux Kustomization must be redirected, the fields of its `spec` that change.
    pub redirects: BTreeMap<usize, Value>,
}

pub fn copies(graph: &Graph, uses: &[Use], conflicts: &HashMap<Arc<str>, Conflict>) -> Result<Copies, Diagnostic> {
    let mut by_node: BTreeMap<usize, Vec<&Use>> = BTreeMap::new();
    for this in uses.iter().filter(|this| conflicts.contains_key(&this.file.path)) {
        by_node.entry(this.node).or_default().push(this);
    }
    let folders = Folders::of(graph);
    let mut copies = Copies::default();
    let mut names: HashMap<String, usize> = HashMap::new();
    for (node, uses) in by_node {
        let build = &graph.nodes[node].build;
        let flux = &build.kustomization;
        let is_safe = |letter: char| letter.is_ascii_alphanumeric() || matches!(letter, '-' | '.');
        let mut name = format!("{}.{}", flux.namespace(), flux.name()).replace(|letter| !is_safe(letter), "_");
        let count = names.entry(name.clone()).or_default();
        *count += 1;
        if *count > 1 {
            name += &format!("_{count}");
        }

        let layers: BTreeSet<usize> = uses.iter().flat_map(|this| build.plan.chain(this.layer)).collect();
        let copies_flux_component = build.plan.layers[0].entries.iter().any(|entry| {
            build.is_added_by_flux(entry.field, entry.index)
                && matches!(entry.listed, Listed::Layer(layer) if layers.contains(&layer))
        });
        let base = format!("{}{ROUTES_FOLDER}/{name}", prefix_of(&build.folder));
        let top_in_repository = top_in_repository(build);
        let moves_top = copies_flux_component || folders.is_shared(&top_in_repository);
        let contents = uses.iter().map(|this| ((this.layer, this.entry), *this)).collect();
        let route = Route { build, base, top_in_repository, layers, moves_top, contents };
        let components = route.write(&mut copies.files)?;
        if moves_top {
            let mut spec = literal!({"path": format!("./{}", route.folder(0))});
            if flux.spec().get("components").is_some() {
                spec.make_map().insert("components", components);
            }
            copies.redirects.insert(node, spec);
        }
    }
    Ok(copies)
}

/// How the builds of a graph use the folders of the repository.
struct Folders {
    counts: HashMap<String, usize>,
    /// The tops that have no kustomization file, and so take in whatever is below them.
    plain_tops: BTreeSet<String>,
}

impl Folders {
    fn of(graph: &Graph) -> Folders {
        let (mut counts, mut plain_tops) = (HashMap::new(), BTreeSet::new());
        for build in graph.builds() {
            for layer in &build.plan.layers {
                let folder = match &layer.file {
                    Some(input) => folder_of(&input.file.path).to_owned(),
                    None => top_in_repository(build),
                };
                if layer.file.is_none() {
                    plain_tops.insert(folder.clone());
                }
                *counts.entry(folder).or_default() += 1;
            }
        }
        Folders { counts, plain_tops }
    }

    /// Whether another build would notice a change to the kustomization of a top.
    fn is_shared(&self, top: &str) -> bool {
        let mut above = top.match_indices('/').map(|(end, _)| &top[..end]).chain([""]).filter(|above| *above != top);
        self.counts.get(top).is_some_and(|count| *count > 1) || above.any(|above| self.plain_tops.contains(above))
    }
}

/// An ArtifactGenerator may have moved the top. If this guess is wrong, the tree fails when it is read again.
fn top_in_repository(build: &Build) -> String {
    let prefix = prefix_of(&build.folder);
    let mut files = below(&build.view.files, &build.folder);
    let folder = files.find_map(|(path, file)| file.path.strip_suffix(&path[prefix.len()..]));
    folder.map_or(build.folder.clone(), |folder| folder.trim_end_matches('/').to_owned())
}

/// The copies of one build. All paths are those of its Flux source.
struct Route<'a> {
    build: &'a Build,
    base: String,
    top_in_repository: String,
    /// The layers that lead to a copied file.
    layers: BTreeSet<usize>,
    moves_top: bool,
    contents: HashMap<(usize, usize), &'a Use>,
}

impl Route<'_> {
    /// Each layer has a tree of its own, in which its patches and generators find their files at the usual paths.
    fn copy_of(&self, layer: usize, path: &str) -> String {
        format!("{}/{layer}/{path}", self.base).trim_end_matches('/').to_owned()
    }

    fn folder(&self, layer: usize) -> String {
        let folder = &self.build.plan.layers[layer].folder;
        let is_moved = self.layers.contains(&layer) && (layer != 0 || self.moves_top);
        if is_moved { self.copy_of(layer, folder) } else { folder.clone() }
    }

    /// `path` is below the top.
    fn add(&self, files: &mut Files, path: &str, content: Arc<Vec<u8>>) {
        let path = format!("{}{}", prefix_of(&self.top_in_repository), &path[prefix_of(&self.build.folder).len()..]);
        let mut entry = Entry::new(crate::app::io::tree::Mode::File, content);
        entry.is_private = self.build.files().any(|file| file.entry.is_private);
        files.insert(path.clone(), File::new(&path, entry));
    }

    fn add_kustomization(&self, files: &mut Files, path: &str, fields: &Value) {
        self.add(files, path, Arc::new(format!("{NOTE}\n{}", yaml::to_string(fields)).into_bytes()));
    }

    /// Returns the entries that the Flux Kustomization's `components` must have.
    fn write(&self, files: &mut Files) -> Result<Vec<Value>, Diagnostic> {
        // This keeps Flux from listing the copies when it builds a plain folder around them.
        let fence = format!("{}/kustomization.yaml", folder_of(&self.base));
        self.add_kustomization(files, &fence, &literal!({"resources": []}));

        let mut flux_components = Vec::new();
        for &number in &self.layers {
            let layer = &self.build.plan.layers[number];
            let folder = self.folder(number);
            let mut fields = if number == 0 { self.build.own_fields.clone() } else { layer.fields.clone() };
            for (position, entry) in layer.entries.iter().enumerate() {
                let path = match (&entry.listed, self.contents.get(&(number, position))) {
                    (Listed::File(input, _), Some(this)) => {
                        let copy = self.copy_of(number, &input.path);
                        self.add(files, &copy, this.content.as_ref().map_or(input.file.content(), Ok)?.clone());
                        copy
                    }
                    (Listed::File(input, _), None) => input.path.clone(),
                    (Listed::Layer(inner), _) => self.folder(*inner),
                    (Listed::Remote, _) => String::new(),
                };
                let item = match entry.listed {
                    Listed::Remote => layer.fields[entry.field].items()[entry.index].clone(),
                    Listed::File(..) | Listed::Layer(_) => relative(&folder, &path).into(),
                };
                match fields.at_mut(&FieldPath::of(&[entry.field]).index(entry.index)) {
                    Some(own) => *own = item,
                    None => flux_components.push(item),
                }
            }
            let mut path = format!("{}kustomization.yaml", prefix_of(&folder));
            if folder != layer.folder {
                for input in &layer.inputs {
                    self.add(files, &self.copy_of(number, &input.path), input.file.content()?.clone());
                }
            } else if let Some(own) = &layer.file {
                path = own.path.clone();
            }
            self.add_kustomization(files, &path, &fields);
        }
        Ok(flux_components)
    }
}
