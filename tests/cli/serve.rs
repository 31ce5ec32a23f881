//! The hook as a server: reloads, limits, log-in and shutdown.

use std::io::{Read, Write};
use std::time::Duration;

use serde_json::json;

use crate::hook::{Hook, finish_post, wait_until};
use crate::support::Sandbox;

const DEFINITION: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
spec:
  schema: {group: example.com, apiVersion: v1, kind: Task, spec: {doublings: integer | default=0}}
  childKinds: [{apiVersion: v1, kind: ConfigMap}]
  starlark: {file: task.star}
"#;
const MODULE: &str = r#"
def expand(parent, ctx):
    text = "one"
    for _ in range(parent["spec"]["doublings"]):
        text += text
    max(range(int(parent["metadata"].get("annotations", {}).get("count", "1"))))
    return [{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": text}}]

def customize(request):
    int(request["parent"]["spec"].get("pin", "0"))
    return {"relatedResources": []}
"#;

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox
        .write("kinds/task.yaml", DEFINITION)
        .write("kinds/task.star", MODULE)
        .write("request.json", request("good", json!({})).to_string());
    sandbox
}

fn request(name: &str, spec: serde_json::Value) -> serde_json::Value {
    let parent = json!({"apiVersion": "example.com/v1", "kind": "Task", "metadata": {"name": name, "namespace": "a", "uid": name}, "spec": spec});
    json!({"parent": parent, "children": {"ConfigMap.v1": {}}})
}

/// Returns a request whose expansion is stuck in one operation for a long time.
fn endless_request() -> serde_json::Value {
    let mut request = request("slow", json!({}));
    request["parent"]["metadata"]["annotations"] = json!({"count": "2000000000"});
    request
}

fn child(hook: &Hook<'_>) -> String {
    let response = hook.post("/sync", &request("good", json!({}))).json();
    response["children"][0]["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn a_broken_reload_leaves_the_last_good_definitions() {
    let sandbox = sandbox();
    let hook = Hook::start(&sandbox, "kinds --reload-every 0.05");
    sandbox.edit("kinds/task.star", "\"one\"", "\"two");
    hook.wait_for_log("the last good ones stay", 1);
    assert_eq!(child(&hook), "one");
    let metrics = hook.get("/metrics").body;
    for sample in [
        "krm_expand_definitions 1",
        "krm_expand_definitions_stale 1",
        "krm_expand_requests_total{hook=\"sync\",outcome=\"ok\"} 1",
        "krm_expand_requests_total{hook=\"finalize\",outcome=\"refused\"} 0",
        "krm_expand_request_seconds_count 1",
        "krm_expand_reloads_total{outcome=\"ok\"} 0",
    ] {
        assert!(metrics.lines().any(|line| line == sample), "no {sample} in\n{metrics}");
    }
    sandbox.edit("kinds/task.star", "\"two", "\"two\"");
    wait_until("the new logic is served", || child(&hook) == "two");
    assert!(hook.log().lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

#[test]
fn a_child_that_no_template_reads_is_still_returned_whole_when_the_expansion_fails() {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    let hook = Hook::start(&sandbox, "definition.yaml");
    let metadata = json!({"labels": {"a": "b"}, "name": "web", "namespace": "a"});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 81}]}});
    let sync = |spec: serde_json::Value| {
        let parent = json!({"apiVersion": "example.com/v1", "kind": "WebApp", "metadata": {"name": "web", "namespace": "a", "uid": "1"}, "spec": spec});
        let request =
            json!({"parent": parent, "children": {"Deployment.apps/v1": {}, "Service.v1": {"a/web": service}}});
        hook.post("/sync", &request).json()["children"].take()
    };
    assert_eq!(sync(json!({"image": "nginx"}))[1]["spec"]["ports"], json!([{"port": 80}]));
    assert_eq!(sync(json!({})), json!([service]));
}

#[test]
fn a_runaway_parent_takes_no_other_down_and_is_tried_again_once_it_changes() {
    let sandbox = sandbox();
    let hook = Hook::start(&sandbox, "kinds --timeout 2");
    let runaways = [("large", request("large", json!({"doublings": 60}))), ("slow", endless_request())];
    for (renewals, (name, runaway)) in runaways.into_iter().enumerate() {
        let mut runaway = runaway;
        let kept = json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "kept", "namespace": "a"}});
        runaway["children"]["ConfigMap.v1"] = json!({"a/kept": kept});
        let answer = hook.post("/sync", &runaway).json();
        assert_eq!(answer["children"], json!([kept]));
        assert_eq!(answer["status"]["conditions"][0]["reason"], "ExpansionFailed");
        runaway["parent"]["status"] = answer["status"].clone();
        hook.wait_for_log("listening", renewals + 2);
        assert_eq!(child(&hook), "one");
        assert!(hook.post("/sync", &runaway).body.contains("passed the memory or time limit"));
        assert_eq!(hook.log().matches("ran away").count(), renewals + 1);
        // This kind has a `customize` of its own, so no answer may be made up for it.
        assert_eq!(hook.post("/customize", &runaway).status, 422);
        assert!(!hook.post("/sync", &request(name, json!({}))).body.contains("time limit"));
    }
}

#[test]
fn a_runaway_is_stopped_while_the_files_are_broken_and_after_its_caller_has_left() {
    let sandbox = sandbox();
    let hook = Hook::start(&sandbox, "kinds --timeout 2 --reload-every 0.05");
    sandbox.write("kinds/broken.yaml", "broken: [");
    hook.wait_for_log("the last good ones stay", 1);
    let body = endless_request().to_string();
    let mut call = hook.begin_post("/sync", &body);
    call.write_all(body.as_bytes()).unwrap();
    // The caller gives up before the hook does, as Metacontroller may.
    call.set_read_timeout(Some(Duration::from_secs(1))).unwrap();
    _ = call.read(&mut [0]);
    drop(call);
    hook.wait_for_log("listening", 2);
    assert_eq!(child(&hook), "one");
    assert!(hook.get("/metrics").body.contains("krm_expand_definitions_stale 1"));

    sandbox.edit("kinds/task.star", "\"one\"", "\"two\"").ok("rm kinds/broken.yaml");
    wait_until("the mended files are served", || child(&hook) == "two");
}

#[test]
fn raising_the_limit_lets_a_refused_parent_back_in() {
    let sandbox = sandbox();
    let config = "{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, spec: {limits: {starlarkMib: 2}}}";
    let hook = Hook::start(sandbox.write("kinds/config.yaml", config), "kinds --reload-every 0.05");
    let is_refused = || hook.post("/sync", &request("large", json!({"doublings": 21}))).body.contains("time limit");
    assert!(is_refused());
    hook.wait_for_log("listening", 2);
    assert!(is_refused());
    sandbox.edit("kinds/config.yaml", "starlarkMib: 2", "starlarkMib: 64");
    wait_until("the parent is answered", || !is_refused());
}

#[test]
fn bad_requests_are_refused_and_a_token_and_tls_are_honoured() {
    let sandbox = sandbox();
    sandbox
        .write("token", "\u{feff}s3cr3t\r\n")
        .write("pin.json", request("a", json!({"pin": "hunter2"})).to_string())
        .write("large.json", " ".repeat(2 << 20))
        .write("other.json", sandbox.read("request.json").replace("Task", "Other"))
        .ok("openssl req -x509 -nodes -newkey ec -pkeyopt ec_paramgen_curve:prime256v1 -subj /CN=hook \
            -addext subjectAltName=IP:127.0.0.1 -keyout key.pem -out cert.pem");
    let hook = Hook::start(&sandbox, "kinds --token-file token --tls-cert cert.pem --tls-key key.pem --max-body-mib 1");
    for (token, body, route, expected) in [
        ("wrong", "@request.json", "sync", "401"),
        ("s3cr3t", "hunter2", "sync", "400"),
        ("s3cr3t", r#"'{"parent": "hunter2"}'"#, "sync", "400"),
        ("s3cr3t", "@large.json", "sync", "413"),
        ("s3cr3t", "@other.json", "sync", "422"),
        ("s3cr3t", "@pin.json", "customize", "422"),
        ("s3cr3t", "@request.json", "other", "404"),
        ("s3cr3t", "@request.json", "customize", "200"),
        ("s3cr3t", "@request.json", "finalize", "200"),
    ] {
        let curl = "curl -s --max-time 60 --cacert cert.pem -o reply -w '%{http_code}'";
        let run = sandbox
            .run(&format!("{curl} -H 'Authorization: Bearer {token}' -d {body} https://{}/{route}", hook.address));
        assert_eq!(run.stdout, expected, "{body}");
    }
    assert!(sandbox.read("reply").contains("\"finalized\":true"));
    assert!(!hook.log().contains("s3cr3t") && !hook.log().contains("hunter2"));
}

#[test]
fn a_request_under_way_is_answered_before_shutdown() {
    let sandbox = sandbox();
    let mut hook = Hook::start(&sandbox, "kinds --timeout 60");
    let body = sandbox.read("request.json");
    let call = hook.begin_post("/sync", &body);
    hook.terminate();
    hook.wait_for_log("finishing the calls under way", 1);
    assert_eq!(finish_post(call, &body).json()["children"][0]["metadata"]["name"], "one");
    assert!(hook.wait_for_exit().success());
}

#[test]
fn a_sigterm_at_any_step_of_a_renewal_ends_the_process() {
    for step in ["finishing the calls under way", "starting afresh"] {
        let sandbox = sandbox();
        let mut hook = Hook::start(&sandbox, "kinds --timeout 60");
        let body = sandbox.read("request.json");
        // While this call is under way, the renewal cannot get past its first step.
        let call = hook.begin_post("/sync", &body);
        assert!(hook.post("/sync", &request("large", json!({"doublings": 60}))).body.contains("time limit"));
        if step == "starting afresh" {
            drop(call);
            hook.wait_for_log(step, 1);
            hook.terminate();
        } else {
            hook.wait_for_log(step, 1);
            hook.terminate();
            assert_eq!(finish_post(call, &body).status, 200);
        }
        assert!(hook.wait_for_exit().success(), "{}", hook.log());
    }
}

#[test]
fn idle_connections_do_not_starve_the_probes() {
    for (file_limit, connections) in [(64, 100), (1000, 600)] {
        let sandbox = sandbox();
        let hook = Hook::start_after(&sandbox, &format!("ulimit -n {file_limit}"), "kinds");
        let _idle: Vec<_> = (0..connections).map(|_| hook.connect()).collect();
        assert_eq!((hook.get("/healthz").status, hook.get("/readyz").status), (200, 200));
        assert!(hook.log().contains("closing the oldest connections"));
    }
}
