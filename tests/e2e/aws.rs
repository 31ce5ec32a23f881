//! An Action's signatures, log-in and retries. botocore judges them, and the server is a scripted fake.

use serde_json::{Value, json};

use crate::actions::{SCRIPTED, prepare, requests};
use crate::servers::Server;
use crate::support::Sandbox;

const RUN: &str = "krm-expand action run action.json";
const KEYS: &str = "AWS_ACCESS_KEY_ID=test-key AWS_SECRET_ACCESS_KEY=aws-s3cr3t";

fn endpoint(server: &Server, service: &str) -> Value {
    json!({"url": format!("http://{}", server.host()), "auth": {"aws": {"service": service, "region": "eu-west-1"}}})
}

#[test]
fn a_path_with_escapes_is_signed_as_botocore_signs_it() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    let calls = "[ctx.http('GET', '/tags/' + url_escape('arn:aws:eks:a b')).status, ctx.http('POST', '/a').status, \
        ctx.http('PUT', '/a?z=1&b=' + url_escape('x y+'), {'n': 1}).status]";
    for service in ["eks", "s3"] {
        prepare(&sandbox, &endpoint(&server, service), calls, json!([{"status": 200}])).ok(&format!("{KEYS} {RUN}"));
        assert_eq!(sandbox.ok("python3 $REPO/tests/fakes/verify_signature.py"), "True\n".repeat(3), "{service}");
    }
}

#[test]
fn each_of_botocores_throttling_codes_is_retried() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    let list = "from botocore.retries.standard import ThrottledRetryableChecker as c; print(*c._THROTTLED_ERROR_CODES)";
    let codes = sandbox.ok(&format!("python3 -c '{list}'"));
    assert!(codes.split_whitespace().count() > 10);
    for (position, code) in codes.split_whitespace().chain(["ServiceLimitExceededException"]).enumerate() {
        let refusal = match position % 2 {
            0 => json!({"status": 400, "json": {"__type": format!("com.amazon.service#{code}")}}),
            _ => json!({"status": 409, "headers": {"x-amzn-ErrorType": format!("{code}:http://example.com/")}}),
        };
        prepare(&sandbox, &endpoint(&server, "eks"), "ctx.http('POST', '/').status", json!([refusal, {"status": 200}]))
            .ok(&format!("{KEYS} {RUN}"));
        assert_eq!(requests(&sandbox, "line").len(), if code.starts_with("Service") { 1 } else { 2 }, "{code}");
    }
}

#[test]
fn a_failed_log_in_gives_its_reason_and_no_other_identity_is_tried() {
    let sandbox = Sandbox::new();
    let server = Server::start(&sandbox, SCRIPTED);
    // The default chain would find these keys. The node's role stays out of reach, as it does in every test.
    let profile = "[default]\naws_access_key_id = other\naws_secret_access_key = other-s3cr3t\n";
    sandbox.write("../home/.aws/credentials", profile).write("token", "pod-s3cr3t");
    let agent = format!("AWS_CONTAINER_CREDENTIALS_FULL_URI=http://{}/agent", server.host());
    let pod_identity = format!("{agent} AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE=token {RUN}");
    let irsa = format!("AWS_ROLE_ARN=arn:aws:iam::1:role/a AWS_WEB_IDENTITY_TOKEN_FILE=absent {RUN}");
    let call = |replies: Value| prepare(&sandbox, &endpoint(&server, "eks"), "ctx.http('GET', '/').status", replies);

    let error = call(json!([{"status": 403, "json": "no association"}])).fails(&pod_identity, "with Pod Identity");
    assert!(error.contains("no association") && !error.contains("s3cr3t"), "{error}");
    assert_eq!(requests(&sandbox, "line"), ["GET /agent"]);
    let error = call(json!([{"status": 200}])).fails(&irsa, "with IRSA");
    assert!(error.contains("No such file") && requests(&sandbox, "line").is_empty(), "{error}");

    let role =
        json!({"AccessKeyId": "pod-key", "SecretAccessKey": "s", "Token": "t", "Expiration": "2999-01-01T00:00:00Z"});
    call(json!([{"status": 200, "json": role}, {"status": 200}])).ok(&pod_identity);
    let sent = requests(&sandbox, "auth");
    assert!(sent[0] == "pod-s3cr3t" && sent[1].as_str().unwrap().contains("Credential=pod-key/"), "{sent:?}");
}
