//! Tells notification-controller of each change of a status, as Flux's own controllers do.

use std::time::Duration;

use anyhow::Result;
use kube::ResourceExt;
use kube::api::DynamicObject;
use reqwest::header::CONTENT_TYPE;
use serde_json::json;

use super::input::EXTERNAL_ARTIFACT;
use super::status::Status;
use crate::app::io::backoff::Backoff;
use crate::app::io::net;
use crate::app::server::log;

const TIMEOUT: Duration = Duration::from_secs(10);
const ATTEMPTS: u32 = 6;

pub struct Alerts {
    http: reqwest::Client,
    url: Option<reqwest::Url>,
}

impl Alerts {
    pub fn new(url: Option<reqwest::Url>) -> Result<Alerts> {
        Ok(Alerts { http: net::client(None, TIMEOUT)?, url })
    }

    /// A failure is posted for the source too, since that is what an Alert that exists already will name.
    pub fn post(&self, artifact: &DynamicObject, revision: Option<&str>) {
        let Some(url) = &self.url else { return };
        let status = Status::of(artifact);
        let source = &artifact.data["spec"]["sourceRef"];
        let mut subjects = vec![(json!(EXTERNAL_ARTIFACT), json!(artifact.name_any()))];
        if !status.is_ready() && source["name"].is_string() {
            subjects.push((source["kind"].clone(), source["name"].clone()));
        }
        for (kind, name) in subjects {
            let event = json!({
                "involvedObject": {"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "namespace": artifact.namespace(), "name": name},
                "severity": if status.is_ready() { "info" } else { "error" },
                "timestamp": k8s_openapi::jiff::Timestamp::now().strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
                "message": status.ready()["message"],
                "reason": status.ready()["reason"],
                "metadata": revision.map_or(json!({}), |revision| json!({"source.toolkit.fluxcd.io/revision": revision})),
                "reportingController": "krm-expand",
            });
            let request = self.http.post(url.clone()).header(CONTENT_TYPE, "application/json").body(event.to_string());
            tokio::spawn(send(request));
        }
    }
}

async fn send(request: reqwest::RequestBuilder) {
    for attempt in 0..ATTEMPTS {
        let Some(request) = request.try_clone() else { break };
        // notification-controller answers 429 to an event that it has had already.
        if request.send().await.is_ok_and(|reply| !reply.status().is_server_error()) {
            return;
        }
        tokio::time::sleep(Backoff::REQUEST.pause(attempt + 2)).await;
    }
    log::warn("cannot reach notification-controller, which --events-addr names", json!({}));
}
