//! `Ready=True` means that the cluster has what was asked for.

use super::runs::job_kind;
use super::world::{STRATEGIES, World, catalog};
use crate::data::value::literal;

#[test]
fn a_refused_update_is_not_ready_even_if_the_definition_says_so() {
    let child = "{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'a'}, 'immutable': True, 'data': json.decode(request['parent']['spec']['input'])}";
    for status in ["{}", "{'conditions': [{'type': 'Ready', 'status': 'True', 'reason': 'Ready'}]}"] {
        let source = format!("def sync(request): return {{'children': [{child}], 'status': {status}}}");
        let kind = catalog(
            &format!("\n  childKinds: [{{apiVersion: v1, kind: ConfigMap}}]\n  starlark: {{source: \"{source}\"}}"),
            "",
        );
        for strategy in STRATEGIES {
            let mut world = World::under(strategy);
            for (data, reason) in [
                (r#"{"a": "1"}"#, "Ready"),
                (r#"{"a": "2"}"#, "Updating"),
                ("{}", "Updating"),
                (r#"{"a": "1"}"#, "Ready"),
            ] {
                world.set_input(data);
                world.settle(&kind);
                assert_eq!(world.reason(), reason, "{strategy:?}, {data}");
            }
        }
    }
}

#[test]
fn a_deleted_run_leaves_the_verdict_of_its_last_sighting() {
    let failed = literal!({"conditions": [{"type": "Failed", "status": "True"}]});
    let complete = literal!({"conditions": [{"type": "Complete", "status": "True"}]});
    for (status, reason) in [
        (literal!({"succeeded": 1}), "Ready"),
        (literal!({"active": 1}), "RunUnknown"),
        (failed, "JobFailed"),
        (complete, "NotReady"),
    ] {
        let kind = job_kind("Never", "one");
        let mut world = World::new();
        world.settle(&kind);
        world.child_mut("run").make_map().insert("status", status);
        world.settle(&kind);
        world.delete("run");
        world.settle(&kind);
        assert_eq!((world.reason(), world.created_runs.len()), (reason, 1));
    }
}

#[test]
fn an_edit_that_never_ignores_is_reported_until_it_is_undone() {
    let kind = job_kind("Never", "one");
    let mut world = World::new();
    world.sync(&kind);
    // This edit comes after the snapshot is made, and before it is recorded.
    world.set_input("2");
    world.settle(&kind);
    world.child_mut("run").make_map().insert("status", literal!({"succeeded": 1}));
    world.settle(&kind);
    assert_eq!(world.reason(), "SpecIgnored");
    world.set_input("1");
    world.settle(&kind);
    assert_eq!((world.reason(), world.created_runs.len()), ("Ready", 1));
}

#[test]
fn a_renamed_resource_still_judges_its_child_or_says_that_it_cannot() {
    let kind = |id: &str, name: &str| {
        let template = format!("{{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {{name: {name}}}}}");
        let resource =
            format!("{{id: {id}, readyWhen: ['${{{id}.status.phase == \"Succeeded\"}}'], template: {template}}}");
        catalog(&format!("\n  update: Never\n  resources: [{resource}]"), "")
    };
    let mut world = World::new();
    world.settle(&kind("before", "work"));
    for (phase, name, reason) in
        [("Running", "work", "NotReady"), ("Running", "other", "DefinitionChanged"), ("Succeeded", "work", "Ready")]
    {
        world.child_mut("work").map_at(&["status"]).insert("phase", phase);
        world.settle(&kind("after", name));
        assert_eq!(world.reason(), reason);
    }
}
