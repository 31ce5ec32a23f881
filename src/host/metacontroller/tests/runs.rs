//! When a run is started, kept and replaced.

use super::world::{STRATEGIES, World, Write, catalog, is_suspended};
use crate::data::value::literal;
use crate::expand::definition::Catalog;

pub const REFRESH: &str = "krm-expand.dev/refresh";

/// Returns a kind whose only child is a Job that the API server normalises.
pub fn job_kind(update: &str, logic: &str) -> Catalog {
    kind_with(update, logic, "")
}

/// `fields` are put at the start of the Job's spec.
fn kind_with(update: &str, logic: &str, fields: &str) -> Catalog {
    let resources = "
    - id: run
      readyWhen: ['${run.status.succeeded > 0}']
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: run}
        spec: {logic: LOGIC, input: '${schema.spec.input}', args: [], resources: {cpu: '0.5'}}";
    let resources = resources.replace("spec: {", &format!("spec: {{{fields}"));
    catalog(&format!("\n  update: {update}\n  resources:{resources}"), logic)
}

#[test]
fn a_lone_job_is_created_held_back_then_recorded_then_released_and_costs_six_writes() {
    let workflow = "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: run}, spec: {}}";
    let resource = format!("{{id: job, readyWhen: ['${{job.status.phase == \"Succeeded\"}}'], template: {workflow}}}");
    let kind = catalog(&format!("\n  update: Never\n  resources: [{resource}]"), "");
    for strategy in STRATEGIES {
        let mut world = World::under(strategy);
        for expected in [(0, 0, "NotStarted"), (1, 0, "NotStarted"), (1, 0, "NotReady"), (1, 1, "NotReady")] {
            world.sync(&kind);
            assert_eq!((world.created_runs.len(), world.started_runs.len(), world.reason()), expected);
        }
        world.settle(&kind);
        world.child_mut("run").map_at(&["status"]).insert("phase", "Succeeded");
        world.settle(&kind);
        assert_eq!((world.reason(), world.writes, world.children.len()), ("Ready", 6, 2));
    }
}

#[test]
fn a_job_that_has_not_run_says_so_and_starts_once_the_cluster_lets_it() {
    let kind = job_kind("Never", "one");
    let refuse_children = |world: &mut World| {
        for _ in 0..3 {
            world.apply(&world.clone(), &world.response(&kind), |write| write != Write::CreateOrUpdate);
        }
    };
    let mut world = World::new();
    world.sync(&kind);
    refuse_children(&mut world);
    assert!(world.reason() == "NotStarted" && world.parent.to_string().contains("lets it be created"));

    world.sync(&kind);
    world.child_mut("run").map_at(&["metadata"]).insert("creationTimestamp", "1970-01-01T00:00:00Z");
    world.waited = 1000;
    refuse_children(&mut world);
    assert!(world.reason() == "NotStarted" && world.parent.to_string().contains("lets it be released"));
    world.settle(&kind);
    assert_eq!((world.started_runs.len(), world.reason()), (1, "NotReady"));
}

#[test]
fn a_job_that_a_user_or_a_queue_has_suspended_is_not_released() {
    let kind = job_kind("Never", "one");
    for strategy in STRATEGIES {
        let mut paused = World::under(strategy);
        paused.settle(&kind);
        paused.child_mut("run").map_at(&["spec"]).insert("suspend", true);

        let mut queued = World::under(strategy);
        queued.sync(&kind);
        queued.sync(&kind);
        queued.child_mut("run").map_at(&["metadata", "labels"]).insert("kueue.x-k8s.io/queue-name", "default");
        for mut world in [paused, queued] {
            world.settle(&kind);
            assert!(is_suspended(world.child("run")), "{strategy:?}");
        }
    }
}

#[test]
fn only_the_job_that_was_recorded_is_released() {
    let kind = job_kind("Never", "one");
    let mut world = World::new();
    for _ in 0..3 {
        world.sync(&kind);
    }
    world.child_mut("run").map_at(&["metadata"]).insert("uid", "another");
    world.settle(&kind);
    assert_eq!((world.started_runs.len(), world.reason()), (0, "RunUnknown"));
}

#[test]
fn a_ticket_that_is_refused_is_asked_for_again() {
    let kind = kind_with("Never", "one", "suspend: false, ");
    for refused_write in 0..2 {
        let mut world = World::new();
        for _ in 0..refused_write {
            world.sync(&kind);
        }
        world.apply(&world.clone(), &world.response(&kind), |write| write != Write::CreateOrUpdate);
        world.settle(&kind);
        assert_eq!(world.started_runs.len(), 1);
    }
}

#[test]
fn either_trace_of_a_start_without_a_gate_prevents_a_second_run() {
    let kind = kind_with("Never", "one", "suspend: false, ");
    for lost in [Write::Status, Write::Delete] {
        let mut world = World::new();
        world.sync(&kind);
        world.sync(&kind);
        world.apply(&world.clone(), &world.response(&kind), |write| write != lost);
        world.delete("run");
        world.settle(&kind);
        assert_eq!((world.created_runs.len(), world.reason()), (1, "RunUnknown"));

        world.annotate(REFRESH, "1");
        world.settle(&kind);
        assert_eq!((world.created_runs.len(), world.reason()), (2, "NotReady"));
    }
}

#[test]
fn a_refresh_replaces_the_run_once_even_if_the_status_falls_behind() {
    let kind = job_kind("Never", "one");
    let mut world = World::new();
    world.settle(&kind);
    let earlier_status = world.parent["status"].clone();
    world.annotate(REFRESH, "1");
    world.settle(&kind);
    world.parent.make_map().insert("status", earlier_status);
    world.settle(&kind);
    world.parent.map_at(&["metadata", "annotations"]).remove(REFRESH);
    world.settle(&kind);
    assert_eq!((world.created_runs.len(), world.deleted_runs.len(), world.children.len()), (2, 1, 2));
}

#[test]
fn a_change_of_policy_leaves_a_running_job_alone() {
    for strategy in STRATEGIES {
        for (before, after) in
            [("Never", "Always"), ("Never", "OnParentChange"), ("Always", "Never"), ("Always", "OnParentChange")]
        {
            let mut world = World::under(strategy);
            world.settle(&job_kind(before, "one"));
            let job = world.substance("run");
            world.settle(&job_kind(after, "one"));
            assert_eq!((world.substance("run"), world.reason()), (job, "NotReady"), "{before} to {after}");
        }
    }
}

#[test]
fn an_object_that_has_a_childs_name_is_left_alone_and_costs_no_run() {
    for update in ["Always", "Never"] {
        let kind = job_kind(update, "one");
        let mut world = World::new();
        world.related =
            vec![literal!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "run", "namespace": "shop"}})];
        world.settle(&kind);
        assert_eq!((world.created_runs.len(), world.reason()), (0, "NameTaken"));
        world.related.clear();
        world.settle(&kind);
        assert_eq!(world.created_runs.len(), 1);
    }
}

#[test]
fn a_ported_hook_may_keep_a_run_by_returning_what_it_has_observed() {
    let job = "{'apiVersion': 'batch/v1', 'kind': 'Job', 'metadata': {'name': 'run'}, 'spec': {'args': []}}";
    let source =
        format!("def sync(request): return {{'children': [request['children']['Job.batch/v1'].get('run', {job})]}}");
    let kind = catalog(
        &format!("\n  childKinds: [{{apiVersion: batch/v1, kind: Job}}]\n  starlark: {{source: \"{source}\"}}"),
        "",
    );
    let mut world = World::new();
    world.settle(&kind);
    assert_eq!((world.created_runs.len(), world.reason()), (1, "Ready"));
}

#[test]
fn a_controller_uid_label_that_is_copied_from_the_parent_is_dropped() {
    let labelled = "metadata: {name: run, labels: '${schema.metadata.labels}'}";
    for update in ["Always", "Never"] {
        let job = format!("{{apiVersion: batch/v1, kind: Job, {labelled}, spec: {{template: {{{labelled}}}}}}}");
        let mut world = World::new();
        world.parent.map_at(&["metadata"]).insert("labels", literal!({"team": "a", "controller-uid": "outer"}));
        world.settle(&catalog(&format!("\n  update: {update}\n  resources: [{{id: job, template: {job}}}]"), ""));
        assert_eq!(world.child("run")["metadata"]["labels"], literal!({"team": "a", "controller-uid": "uid-1"}));
        assert_eq!(world.child("run")["spec"]["template"]["metadata"]["labels"], literal!({"team": "a"}));
    }
}
