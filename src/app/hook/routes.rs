//! The routes. Any answer but 200 makes Metacontroller change nothing, and try again.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::body::{Body, Bytes};
use axum::extract::Request;
use axum::http::header::{AUTHORIZATION, CONTENT_TYPE};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::post;
use serde_json::json;
use sha2::{Digest, Sha256};

use super::call::{Answer, Call, HookName};
use super::metrics::Outcome;
use super::runaway::Unfinished;
use super::{Options, State};
use crate::app::server::log;

/// An answer other than 200.
pub struct Refusal {
    status: StatusCode,
    message: String,
}

impl Refusal {
    pub fn new(status: StatusCode, message: impl Into<String>) -> Refusal {
        Refusal { status, message: message.into() }
    }

    fn internal() -> Refusal {
        Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "the hook has a bug; see its log")
    }
}

impl IntoResponse for Refusal {
    fn into_response(self) -> Response {
        // The lines after the first may hold a script's error, which may quote the parent.
        log::warn(self.message.lines().next().unwrap_or_default(), json!({"status": self.status.as_u16()}));
        (self.status, format!("{}\n", self.message)).into_response()
    }
}

/// Adds the hook's routes to `router`.
pub fn router(state: Arc<State>, mut router: Router) -> Router {
    for hook in HookName::ALL {
        let state = state.clone();
        let route = post(move |request: Request| handle(state, hook, request))
            .fallback(async || Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "use POST"));
        router = router.route(&format!("/{}", hook.as_str()), route);
    }
    router.fallback(async || {
        Refusal::new(
            StatusCode::NOT_FOUND,
            "the routes are /sync, /finalize, /customize, /healthz, /readyz and /metrics",
        )
    })
}

async fn handle(state: Arc<State>, hook: HookName, request: Request) -> Result<Response, Refusal> {
    let start = Instant::now();
    let answer = answer(state.clone(), hook, request).await;
    let outcome = match &answer {
        Ok(answer) if answer.reports_failure => Outcome::Failed,
        Ok(_) => Outcome::Ok,
        Err(_) => Outcome::Refused,
    };
    state.metrics.count_call(hook, outcome, start.elapsed());
    Ok(([(CONTENT_TYPE, "application/json")], answer?.json).into_response())
}

async fn answer(state: Arc<State>, hook: HookName, request: Request) -> Result<Answer, Refusal> {
    let loaded = state.current();
    if let Some(token) = &loaded.credentials.token
        && !has_token(request.headers(), token)
    {
        return Err(Refusal::new(StatusCode::UNAUTHORIZED, "a valid bearer token is needed"));
    }
    let body = read_body(request.into_body(), &state.options).await?;
    // A caller that hangs up cancels this future, and a runaway must be noticed even then.
    let supervisor = tokio::spawn(supervise(Call { state, loaded, hook, body }));
    supervisor.await.map_err(|_| Refusal::internal())?
}

async fn supervise(call: Call) -> Result<Answer, Refusal> {
    let work = call.clone();
    match call.state.runaways.run(call.state.options.timeout, move || work.answer()).await {
        Ok(answer) => answer,
        Err(Unfinished::RanAway) => call.refuse_from_now_on(),
        Err(Unfinished::Panicked) => Err(Refusal::internal()),
    }
}

/// Compares digests, so that the time taken says nothing about the token.
fn has_token(headers: &HeaderMap, token: &str) -> bool {
    let given = headers.get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
    given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(token))
}

async fn read_body(body: Body, options: &Options) -> Result<Bytes, Refusal> {
    match tokio::time::timeout(options.timeout, axum::body::to_bytes(body, options.max_body_bytes)).await {
        Ok(Ok(bytes)) => Ok(bytes),
        Ok(Err(_)) => {
            let message = format!("the body is cut short, or past the limit of {} bytes", options.max_body_bytes);
            Err(Refusal::new(StatusCode::PAYLOAD_TOO_LARGE, message))
        }
        Err(_) => Err(Refusal::new(StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time")),
    }
}
