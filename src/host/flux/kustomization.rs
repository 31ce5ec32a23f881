//! A Flux Kustomization, and what it adds to the kustomization file at its path.

use std::fmt;

use serde::{Deserialize, Serialize};

use crate::api::config::FluxSource;
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostic, Site};
use crate::k8s::{Object, group_of};

const FLUX_NAMESPACE: &str = "flux-system";

pub fn is_flux_kustomization(object: &Value) -> bool {
    object["kind"].text() == "Kustomization" && group_of(object["apiVersion"].text()) == "kustomize.toolkit.fluxcd.io"
}

/// Whether an object can change which folders Flux applies: a Kustomization, a source, or a maker of those.
pub fn shapes_the_graph(object: &Value) -> bool {
    let group = match object["kind"].text() {
        "Kustomization" => "kustomize.toolkit.fluxcd.io",
        "GitRepository" | "OCIRepository" | "Bucket" | "ExternalArtifact" => "source.toolkit.fluxcd.io",
        "ArtifactGenerator" => "source.extensions.fluxcd.io",
        "FluxInstance" => "fluxcd.controlplane.io",
        _ => return false,
    };
    group_of(object["apiVersion"].text()) == group && !crate::k8s::is_local_config(object)
}

/// Names a Flux source. It prints as `GitRepository flux-system/platform`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize, Serialize)]
pub struct SourceRef {
    pub kind: String,
    pub namespace: String,
    pub name: String,
}

impl SourceRef {
    /// Reads a reference that is written in `holder`, whose namespace is the default.
    pub fn read(reference: &Value, holder: &Value) -> SourceRef {
        let namespace = match reference["namespace"].text() {
            "" => namespace_of(holder),
            namespace => namespace,
        };
        SourceRef::new(reference["kind"].text(), namespace, reference["name"].text())
    }

    pub fn to(source: &Value) -> SourceRef {
        SourceRef::new(source["kind"].text(), namespace_of(source), source["metadata"]["name"].text())
    }

    pub fn new(kind: &str, namespace: &str, name: &str) -> SourceRef {
        SourceRef { kind: kind.to_owned(), namespace: namespace.to_owned(), name: name.to_owned() }
    }

    /// Whether this is a source that a config lists.
    pub fn is(&self, listed: &FluxSource) -> bool {
        listed.name == self.name
            && listed.namespace.as_deref().unwrap_or(FLUX_NAMESPACE) == self.namespace
            && listed.kind.is_none_or(|kind| kind.name() == self.kind)
    }

    /// Whether this is the source that `flux bootstrap` makes for the repository.
    pub fn is_bootstrapped(&self) -> bool {
        self.namespace == FLUX_NAMESPACE && self.name == FLUX_NAMESPACE
    }
}

impl fmt::Display for SourceRef {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(out, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

pub fn namespace_of(object: &Value) -> &str {
    match object["metadata"]["namespace"].text() {
        "" => FLUX_NAMESPACE,
        namespace => namespace,
    }
}

/// It prints as `Kustomization flux-system/apps`.
#[derive(Clone)]
pub struct FluxKustomization {
    /// The object as Flux sees it, after patches and substitution.
    pub value: Value,
    /// The object in the user's file, or the parent that made it. The stand-in for a cluster folder has none, and
    /// that for a listed folder has the config.
    pub written: Option<Object>,
}

impl FluxKustomization {
    /// Stands in for the Kustomization that applies a cluster folder, where the repository does not hold it.
    pub fn of_cluster_folder(folder: &str) -> FluxKustomization {
        let source = literal!({"kind": "GitRepository", "name": FLUX_NAMESPACE});
        FluxKustomization { value: literal!({"spec": {"path": folder, "sourceRef": source}}), written: None }
    }

    /// Stands in for a Kustomization that cannot be followed, whose folder `config` lists.
    pub fn of_listed_folder(folder: &str, source: &SourceRef, config: Option<Object>) -> FluxKustomization {
        FluxKustomization { value: literal!({"spec": {"path": folder, "sourceRef": source}}), written: config }
    }

    pub fn spec(&self) -> &Value {
        &self.value["spec"]
    }

    pub fn name(&self) -> &str {
        self.value["metadata"]["name"].text()
    }

    pub fn namespace(&self) -> &str {
        namespace_of(&self.value)
    }

    pub fn source(&self) -> SourceRef {
        SourceRef::read(&self.spec()["sourceRef"], &self.value)
    }

    /// Returns the folder in the source. As in Flux, a `..` at the top of the source stays there.
    pub fn folder(&self) -> String {
        let mut folder = String::new();
        for part in self.spec()["path"].text().split('/') {
            folder = super::join(&folder, part).unwrap_or_default();
        }
        folder
    }

    pub fn target_namespace(&self) -> Option<&str> {
        self.spec()["targetNamespace"].as_str().filter(|namespace| !namespace.is_empty())
    }

    /// Returns the namespace and name of each Kustomization that this one waits for.
    pub fn dependencies(&self) -> Vec<(&str, &str)> {
        let mut dependencies = Vec::new();
        for entry in self.spec()["dependsOn"].items() {
            dependencies.push((entry["namespace"].as_str().unwrap_or(self.namespace()), entry["name"].text()));
        }
        dependencies
    }

    /// Returns the place of a field of `spec`. If a patch or a parent gave the field, it returns the object's name.
    pub fn site(&self, field: &FieldPath) -> Option<Site> {
        let written = self.written.as_ref()?;
        let field = FieldPath::of(&["spec"]).join(field);
        if is_flux_kustomization(&written.value) && written.value.at(&field) == self.value.at(&field) {
            return Some(Site::field(written, field));
        }
        Some(Site::name_of(written))
    }

    pub fn error(&self, field: &str, message: impl fmt::Display) -> Diagnostic {
        let error = Diagnostic::error(format!("{self}: {message}"));
        match self.site(&FieldPath::of(&[field])) {
            Some(site) => error.at(site),
            None => error,
        }
    }

    /// Adds this object's settings to the kustomization at its path, as kustomize-controller does before it builds.
    /// `components` are those of `spec.components` that are not to be skipped.
    pub fn merge_into(&self, kustomization: &mut Value, components: &[Value]) {
        let spec = self.spec();
        let fields = kustomization.make_map();
        for (from, to) in [("targetNamespace", "namespace"), ("namePrefix", "namePrefix"), ("nameSuffix", "nameSuffix")]
        {
            if !spec[from].text().is_empty() {
                fields.insert(to, spec[from].clone());
            }
        }
        if !spec["buildMetadata"].items().is_empty() {
            fields.insert("buildMetadata", spec["buildMetadata"].clone());
        }
        for (field, added) in [("patches", spec["patches"].items()), ("components", components)] {
            if !added.is_empty() {
                let list = fields.slot(field);
                *list = list.items().iter().chain(added).cloned().collect();
            }
        }
        if !spec["images"].items().is_empty() {
            let images = fields.slot("images");
            *images = merge_images(images.items(), spec["images"].items());
        }
    }
}

/// An override changes only the fields that it sets, and a tag and a digest count as one field.
fn merge_images(listed: &[Value], overrides: &[Value]) -> Value {
    let mut images = listed.to_vec();
    for wanted in overrides {
        let Some(image) = images.iter_mut().find(|image| image["name"] == wanted["name"]) else {
            images.push(wanted.clone());
            continue;
        };
        if wanted.get("newTag").is_some() || wanted.get("digest").is_some() {
            image.make_map().remove("newTag");
            image.make_map().remove("digest");
        }
        image.deep_merge(wanted);
    }
    images.into()
}

impl fmt::Display for FluxKustomization {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.name() {
            "" if self.written.is_some() => write!(out, "the folder {}", self.folder()),
            "" => out.write_str("the cluster folder"),
            name => write!(out, "Kustomization {}/{name}", self.namespace()),
        }
    }
}
