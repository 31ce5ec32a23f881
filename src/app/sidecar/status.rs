//! The status of an ExternalArtifact. It depends only on the input and its outcome, so that two sidecars agree.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::Time;
use kube::api::DynamicObject;
use serde_json::{Value as Json, json};

use super::failure::Failure;
use super::input::{Input, ORIGIN_REVISION};
use super::job::Hydrated;
use super::storage::file_name_of;
use crate::host::flux::CLUSTER_ANNOTATION;

const SOURCE_DIGEST: &str = "krm-expand.dev/source-digest";
pub const SUCCEEDED: &str = "Succeeded";

/// A view of the status that an ExternalArtifact has now.
#[derive(Clone, Copy)]
pub struct Status<'a> {
    object: &'a DynamicObject,
}

impl<'a> Status<'a> {
    pub fn of(object: &'a DynamicObject) -> Status<'a> {
        Status { object }
    }

    pub fn json(self) -> &'a Json {
        &self.object.data["status"]
    }

    /// Returns the `Ready` condition, or null.
    pub fn ready(self) -> &'a Json {
        self.conditions().find(|condition| condition["type"] == "Ready").unwrap_or(&Json::Null)
    }

    pub fn is_ready(self) -> bool {
        self.ready()["status"] == "True"
    }

    pub fn digest(self) -> Option<&'a str> {
        self.json()["artifact"]["digest"].as_str()
    }

    /// Whether its artifact was hydrated from this very input, by any sidecar.
    pub fn has_artifact_of(self, input: &Input) -> bool {
        self.json()["artifact"]["metadata"] == metadata_of(input)
    }

    fn conditions(self) -> impl Iterator<Item = &'a Json> {
        self.json()["conditions"].as_array().into_iter().flatten()
    }

    pub fn after_success(self, input: &Input, hydrated: &Hydrated, base_url: &str, now: &Time) -> Json {
        let Input { target, revision, .. } = input;
        let digest = &hydrated.archive.digest;
        let path = format!("externalartifact/{}/{}/{}", target.namespace, target.name, file_name_of(digest));
        let earlier = &self.json()["artifact"];
        let mut artifact = json!({
            "url": format!("{base_url}/{path}"),
            "path": path,
            // kustomize-controller wakes only if the revision changes, so the revision includes the digest.
            "revision": format!("{revision}@{digest}"),
            "digest": digest,
            "size": hydrated.archive.size,
            "metadata": metadata_of(input),
            "lastUpdateTime": earlier["lastUpdateTime"],
        });
        if artifact != *earlier {
            artifact["lastUpdateTime"] = json!(now);
        }
        let message = format!("hydrated {revision} for ./{}\n{}", input.cluster, hydrated.warnings);
        let mut status = self.with_ready("True", SUCCEEDED, message.trim_end(), now);
        status["artifact"] = artifact;
        status
    }

    /// The last artifact stays, so that Flux goes on applying it.
    pub fn after_failure(self, input: Option<&Input>, failure: &Failure, now: &Time) -> Json {
        let message = match input {
            Some(input) => format!("cannot hydrate {}: {}", input.revision, failure.message),
            None => failure.message.clone(),
        };
        self.with_ready("False", failure.reason.as_str(), message.trim_end(), now)
    }

    fn with_ready(self, truth: &str, reason: &str, message: &str, now: &Time) -> Json {
        let earlier = self.ready();
        let since = if earlier["status"] == truth { earlier["lastTransitionTime"].clone() } else { json!(now) };
        let mut conditions = vec![json!({
            "type": "Ready",
            "status": truth,
            "reason": reason,
            "message": message,
            "observedGeneration": self.object.metadata.generation,
            "lastTransitionTime": since,
        })];
        conditions.extend(self.conditions().filter(|condition| condition["type"] != "Ready").cloned());
        let mut status = self.json().clone();
        status["conditions"] = conditions.into();
        status
    }
}

fn metadata_of(input: &Input) -> Json {
    json!({ORIGIN_REVISION: input.origin_revision, SOURCE_DIGEST: input.digest, CLUSTER_ANNOTATION: input.cluster})
}
