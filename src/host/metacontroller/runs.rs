//! Runs: the children that do their work when they are created, such as Jobs.
//!
//! Metacontroller's own comparison takes whatever the API server has normalised for a change. So the hook
//! replaces a run itself, by leaving it out of one response. It does the same for any other child whose update method
//! is `Recreate` or `RollingRecreate`.

use super::children::{is_applied_server_side, remove_copied_marks, unchanged};
use super::conditions::Reason;
use super::observed::Observed;
use super::reconcile::{Plan, Reconcile};
use super::record::{Outcome, Record};
use super::request::ClusterObject;
use super::{actions, compare};
use crate::api::definition::Update;
use crate::data::value::Value;
use crate::k8s::{Identity, group_of};

/// The baseline of a run whose parent had been edited by the time that the hook first saw it.
const EDITED: &str = "edited";

pub fn is_run_once(api_version: &str, kind: &str) -> bool {
    matches!(
        (group_of(api_version), kind),
        ("batch", "Job") | ("", "Pod") | ("argoproj.io", "Workflow") | ("tekton.dev", "PipelineRun" | "TaskRun")
    )
}

pub fn runs_once(child: &Value) -> bool {
    is_run_once(child["apiVersion"].text(), child["kind"].text())
}

/// Returns a run of the snapshot with that name, as it is to be created.
pub fn from_snapshot(sync: &Reconcile<'_>, kept: &Value, snapshot_name: &str) -> Value {
    let mut run = kept.clone();
    remove_copied_marks(sync, &mut run);
    compare::mark(&mut run, snapshot_name);
    run
}

/// Forgets the baselines of runs that are gone, and notes an edit that no hook has acted on yet.
pub fn update_baselines(sync: &Reconcile<'_>, record: &mut Record) {
    let earlier = std::mem::take(&mut record.baselines);
    if sync.update == Update::Never {
        return;
    }
    let served_generation = sync.served_generation();
    let is_edited = served_generation.is_some() && served_generation != sync.metadata()["generation"].as_int();
    for run in &sync.observed.children {
        if !sync.is_recreated_by_hook(&run.head) || run.annotation(compare::ORIGIN).is_some() {
            continue;
        }
        let name = run.identity.to_string();
        if let Some(baseline) = earlier.get(&name) {
            record.baselines.insert(name, baseline.clone());
        } else if is_edited {
            record.baselines.insert(name, EDITED.to_owned());
        }
    }
}

/// Keeps an observed run as it is, unless what is asked for has changed since it was created.
pub fn keep_or_replace(sync: &Reconcile<'_>, plan: &mut Plan, wanted: &Value, observed: &ClusterObject<'_>) {
    let identity = &observed.identity;
    let has_changed = if observed.annotation(compare::ORIGIN).is_some() {
        compare::difference(wanted, observed).is_some()
    } else {
        has_changed_since_adoption(plan, wanted, observed)
    };
    // A ported hook may keep a child by returning what it has observed.
    if has_changed && !(sync.definition.is_ported_hook() && compare::is_echo(wanted, observed)) {
        plan.superseded.push(identity.clone());
        plan.report(Reason::Updating, format!("{identity} has changed, and is being replaced"));
    } else {
        plan.children.push(unchanged(observed));
    }
}

/// Judges a run that another hook or an earlier release has made. A mere difference is no reason to replace it,
/// since it may come from the change of hook. So what is asked for at first sight becomes its baseline.
fn has_changed_since_adoption(plan: &mut Plan, wanted: &Value, observed: &ClusterObject<'_>) -> bool {
    let digest = compare::digest(wanted);
    let name = observed.identity.to_string();
    let difference = compare::difference(wanted, observed);
    let has_changed = match plan.record.baselines.get(&name).map(String::as_str) {
        None => false,
        Some(baseline) if baseline == digest => false,
        Some(EDITED) => difference.is_some(),
        // Without the last-applied annotation, a field that has been removed does not show as a difference.
        Some(_) => difference.is_some() || is_applied_server_side(observed),
    };
    if has_changed {
        return true;
    }
    if let Some(field) = difference {
        let message =
            format!("{name} was made before this hook took over, and differs in {field}; delete it to run it again");
        plan.report(Reason::Outdated, message);
    }
    plan.record.baselines.insert(name, digest);
    false
}

/// Returns how a run has ended, or `None` while it has not.
pub fn outcome(run: &Value) -> Option<Outcome> {
    let status = &run["status"];
    for condition in status["conditions"].items() {
        match (run["kind"].text(), condition["type"].text(), condition["status"].text()) {
            ("Job", "Failed", "True") | ("PipelineRun" | "TaskRun", "Succeeded", "False") => {
                return Some(Outcome::Failed);
            }
            ("Job", "Complete", "True") | ("PipelineRun" | "TaskRun", "Succeeded", "True") => {
                return Some(Outcome::Succeeded);
            }
            _ => {}
        }
    }
    // A Job counts its pods a moment before it gets its condition.
    if status["succeeded"].as_int() >= Some(run["spec"]["completions"].as_int().unwrap_or(1).max(1)) {
        return Some(Outcome::Succeeded);
    }
    match status["phase"].text() {
        "Succeeded" => Some(Outcome::Succeeded),
        "Failed" | "Error" => Some(Outcome::Failed),
        _ => None,
    }
}

/// Reports each wanted run that has failed, unless it is an Action's and a scheduled run has succeeded since.
pub fn report_failures(plan: &mut Plan, observed: &Observed<'_>, finished_actions: &[String]) {
    let mut messages = Vec::new();
    for child in &plan.children {
        if !runs_once(child) || finished_actions.iter().any(|run| actions::is_of_run(child, run)) {
            continue;
        }
        if let Some(run) = observed.child(&Identity::of(child))
            && outcome(run.whole()) == Some(Outcome::Failed)
        {
            messages.push(failure_message(run));
        }
    }
    for message in messages {
        plan.report(Reason::JobFailed, message);
    }
}

fn failure_message(run: &ClusterObject<'_>) -> String {
    let status = &run.whole()["status"];
    let mut conditions = status["conditions"].items().iter();
    let verdict = conditions.find(|condition| matches!(condition["type"].text(), "Failed" | "Succeeded"));
    match verdict.unwrap_or(status)["message"].text() {
        "" => format!("{} failed; see its logs", run.identity),
        cause => format!("{} failed: {cause}; see its logs", run.identity),
    }
}
