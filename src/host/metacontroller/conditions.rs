//! The parent's status. The same request always gives the same status, so that writing it does not
//! cause another sync for ever.

use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;

use super::Plan;
use super::observed::Observed;
use crate::data::value::{Map, Value};
use crate::diagnostic::Diagnostic;
use crate::diagnostic::secrets::Secrets;
use crate::expand::LiveReport;
use crate::k8s::Identity;

const MAX_MESSAGE: usize = 4096;

/// Why the parent is not ready.
#[derive(Clone, Debug)]
pub struct NotReady {
    pub reason: &'static str,
    message: String,
    /// It will not pass by itself.
    pub is_failure: bool,
}

impl NotReady {
    pub fn failure(reason: &'static str, message: String) -> NotReady {
        NotReady { reason, message, is_failure: true }
    }

    pub fn waiting(reason: &'static str, message: String) -> NotReady {
        NotReady { reason, message, is_failure: false }
    }
}

pub(super) fn waiting(blocked: &[Diagnostic]) -> NotReady {
    let messages: Vec<&str> = blocked.iter().map(|field| field.message.as_str()).collect();
    NotReady::waiting("Waiting", messages.join("; "))
}

pub(super) fn unready(report: &LiveReport) -> Option<NotReady> {
    if report.unready.is_empty() {
        return None;
    }
    Some(NotReady::waiting("NotReady", format!("not ready: {}", report.unready.join(", "))))
}

/// Status is written even if applying the children fails, so only what is observed counts.
pub(super) fn missing_child(children: &[Value], observed: &Observed<'_>) -> Option<NotReady> {
    let is_missing = |child: &&Value| {
        observed.get(&Identity::of(child)).is_none()
            && !super::snapshot::is_snapshot(child)
            && observed.is_declared(child)
    };
    let missing = children.iter().find(is_missing)?;
    Some(NotReady::waiting(
        "Creating",
        format!("{} does not exist yet, or belongs to someone else", Identity::of(missing)),
    ))
}

pub(super) fn failed_child<'a>(children: impl Iterator<Item = &'a Value>, observed: &Observed<'_>) -> Option<NotReady> {
    children.filter(|child| child["kind"].text() == "Job").find_map(|job| {
        let conditions = observed.get(&Identity::of(job))?["status"]["conditions"].items();
        let failed = conditions
            .iter()
            .find(|condition| condition["type"].text() == "Failed" && condition["status"].text() == "True")?;
        Some(NotReady::failure(
            "JobFailed",
            format!("{} failed: {}; see its logs", Identity::of(job), failed["message"].text()),
        ))
    })
}

pub(super) fn status(plan: &Plan, parent: &Value, observed: &Observed<'_>, now: &dyn Fn() -> String) -> Value {
    let mut status = plan.status.as_map().cloned().unwrap_or_default();
    let mut conditions = status.remove("conditions").unwrap_or_default().items().to_vec();
    let is_ready = |condition: &Value| condition["type"].text() == "Ready";
    // The definition's own verdict stands, unless something has gone wrong beneath it.
    if plan.trouble.as_ref().is_some_and(|trouble| trouble.is_failure) || !conditions.iter().any(is_ready) {
        conditions.retain(|condition| !is_ready(condition));
        let (state, reason, message) = plan.trouble.as_ref().map_or(("True", "Ready", String::new()), |trouble| {
            ("False", trouble.reason, redact(&trouble.message, observed))
        });
        let fields = [
            ("type", "Ready"),
            ("status", state),
            ("reason", reason),
            ("message", &message[..message.floor_char_boundary(MAX_MESSAGE)]),
        ];
        conditions.insert(0, Map::from_unique(fields.map(|(key, text)| (key.into(), text.into())).into()).into());
    }
    for condition in &mut conditions {
        let earlier = parent["status"]["conditions"]
            .items()
            .iter()
            .find(|earlier| earlier["type"] == condition["type"] && earlier["status"] == condition["status"]);
        let since = earlier.and_then(|earlier| earlier["lastTransitionTime"].as_str()).map_or_else(now, str::to_owned);
        condition.make_map().insert("lastTransitionTime", since);
    }
    status.remove("observedGeneration");
    status.insert("conditions", conditions);
    status.insert("expansion", plan.record.clone());
    status.into()
}

/// An error may quote what it could not use, and that may have come from a Secret.
fn redact(message: &str, observed: &Observed<'_>) -> String {
    let holders = observed.children.iter().chain(&observed.related).filter(|object| object["kind"].text() == "Secret");
    let secrets = Secrets::default();
    for (_, encoded) in holders.flat_map(|holder| holder["data"].entries()) {
        secrets.add(encoded.text());
        secrets.add(&String::from_utf8_lossy(&STANDARD.decode(encoded.text()).unwrap_or_default()));
    }
    secrets.hide(message)
}
