//! How each kind of run is held back, and released.
//!
//! A run that is held back cannot finish or expire. The deadline of a Job, a Pod or a Tekton run starts only when it is
//! released. That of a Workflow starts at once, so the release adds the time for which it was held back.

use k8s_openapi::jiff::Timestamp;

use super::children::remove_metadata_entry;
use super::request::ClusterObject;
use crate::data::value::{Value, literal};

/// This annotation tells our hold from a pause by a user. It is also the name of a Pod's scheduling gate.
pub const HELD: &str = "krm-expand.dev/held-back";
/// Kueue suspends and resumes the runs that have this label.
const QUEUE: &str = "kueue.x-k8s.io/queue-name";
const SCHEDULING_GATES: &str = "schedulingGates";
const DEADLINE: &str = "activeDeadlineSeconds";

/// Returns the field of `spec` that holds the run back, and the value that does so.
fn gate_of(run: &Value) -> (&'static str, Value) {
    match run["kind"].text() {
        "Pod" => (SCHEDULING_GATES, literal!([{"name": HELD}])),
        "PipelineRun" => ("status", "PipelineRunPending".into()),
        "TaskRun" => ("status", "TaskRunPending".into()),
        _ => ("suspend", true.into()),
    }
}

/// Whether the hook can hold the run back. It cannot if the definition or a queue owns the field.
pub fn is_available(run: &Value) -> bool {
    if run["kind"].text() == "Pod" {
        // Our gate goes beside any others, but a Pod that names its node may have none.
        return run["spec"]["nodeName"].text().is_empty();
    }
    run["spec"][gate_of(run).0].is_null() && run["metadata"]["labels"][QUEUE].is_null()
}

pub fn hold(run: &mut Value) {
    let (field, mut value) = gate_of(run);
    if field == SCHEDULING_GATES {
        value = run["spec"][field].items().iter().chain(value.items()).cloned().collect();
    }
    run.map_at(&["spec"]).insert(field, value);
    run.map_at(&["metadata", "annotations"]).insert(HELD, "true");
}

/// Whether the run waits for us. One that admission has put into a queue waits for that queue instead.
pub fn is_held(run: &ClusterObject<'_>) -> bool {
    let is_queued = run.identity.kind != "Pod" && !run.head["metadata"]["labels"][QUEUE].is_null();
    run.annotation(HELD).is_some() && !is_queued
}

/// Opens the gate in `run`, which is the form in which `observed` is returned.
pub fn release(run: &mut Value, observed: &Value, now: Timestamp) {
    remove_metadata_entry(run, "annotations", HELD);
    let (field, _) = gate_of(run);
    let mut other_gates = run["spec"][SCHEDULING_GATES].items().to_vec();
    other_gates.retain(|gate| gate["name"].text() != HELD);
    run.map_at(&["spec"]).remove(field);
    if !other_gates.is_empty() {
        run.map_at(&["spec"]).insert(SCHEDULING_GATES, other_gates);
    }
    if run["kind"].text() == "Workflow"
        && let Some(deadline) = run["spec"][DEADLINE].as_int()
        && let Ok(start) = observed["status"]["startedAt"].text().parse::<Timestamp>()
    {
        let seconds_held = (now.as_second() - start.as_second()).max(0);
        run.map_at(&["spec"]).insert(DEADLINE, deadline.saturating_add(seconds_held));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn run(kind: &str, spec: Value) -> Value {
        literal!({"kind": kind, "metadata": {"name": "run"}, "spec": spec})
    }

    #[test]
    fn a_release_undoes_a_hold_and_nothing_else() {
        let theirs = literal!({"name": "example.com/theirs"});
        for (kind, spec, held) in [
            ("Job", literal!({}), literal!({"suspend": true})),
            ("Workflow", literal!({}), literal!({"suspend": true})),
            ("PipelineRun", literal!({}), literal!({"status": "PipelineRunPending"})),
            ("TaskRun", literal!({}), literal!({"status": "TaskRunPending"})),
            ("Pod", literal!({}), literal!({"schedulingGates": [{"name": HELD}]})),
            ("Pod", literal!({"schedulingGates": [theirs]}), literal!({"schedulingGates": [theirs, {"name": HELD}]})),
        ] {
            let wanted = run(kind, spec);
            let mut changed = wanted.clone();
            assert!(is_available(&wanted));
            hold(&mut changed);
            assert_eq!(changed["spec"], held);
            release(&mut changed, &Value::Null, Timestamp::UNIX_EPOCH);
            assert_eq!(changed, wanted);
        }
    }

    #[test]
    fn a_field_that_someone_else_owns_is_no_gate() {
        let mut queued = run("Job", literal!({}));
        queued.map_at(&["metadata", "labels"]).insert(QUEUE, "team");
        let pinned = run("Pod", literal!({"nodeName": "a"}));
        for run in [queued, pinned, run("Job", literal!({"suspend": true})), run("TaskRun", literal!({"status": ""}))] {
            assert!(!is_available(&run), "{run}");
        }
    }

    #[test]
    fn only_a_workflow_gets_back_the_time_for_which_it_was_held() {
        let observed = literal!({"status": {"startedAt": "1970-01-01T00:01:00Z"}});
        for (kind, deadline) in [("Workflow", 70), ("Job", 30)] {
            let mut released = run(kind, literal!({DEADLINE: 30}));
            release(&mut released, &observed, Timestamp::from_second(100).unwrap());
            assert_eq!(released["spec"][DEADLINE].as_int(), Some(deadline));
        }
    }
}
