//! One test for each way in which a hook can lose or rerun a child.

mod adoption;
mod methods;
mod ported;
mod readiness;
mod reads;
mod runs;
mod simulation;
mod world;

use super::snapshot;
use crate::data::value::{Value, literal};
use world::{World, catalog};

const JOB: &str = "
  update: Never
  resources:
    - {id: run, template: {apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: run}, spec: {logic: LOGIC, input: '${schema.spec.input}'}}}
    - {id: key, template: {apiVersion: v1, kind: Secret, metadata: {name: key}, stringData: {logic: LOGIC}}}";
const CHAIN: &str = "
  resources:
    - {id: login, externalRef: {apiVersion: v1, kind: Secret, metadata: {name: login}}}
    - {id: run, readyWhen: ['${run.status.phase == \"Done\"}'], template: {apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: run}}}
    - {id: key, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: after}, data: {id: '${run.status.id}', n: '${string(int(string(login.data.n)))}'}}}";

fn settled(body: &str) -> World {
    let mut world = World::new();
    world.settle(&catalog(body, "one"));
    world
}

#[test]
fn no_child_comes_before_its_snapshot_is_stored_and_recorded() {
    let (mut world, one) = (World::new(), catalog(JOB, "one"));
    for _ in 0..2 {
        world.sync(&one);
        assert!(world.child("run").is_null() && world.child("key").is_null());
        assert_eq!(world.snapshot()["immutable"], Value::Bool(true));
    }
    assert!(world.snapshot()["metadata"]["name"].text().contains("uid-1"));
    world.sync(&catalog(JOB, "two"));
    assert_eq!(world.child("run")["spec"]["logic"].text(), "one");
    assert_eq!(world.child("key")["data"]["logic"].text(), "b25l");
}

#[test]
fn a_kept_expansion_survives_any_change_of_the_definition() {
    let mut world = settled(JOB);
    let (children, digest) = (world.children.clone(), world.parent["status"]["expansion"]["definition"].clone());
    for body in [
        JOB.to_owned(),
        JOB.replace("Never", "Always"),
        JOB.replace("kind: Secret", "kind: ConfigMap").replace("name: run", "name: other"),
    ] {
        world.edit(|parent| parent.map_at(&["spec"]).insert("noLongerValid", true));
        world.settle(&catalog(&body, "two"));
        assert_eq!((&world.children, &world.parent["status"]["expansion"]["definition"]), (&children, &digest));
    }
    world.child_mut("run").map_at(&["status"]).insert("phase", "Running");
    world.settle(&catalog(JOB, "two"));
    assert_eq!(world.parent["status"]["phase"].text(), "Running");
}

#[test]
fn a_lost_or_edited_snapshot_is_reported_until_a_refresh() {
    for (expected, is_lost) in [("SnapshotLost", true), ("SnapshotEdited", false)] {
        let mut world = settled(JOB);
        world.children[0]
            .make_map()
            .insert("data", settled(&JOB.replace("LOGIC", "forged")).snapshot()["data"].clone());
        world.children.drain(..usize::from(is_lost));
        let before = world.children.clone();
        world.settle(&catalog(JOB, "two"));
        assert_eq!((world.reason(), &world.children), (expected, &before));
        world.parent.map_at(&["metadata", "annotations"]).insert("krm-expand.dev/refresh", "1");
        world.settle(&catalog(JOB, "two"));
        assert_eq!(
            (world.reason(), world.child("run")["spec"]["logic"].text(), world.children.len()),
            ("Ready", "two", 3)
        );
    }
}

#[test]
fn a_snapshot_that_would_not_fit_makes_no_children() {
    let mut world = World::new();
    let noise: String = (0..7000).map(|n| crate::data::encoding::sha256(n.to_string())).collect();
    world.edit(|parent| parent.map_at(&["spec"]).insert("input", &noise[..220_000]));
    let twice = format!(
        "{JOB}\n    - {{id: more, template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: more}}, data: {{a: {}}}}}}}",
        &noise[220_000..]
    );
    world.settle(&catalog(&twice, "one"));
    assert!(
        world.children.is_empty() && world.parent["status"].to_string().contains("Secret shop/krm-expand-uid-1"),
        "{}",
        world.parent["status"]
    );
}

#[test]
fn what_ran_is_never_created_again_and_its_result_stays() {
    let mut world = settled(JOB);
    world.child_mut("run").map_at(&["status"]).insert("phase", "Done");
    world.settle(&catalog(JOB, "one"));
    world.delete("run");
    world.settle(&catalog(JOB, "one"));
    assert_eq!((world.children.len(), world.parent["status"]["phase"].text()), (2, "Done"));
}

#[test]
fn a_restored_or_taken_over_parent_does_not_run_again() {
    let marks = [
        literal!({"metadata": {"labels": {"velero.io/restore-name": "r"}}}),
        literal!({"status": {"observedGeneration": 1}}),
    ];
    let with_status = literal!({"metadata": {"uid": "uid-2"}, "status": settled(JOB).parent["status"]});
    for mark in marks
        .into_iter()
        .chain([literal!({"metadata": {"annotations": {"krm-expand.dev/already-ran": "true"}}}), with_status])
    {
        let mut world = World::new();
        world.parent.deep_merge(&mark);
        world.settle(&catalog(JOB, "one"));
        assert!(world.child("run").is_null(), "{mark}");
    }
}

#[test]
fn waiting_and_failing_delete_nothing_and_quote_no_secret() {
    let (mut world, chain) = (settled(CHAIN), catalog(CHAIN, ""));
    assert_eq!((world.reason(), world.children.len()), ("Waiting", 1));
    world.related = vec![
        literal!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "login", "namespace": "shop"}, "data": {"n": "Nw=="}}),
    ];
    world.children[0].make_map().insert("status", literal!({"id": "x", "phase": "Running"}));
    world.settle(&chain);
    assert!(world.child("after").is_null());
    world.children[0].map_at(&["status"]).insert("phase", "Done");
    world.settle(&chain);
    assert_eq!((world.reason(), &world.child("after")["data"]), ("Ready", &literal!({"id": "x", "n": "7"})));

    world.related[0].map_at(&["data"]).insert("n", "aHVudGVyMg==");
    world.settle(&chain);
    assert_eq!((world.reason(), world.children.len()), ("ExpansionFailed", 2));
    assert!(!world.parent.to_string().contains("hunter2") && world.parent.to_string().contains("(secret)"));
    // `admin`, and `admin:hunter2`.
    world.related[0].make_map().insert("data", literal!({"a": "YWRtaW4=", "n": "YWRtaW46aHVudGVyMg=="}));
    world.settle(&chain);
    assert!(!world.parent.to_string().contains("hunter2") && world.parent.to_string().contains("(secret)"));
    world.related.clear();
    world.children[0].make_map().remove("status");
    world.settle(&chain);
    assert_eq!((world.reason(), world.children.len()), ("Waiting", 2));
}

#[test]
fn cel_work_that_runs_out_in_readiness_or_a_variable_deletes_and_freezes_nothing() {
    let (costly, child) = (
        "lists.range(int(schema.spec.input))",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {n: '${schema.spec.input}'}}",
    );
    let in_variable = format!(
        "\n  variables: [{{name: unread, value: '${{{costly}}}'}}]\n  resources: [{{id: a, template: {child}}}]"
    );
    let in_readiness = format!(
        "\n  resources: [{{id: a, readyWhen: ['${{lists.range(int(a.data.n)).size() > 0}}'], template: {child}}}]"
    );
    for body in [format!("\n  update: OnParentChange{in_variable}"), in_variable, in_readiness] {
        let mut world = settled(&body);
        let before = world.children.clone();
        assert_eq!(world.reason(), "Ready");
        world.edit(|parent| parent.map_at(&["spec"]).insert("input", "2000000000"));
        world.settle(&catalog(&body, ""));
        assert_eq!((world.reason(), &world.children), ("ExpansionFailed", &before), "{body}");
    }
}

#[test]
fn children_stay_in_their_namespace_and_their_declared_kinds() {
    for (api_version, kind, namespace) in
        [("v1", "ConfigMap", "kube-system"), ("v1", "Namespace", ""), ("v1", "Pod", ""), ("v2", "ConfigMap", "")]
    {
        let child =
            literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": "x", "namespace": namespace}});
        let world = settled(&format!(
            "\n  childKinds: [{{apiVersion: v1, kind: ConfigMap}}, {{apiVersion: v1, kind: Namespace}}]\n  starlark: {{source: 'def expand(p, ctx): return [{child}]'}}"
        ));
        assert_eq!((world.reason(), world.children.len()), ("ChildRefused", 0), "{child}");
    }
}

/// A kind with one ConfigMap, whose `data` may read the Secret `other` and the child `first`.
fn reader(update: &str, data: &str) -> String {
    format!(
        "
  update: {update}
  resources:
    - {{id: other, externalRef: {{apiVersion: v1, kind: Secret, metadata: {{name: other}}}}}}
    - {{id: first, template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: first}}}}}}
    - {{id: copy, template: {{apiVersion: v1, kind: ConfigMap, metadata: {{name: copy}}, data: {data}}}}}"
    )
}

fn world_with_other_secret() -> World {
    let mut world = World::new();
    world.related =
        vec![literal!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "other", "namespace": "shop"}})];
    world
}

#[test]
fn a_field_that_a_real_object_lacks_is_absent_under_every_policy() {
    let data =
        r#"{phase: "${other.?status.?phase.orValue('none')}", labels: "${string(size(other.metadata.labels))}"}"#;
    for update in ["Always", "OnParentChange", "Never"] {
        let mut world = world_with_other_secret();
        world.settle(&catalog(&reader(update, data), ""));
        assert_eq!(world.child("copy")["data"], literal!({"phase": "none", "labels": "0"}), "{update}");
    }
}

#[test]
fn a_waiting_parent_says_what_it_waits_for_in_its_phase() {
    let message = |mut world: World, update: &str, data: &str| {
        world.settle(&catalog(&reader(update, data), ""));
        assert_eq!(world.reason(), "Waiting");
        world.parent["status"]["conditions"].items()[0]["message"].text().to_owned()
    };
    let reads_child = "{a: '${first.status.id}'}";
    assert_eq!(
        message(world_with_other_secret(), "Never", reads_child),
        "`first.status.id` cannot be read; a kept expansion is made whole, so it cannot read its own children"
    );
    let reads_other = "{a: '${other.status.id}'}";
    assert_eq!(
        message(World::new(), "Never", reads_other),
        "`other` refers to Secret shop/other, which is not there yet; `other.status.id` is not there yet"
    );
    for world in [World::new(), world_with_other_secret()] {
        assert_eq!(message(world.clone(), "Never", reads_other), message(world, "Always", reads_other));
    }
}

#[test]
fn a_run_in_one_namespace_does_not_count_for_one_of_the_same_name() {
    let run = |id: &str| {
        format!(
            "{{id: {id}, template: {{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {{name: run, namespace: {id}}}}}}}"
        )
    };
    let logic = catalog(&format!("\n  update: Never\n  resources: [{}, {}]", run("a"), run("b")), "");
    let mut world = World::new();
    world.parent.map_at(&["metadata"]).remove("namespace");
    world.settle(&logic);
    assert_eq!(world.children.pop().unwrap()["metadata"]["namespace"].text(), "b");
    world.child_mut("run").map_at(&["status"]).insert("phase", "Succeeded");
    world.settle(&logic);
    assert_eq!(world.reason(), "RunUnknown");
    assert!(world.parent.to_string().contains("Workflow b/run was created, and was deleted"));
}

#[test]
fn a_snapshot_of_format_1_still_opens() {
    let stored = include_str!("../../../tests/fixtures/snapshot-1.json");
    let snapshot = snapshot::Snapshot::from_secret(&serde_json::from_str(stored).unwrap()).unwrap();
    assert_eq!((snapshot.children[0].id.as_str(), snapshot.children[0].object["kind"].text()), ("run", "Workflow"));
}
