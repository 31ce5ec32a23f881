//! What the Jobs of a parent's Actions have reported.

use super::Plan;
use super::conditions::NotReady;
use super::observed::Observed;
use crate::api::action::{DONE, NAME, WANTED};
use crate::data::value::Value;
use crate::k8s::Identity;

fn note<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].text()
}

pub(super) fn takes_results(child: &Value) -> bool {
    child["kind"].text() == "ConfigMap" && !note(child, WANTED).is_empty()
}

/// Copies the results that are not secret to `status.results`, and waits for each run to finish.
/// Returns the runs that have.
pub(super) fn report(plan: &mut Plan, observed: &Observed<'_>) -> Vec<String> {
    let mut finished = Vec::new();
    for child in plan.children.iter().filter(|child| takes_results(child)) {
        let (seen, run) = (observed.get(&Identity::of(child)).unwrap_or(&Value::Null), note(child, WANTED));
        if let Some(data) = seen.get("data") {
            plan.status.map_at(&["results"]).insert(note(child, NAME), data.clone());
        }
        if note(seen, DONE) == run {
            finished.push(run.to_owned());
        } else if plan.trouble.is_none() {
            let message = format!("the Job has not yet reported to {}", Identity::of(child));
            plan.trouble = Some(NotReady::waiting("ActionRunning", message));
        }
        let is_schedule = |other: &&Value| other["kind"].text() == "CronJob" && is_of_run(other, run);
        if let Some(failing) = observed.children.iter().filter(is_schedule).find(|own| last_run_failed(&own["status"]))
        {
            let message = format!("the last run of {} failed; see its logs", Identity::of(failing));
            plan.trouble = Some(NotReady::failure("JobFailed", message));
        }
    }
    finished
}

pub(super) fn is_of_run(job: &Value, run: &str) -> bool {
    job["metadata"]["name"].text().ends_with(run)
}

/// The times are all in UTC, so they compare as text.
fn last_run_failed(status: &Value) -> bool {
    status["active"].items().is_empty() && status["lastScheduleTime"].text() > status["lastSuccessfulTime"].text()
}
