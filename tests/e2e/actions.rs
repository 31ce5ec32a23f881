//! The runner against a scripted server, and an Action under a live parent.

use serde_json::{Value, json};

use crate::kubelet::Kubelet;
use crate::live::hook;
use crate::metacontroller::Driver;
use crate::servers::{Server, free_port, make_certificates};
use crate::support::Sandbox;

pub const SCRIPTED: &str = "exec python3 $REPO/tests/fakes/scripted.py $PORT";
const RUN: &str = "KRM_EXPAND_TOKEN=t0ken-s3cr3t KRM_EXPAND_CLIENT_ID=a KRM_EXPAND_CLIENT_SECRET=client-s3cr3t krm-expand action run action.json";

/// Writes an Action whose `apply` returns `expression` as a result, and the server's replies.
pub fn prepare<'a>(sandbox: &'a Sandbox, endpoint: &Value, expression: &str, replies: Value) -> &'a Sandbox {
    let source = format!("def apply(input, ctx):\n    return {{'results': {{'got': str({expression})}}}}\n");
    let spec = json!({"starlark": {"source": source}, "endpoint": endpoint, "job": {"deadlineSeconds": 60}});
    let action =
        json!({"apiVersion": "krm-expand.dev/v1alpha1", "kind": "Action", "metadata": {"name": "a"}, "spec": spec});
    sandbox
        .write("action.json", action.to_string())
        .write("replies.json", replies.to_string())
        .write("requests.jsonl", "")
}

pub fn requests(sandbox: &Sandbox, field: &str) -> Vec<Value> {
    sandbox
        .read("requests.jsonl")
        .lines()
        .map(|line| serde_json::from_str::<Value>(line).unwrap()[field].take())
        .collect()
}

#[test]
fn only_what_is_safe_to_repeat_is_retried_and_only_so_often() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    let endpoint = json!({"url": format!("http://{}", server.host()), "retries": 2, "timeoutSeconds": 1});
    let (slow, done) = (json!({"status": 200, "delay": 3}), json!({"status": 200}));
    for (method, first, outcome, count) in [
        ("POST", json!({"status": 429, "headers": {"Retry-After": "1"}}), "200", 2),
        ("POST", json!({"status": 500}), "500", 1),
        ("PUT", json!({"status": 500}), "200", 2),
        ("GET", slow.clone(), "200", 2),
        ("GET", json!({"status": 302, "headers": {"Location": "/elsewhere"}}), "302", 1),
    ] {
        let printed =
            prepare(&sandbox, &endpoint, &format!("ctx.http('{method}', '/').status"), json!([first, done])).ok(RUN);
        assert_eq!(
            (printed, requests(&sandbox, "line").len()),
            (format!("got: \"{outcome}\"\n"), count),
            "{method} {first}"
        );
    }
    for (replies, error, count) in [
        (json!([slow, done]), "timed out", 1),
        (json!([{"status": 503}]), "failed 3 times, last with: 503", 3),
        (json!([{"status": 503, "headers": {"Retry-After": "3600"}}]), "cannot finish within its 60 seconds", 1),
    ] {
        prepare(&sandbox, &endpoint, "ctx.http('POST', '/')", replies).fails(RUN, error);
        assert_eq!(requests(&sandbox, "line").len(), count, "{error}");
    }
}

#[test]
fn requests_stay_under_the_endpoint_and_a_plan_only_reads() {
    let sandbox = Sandbox::new();
    make_certificates(&sandbox);
    let server = Server::start(&sandbox, &format!("{SCRIPTED} .cert.pem .key.pem"));
    let mut endpoint = json!({"url": format!("https://{}/v1", server.host()), "retries": 0});
    let (calls, replies) =
        ("[ctx.http('GET', '/' + url_escape('../a?b')), ctx.http('PUT', '/a', {'n': 1.5})]", json!([{"status": 200}]));
    prepare(&sandbox, &endpoint, calls, replies.clone()).fails(RUN, "UnknownIssuer");
    endpoint["ca"] = sandbox.read(".ca.pem").into();
    let plan = prepare(&sandbox, &endpoint, calls, replies.clone()).ok(&format!("{RUN} --plan"));
    assert!(plan.starts_with("would PUT /a {\"n\":1.5}\n"), "{plan}");
    assert_eq!(requests(&sandbox, "line"), ["GET /v1/..%2Fa%3Fb"]);
    for (call, error) in [
        ("ctx.http('GET', '/../v2')", "is not a path under the endpoint"),
        ("ctx.http('GET', '/' + url_escape('..'))", "cannot be part of a URL"),
        ("ctx.http('GET', '/', headers = {'Host': 'b'})", "cannot set the header `host`"),
    ] {
        prepare(&sandbox, &endpoint, call, replies.clone()).fails(RUN, error);
        assert!(requests(&sandbox, "line").is_empty());
    }
}

#[test]
fn no_credential_is_shown_even_if_the_server_echoes_it() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    let with = |auth: Value| json!({"url": format!("http://{}", server.host()), "auth": auth});
    let (bearer, oauth2) =
        (with(json!({"bearer": {"secret": "a"}})), with(json!({"oauth2": {"secret": "a", "tokenPath": "/token"}})));
    let echo = json!({"status": 400, "json": {"error": "bad t0ken-s3cr3t client-s3cr3t", "password": "pä's3cr3t\\\nline-s3cr3t", "secret": {"value": "deep-s3cr3t"}}});
    let token = |text: &str| json!({"status": 200, "json": {"access_token": text}});
    let mut shown = String::new();
    for (endpoint, expression, replies, error) in [
        (&bearer, "fail(ctx.http('GET', '/').json)", json!([echo]), "bad (secret) (secret)"),
        (&bearer, "ctx.http('GET', '/').json", json!([echo]), "the result `got` holds a credential"),
        (&oauth2, "ctx.http('GET', '/')", json!([echo]), "gave no token: 400"),
        (
            &oauth2,
            "fail(ctx.http('GET', '/').json)",
            json!([{"status": 503}, token("old-s3cr3t"), {"status": 401}, token("new-s3cr3t"), {"status": 200, "json": "new-s3cr3t"}]),
            "(secret)",
        ),
    ] {
        shown += &prepare(&sandbox, endpoint, expression, replies).fails(RUN, error);
    }
    assert_eq!(json!(requests(&sandbox, "auth")), json!([null, null, "Bearer old-s3cr3t", null, "Bearer new-s3cr3t"]));
    shown += &prepare(&sandbox, &bearer, "ctx.http('PUT', '/', {'secret': 'sent-s3cr3t'})", json!([]))
        .ok(&format!("{RUN} --plan"));
    assert!(!shown.contains("s3cr3t"), "{shown}");
}

#[test]
fn an_empty_write_has_a_length_and_a_token_endpoint_may_want_basic_authentication() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    let auth = json!({"oauth2": {"secret": "a", "tokenPath": "/token"}});
    let endpoint = json!({"url": format!("http://{}", server.host()), "auth": auth});
    let (token, done) = (json!({"status": 200, "json": {"access_token": "t0ken"}}), json!({"status": 200}));
    let replies = json!([{"status": 401, "json": {"error": "invalid_client"}}, token, done, token, done]);
    let calls = "[ctx.http('POST', '/a').status, ctx.renew_token(), ctx.http('PUT', '/a').status]";
    prepare(&sandbox, &endpoint, calls, replies).ok(RUN);
    let basic = "Basic YTpjbGllbnQtczNjcjN0";
    assert_eq!(json!(requests(&sandbox, "auth")), json!([null, basic, "Bearer t0ken", basic, "Bearer t0ken"]));
    assert_eq!(requests(&sandbox, "body")[1], "grant_type=client_credentials");
    let headers = requests(&sandbox, "headers");
    assert_eq!([&headers[2]["content-length"], &headers[4]["content-length"]], ["0", "0"]);
}

const TICKET: &str = r#"
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
spec:
  mode: Live
  schema: {group: actions.example.com, apiVersion: v1, kind: Ticket, spec: {title: string, policy: string}}
  resources:
  - id: action
    template:
      apiVersion: krm-expand.dev/v1alpha1
      kind: Action
      metadata: {name: "${schema.metadata.name}"}
      spec:
        starlark: {file: ticket.star}
        input: ${schema.spec.title}
        endpoint: {url: "${values.url}", retries: 0, auth: {bearer: {secret: api}}}
        results: {secret: "${schema.metadata.name}-key"}
        schedule: 0 * * * *
        deletionPolicy: ${schema.spec.policy}
"#;
const MODULE: &str = r#"
def apply(input, ctx):
    made = ctx.http("PUT", "/tickets", input).json
    return {"results": {"id": made["id"]}, "secrets": {"key": made["key"]}}

def delete(input, ctx):
    ctx.http("DELETE", "/tickets/" + url_escape(ctx.results["id"]))
"#;

#[test]
fn a_live_parent_shows_failures_and_results_and_is_finalized_by_a_job() {
    let (sandbox, port, api_port) = (Sandbox::new(), free_port(), free_port());
    sandbox.write("kinds/ticket.yaml", TICKET).write("kinds/ticket.star", MODULE);
    let kinds = format!("kinds --set url=http://127.0.0.1:{api_port}");
    let driver = Driver::install(&sandbox, &sandbox.ok(&format!("krm-expand install {kinds}")), port, "tickets");
    let (server, kubelet) = (hook(&sandbox, &kinds, port), Kubelet { sandbox: &sandbox, namespace: "tickets" });
    kubelet.kubectl("create secret generic api --from-literal token=t0ken-s3cr3t");
    let job = || {
        driver.settle();
        kubelet.kubectl("get jobs -o jsonpath='{.items[*].metadata.name}'")
    };
    let declare = |name: &str, title: &str, policy: &str| {
        let parent = json!({"apiVersion": "actions.example.com/v1", "kind": "Ticket", "metadata": {"name": name}, "spec": {"title": title, "policy": policy}});
        sandbox
            .write("parent.json", parent.to_string())
            .ok(&format!("krm-expand render --expand-live {kinds} parent.json"));
        kubelet.kubectl("apply -f parent.json");
        job()
    };
    let status = || {
        driver.settle();
        kubelet.get("ticket/one")["status"].take()
    };

    // Nothing listens on the API's port yet.
    let first = declare("one", "first", "Delete");
    assert_eq!(status()["conditions"][0]["reason"], "ActionRunning");
    let mut shown = kubelet.fails(&first, "PUT /tickets");
    kubelet.give_up(&first);
    let note_of_failed_run =
        kubelet.get("configmap/one-results")["metadata"]["annotations"]["krm-expand.dev/action-writing"].take();
    assert_eq!(status()["conditions"][0]["reason"], "JobFailed");

    sandbox.write("replies.json", json!([{"status": 200, "json": {"id": "7", "key": "key-s3cr3t"}}]).to_string());
    let _api = Server::spawn(&sandbox, SCRIPTED, api_port);
    crate::servers::wait_until("the API is up", || std::net::TcpStream::connect(("127.0.0.1", api_port)).is_ok());
    shown += &kubelet.succeeds(&first);
    assert_eq!(status()["conditions"][0]["reason"], "Ready");
    // A run that is replaced while it writes leaves a note, and the next one waits for that write.
    let writing =
        || kubelet.get("configmap/one-results")["metadata"]["annotations"]["krm-expand.dev/action-writing"].take();
    assert_eq!((note_of_failed_run.as_str().map(|note| note.ends_with(" 30")), writing()), (Some(true), Value::Null));
    kubelet.kubectl("annotate configmap one-results 'krm-expand.dev/action-writing=earlier 1'");
    shown += &kubelet.succeeds(&declare("one", "second", "Delete"));
    assert!(
        shown.contains("the run `earlier` may have a write under way; waiting 1 s") && writing().is_null(),
        "{shown}"
    );
    let done = status();
    assert_eq!(
        json!([done["conditions"][0]["status"], done["results"], kubelet.secret("one-key", "key")]),
        json!(["True", {"one": {"id": "7"}}, "key-s3cr3t"])
    );
    let rights = |object: &str| {
        sandbox
            .run(&format!("kubectl -n tickets auth can-i {object} --as system:serviceaccount:tickets:one-action"))
            .code
            == 0
    };
    assert_eq!(
        ["patch secret/one-key", "get secret/api", "list secrets", "create secrets"].map(rights),
        [true, false, false, false]
    );

    let schedule = kubelet.kubectl("get cronjobs -o name");
    kubelet.kubectl(&format!(
        "patch {} --subresource status --type merge -p '{}'",
        schedule.trim(),
        json!({"status": {"lastScheduleTime": "2026-01-01T00:00:00Z"}})
    ));
    assert_eq!(status()["conditions"][0]["reason"], "JobFailed");

    kubelet.kubectl("delete ticket one --wait=false");
    let removal = job();
    shown += &(kubelet.kubectl("get ticket one -o yaml") + &kubelet.succeeds(&removal));
    kubelet.complete(&removal);
    crate::servers::wait_until("the children are collected", || job().is_empty());
    declare("two", "kept", "Retain");
    kubelet.kubectl("delete ticket two --wait=false");
    driver.settle();
    assert_eq!(
        (kubelet.kubectl("get tickets -o name"), json!(requests(&sandbox, "line"))),
        ("".into(), json!(["PUT /tickets", "PUT /tickets", "DELETE /tickets/7"]))
    );

    declare("three", "lost", "Delete");
    kubelet.kubectl("delete ticket three --wait=false");
    kubelet.kubectl("delete configmap three-results");
    let reason = || kubelet.get("ticket/three")["status"]["conditions"][0]["reason"].take();
    driver.sync_until("the loss is reported", || reason() == "ResultsLost");
    assert!(!(shown + &server.log(&sandbox)).contains("s3cr3t"));
}
