//! The parent's status. The same request always gives the same status, so that writing it does not cause another
//! sync for ever.

use k8s_openapi::apimachinery::pkg::apis::meta::v1::{Condition, Time};

use super::reconcile::{Plan, Reconcile};
use crate::data::value::{Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, Masked, Severity};

/// Metacontroller's finalizer is this, and then the name of the controller.
const FINALIZER_PREFIX: &str = "metacontroller.io/compositecontroller-";
const MAX_MESSAGE_BYTES: usize = 4096;

/// Why a parent is not ready. Of several reasons, the status gives the one that comes first here.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Reason {
    JobFailed,
    ExpansionFailed,
    ChildRefused,
    SnapshotLost,
    SnapshotEdited,
    SnapshotUnreadable,
    RunUnknown,
    ResultsLost,
    Deleting,
    Restarting,
    Freezing,
    NameTaken,
    NotStarted,
    DefinitionChanged,
    SpecIgnored,
    Outdated,
    Waiting,
    Updating,
    NotReady,
    ActionRunning,
    Creating,
    Releasing,
}

impl Reason {
    /// Returns the reason as users see it. They act on these names, so the names do not change.
    pub fn as_str(self) -> &'static str {
        match self {
            Reason::JobFailed => "JobFailed",
            Reason::ExpansionFailed => "ExpansionFailed",
            Reason::ChildRefused => "ChildRefused",
            Reason::SnapshotLost => "SnapshotLost",
            Reason::SnapshotEdited => "SnapshotEdited",
            Reason::SnapshotUnreadable => "SnapshotUnreadable",
            Reason::RunUnknown => "RunUnknown",
            Reason::Deleting => "Deleting",
            Reason::Restarting => "Restarting",
            Reason::Freezing => "Freezing",
            Reason::DefinitionChanged => "DefinitionChanged",
            Reason::SpecIgnored => "SpecIgnored",
            Reason::Outdated => "Outdated",
            Reason::Waiting => "Waiting",
            Reason::Updating => "Updating",
            Reason::NotReady => "NotReady",
            Reason::ActionRunning => "ActionRunning",
            Reason::ResultsLost => "ResultsLost",
            Reason::NameTaken => "NameTaken",
            Reason::NotStarted => "NotStarted",
            Reason::Creating => "Creating",
            Reason::Releasing => "Releasing",
        }
    }

    /// A failure is logged and counted, and overrides any `Ready` condition that the definition sets.
    fn is_failure(self) -> bool {
        matches!(
            self,
            Reason::JobFailed
                | Reason::ExpansionFailed
                | Reason::ChildRefused
                | Reason::SnapshotLost
                | Reason::SnapshotEdited
                | Reason::SnapshotUnreadable
                | Reason::RunUnknown
                | Reason::ResultsLost
        )
    }
}

#[derive(Clone, Debug)]
pub struct NotReady {
    pub reason: Reason,
    message: String,
}

impl NotReady {
    pub fn new(reason: Reason, message: impl Into<String>) -> NotReady {
        NotReady { reason, message: message.into() }
    }
}

pub fn waiting(blocked: &[Diagnostic]) -> NotReady {
    let messages: Vec<&str> = blocked.iter().map(|field| field.message.as_str()).collect();
    NotReady::new(Reason::Waiting, messages.join("; "))
}

pub fn expansion_failed(diagnostics: &Diagnostics) -> NotReady {
    let errors = diagnostics.iter().filter(|diagnostic| diagnostic.severity == Severity::Error);
    let messages: Vec<String> = errors.map(|error| error.one_line()).collect();
    NotReady::new(Reason::ExpansionFailed, messages.join("; "))
}

pub fn report_unready(plan: &mut Plan, unready: &[String]) {
    if !unready.is_empty() {
        plan.report(Reason::NotReady, format!("not ready: {}", unready.join(", ")));
    }
}

/// Returns the status of a parent that the hook has not seen. Flux would take a parent without any for healthy.
pub fn default_status() -> Value {
    let message = "the hook has not seen this parent yet";
    literal!({"conditions": [{"type": "Ready", "status": "Unknown", "reason": "Pending", "message": message}]})
}

pub fn has_default_status(parent: &Value) -> bool {
    parent["status"].entries().len() == 1 && earlier_reason(parent) == "Pending"
}

fn ready_condition(conditions: &[Value]) -> Option<&Value> {
    conditions.iter().find(|condition| condition["type"].text() == "Ready")
}

pub fn earlier_reason(parent: &Value) -> &str {
    ready_condition(parent["status"]["conditions"].items()).map_or("", |ready| ready["reason"].text())
}

pub fn was_ready(parent: &Value) -> bool {
    ready_condition(parent["status"]["conditions"].items()).is_some_and(|ready| ready["status"].text() == "True")
}

/// Returns the whole status, and the reason if it reports a failure.
pub fn status(plan: &Plan, sync: &Reconcile<'_>) -> (Value, Option<Reason>) {
    let now = Time(sync.now);
    let mut status = plan.status.as_map().cloned().unwrap_or_default();
    let mut conditions = status.remove("conditions").unwrap_or_default().items().to_vec();

    let definitions_verdict = ready_condition(&conditions).map(|ready| ready["status"].text() == "True");
    let overrides = |obstacle: &&NotReady| match definitions_verdict {
        None => true,
        // The definition judges the readiness of its children, but cannot know that they are as wanted.
        Some(true) => obstacle.reason != Reason::NotReady,
        Some(false) => obstacle.reason.is_failure(),
    };
    let obstacle = plan.obstacles.iter().filter(overrides).min_by_key(|obstacle| obstacle.reason);
    if obstacle.is_some() || definitions_verdict.is_none() {
        let ready = match obstacle {
            None => condition("Ready", "True", "Ready", Masked::default(), &now),
            Some(obstacle) => {
                let message = sync.mask(&obstacle.message);
                condition("Ready", "False", obstacle.reason.as_str(), message, &now)
            }
        };
        conditions.retain(|condition| condition["type"].text() != "Ready");
        conditions.insert(0, ready);
    }
    if let Some(finalizer) = abandoned_finalizer(sync) {
        let message =
            format!("the finalizer {finalizer} is another controller's; if that is gone, remove the finalizer");
        conditions.push(condition("Deletable", "False", "ForeignFinalizer", sync.mask(&message), &now));
    }

    let earlier_conditions = sync.parent.value["status"]["conditions"].items();
    for condition in &mut conditions {
        let is_unchanged =
            |earlier: &&Value| earlier["type"] == condition["type"] && earlier["status"] == condition["status"];
        let since = earlier_conditions.iter().find(is_unchanged).and_then(|earlier| earlier.get("lastTransitionTime"));
        condition.make_map().insert("lastTransitionTime", since.cloned().unwrap_or_else(|| literal!(now)));
    }
    status.remove("observedGeneration");
    status.insert("conditions", conditions);
    status.insert("expansion", literal!(plan.record));
    let failure = obstacle.map(|obstacle| obstacle.reason).filter(|reason| reason.is_failure());
    (status.into(), failure)
}

fn condition(type_: &str, status: &str, reason: &str, message: Masked, now: &Time) -> Value {
    let mut message = message.into_inner();
    message.truncate(message.floor_char_boundary(MAX_MESSAGE_BYTES));
    literal!(Condition {
        type_: type_.into(),
        status: status.into(),
        reason: reason.into(),
        message,
        last_transition_time: now.clone(),
        observed_generation: None,
    })
}

/// Returns the finalizer of a CompositeController with another name, which the calling one will never remove.
fn abandoned_finalizer<'a>(sync: &'a Reconcile<'_>) -> Option<&'a str> {
    for finalizer in sync.metadata()["finalizers"].items() {
        if let Some(owner) = finalizer.text().strip_prefix(FINALIZER_PREFIX)
            && sync.request.controller()["metadata"]["name"].as_str().is_some_and(|name| name != owner)
        {
            return Some(finalizer.text());
        }
    }
    None
}
