//! Runs an Action's module on recorded replies, for `krm-expand test`.

use std::cell::RefCell;
use std::collections::{BTreeMap, VecDeque};
use std::path::Path;
use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::Deserialize;

use super::Action;
use crate::api::action::FILE;
use crate::app::io::files;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::engine::starlark::{Call, Outside, Reply};
use crate::lang::manifest;

pub const REPLIES: &str = "replies.yaml";

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recording {
    calls: RefCell<VecDeque<Recorded>>,
    results: Option<Value>,
    secrets: Option<Value>,
    error: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Recorded {
    request: String,
    sends: Option<Value>,
    status: u16,
    #[serde(default)]
    json: Value,
    #[serde(default)]
    headers: BTreeMap<String, String>,
}

impl Outside for Recording {
    fn http(&self, call: &Call) -> Result<Reply> {
        let (line, body) = (format!("{} {}", call.method, call.path), call.json.clone().unwrap_or_default());
        let next = self.calls.borrow_mut().pop_front().with_context(|| format!("{line} has no recorded reply"))?;
        ensure!(next.request == line, "expected {}, but got {line}", next.request);
        if let Some(part) = next.sends.filter(|part| !holds(&body, part)) {
            bail!("{line} must send {part}, but sent {body}");
        }
        let headers: BTreeMap<_, _> =
            next.headers.iter().map(|(name, text)| (name.to_ascii_lowercase(), text)).collect();
        Ok(Reply { status: next.status, json: next.json, headers: literal!(headers) })
    }

    fn wait(&self, _: Duration) -> Result<()> {
        Ok(())
    }

    fn renew_token(&self) {}
}

fn holds(whole: &Value, part: &Value) -> bool {
    match (whole, part) {
        (Value::Map(_), Value::Map(_)) => part.entries().iter().all(|(key, part)| holds(&whole[key.as_str()], part)),
        _ => whole == part,
    }
}

/// Fails unless the one Action behind `rendered` does just what `file` says.
pub fn check(file: &Path, rendered: &[Value]) -> Result<()> {
    let text = files::read(file).map_err(Diagnostics::from)?;
    let value = yaml::read_value(&text.text).map_err(|error| anyhow!(error.message))?;
    let recording: Recording = serde_json::from_str(&value.to_string())?;
    let texts: Vec<&str> = rendered.iter().filter_map(|object| object["data"][FILE].as_str()).collect();
    let [text] = texts[..] else { bail!("the case must make one Action, but makes {}", texts.len()) };
    let action = Action::among(&manifest::load(&yaml::SourceText::new(FILE, text), &mut Diagnostics::default()))?;
    match (action.call(&literal!({}), &recording), &recording.error) {
        (Ok(_), Some(expected)) => bail!("the run must fail with `{expected}`, but it succeeds"),
        (Err(error), Some(expected)) if format!("{error:#}").contains(expected) => {}
        (Err(error), _) => return Err(error),
        (Ok(returned), None) => {
            for (expected, actual) in [(&recording.results, returned.results), (&recording.secrets, returned.secrets)] {
                let actual = Value::from(actual).sorted();
                if let Some(expected) = expected.as_ref().filter(|expected| expected.sorted() != actual) {
                    bail!("expected {expected}, but got {actual}");
                }
            }
        }
    }
    recording.calls.take().front().map_or(Ok(()), |left| bail!("{} was never called", left.request))
}
