//! Parents that another hook, or an earlier release, has served.

use super::runs::job_kind;
use super::world::{STRATEGIES, Strategy, World, catalog};
use crate::data::value::{Value, literal};

/// Returns a parent whose Job another hook has made with that logic.
fn served_by_another_hook(strategy: Strategy, logic: &str) -> World {
    let mut world = World::under(strategy);
    let spec = literal!({"logic": logic, "input": "1", "args": [], "resources": {"cpu": "0.5"}});
    world.create(literal!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": "run", "namespace": "shop"}, "spec": spec}));
    world.parent.make_map().insert("status", literal!({"observedGeneration": 1}));
    world
}

#[test]
fn an_adopted_job_is_left_as_it_is_until_the_parent_is_edited() {
    for strategy in STRATEGIES {
        for update in ["Always", "OnParentChange", "Never"] {
            for logic in ["one", "slightly different"] {
                let case = format!("{strategy:?}, {update}, {logic}");
                let mut world = served_by_another_hook(strategy, logic);
                let job = world.substance("run");
                world.settle(&job_kind(update, "one"));
                let reason = if logic == "one" || update == "Never" { "NotReady" } else { "Outdated" };
                assert_eq!((world.substance("run"), world.reason()), (job, reason), "{case}");

                world.set_input("2");
                world.settle(&job_kind(update, "one"));
                let input = if update == "Never" { "1" } else { "2" };
                assert_eq!(world.child("run")["spec"]["input"].text(), input, "{case}");
            }
        }
    }
}

#[test]
fn an_edit_that_no_hook_has_seen_replaces_an_adopted_job() {
    for strategy in STRATEGIES {
        for update in ["Always", "OnParentChange"] {
            let mut world = served_by_another_hook(strategy, "one");
            world.set_input("2");
            world.settle(&job_kind(update, "one"));
            assert_eq!((world.child("run")["spec"]["input"].text(), world.created_runs.len()), ("2", 2));
        }
    }
}

#[test]
fn what_a_user_has_vouched_for_outlasts_the_annotation() {
    let kind = job_kind("Never", "one");
    let mut world = World::new();
    world.settle(&kind);
    world.delete("run");
    world.settle(&kind);
    assert_eq!(world.reason(), "RunUnknown");
    world.annotate("krm-expand.dev/already-ran", "true");
    world.settle(&kind);
    world.parent.map_at(&["metadata"]).remove("annotations");
    world.settle(&kind);
    assert_eq!((world.reason(), world.started_runs.len()), ("Ready", 1));
}

#[test]
fn a_default_status_is_not_that_of_another_hook() {
    for status in [super::super::default_status(), literal!({"observedGeneration": -1})] {
        let mut world = World::new();
        world.parent.make_map().insert("status", status);
        world.settle(&job_kind("Never", "one"));
        assert_eq!(world.started_runs.len(), 1);
    }
}

#[test]
fn other_adopted_children_are_not_updated_either() {
    let child = literal!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "a", "namespace": "shop"}});
    for update in ["Always", "OnParentChange", "Never"] {
        let mut world = World::new();
        world.create(child.clone());
        let stored = world.child("a").clone();
        world.settle(&catalog(&format!("\n  update: {update}\n  resources: [{{id: a, template: {child}}}]"), ""));
        assert_eq!((world.child("a"), world.reason()), (&stored, "Ready"), "{update}");
    }
}

#[test]
fn the_finalizer_of_a_controller_with_another_name_is_reported() {
    for (controller, conditions) in [("tasks", 1), ("old", 2)] {
        let mut world = World::new();
        let finalizer = format!("metacontroller.io/compositecontroller-{controller}");
        world.parent.map_at(&["metadata"]).insert("finalizers", literal!([finalizer]));
        world.settle(&job_kind("Always", "one"));
        assert_eq!(world.parent["status"]["conditions"].items().len(), conditions);
    }
}

/// Returns a parent and its children as a release with that version of the formats has stored them. The Job is running.
fn stored(fixture: &str) -> World {
    let stored: Value = serde_json::from_str(fixture).unwrap();
    World { parent: stored["parent"].clone(), children: stored["children"].items().to_vec(), ..World::new() }
}

const FIXTURES: [&str; 2] = [
    include_str!("../../../../tests/fixtures/kept-parent-1.json"),
    include_str!("../../../../tests/fixtures/kept-parent-2.json"),
];

#[test]
fn a_job_that_an_earlier_release_has_started_goes_on_untouched() {
    let kind = job_kind("Never", "newer logic");
    for fixture in FIXTURES {
        let mut world = stored(fixture);
        let job = world.substance("run");
        world.settle(&kind);
        assert_eq!((world.substance("run"), world.children.len(), world.reason()), (job, 2, "NotReady"));
        world.child_mut("run").make_map().insert("status", literal!({"succeeded": 1}));
        world.settle(&kind);
        world.delete("run");
        world.settle(&kind);
        assert_eq!((world.created_runs.len(), world.reason()), (0, "Ready"));
    }
}

/// Each line has a parent as Metacontroller has stored it at some step, its children, and how often its run had started.
const STEPS: [&str; 2] = [
    include_str!("../../../../tests/fixtures/kept-steps-2.jsonl"),
    include_str!("../../../../tests/fixtures/kept-steps-3.jsonl"),
];

#[test]
fn a_parent_that_was_left_at_any_step_goes_on_and_runs_once_in_all() {
    let workflow = "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: '${schema.metadata.name}'}}";
    let job = format!("{{id: job, readyWhen: ['${{job.status.phase == \"Succeeded\"}}'], template: {workflow}}}");
    let kind = catalog(&format!("\n  update: Never\n  resources: [{job}]"), "");
    for line in STEPS.iter().flat_map(|steps| steps.lines()) {
        let mut world = stored(line);
        let name = world.parent["metadata"]["name"].text().to_owned();
        let is_run = |child: &&mut Value| child["kind"].text() == "Workflow";
        if serde_json::from_str::<Value>(line).unwrap()["runs"].as_int() == Some(1) {
            let run = world.children.iter_mut().find(is_run);
            world.started_runs.insert(run.map_or("gone", |run| run["metadata"]["uid"].text()).to_owned());
        }
        world.settle(&kind);
        if let Some(run) = world.children.iter_mut().find(is_run) {
            run.map_at(&["status"]).insert("phase", "Succeeded");
        }
        world.settle(&kind);
        let reason = if name.ends_with("missed") { "RunUnknown" } else { "Ready" };
        assert_eq!((world.started_runs.len(), world.deleted_runs.len(), world.reason()), (1, 0, reason), "{name}");
    }
}

#[test]
fn a_job_that_version_1_has_not_seen_starts_only_if_it_was_never_asked_for() {
    for (status, earlier_reason, runs, reason) in
        [("False", "Freezing", 1, "NotReady"), ("False", "Creating", 0, "RunUnknown"), ("True", "Ready", 0, "Ready")]
    {
        let mut world = stored(FIXTURES[0]);
        world.delete("run");
        world.parent.map_at(&["status", "expansion"]).remove("started");
        let ready = literal!([{"type": "Ready", "status": status, "reason": earlier_reason}]);
        world.parent.map_at(&["status"]).insert("conditions", ready);
        world.settle(&job_kind("Never", "one"));
        assert_eq!((world.created_runs.len(), world.reason()), (runs, reason));
    }
}

#[test]
fn a_status_of_a_newer_format_is_refused() {
    let mut world = stored(FIXTURES[1]);
    world.parent.map_at(&["status", "expansion"]).insert("version", 4);
    assert!(world.try_response(&job_kind("Never", "one")).unwrap_err().contains("upgrade the hook"));
}

#[test]
fn the_digest_of_a_run_is_the_same_in_every_release() {
    let run = literal!({"kind": "Job", "apiVersion": "batch/v1", "metadata": {"name": "é"}, "spec": {"b": [0.5, 1], "a": true}});
    assert_eq!(super::super::compare::digest(&run), "6a435199f83c88b76180");
}
