//! When a run is started, kept and replaced.

use super::world::{STRATEGIES, World, Write, catalog};
use crate::data::value::literal;
use crate::expand::definition::Catalog;

pub const REFRESH: &str = "krm-expand.dev/refresh";

/// Returns a kind whose only child is a Job that the API server normalises.
pub fn job_kind(update: &str, logic: &str) -> Catalog {
    let resources = "
    - id: run
      readyWhen: ['${run.status.succeeded > 0}']
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: run}
        spec: {logic: LOGIC, input: '${schema.spec.input}', args: [], resources: {cpu: '0.5'}}";
    catalog(&format!("\n  update: {update}\n  resources:{resources}"), logic)
}

#[test]
fn a_lone_job_starts_in_the_second_sync_and_costs_six_writes() {
    let kind = job_kind("Never", "one");
    let mut world = World::new();
    world.sync(&kind);
    assert!(world.created_runs.is_empty());
    world.sync(&kind);
    assert_eq!(world.created_runs.len(), 1);
    world.settle(&kind);
    assert_eq!((world.writes, world.children.len()), (6, 2));
}

#[test]
fn either_trace_of_a_start_prevents_a_second_run() {
    let kind = job_kind("Never", "one");
    for lost in [Write::Status, Write::Delete] {
        let mut world = World::new();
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
            let job = world.child("run").clone();
            world.settle(&job_kind(after, "one"));
            assert_eq!((world.child("run"), world.reason()), (&job, "NotReady"), "{before} to {after}");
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
        assert_eq!((world.created_runs.len(), world.reason()), (0, "Creating"));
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
