//! The registry client's credentials, proxies, certificates and retries. Where it can, the Flux CLI shows what is right.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicIsize, Ordering};

use serde_json::{Value, json};

use crate::servers::{Server, free_port, make_certificates};
use crate::support::Sandbox;

const DOCKER_CONFIG: &str = "../home/.docker/config.json";
/// These are `me:file` and `me:helper` in base64.
const FROM_FILE: &str = "bWU6ZmlsZQ==";
const FROM_HELPER: &str = "bWU6aGVscGVy";

/// A server that gives set replies and records the requests, with credential helpers beside it.
struct Recorder {
    sandbox: Sandbox,
    server: Server,
}

impl Recorder {
    fn start() -> Recorder {
        let sandbox = Sandbox::new();
        for (name, script) in [
            ("full", r#"echo '{"Username": "me", "Secret": "helper"}'"#),
            ("token", r#"echo '{"Username": "<token>", "Secret": "identity"}'"#),
            ("empty", "echo credentials not found in native keychain; exit 1"),
            ("broken", "echo the vault was not found; exit 1"),
            ("garbled", "echo hunter2"),
        ] {
            sandbox.write(&format!("bin/docker-credential-{name}"), format!("#!/bin/sh\ncat >/dev/null\n{script}\n"));
        }
        sandbox.ok("chmod +x bin/* && mkdir pulled");
        let server = Server::start(&sandbox, "exec python3 $REPO/tests/fakes/scripted.py $PORT");
        Recorder { sandbox, server }
    }

    fn ours(&self) -> String {
        format!("krm-expand package pull --plain-http oci://{}/kinds:1.0.0", self.server.host())
    }

    /// Returns our pull and that of the Flux CLI.
    fn pulls(&self) -> [String; 2] {
        [
            self.ours(),
            format!("flux pull artifact --insecure-registry -o pulled oci://{}/kinds:1.0.0", self.server.host()),
        ]
    }

    /// Runs a pull that gets `replies` and then 404, and returns its requests.
    fn requests(&self, pull: &str, replies: &[Value]) -> Vec<Value> {
        let replies = [replies, &[json!({"status": 404})]].concat();
        self.sandbox.write("replies.json", json!(replies).to_string()).write("requests.jsonl", "");
        let run = self.sandbox.run(&format!("PATH=$PWD/bin:$PATH {pull}"));
        let requests: Vec<Value> =
            self.sandbox.read("requests.jsonl").lines().map(|line| serde_json::from_str(line).unwrap()).collect();
        let last = requests.last().map(|request| &request["line"]);
        assert_eq!(last, Some(&json!("GET /v2/kinds/manifests/1.0.0")), "{pull}\n{}", run.stderr);
        requests
    }

    fn bearer_challenge(&self) -> Value {
        let challenge = format!(r#"Bearer realm="http://localhost:{}/token",service="test""#, self.server.port);
        json!({"status": 401, "headers": {"WWW-Authenticate": challenge}})
    }
}

#[test]
fn the_same_credentials_are_chosen_as_by_the_flux_cli() {
    let recorder = Recorder::start();
    let host = recorder.server.host();
    let file = json!({&host: {"auth": FROM_FILE}});
    let check = |variables: &str, expected: Option<&str>| {
        let challenge = json!({"status": 401, "headers": {"WWW-Authenticate": r#"Basic realm="test""#}});
        for pull in recorder.pulls() {
            let requests = recorder.requests(&format!("{variables} {pull}"), std::slice::from_ref(&challenge));
            let sent = requests.last().unwrap()["auth"].as_str().map(|auth| auth.trim_start_matches("Basic "));
            assert_eq!(sent, expected, "{variables} {pull} with {}", recorder.sandbox.run("cat ~/.docker/*").stdout);
        }
    };
    recorder.sandbox.write("run/containers/auth.json", json!({"auths": file}).to_string());
    check("", None);
    check("XDG_RUNTIME_DIR=run", Some(FROM_FILE));
    check("REGISTRY_AUTH_FILE=run/containers/auth.json", Some(FROM_FILE));
    for (config, expected) in [
        (json!({"auths": {&host: {"auth": ""}}}), None),
        (json!({"auths": {&host: {"auth": "bWU6\nZmlsZQ==", "username": "old", "password": "old"}}}), Some(FROM_FILE)),
        (json!({"auths": {&host: {"username": "me", "password": "file"}}}), Some(FROM_FILE)),
        (json!({"auths": {format!("https://{host}/v1/"): {"auth": FROM_FILE}}}), Some(FROM_FILE)),
        (
            json!({"auths": {&host: {"auth": FROM_HELPER}, format!("{host}/kinds"): {"auth": FROM_FILE}}}),
            Some(FROM_FILE),
        ),
        (json!({"auths": file, "credsStore": "empty"}), None),
        (json!({"auths": file, "credsStore": ""}), Some(FROM_FILE)),
        (json!({"credsStore": "empty", "credHelpers": {&host: "full"}}), Some(FROM_HELPER)),
        (json!({"auths": file, "credsStore": "empty", "credHelpers": {&host: ""}}), Some(FROM_FILE)),
        (json!({"auths": {&host: {"auth": ""}}, "credsStore": "full"}), Some(FROM_HELPER)),
        (json!({"auths": file, "credsStore": "full"}), Some(FROM_HELPER)),
    ] {
        recorder.sandbox.write(DOCKER_CONFIG, config.to_string());
        check("", expected);
    }
    check("DOCKER_CONFIG= REGISTRY_AUTH_FILE=run/containers/auth.json", Some(FROM_HELPER));
    recorder.sandbox.write(DOCKER_CONFIG, json!({"credHelpers": {&host: "full"}}).to_string());
    check(&format!("DOCKER_AUTH_CONFIG='{}'", json!({"auths": file})), Some(FROM_FILE));
}

#[test]
fn tokens_are_used_as_by_the_flux_cli() {
    let recorder = Recorder::start();
    let host = recorder.server.host();
    let granted = json!({"status": 200, "json": {"access_token": "granted"}});
    for pull in recorder.pulls() {
        for config in [json!({"auths": {&host: {"identitytoken": "identity"}}}), json!({"credsStore": "token"})] {
            recorder.sandbox.write(DOCKER_CONFIG, config.to_string());
            let requests = recorder.requests(&pull, &[recorder.bearer_challenge(), granted.clone()]);
            let form: Vec<&str> = requests[1]["body"].as_str().unwrap().split('&').collect();
            let scope = "scope=repository%3Akinds%3Apull";
            for field in ["grant_type=refresh_token", "refresh_token=identity", "service=test", scope] {
                assert!(form.contains(&field), "{pull}: {form:?}");
            }
            assert_eq!([&requests[1]["line"], &requests[2]["auth"]], ["POST /token", "Bearer granted"], "{pull}");
        }

        // This service knows no OAuth2.
        let config = json!({"auths": {&host: {"auth": FROM_FILE, "identitytoken": "identity"}}});
        recorder.sandbox.write(DOCKER_CONFIG, config.to_string());
        let requests =
            recorder.requests(&pull, &[recorder.bearer_challenge(), json!({"status": 404}), granted.clone()]);
        assert_eq!(requests[2]["auth"], format!("Basic {FROM_FILE}"), "{pull}");

        recorder.sandbox.write(DOCKER_CONFIG, json!({"auths": {&host: {"registrytoken": "ready"}}}).to_string());
        assert_eq!(recorder.requests(&pull, &[recorder.bearer_challenge()])[1]["auth"], "Bearer ready", "{pull}");
    }
}

#[test]
fn a_token_that_expires_is_renewed_with_the_newest_identity_token() {
    let recorder = Recorder::start();
    recorder.sandbox.write(DOCKER_CONFIG, r#"{"credsStore": "token"}"#);
    let granted = json!({"status": 200, "json": {"access_token": "granted", "refresh_token": "next"}});
    let replies = [recorder.bearer_challenge(), granted.clone(), recorder.bearer_challenge(), granted];
    let requests = recorder.requests(&recorder.ours(), &replies);
    assert!(requests[3]["body"].as_str().unwrap().contains("refresh_token=next&"), "{requests:?}");
}

#[test]
fn credentials_that_cannot_be_read_are_an_error_that_shows_no_secret() {
    let recorder = Recorder::start();
    for (config, expected) in [
        (json!({"auths": "hunter2"}), "config.json: this is not a Docker config; see line 1"),
        (json!({"auths": {recorder.server.host(): {"auth": "hunter2"}}}), "is not USER:PASSWORD in base64"),
        (json!({"credsStore": "absent"}), "docker-credential-absent, which is not on PATH"),
        (json!({"credsStore": "broken"}), "the vault was not found"),
        (json!({"credsStore": "garbled"}), "did not answer with a `Username` and a `Secret`"),
    ] {
        recorder.sandbox.write(DOCKER_CONFIG, config.to_string());
        let error = recorder.sandbox.fails(&format!("PATH=$PWD/bin:$PATH {}", recorder.ours()), expected);
        assert!(!error.contains("hunter2"), "{error}");
    }
}

fn with_config_map() -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("in.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}");
    sandbox
}

#[test]
fn an_upload_starts_again_after_a_timeout_and_another_host_gets_no_credentials() {
    let Recorder { sandbox, server } = Recorder::start();
    sandbox.write(DOCKER_CONFIG, json!({"auths": {server.host(): {"registrytoken": "ready"}}}).to_string());
    let [refused, absent, timed_out, denied] = [401, 404, 408, 403].map(|status| json!({"status": status}));
    let started = json!({"status": 202, "headers": {"Location": format!("http://localhost:{}/store", server.port)}});
    sandbox.write("replies.json", json!([refused, absent, absent, started, timed_out, started, denied]).to_string());
    sandbox.write("in.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}}");
    sandbox.fails(&format!("krm-expand publish oci --plain-http oci://{}/out in.yaml", server.host()), "403");
    let sent = sandbox.read("requests.jsonl");
    let requests: Vec<Value> = sent.lines().skip(3).map(|line| serde_json::from_str(line).unwrap()).collect();
    let tokens: Vec<Option<&str>> = requests.iter().map(|request| request["auth"].as_str()).collect();
    assert_eq!(tokens, [Some("Bearer ready"), None, Some("Bearer ready"), None], "{sent}");
}

#[test]
fn a_proxy_is_used_for_all_but_loopback_and_is_named_when_it_fails() {
    let recorder = Recorder::start();
    let (proxy, closed) = (recorder.server.host(), format!("127.0.0.1:{}", free_port()));
    // Only the proxy gets this name, so it is never looked up.
    let pull = "krm-expand package pull --plain-http oci://registry.test/kinds:1.0.0";
    recorder.sandbox.write("replies.json", r#"[{"status": 404}]"#);
    recorder.sandbox.fails(&format!("HTTP_PROXY= http_proxy=me:file@{proxy} {pull}"), "has no 1.0.0");
    let request: Value = serde_json::from_str(recorder.sandbox.read("requests.jsonl").lines().next().unwrap()).unwrap();
    assert_eq!(request["line"], "GET http://registry.test/v2/");
    assert_eq!(request["headers"]["proxy-authorization"], format!("Basic {FROM_FILE}"));

    recorder.requests(&format!("HTTP_PROXY={closed} ALL_PROXY={closed} {}", recorder.ours()), &[]);
    let with_tls = format!("HTTPS_PROXY=http://me:hunter2@{closed} {}", pull.replace("--plain-http", ""));
    let error = recorder.sandbox.fails(&with_tls, &format!("through the proxy http://{closed} from $HTTPS_PROXY"));
    assert!(error.contains("tried 5 times") && !error.contains("hunter2"), "{error}");
    recorder.sandbox.fails(&format!("HTTP_PROXY=socks5://{closed} {pull}"), "$HTTP_PROXY is not the URL of an HTTP");
}

#[test]
fn a_certificate_that_is_itself_trusted_is_accepted_for_its_own_names_and_dates() {
    let sandbox = with_config_map();
    make_certificates(&sandbox);
    let request = "openssl req -x509 -nodes -days 1 -key .key.pem -subj /CN=registry -addext subjectAltName=IP:127.0.0";
    sandbox.ok(&format!("{request}.1 -out own.pem && {request}.1 -out twin.pem && {request}.2 -out misnamed.pem"));
    sandbox.ok("openssl x509 -in own.pem -signkey .key.pem -days 0 -out expired.pem && sleep 2");
    for (shown, trusted, error) in [
        ("own.pem", "own.pem", None),
        (".cert.pem", ".cert.pem", None),
        ("own.pem", "twin.pem", Some("set $SSL_CERT_FILE")),
        (".cert.pem", "own.pem", Some("set $SSL_CERT_FILE")),
        ("misnamed.pem", "misnamed.pem", Some("not valid for name")),
        ("expired.pem", "expired.pem", Some("expired")),
    ] {
        let registry = Server::registry(&sandbox, &format!(", tls: {{certificate: {shown}, key: .key.pem}}"), "");
        let publish = format!("SSL_CERT_FILE={trusted} krm-expand publish oci oci://{}/out in.yaml", registry.host());
        match error {
            None => _ = sandbox.ok(&publish),
            Some(error) => assert!(!sandbox.fails(&publish, error).contains("was tried")),
        }
    }
}

#[test]
fn a_ca_may_be_in_a_folder_and_plain_http_needs_none() {
    let sandbox = with_config_map();
    make_certificates(&sandbox);
    let registry = Server::registry(&sandbox, ", tls: {certificate: .cert.pem, key: .key.pem}", "");
    let publish = format!("krm-expand publish oci oci://{}/out in.yaml", registry.host());
    sandbox.write("roots/ca.pem", sandbox.read(".ca.pem")).ok(&format!("SSL_CERT_DIR=roots {publish}"));
    sandbox.write("../home/.docker/certs.d/another.test/ca.crt", sandbox.read(".ca.pem"));
    sandbox.fails(&publish, "UnknownIssuer");
    sandbox.ok(&format!("cd ~/.docker/certs.d && mv another.test {}", registry.host()));
    sandbox.ok(&publish);

    let plain = Server::registry(&sandbox, "", "");
    let no_roots = "mkdir none && SSL_CERT_FILE=/dev/null SSL_CERT_DIR=none";
    sandbox.ok(&format!("{no_roots} krm-expand publish oci --plain-http oci://{}/out in.yaml", plain.host()));
}

/// Passes traffic on to `port`, in both directions. The piece at which `countdown` is zero loses its last byte, and its
/// connection is closed.
fn breaking_relay(port: u16, countdown: Arc<AtomicIsize>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own_port = listener.local_addr().unwrap().port();
    let relay = move |mut from: TcpStream, mut to: TcpStream| {
        let countdown = countdown.clone();
        std::thread::spawn(move || {
            let mut buffer = [0; 1 << 16];
            while let Ok(size @ 1..) = from.read(&mut buffer) {
                if countdown.fetch_sub(1, Ordering::SeqCst) == 0 {
                    _ = to.write_all(&buffer[..size - 1]);
                    break;
                }
                _ = to.write_all(&buffer[..size]);
            }
            _ = (from.shutdown(Shutdown::Both), to.shutdown(Shutdown::Both));
        });
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let server = TcpStream::connect(("127.0.0.1", port)).unwrap();
            relay(client.try_clone().unwrap(), server.try_clone().unwrap());
            relay(server, client);
        }
    });
    own_port
}

#[test]
fn a_publish_survives_a_connection_that_breaks_in_any_request_or_answer() {
    let sandbox = with_config_map();
    let (registry, countdown) = (Server::registry(&sandbox, "", ""), Arc::new(AtomicIsize::new(0)));
    let relay = breaking_relay(registry.port, countdown.clone());
    let publish =
        |port: u16| sandbox.run(&format!("krm-expand publish oci --plain-http oci://127.0.0.1:{port}/out in.yaml"));
    assert_eq!(publish(registry.port).code, 0);
    for step in 0..1000 {
        sandbox.write(
            "in.yaml",
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c}}, data: {{a: '{step}'}}}}"),
        );
        countdown.store(step, Ordering::SeqCst);
        let run = publish(relay);
        assert_eq!(run.code, 0, "step {step}: {}", run.stderr);
        let again = publish(registry.port);
        assert!(again.stdout == run.stdout && again.stderr.contains("Nothing to publish"), "{}", again.stderr);
        if countdown.load(Ordering::SeqCst) >= 0 {
            return assert!(step >= 16);
        }
    }
    panic!("the connection broke in every run");
}
