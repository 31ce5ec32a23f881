//! Tells which Flux sources hold this repository, and which of its files each has.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use super::repository::Repository;
use super::view::View;
use crate::api::config::FluxSource;
use crate::data::value::Value;
use crate::host::flux::artifact::{self, Artifact};
use crate::host::flux::{CLUSTER_ANNOTATION, SourceRef, join, prefix_of};

/// Bounds a chain of artifacts that are made from each other, which could be a cycle.
const MAX_CHAIN: usize = 16;

pub enum Resolution {
    Ours(Arc<View>),
    /// The source is not known to hold this repository.
    Foreign,
    /// The source is made from this repository, but its files cannot be worked out, for this reason.
    Opaque(String),
}

/// The views that have been made so far, by their keys. It outlives each walk of the graph.
#[derive(Default)]
pub struct Views(Mutex<HashMap<String, Arc<View>>>);

impl Views {
    fn get_or_make(&self, key: String, make: impl FnOnce(String) -> Result<View, String>) -> Resolution {
        let mut views = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(view) = views.get(&key) {
            return Resolution::Ours(view.clone());
        }
        match make(key.clone()) {
            Ok(view) => Resolution::Ours(views.entry(key).or_insert(Arc::new(view)).clone()),
            Err(reason) => Resolution::Opaque(reason),
        }
    }
}

/// What one walk of the graph has learnt of the sources in one cluster.
pub struct Sources<'a> {
    repository: &'a Repository,
    views: &'a Views,
    configured: &'a [FluxSource],
    /// The source of the Kustomization that applies the cluster folder.
    pub of_cluster_folder: Option<SourceRef>,
    objects: HashMap<SourceRef, Value>,
    generated: HashMap<SourceRef, Artifact>,
    /// For each source that the sidecar hydrates, an ExternalArtifact that it makes of it.
    hydrated_forms: HashMap<SourceRef, SourceRef>,
}

impl<'a> Sources<'a> {
    pub fn new(repository: &'a Repository, views: &'a Views, configured: &'a [FluxSource]) -> Sources<'a> {
        let (objects, generated, hydrated_forms) = Default::default();
        Sources { repository, views, configured, of_cluster_folder: None, objects, generated, hydrated_forms }
    }

    /// Takes note of a source or an ArtifactGenerator that Flux will apply.
    pub fn add(&mut self, object: &Value) {
        if object["kind"].text() == "ArtifactGenerator" {
            return self.generated.extend(artifact::artifacts_of(object));
        }
        let source = SourceRef::to(object);
        self.objects.insert(source.clone(), object.clone());
        if let Some(original) = self.hydrated_from(&source) {
            self.hydrated_forms.entry(original).or_insert(source);
        }
    }

    /// Whether a source holds this repository by its name alone.
    pub fn is_named(&self, source: &SourceRef) -> bool {
        let is_configured = self.configured.iter().any(|listed| source.is(listed));
        source.is_bootstrapped()
            || is_configured
            || self.repository.known_as.contains(source)
            || self.of_cluster_folder.as_ref() == Some(source)
    }

    /// Returns the source that an ExternalArtifact is the hydrated form of.
    fn hydrated_from(&self, source: &SourceRef) -> Option<SourceRef> {
        let object = self.objects.get(source)?;
        object["metadata"]["annotations"].get(CLUSTER_ANNOTATION)?;
        Some(SourceRef::read(object["spec"].get("sourceRef")?, object))
    }

    /// Returns why a source is sure to hold parents rather than their children, or `None` if it may be hydrated.
    /// Only the sidecar's objects can tell that. A branch may or may not be one that `publish` writes.
    pub fn why_not_hydrated(&self, source: &SourceRef, cluster_folder: &str) -> Option<String> {
        if let Some(object) = self.objects.get(source)
            && let Some(folder) = object["metadata"]["annotations"].get(CLUSTER_ANNOTATION)
            && source.kind == "ExternalArtifact"
        {
            if join("", folder.text().trim()).as_deref() == Some(cluster_folder) {
                return None;
            }
            return Some(format!("{source} is hydrated for another cluster folder, {}", folder.text()));
        }
        if let Some(artifact) = self.hydrated_forms.get(source) {
            return Some(format!("{source} is not hydrated; its hydrated form is {artifact}"));
        }
        for copied in &self.generated.get(source)?.sources {
            if self.hydrated_from(copied).is_some() {
                return Some(format!("{source} copies {copied}, which only kustomize-controller can download"));
            }
            if self.hydrated_forms.contains_key(copied) {
                return Some(format!("{source} copies {copied}, which is not hydrated"));
            }
        }
        None
    }

    /// Returns each source that a sidecar hydrates for a cluster folder, with its files.
    pub fn hydrated_for(&self, cluster_folder: &str) -> Vec<(SourceRef, Arc<View>)> {
        let artifacts =
            self.objects.keys().filter(|artifact| self.why_not_hydrated(artifact, cluster_folder).is_none());
        let originals: BTreeSet<SourceRef> = artifacts.filter_map(|artifact| self.hydrated_from(artifact)).collect();
        let mut views = Vec::new();
        for source in originals {
            if let Resolution::Ours(view) = self.resolve(&source) {
                views.push((source, view));
            }
        }
        views
    }

    /// Returns the sources with bare parents that a GitRepository includes at `folder`, each with that folder's path there.
    pub fn unhydrated_includes(&self, source: &SourceRef, folder: &str) -> Vec<(SourceRef, String)> {
        let Some(object) = self.objects.get(source) else { return Vec::new() };
        let mut found = Vec::new();
        for include in object["spec"]["include"].items() {
            let name = include["repository"]["name"].text();
            let included = SourceRef::new("GitRepository", &source.namespace, name);
            let to_path = join("", include["toPath"].as_str().unwrap_or(name)).unwrap_or_default();
            let within = match prefix_of(folder).strip_prefix(&prefix_of(&to_path)) {
                Some(below) => below.to_owned(),
                None if to_path.starts_with(&prefix_of(folder)) => String::new(),
                None => continue,
            };
            if self.hydrated_forms.contains_key(&included) {
                found.extend(join(include["fromPath"].text(), &within).map(|path| (included, path)));
            }
        }
        found
    }

    pub fn url_of(&self, source: &SourceRef) -> Option<&str> {
        let url = self.objects.get(source)?["spec"]["url"].as_str()?;
        Some(url.trim_end_matches('/').trim_end_matches(".git"))
    }

    /// Returns the sources that hold this repository by their name, by their URLs.
    pub fn named_by_url(&self) -> HashMap<&str, &SourceRef> {
        let mut named: Vec<&SourceRef> = self.objects.keys().filter(|source| self.is_named(source)).collect();
        named.sort();
        named.into_iter().rev().filter_map(|source| Some((self.url_of(source)?, source))).collect()
    }

    pub fn resolve(&self, source: &SourceRef) -> Resolution {
        self.resolve_within(source, MAX_CHAIN)
    }

    fn resolve_within(&self, source: &SourceRef, steps_left: usize) -> Resolution {
        if steps_left == 0 {
            return Resolution::Foreign;
        }
        let is_beneath_cluster_folder =
            self.of_cluster_folder.as_ref().and_then(|top| self.hydrated_from(top)).as_ref() == Some(source);
        let known_as = &self.repository.known_as;
        if known_as.contains(source) || (is_beneath_cluster_folder && !known_as.is_empty()) {
            // The files are this source's artifact already, so its rules must not be applied a second time.
            return self.views.get_or_make(String::new(), |key| Ok(View::as_given(key, &self.repository.files)));
        }
        if let Some(artifact) = self.generated.get(source) {
            return self.resolve_generated(artifact, steps_left - 1);
        }
        if let Some(original) = self.hydrated_from(source) {
            return self.resolve_within(&original, steps_left - 1);
        }
        if !self.is_named(source) && !is_beneath_cluster_folder {
            return Resolution::Foreign;
        }
        let spec = self.objects.get(source).map_or(&Value::Null, |object| &object["spec"]);
        let key = format!("{} {}", spec["ignore"], spec["sparseCheckout"]);
        self.views.get_or_make(key, |key| View::of_repository(key, &self.repository.files, spec))
    }

    fn resolve_generated(&self, artifact: &Artifact, steps_left: usize) -> Resolution {
        let mut views = Vec::new();
        let mut foreign = None;
        for source in &artifact.sources {
            match self.resolve_within(source, steps_left) {
                Resolution::Ours(view) => views.push(view),
                Resolution::Foreign => foreign = Some(source),
                opaque @ Resolution::Opaque(_) => return opaque,
            }
        }
        match foreign {
            _ if views.is_empty() => Resolution::Foreign,
            Some(source) => Resolution::Opaque(format!("it also holds files of {source}")),
            None => {
                let keys: Vec<&str> = views.iter().map(|view| view.key.as_str()).collect();
                self.views.get_or_make(format!("{} from {keys:?}", artifact.copies), |key| {
                    let files = artifact.files(&views.iter().map(|view| &view.files).collect::<Vec<_>>())?;
                    Ok(View::of_artifact(key, files))
                })
            }
        }
    }
}
