//! What a change does to a cluster.

use std::collections::{HashMap, HashSet};
use std::sync::OnceLock;

use sha2::{Digest, Sha256};

use super::cluster::Cluster;
use crate::app::io::files::has_manifest_extension;
use crate::app::project::file::below;
use crate::data::encoding::sha256;
use crate::data::value::{Value, literal};
use crate::diagnostic::{Checked, Diagnostics, Errors};
use crate::expand::Disposition;
use crate::host::flux::prefix_of;
use crate::host::flux::pruning::Pruning;
use crate::host::render::{SchemaFolders, values_so_far};
use crate::report::diff::{Applied, Changed, Comparison, Knowledge, KustomizationName};

impl Cluster {
    /// Builds the Kustomizations that differ from those of `other`, which is the cluster at another time.
    pub fn changed_from(&self, other: Option<&Cluster>) -> Result<Checked<Changed>, Errors> {
        let (changed, diagnostics) = self.salvage_changed_from(other);
        diagnostics.into_result(changed)
    }

    /// Does the same, but the result is incomplete if there is an error.
    pub fn salvage_changed_from(&self, other: Option<&Cluster>) -> (Changed, Diagnostics) {
        let mut same = HashSet::new();
        if let Some(other) = other.filter(|other| other.top_name() == self.top_name()) {
            same.extend((0..other.units.len()).filter_map(|number| other.key_of(number)));
        }
        let is_same = |number: &usize| !same.is_empty() && self.key_of(*number).is_some_and(|key| same.contains(&key));
        let (unchanged, numbers): (Vec<usize>, Vec<usize>) = (0..self.units.len()).partition(is_same);
        let mut changed = Changed {
            kustomizations: Vec::new(),
            objects_elsewhere: self.count_objects(&unchanged),
            made_by_operator: self.graph.made_by_operator.clone(),
        };

        let (units, mut diagnostics) = self.units_of(&numbers);
        for (number, unit) in numbers.into_iter().zip(units) {
            let attempt = unit.run(|_| Vec::new());
            changed.kustomizations.push(Applied { objects: values_so_far(&attempt), ..self.describe(number) });
            diagnostics.take_in(attempt.finish());
        }
        (changed, diagnostics)
    }

    /// Returns a function that names the file of an object of a Kustomization that has been built.
    pub fn files_of_objects(&self) -> impl Fn(&KustomizationName, &Value) -> Option<String> {
        let mut units = HashMap::new();
        for (number, unit) in self.units.iter().enumerate() {
            let node = self.node(number);
            units.extend(unit.get().map(|unit| ((node.flux().to_string(), node.home.to_string()), unit)));
        }
        // The cluster folder's own Kustomization may have another name on the other side.
        let top = self.units.first().and_then(OnceLock::get);
        move |name, object| {
            units.get(&(name.title.clone(), name.home.clone())).copied().or(top)?.sources.file_of(object)
        }
    }

    /// `new` is this cluster's side.
    pub fn compare(&self, mut old: Changed, new: &Changed, folders: Option<&SchemaFolders>) -> Comparison {
        let names: HashSet<&str> = new.kustomizations.iter().map(|applied| applied.name.title.as_str()).collect();
        for gone in old.kustomizations.iter_mut().filter(|applied| !names.contains(applied.name.title.as_str())) {
            let prefix = prefix_of(&gone.folder);
            let is_there = below(&self.repository.files, &gone.folder).next().is_some();
            let is_unbuildable =
                self.tree.unreached.range(prefix.clone()..).next().is_some_and(|path| path.starts_with(&prefix));
            gone.folder_has_changed = is_there && !is_unbuildable && self.digest_of(&gone.folder) != gone.folder_digest;
        }
        let schemas = self.schemas(folders);
        Comparison::of_clusters(
            &old,
            new,
            Knowledge { schemas: &|object| schemas.of_object(object), secrets: &self.session().secrets },
        )
    }

    pub(super) fn top_name(&self) -> Option<String> {
        self.graph.nodes.first().map(|top| top.flux().to_string())
    }

    /// Returns a Kustomization without its objects.
    pub(super) fn describe(&self, number: usize) -> Applied {
        let node = self.node(number);
        let (folder, pruning) = (node.build.folder.clone(), Pruning::of(node.flux().spec()));
        Applied {
            name: KustomizationName::of(node.flux(), &node.home),
            cluster: node.cluster.to_string(),
            is_top: number == 0,
            pruning,
            folder_digest: self.digest_of(&folder),
            folder,
            folder_has_changed: false,
            objects: Vec::new(),
        }
    }

    /// Returns a digest of the manifests in a folder of the hydrated tree.
    fn digest_of(&self, folder: &str) -> String {
        let mut digest = Sha256::new();
        for (path, file) in
            below(&self.repository.files, folder).filter(|(path, _)| has_manifest_extension(path.as_ref()))
        {
            digest.update(path);
            digest.update(self.tree.file(file).content().map_or(&[][..], |content| content));
        }
        format!("{:x}", digest.finalize())
    }

    /// Returns a digest of all that a Kustomization's objects depend on.
    pub(super) fn key_of(&self, number: usize) -> Option<String> {
        let node = self.node(number);
        let (spec, digest) = (node.flux().spec(), self.scratch_build(&node.build).ok()?.digest());
        let name = [&node.flux().to_string(), node.home.as_str(), node.cluster.as_str()].join(" ");
        let key = literal!([name, digest, spec["postBuild"], spec["commonMetadata"]]);
        Some(sha256(format!("{key} {:?}", node.variables)))
    }

    /// Counts the objects in the files of some nodes. That leaves out a remote base, and what a patch deletes.
    fn count_objects(&self, numbers: &[usize]) -> usize {
        let resources = numbers.iter().flat_map(|number| &self.graph.nodes[*number].build.plan.resources);
        let mut count = resources.filter(|resource| resource.written_in.is_none()).count();
        for (source, disposition, children) in &self.expansion.fates {
            if numbers.binary_search(&source.node).is_ok() {
                let object = self.graph.nodes[source.node].build.object(source.position);
                count += match (children, disposition) {
                    (Some(children), _) => children.applied,
                    (None, Disposition::Emitted(_)) => usize::from(!object.is_local_config()),
                    (None, Disposition::Expanded { .. } | Disposition::Consumed(_)) => 0,
                };
            }
        }
        count
    }
}
