//! Runs an Action's module on recorded replies, for `krm-expand test`.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::Duration;

use anyhow::{Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::Action;
use crate::api::action::FILE;
use crate::app::io::files;
use crate::data::value::{Map, Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::engine::starlark::{Call, Outside, Reply};
use crate::lang::manifest;

pub const REPLIES: &str = "replies.yaml";

/// The content of `replies.yaml`: the calls that the module must make, and how the run must end.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recording {
    calls: RefCell<VecDeque<RecordedCall>>,
    results: Option<Value>,
    secrets: Option<Value>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct RecordedCall {
    /// The method and path, as in `GET /realms`.
    request: String,
    /// A part that the request's body must contain.
    sends: Option<Value>,
    status: u16,
    #[serde(default)]
    json: Value,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

impl Outside for Recording {
    fn http(&self, call: &Call) -> Result<Reply> {
        let request_line = format!("{} {}", call.method, call.path);
        let Some(recorded) = self.calls.borrow_mut().pop_front() else { bail!("{request_line} has no recorded reply") };
        ensure!(recorded.request == request_line, "expected {}, but got {request_line}", recorded.request);
        if let Some(part) = &recorded.sends {
            let body = call.json.clone().unwrap_or_default();
            ensure!(contains(&body, part), "{request_line} must send {part}, but sent {body}");
        }
        let headers: BTreeMap<_, _> =
            recorded.headers.iter().map(|(name, text)| (name.to_ascii_lowercase(), text)).collect();
        Ok(Reply { status: recorded.status, json: recorded.json, headers: literal!(headers) })
    }

    fn wait(&self, _: Duration) -> Result<()> {
        Ok(())
    }

    fn renew_token(&self) {}
}

/// Returns true if `whole` equals `part`, except that its maps may have further keys.
fn contains(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Map(_), Value::Map(_)) => part.entries().iter().all(|(key, part)| contains(&whole[key.as_str()], part)),
        _ => whole == part,
    }
}

/// Runs the one Action whose Job is among the `rendered` objects. Fails unless it does just what `file` says.
pub fn check(file: &Path, rendered: &[Value]) -> Result<()> {
    let source = files::read(file).map_err(Diagnostics::from)?;
    let value = yaml::read_value(&source.text).map_err(|error| anyhow!(error.message))?;
    let recording: Recording = serde_json::from_str(&value.to_string())?;

    // The Job reads its Action from a ConfigMap.
    let texts: Vec<&str> = rendered.iter().filter_map(|object| object["data"][FILE].as_str()).collect();
    let [text] = texts[..] else { bail!("the case must make one Action, but makes {}", texts.len()) };
    let action = Action::among(&manifest::load(&yaml::SourceText::new(FILE, text), &mut Diagnostics::default()))?;

    match (action.call_module(&literal!({}), &recording), &recording.error) {
        (Ok(returned), None) => {
            ensure_equal(recording.results.as_ref(), returned.results)?;
            ensure_equal(recording.secrets.as_ref(), returned.secrets)?;
        }
        (Ok(_), Some(expected)) => bail!("the run must fail with `{expected}`, but it succeeds"),
        (Err(error), Some(expected)) if format!("{error:#}").contains(expected) => {}
        (Err(error), _) => return Err(error),
    }
    if let Some(unused) = recording.calls.borrow().front() {
        bail!("{} was never called", unused.request);
    }
    Ok(())
}

/// Passes if the recording expects nothing in particular.
fn ensure_equal(expected: Option<&Value>, actual: Map) -> Result<()> {
    let actual = Value::from(actual).sorted();
    if let Some(expected) = expected {
        ensure!(*expected == actual, "expected {expected}, but got {actual}");
    }
    Ok(())
}
