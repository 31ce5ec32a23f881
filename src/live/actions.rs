//! What the Jobs of a parent's Actions have reported.

use super::Plan;
use super::conditions::Trouble;
use super::observed::Observed;
use crate::definition::action::{DONE, WANTED};
use crate::object::Identity;
use crate::value::Value;

/// Copies the results that are not secret to `status.results`, and waits for each run to finish.
pub(super) fn report(plan: &mut Plan, observed: &Observed<'_>) {
    let note = |object: &Value, key: &str| object["metadata"]["annotations"][key].clone();
    let takes_results = |child: &&Value| child["kind"].text() == "ConfigMap" && !note(child, WANTED).is_null();
    for child in plan.children.iter().filter(takes_results) {
        let seen = observed.get(&Identity::of(child)).unwrap_or(&Value::Null);
        for (key, value) in seen["data"].entries() {
            plan.status.map_at(&["results"]).insert(key, value.clone());
        }
        if plan.trouble.is_none() && note(seen, DONE) != note(child, WANTED) {
            let message = format!("the Job has not yet reported to {}", Identity::of(child));
            plan.trouble = Some(Trouble::waiting("ActionRunning", message));
        }
    }
}
