//! Live kinds against a real API server.

mod rules;

use serde_json::json;

use crate::hosts::server_accepts;
use crate::metacontroller::{Driver, post};
use crate::servers::{Server, free_port, wait_until};
use crate::support::{Sandbox, label, objects, shared_data};

const WORKFLOWS: &str = "{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: workflows.argoproj.io}, spec: {group: argoproj.io, scope: Namespaced,
    names: {kind: Workflow, plural: workflows}, versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}";
pub const PLATFORM: &str = "package --config package/tests/values.yaml";

pub fn hook(sandbox: &Sandbox, paths: &str, port: u16) -> Server {
    let server = Server::spawn(sandbox, &format!("exec krm-expand serve --listen 127.0.0.1:$PORT {paths}"), port);
    wait_until("the hook is ready", || {
        sandbox.run(&format!("curl -fs --max-time 60 127.0.0.1:{port}/readyz")).code == 0
    });
    server
}

#[test]
fn a_change_of_logic_reaches_only_new_jobs_and_edited_containers() {
    let (sandbox, port) = (Sandbox::from("kustomization-examples/platform"), free_port());
    sandbox.write(".crd.yaml", WORKFLOWS).ok("kubectl apply --server-side --force-conflicts -f .crd.yaml");
    let driver = Driver::install(&sandbox, &sandbox.ok(&format!("krm-expand install {PLATFORM}")), port, "story");
    // The hook gets what its pod would: the files of the ConfigMap.
    let deploy = || {
        sandbox.ok(&format!("mkdir -p .mounted; krm-expand install {PLATFORM} | python3 -c 'import sys, yaml; print(*(o[\"data\"][\"definitions.yaml\"] for o in yaml.safe_load_all(sys.stdin) if o[\"kind\"] == \"ConfigMap\"))' > .mounted/definitions.yaml"));
        hook(&sandbox, ".mounted", port)
    };
    let create = |case: &str, name: &str| {
        sandbox.ok(&format!("sed 's/namespace: .*/namespace: story/; s/^  name: .*/  name: {name}/' package/tests/{case}/input.yaml | kubectl create -f -"))
    };
    let get = |object: &str, field: &str| {
        sandbox.ok(&format!("kubectl -n story get {object} --ignore-not-found -o jsonpath='{{{field}}}'"))
    };
    let directory = || get("statefulset/box", ".spec.template.spec.containers[0].workingDir");
    let container_state = || get("devcontainer/box", ".status.conditions[0].reason");

    let first = deploy();
    create("batch-job", "old");
    create("dev-container", "box");
    driver.settle();
    assert_eq!((get("workflow/old", ".spec.activeDeadlineSeconds"), directory()), ("3600".into(), "/workspace".into()));
    assert_eq!(container_state(), "Starting");
    sandbox.ok(r#"kubectl -n story patch statefulset box --subresource status --type merge -p '{"status": {"replicas": 1, "readyReplicas": 1}}'"#);
    driver.settle();
    assert_eq!(container_state(), "Ready");
    let (version, digest) =
        (get("workflow/old", ".metadata.resourceVersion"), get("batchjob/old", ".status.expansion.definition"));

    drop(first);
    sandbox.edit("package/batch-job.yaml", "3600", "60").edit(
        "package/dev-container.star",
        "\"workingDir\": \"/workspace\"",
        "\"workingDir\": \"/src\"",
    );
    sandbox.edit("package/dev-container.star", "10Gi", "20Gi");
    let _second = deploy();
    create("batch-job", "new");
    driver.settle();
    assert_eq!(
        (get("workflow/old", ".metadata.resourceVersion"), get("batchjob/old", ".status.expansion.definition")),
        (version, digest.clone())
    );
    assert_eq!((get("workflow/new", ".spec.activeDeadlineSeconds"), directory()), ("60".into(), "/workspace".into()));
    assert_ne!(get("batchjob/new", ".status.expansion.definition"), digest);

    sandbox.ok(r#"kubectl -n story patch workflow old --type merge -p '{"status": {"phase": "Succeeded"}}'"#);
    driver.settle();
    sandbox.ok(r#"kubectl -n story delete workflow old && kubectl -n story patch devcontainer box --type merge -p '{"spec": {"paused": true}}'"#);
    driver.settle();
    assert_eq!(
        (
            get("workflow/old", ".kind"),
            get("batchjob/old", ".status.phase"),
            get("batchjob/old", ".status.conditions[0].status")
        ),
        ("".into(), "Succeeded".into(), "True".into())
    );
    assert_eq!((directory(), get("devcontainer/box", ".status.running")), ("/src".into(), "false".into()));
    assert_eq!((get("statefulset/box", ".spec.replicas"), container_state()), ("0".into(), "Paused".into()));
    assert_eq!(get("secrets", ".items[*].type").split(' ').count(), 3);
}

#[test]
fn serve_and_render_give_the_same_children() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    // With every kind following its definition, the first response is the whole expansion.
    sandbox.ok("sed -i '/^  update:/d' package/*.yaml");
    let server = hook(&sandbox, PLATFORM, free_port());
    let cases = sandbox.ok("ls package/tests/*/expected.yaml | xargs dirname");
    for case in cases.lines() {
        let rendered = objects(&sandbox.ok(&format!("krm-expand render --expand-live {PLATFORM} {case}/input.yaml")));
        let mut parent = serde_json::to_value(&objects(&sandbox.read(&format!("{case}/input.yaml")))[0]).unwrap();
        parent["metadata"]["uid"] = "1".into();
        let kinds = rendered.iter().map(|child| {
            (format!("{}.{}", child["kind"].as_str().unwrap(), child["apiVersion"].as_str().unwrap()), json!({}))
        });
        let mut response = post(
            &sandbox,
            &format!("{}/sync", server.host()),
            &json!({"parent": parent, "children": kinds.collect::<serde_json::Map<_, _>>()}),
        )
        .unwrap();
        // In a cluster, a run has one more annotation, which says what it was created from.
        for child in response["children"].as_array_mut().unwrap() {
            child["metadata"]["annotations"].as_object_mut().unwrap().remove("krm-expand.dev/run");
        }
        assert_eq!(
            objects(&response.to_string())[0]["children"].as_sequence().unwrap(),
            &rendered,
            "{case}: {}",
            response["status"]
        );
    }
    assert!(cases.lines().count() >= 5);
}

#[test]
#[ignore = "needs upstream data: crds"]
fn the_api_server_accepts_all_that_install_prints() {
    let crds = shared_data("crds");
    let sandbox = Sandbox::from("kustomization-examples/platform");
    sandbox.ok(&format!("kubectl apply --server-side -f {}/metacontroller* && kubectl wait --for=condition=Established crd/compositecontrollers.metacontroller.k8s.io", crds.display()));
    sandbox.ok(
        "kubectl create namespace strict && kubectl label namespace strict pod-security.kubernetes.io/warn=restricted",
    );
    let manifests = sandbox.ok(&format!(
        "krm-expand install {PLATFORM} --as-live '*' --hook-namespace strict --token-secret token --tls-secret tls"
    ));
    server_accepts(&sandbox, &manifests);
    sandbox.ok("kubectl apply --server-side --dry-run=server --warnings-as-errors -f .apply.yaml");
    assert!(
        objects(&manifests).iter().map(label).any(|label| label == "CompositeController/projects.platform.example.com")
    );
}
