//! The routes. Any answer but 200 makes Metacontroller change nothing, and try again.

use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::Instant;

use http_body_util::{BodyExt, Full, Limited};
use hyper::body::{Bytes, Incoming};
use hyper::header::{AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use hyper::{Method, Request, Response, StatusCode};
use sha2::{Digest, Sha256};

use super::metrics::HOOKS;
use super::runaway::Line;
use super::state::{Loaded, State};
use super::{log, now};
use crate::data::value::literal;
use crate::host::metacontroller::{self, Hook, HookRequest};
use crate::k8s::Identity;

type Refusal = (StatusCode, String);

pub async fn answer(request: Request<Incoming>, state: &State, line: &Arc<Line>) -> Response<Full<Bytes>> {
    let text = |text: String| Ok(("text/plain; version=0.0.4", text.into_bytes()));
    let hook = HOOKS.iter().position(|hook| request.uri().path().strip_prefix('/') == Some(hook));
    let outcome = match (request.method(), request.uri().path(), hook) {
        (&Method::GET, "/readyz", _) if *state.closing.borrow() => {
            Err((StatusCode::SERVICE_UNAVAILABLE, "closing".into()))
        }
        (&Method::GET, "/healthz" | "/readyz", _) => text("ok\n".into()),
        (&Method::GET, "/metrics", _) => {
            text(state.metrics.text(state.current().project.definitions().len(), state.is_fresh()))
        }
        (&Method::POST, _, Some(hook)) => {
            let start = Instant::now();
            let outcome = call(HOOKS[hook], request, state, line).await;
            state.metrics.answered(hook, outcome.as_ref().ok().map(|(_, failed)| *failed), start.elapsed());
            outcome.map(|(body, _)| ("application/json", body))
        }
        (_, _, Some(_)) => Err((StatusCode::METHOD_NOT_ALLOWED, "use POST".into())),
        _ => Err((
            StatusCode::NOT_FOUND,
            "the routes are /sync, /finalize, /customize, /healthz, /readyz and /metrics".into(),
        )),
    };
    let (status, (content_type, body)) = match outcome {
        Ok(content) => (StatusCode::OK, content),
        Err((status, message)) => {
            // A script's error, after the first line, may quote the parent.
            log("warn", message.lines().next().unwrap_or_default(), literal!({"status": status.as_u16()}));
            (status, ("text/plain", format!("{message}\n").into_bytes()))
        }
    };
    let mut response = Response::new(Full::new(body.into()));
    *response.status_mut() = status;
    response.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(content_type));
    response
}

/// Digests are compared, so that the time taken says nothing about the token.
fn is_authorised(request: &Request<Incoming>, loaded: &Loaded) -> bool {
    let given = request.headers().get(AUTHORIZATION).and_then(|header| header.as_bytes().strip_prefix(b"Bearer "));
    loaded.token.as_ref().is_none_or(|token| given.is_some_and(|given| Sha256::digest(given) == Sha256::digest(token)))
}

/// The body, and whether it reports a failure in the parent's status.
async fn call(
    name: &str,
    request: Request<Incoming>,
    state: &State,
    line: &Arc<Line>,
) -> Result<(Vec<u8>, bool), Refusal> {
    let (loaded, options) = (state.current(), &state.options);
    if !is_authorised(&request, &loaded) {
        return Err((StatusCode::UNAUTHORIZED, "a valid bearer token is needed".into()));
    }
    let body =
        tokio::time::timeout(options.timeout, Limited::new(request.into_body(), options.max_body_bytes).collect())
            .await;
    let body = body.map_err(|_| (StatusCode::REQUEST_TIMEOUT, "the body did not arrive in time".to_owned()))?;
    let body = body.map_err(|_| {
        (
            StatusCode::PAYLOAD_TOO_LARGE,
            format!("the body is cut short, or past the limit of {} bytes", options.max_body_bytes),
        )
    })?;
    let body = body.to_bytes();
    let invalid = |at| (StatusCode::BAD_REQUEST, format!("the body is not a hook request in JSON (byte {at})"));
    let text = str::from_utf8(&body).map_err(|error| invalid(error.valid_up_to()))?;
    let read = |catalog| {
        let request = HookRequest::read(text, catalog).map_err(invalid)?;
        Ok(HookRequest { finalizing: request.finalizing || name == "finalize", ..request })
    };
    let request = read(Some(&loaded.project.plain().catalog))?;

    let (session, parent) = (loaded.project.plain(), &request.parent);
    let digest = session
        .catalog
        .get(parent["apiVersion"].text(), parent["kind"].text())
        .map_or("", |definition| session.catalog.digest_of(definition));
    let subject = format!(
        "{} {} {:x} {digest}",
        Identity::of(parent),
        parent["metadata"]["uid"].text(),
        foldhash::fast::FixedState::default().hash_one(parent["spec"].to_string())
    );
    if state.watch.is_refused(&subject) {
        let message = format!(
            "{} passed the memory or time limit; it is not expanded again until it, its definition or the config changes",
            Identity::of(parent)
        );
        return Err((StatusCode::UNPROCESSABLE_ENTITY, message));
    }
    let hook = Hook {
        catalog: &session.catalog,
        config: &session.config,
        snapshot_namespace: &options.snapshot_namespace,
        max_child_bytes: options.max_child_bytes,
    };
    let refused = |message| (StatusCode::UNPROCESSABLE_ENTITY, message);
    let response = line.run(subject, || match name {
        "customize" => metacontroller::customize(&hook, &request)
            .map(|body| metacontroller::Response { body, failure: None })
            .map_err(|error| refused(format!("customize failed for {}\n{error}", Identity::of(parent)))),
        _ => match hook.sync(&request, &now).map_err(refused)? {
            Some(response) => Ok(response),
            None => hook.sync(&read(None)?, &now).map_err(refused)?.ok_or_else(|| invalid(0)),
        },
    })?;
    if let Some(reason) = response.failure {
        log(
            "warn",
            "a parent has failed; see its Ready condition",
            literal!({"parent": Identity::of(parent).to_string(), "reason": reason}),
        );
    }
    let mut json = String::with_capacity(4096);
    response.body.write_json(&mut json);
    Ok((json.into_bytes(), response.failure.is_some()))
}
