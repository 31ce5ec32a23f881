//! What an ExternalArtifact asks for: one revision of a source, hydrated for one cluster folder.

use kube::api::{ApiResource, DynamicObject, GroupVersionKind};
use kube::{Api, Client, ResourceExt};
use serde_json::Value as Json;

use super::failure::{Failure, Reason};
use crate::host::flux::{CLUSTER_ANNOTATION, SourceRef, join};

pub const EXTERNAL_ARTIFACT: &str = "ExternalArtifact";
pub const SOURCE_KINDS: [&str; 4] = ["GitRepository", "OCIRepository", "Bucket", EXTERNAL_ARTIFACT];
/// Flux shows this entry of an artifact's metadata as a Kustomization's `lastAppliedOriginRevision`.
pub const ORIGIN_REVISION: &str = "org.opencontainers.image.revision";

pub fn resource_of(kind: &str) -> ApiResource {
    ApiResource::from_gvk(&GroupVersionKind::gvk("source.toolkit.fluxcd.io", "v1", kind))
}

pub fn api_of(client: &Client, namespace: &str, kind: &str) -> Api<DynamicObject> {
    Api::namespaced_with(client.clone(), namespace, &resource_of(kind))
}

/// Whether an ExternalArtifact is the sidecar's to produce.
pub fn is_ours(artifact: &DynamicObject) -> bool {
    artifact.annotations().contains_key(CLUSTER_ANNOTATION) && artifact.metadata.deletion_timestamp.is_none()
}

#[derive(Clone, Debug, PartialEq)]
pub struct Input {
    /// The ExternalArtifact itself.
    pub target: SourceRef,
    pub cluster: String,
    pub source: SourceRef,
    pub url: String,
    pub digest: String,
    pub revision: String,
    /// The commit that the source was made from.
    pub origin_revision: String,
}

impl Input {
    /// The outer error is the API server's. The inner one is the user's, and goes to the status.
    pub async fn read(client: &Client, artifact: &DynamicObject) -> kube::Result<Result<Input, Failure>> {
        let (cluster, source) = match read_spec(artifact) {
            Ok(spec) => spec,
            Err(message) => return Ok(Err(Reason::InvalidSpec.because(message))),
        };
        let Some(object) = api_of(client, &source.namespace, &source.kind).get_opt(&source.name).await? else {
            return Ok(Err(Reason::SourceNotReady.because(format!("{source} does not exist"))));
        };
        if source.kind == EXTERNAL_ARTIFACT && object.annotations().contains_key(CLUSTER_ANNOTATION) {
            let message = format!("{source} is itself hydrated; name the source that holds the parents");
            return Ok(Err(Reason::InvalidSpec.because(message)));
        }
        let offered = &object.data["status"]["artifact"];
        let (url, digest, revision) = (text(&offered["url"]), text(&offered["digest"]), text(&offered["revision"]));
        if url.is_empty() || digest.is_empty() {
            return Ok(Err(Reason::SourceNotReady.because(format!("{source} has no artifact yet"))));
        }
        Ok(Ok(Input {
            target: SourceRef::new(EXTERNAL_ARTIFACT, &source.namespace, &artifact.name_any()),
            cluster,
            source,
            url: url.to_owned(),
            digest: digest.to_owned(),
            revision: revision.to_owned(),
            origin_revision: offered["metadata"][ORIGIN_REVISION].as_str().unwrap_or(revision).to_owned(),
        }))
    }

    /// Whether hydrating the two is sure to give the same bytes. A new commit may leave a source's files as they were.
    pub fn has_same_files(&self, other: &Input) -> bool {
        self.digest == other.digest && self.cluster == other.cluster && self.source == other.source
    }
}

/// Returns the cluster folder and the source.
fn read_spec(artifact: &DynamicObject) -> Result<(String, SourceRef), String> {
    let written = artifact.annotations().get(CLUSTER_ANNOTATION).map_or("", |folder| folder.trim());
    let Some(cluster) = join("", written) else {
        return Err(format!("the annotation {CLUSTER_ANNOTATION} must name a folder inside the source"));
    };
    let reference = &artifact.data["spec"]["sourceRef"];
    let (kind, name) = (text(&reference["kind"]), text(&reference["name"]));
    if !SOURCE_KINDS.contains(&kind) || name.is_empty() {
        return Err(format!("spec.sourceRef must have a name, and one of the kinds {}", SOURCE_KINDS.join(", ")));
    }
    if !crate::k8s::names::is_dns_subdomain(name) {
        return Err(format!("spec.sourceRef.name is {name:?}, which no source can be called"));
    }
    let namespace = artifact.namespace().unwrap_or_default();
    if !["", &namespace].contains(&text(&reference["namespace"])) {
        return Err(format!("spec.sourceRef must name a source in the namespace {namespace}"));
    }
    Ok((cluster, SourceRef::new(kind, &namespace, name)))
}

fn text(value: &Json) -> &str {
    value.as_str().unwrap_or_default()
}
