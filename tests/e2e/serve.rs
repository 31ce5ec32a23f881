//! The hook as a server: reloads, limits, log-in and shutdown.

use serde_json::json;

use crate::live::hook;
use crate::metacontroller::post;
use crate::servers::{Server, free_port, make_certificates, wait_until};
use crate::support::Sandbox;

const DEFINITION: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
spec:
  schema: {group: example.com, apiVersion: v1, kind: Task, spec: {doublings: integer | default=0, count: integer | default=1}}
  childKinds: [{apiVersion: v1, kind: ConfigMap}]
  starlark: {file: task.star}
"#;
const MODULE: &str = r#"
def expand(parent, ctx):
    text = "one"
    for _ in range(parent["spec"]["doublings"]):
        text += text
    max(range(parent["spec"]["count"]))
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

fn child(sandbox: &Sandbox, server: &Server) -> String {
    post(sandbox, &format!("{}/sync", server.host()), &request("good", json!({}))).unwrap()["children"][0]["metadata"]["name"].as_str().unwrap().to_owned()
}

#[test]
fn a_broken_reload_leaves_the_last_good_definitions() {
    let sandbox = sandbox();
    let server = hook(&sandbox, "kinds --reload-every 0.05", free_port());
    sandbox.edit("kinds/task.star", "\"one\"", "\"two");
    wait_until("the reload fails", || server.log(&sandbox).contains("the last good ones stay"));
    assert_eq!(child(&sandbox, &server), "one");
    let metrics = sandbox.ok(&format!("curl -fs {}/metrics", server.host()));
    assert!(
        metrics.contains("krm_expand_definitions_stale 1") && metrics.contains("{hook=\"sync\",outcome=\"ok\"} 1"),
        "{metrics}"
    );
    sandbox.edit("kinds/task.star", "\"two", "\"two\"");
    wait_until("the new logic is served", || child(&sandbox, &server) == "two");
    assert!(server.log(&sandbox).lines().all(|line| serde_json::from_str::<serde_json::Value>(line).is_ok()));
}

#[test]
fn a_child_that_no_template_reads_is_still_returned_whole_when_the_expansion_fails() {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    let server = hook(&sandbox, "definition.yaml", free_port());
    let metadata = json!({"labels": {"a": "b"}, "name": "web", "namespace": "a"});
    let service =
        json!({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {"ports": [{"port": 81}]}});
    let sync = |spec: serde_json::Value| {
        let parent = json!({"apiVersion": "example.com/v1", "kind": "WebApp", "metadata": {"name": "web", "namespace": "a", "uid": "1"}, "spec": spec});
        let request =
            json!({"parent": parent, "children": {"Deployment.apps/v1": {}, "Service.v1": {"a/web": service}}});
        post(&sandbox, &format!("{}/sync", server.host()), &request).unwrap()["children"].take()
    };
    assert_eq!(sync(json!({"image": "nginx"}))[1]["spec"]["ports"], json!([{"port": 80}]));
    assert_eq!(sync(json!({})), json!([service]));
}

#[test]
fn a_runaway_parent_takes_no_other_down() {
    let sandbox = sandbox();
    let server = hook(&sandbox, "kinds --timeout 1", free_port());
    for (renewals, (name, spec)) in
        [("memory", json!({"doublings": 60})), ("time", json!({"count": 2_000_000_000}))].into_iter().enumerate()
    {
        assert!(post(&sandbox, &format!("{}/sync", server.host()), &request(name, spec.clone())).is_none());
        wait_until("it starts afresh", || {
            child(&sandbox, &server) == "one" && server.log(&sandbox).matches("listening").count() == renewals + 2
        });
        let again = sandbox
            .write("bad.json", request(name, spec).to_string())
            .ok(&format!("curl -s -d @bad.json {}/sync", server.host()));
        assert!(again.contains("passed the memory or time limit"), "{again}");
        assert!(post(&sandbox, &format!("{}/sync", server.host()), &request(name, json!({}))).is_some());
    }
}

#[test]
fn raising_the_limit_lets_a_refused_parent_back_in() {
    let sandbox = sandbox();
    let config = "{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, spec: {limits: {starlarkMib: 2}}}";
    let server = hook(sandbox.write("kinds/config.yaml", config), "kinds --reload-every 0.05", free_port());
    let sync = || post(&sandbox, &format!("{}/sync", server.host()), &request("large", json!({"doublings": 21})));
    assert!(sync().is_none());
    wait_until("it starts afresh", || server.log(&sandbox).matches("listening").count() == 2);
    assert!(sync().is_none() && server.log(&sandbox).contains("passed the memory or time limit"));
    sandbox.edit("kinds/config.yaml", "starlarkMib: 2", "starlarkMib: 64");
    wait_until("the parent is answered", || sync().is_some());
}

#[test]
fn bad_requests_are_refused_and_a_token_and_tls_are_honoured() {
    let sandbox = sandbox();
    make_certificates(&sandbox);
    sandbox
        .write("token", "s3cr3t\n")
        .write("pin.json", request("a", json!({"pin": "hunter2"})).to_string())
        .write("large.json", " ".repeat(2 << 20))
        .write("other.json", sandbox.read("request.json").replace("Task", "Other"));
    let flags = "--token-file token --tls-cert .cert.pem --tls-key .key.pem --max-body-mib 1";
    let server = Server::start(&sandbox, &format!("exec krm-expand serve --listen 127.0.0.1:$PORT kinds {flags}"));
    let status = |token: &str, body: &str, route: &str| {
        sandbox.run(&format!("curl -s --cacert .ca.pem -o reply -w '%{{http_code}}' -H 'Authorization: Bearer {token}' -d {body} https://{}/{route}", server.host())).stdout
    };
    let cases = [
        ("wrong", "@request.json", "sync", "401"),
        ("s3cr3t", "hunter2", "sync", "400"),
        ("s3cr3t", "@large.json", "sync", "413"),
        ("s3cr3t", "@other.json", "sync", "422"),
        ("s3cr3t", "@pin.json", "customize", "422"),
    ];
    for (token, body, route, expected) in cases
        .into_iter()
        .chain([("s3cr3t", "@request.json", "customize", "200"), ("s3cr3t", "@request.json", "finalize", "200")])
    {
        assert_eq!(status(token, body, route), expected, "{body}");
    }
    assert!(
        sandbox.read("reply").contains("\"finalized\":true")
            && !["s3cr3t", "hunter2"].iter().any(|secret| server.log(&sandbox).contains(secret))
    );
}

#[test]
fn a_request_under_way_is_answered_before_shutdown() {
    let (sandbox, port) = (sandbox(), free_port());
    let script = format!(
        "krm-expand serve --listen 127.0.0.1:{port} kinds & server=$!
        until curl -fs 127.0.0.1:{port}/readyz; do sleep 0.1; done
        {{ sleep 1; kill $server; sleep 1; cat request.json; }} | curl -fsS -X POST -T - 127.0.0.1:{port}/sync && wait $server"
    );
    assert!(sandbox.ok(&script).contains("\"name\":\"one\""));
}
