//! What the Jobs of a parent's Actions have reported.

use super::conditions::{NotReady, Reason};
use super::reconcile::{Plan, Reconcile};
use crate::api::action::{DONE, NAME, WANTED};
use crate::data::value::Value;
use crate::k8s::Identity;

fn annotation<'a>(object: &'a Value, key: &str) -> &'a str {
    object["metadata"]["annotations"][key].text()
}

/// Whether the child is the ConfigMap that an Action's Job writes its results to.
pub fn takes_results(child: &Value) -> bool {
    child["kind"].text() == "ConfigMap" && !annotation(child, WANTED).is_empty()
}

/// Copies the results that are not secret to `status.results`, and reports each run that has not finished.
/// Returns the runs that have.
pub fn report(sync: &Reconcile<'_>, plan: &mut Plan) -> Vec<String> {
    let observed = sync.observed;
    let mut finished = Vec::new();
    for child in plan.children.iter().filter(|child| takes_results(child)) {
        let identity = Identity::of(child);
        let results = observed.child(&identity).map_or(&Value::Null, |results| results.whole());
        if let Some(data) = results.get("data") {
            plan.status.map_at(&["results"]).insert(annotation(child, NAME), data.clone());
        }
        let run = annotation(child, WANTED);
        if annotation(results, DONE) == run {
            finished.push(run.to_owned());
        } else if results.is_null() && sync.is_being_deleted() && plan.holds_finalizer {
            let message = format!(
                "{identity} is gone, as it is after a foreground deletion or while the namespace is deleted. The delete \
                 Job cannot start without it. To give up, set `deletionPolicy` to Retain"
            );
            plan.obstacles.push(NotReady::new(Reason::ResultsLost, message));
        } else {
            let message = format!("the Job has not yet reported to {identity}");
            plan.obstacles.push(NotReady::new(Reason::ActionRunning, message));
        }
        for schedule in &observed.children {
            if schedule.identity.kind == "CronJob" && is_of_run(&schedule.head, run) && has_failed(schedule.whole()) {
                let message = format!("the last run of {} failed; see its logs", schedule.identity);
                plan.obstacles.push(NotReady::new(Reason::JobFailed, message));
            }
        }
    }
    finished
}

pub fn is_of_run(job: &Value, run: &str) -> bool {
    job["metadata"]["name"].text().ends_with(run)
}

/// Whether the CronJob's last run has failed. The times are all in UTC, so they compare as text.
fn has_failed(cron_job: &Value) -> bool {
    let status = &cron_job["status"];
    status["active"].items().is_empty() && status["lastScheduleTime"].text() > status["lastSuccessfulTime"].text()
}
