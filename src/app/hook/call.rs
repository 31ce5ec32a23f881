//! One call from Metacontroller: from the bytes of its body to the bytes of the answer.

use std::sync::Arc;

use axum::body::Bytes;
use axum::http::StatusCode;
use k8s_openapi::jiff::Timestamp;
use serde_json::json;

use super::State;
use super::loaded::Loaded;
use super::routes::Refusal;
use crate::app::server::log;
use crate::data::encoding::sha256;
use crate::data::value::Value;
use crate::host::metacontroller::{Hook, HookRequest};
use crate::k8s::Identity;

const RUNAWAY: &str = "the expansion passed the memory or time limit; it is not tried again until the parent, its definition or the config changes";

#[derive(Clone, Copy, PartialEq)]
pub enum HookName {
    Sync,
    Finalize,
    Customize,
}

impl HookName {
    pub const ALL: [HookName; 3] = [HookName::Sync, HookName::Finalize, HookName::Customize];

    pub fn as_str(self) -> &'static str {
        match self {
            HookName::Sync => "sync",
            HookName::Finalize => "finalize",
            HookName::Customize => "customize",
        }
    }
}

#[derive(Clone)]
pub struct Call {
    pub state: Arc<State>,
    /// The definitions as they were when the call arrived.
    pub loaded: Arc<Loaded>,
    pub hook: HookName,
    pub body: Bytes,
}

pub struct Answer {
    pub json: Vec<u8>,
    /// Whether the parent's status in the answer reports a failure.
    pub reports_failure: bool,
}

impl Call {
    /// Expands the parent, which may never return.
    pub fn answer(&self) -> Result<Answer, Refusal> {
        let mut request = self.request()?;
        let has_run_away = self.state.runaways.is_refused(|| self.digest_of(&request.parent));
        self.answer_to(&mut request, has_run_away)
    }

    /// No script is run for a parent that has run away.
    fn answer_to(&self, request: &mut HookRequest<'_>, has_run_away: bool) -> Result<Answer, Refusal> {
        let session = self.loaded.project.plain();
        let hook = Hook {
            catalog: &session.catalog,
            config: &session.config,
            snapshot_namespace: &self.state.options.snapshot_namespace,
            max_child_bytes: self.state.options.max_child_bytes,
        };
        if self.hook == HookName::Customize {
            let answer = if has_run_away { hook.customize_nothing(request, RUNAWAY) } else { hook.customize(request) };
            let body = answer.map_err(|error| {
                unprocessable(format!("customize failed for {}\n{}", Identity::of(&request.parent), *error))
            })?;
            return Ok(Answer { json: to_json(&body)?, reports_failure: false });
        }

        request.finalizing |= self.hook == HookName::Finalize;
        let now = Timestamp::now();
        let response = if has_run_away { hook.refuse(request, now, RUNAWAY) } else { hook.sync(request, now) };
        let response = response.map_err(unprocessable)?;
        if let Some(reason) = response.failure {
            let parent = Identity::of(&request.parent).to_string();
            log::warn(
                "a parent has failed; see its Ready condition",
                json!({"parent": parent, "reason": reason.as_str()}),
            );
        }
        Ok(Answer { json: to_json(&response.body)?, reports_failure: response.failure.is_some() })
    }

    /// Records that this call has run away, and returns the answer to it.
    pub fn refuse_from_now_on(&self) -> Result<Answer, Refusal> {
        let mut request = self.request()?;
        let name = Identity::of(&request.parent).to_string();
        log::error("an expansion ran away, and its parent is refused until it changes", json!({"parent": name}));
        self.state.runaways.refuse(self.digest_of(&request.parent));
        self.answer_to(&mut request, true)
    }

    fn request(&self) -> Result<HookRequest<'_>, Refusal> {
        HookRequest::parse(&self.body).map_err(|message| Refusal::new(StatusCode::BAD_REQUEST, message))
    }

    /// Returns a digest that changes with the parent, its definition, the limits and the values.
    fn digest_of(&self, parent: &Value) -> String {
        let session = self.loaded.project.plain();
        let definition = session.catalog.get(parent["apiVersion"].text(), parent["kind"].text());
        let logic = definition.map_or("", |definition| session.catalog.digest_of(definition));
        // The refusal is written to the status, and that must not count as a change.
        let mut parent = parent.clone();
        parent.make_map().remove("status");
        parent.map_at(&["metadata"]).remove("resourceVersion");
        sha256(format!("{parent} {logic} {:?} {}", session.config.limits, session.config.values()))
    }
}

fn unprocessable(message: String) -> Refusal {
    Refusal::new(StatusCode::UNPROCESSABLE_ENTITY, message)
}

fn to_json(body: &Value) -> Result<Vec<u8>, Refusal> {
    let mut json = Vec::with_capacity(4096);
    serde_json::to_writer(&mut json, body).map_err(|error| unprocessable(error.to_string()))?;
    Ok(json)
}
