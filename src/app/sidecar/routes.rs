//! The route from which kustomize-controller downloads an artifact.

use std::sync::Arc;

use axum::Router;
use axum::body::Body;
use axum::extract::{Path, State};
use axum::http::StatusCode;
use axum::http::header::{CONTENT_LENGTH, CONTENT_TYPE};
use axum::response::{IntoResponse, Response};
use axum::routing::get;
use serde_json::json;
use tokio_util::io::ReaderStream;

use super::input::is_ours;
use super::reconcile::Reconciler;
use super::status::Status;
use super::storage::digest_in;
use super::watch::Trigger;
use crate::app::server::log;

pub fn router(reconciler: Arc<Reconciler>, trigger: Trigger) -> Router {
    Router::new().route("/externalartifact/{namespace}/{name}/{file}", get(download)).with_state((reconciler, trigger))
}

/// Serves exactly the bytes that have the digest in the URL, or answers 404, at which Flux waits and prunes nothing.
async fn download(
    State((reconciler, trigger)): State<(Arc<Reconciler>, Trigger)>,
    Path((_, name, file_name)): Path<(String, String, String)>,
) -> Response {
    let Some(digest) = digest_in(&file_name) else { return StatusCode::NOT_FOUND.into_response() };
    let (storage, wanted) = (reconciler.storage.clone(), digest.clone());
    let found = match tokio::task::spawn_blocking(move || storage.open_verified(&wanted)).await {
        Ok(Ok(found)) => found,
        Ok(Err(error)) => {
            log::error("cannot read an artifact", json!({"digest": digest, "cause": error.to_string()}));
            None
        }
        Err(_) => None,
    };
    reconciler.metrics.count_download(found.is_some());

    // Flux takes the status at its word. If this sidecar knows better, it must say so.
    let artifact = reconciler.cache.find(|object| is_ours(object) && object.metadata.name.as_ref() == Some(&name));
    if let Some(artifact) = artifact {
        let status = Status::of(&artifact);
        if status.digest() == Some(&digest) && (found.is_none() || !status.is_ready()) {
            reconciler.note_request_for(&artifact);
            trigger.fire();
        }
    }

    let Some((file, size)) = found else { return StatusCode::NOT_FOUND.into_response() };
    let headers = [(CONTENT_TYPE, "application/gzip".to_owned()), (CONTENT_LENGTH, size.to_string())];
    (headers, Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(file)))).into_response()
}
