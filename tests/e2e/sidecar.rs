//! The sidecar against a real API server. The tests play source-controller: they serve archives, and write the status
//! of a GitRepository. They play kustomize-controller too, in that they download what the sidecar announces.

mod confinement;
mod guards;
mod manifests;

use std::sync::Once;

use serde_json::{Value, json};

use crate::servers::{Server, free_port, wait_until};
use crate::support::{Sandbox, shared_data};

const PARENT_FILE: &str = "repo/projects/wiki/project-resources/pages.yaml";

/// A namespace with a GitRepository `flux-system`, whose files are in `repo`.
struct Flux {
    sandbox: Sandbox,
    namespace: &'static str,
    source_server: Server,
}

impl Flux {
    /// The repository is the example platform.
    fn new(namespace: &'static str) -> Flux {
        static INSTALLED: Once = Once::new();
        let sandbox = Sandbox::new();
        INSTALLED.call_once(|| {
            sandbox.ok(&format!("cat {}/*fluxcd* | kubectl apply --server-side -f -", shared_data("crds").display()));
            wait_until("the CRDs are served", || {
                sandbox.run("kubectl get externalartifacts,gitrepositories").code == 0
            });
        });
        sandbox.ok(&format!("kubectl create namespace {namespace} && mkdir served"));
        sandbox.ok("cp -r $REPO/kustomization-examples/platform repo");
        let source_server = Server::start(&sandbox, "exec python3 -m http.server --bind 127.0.0.1 -d served $PORT");
        let flux = Flux { sandbox, namespace, source_server };
        flux.add_artifact("expanded", "flux-system");
        flux
    }

    fn kubectl(&self, arguments: &str) -> String {
        self.sandbox.ok(&format!("kubectl -n {} {arguments}", self.namespace))
    }

    fn apply(&self, kind: &str, metadata: Value, spec: Value) {
        let object =
            json!({"apiVersion": "source.toolkit.fluxcd.io/v1", "kind": kind, "metadata": metadata, "spec": spec});
        self.sandbox.write("object.json", object.to_string());
        self.kubectl("apply -f object.json");
    }

    fn add_artifact(&self, name: &str, source: &str) {
        self.apply("GitRepository", json!({"name": source}), json!({"interval": "1m", "url": "https://example.com/r"}));
        self.apply(
            "ExternalArtifact",
            json!({"name": name, "annotations": {"krm-expand.dev/cluster": "clusters/dev"}}),
            json!({"sourceRef": {"kind": "GitRepository", "name": source}}),
        );
    }

    fn sidecar(&self, port: u16, flags: &str) -> Server {
        self.sidecar_under("", port, flags)
    }

    /// `wrapper` is a command that runs the sidecar.
    fn sidecar_under(&self, wrapper: &str, port: u16, flags: &str) -> Server {
        let command = format!("krm-expand sidecar --listen 127.0.0.1:$PORT --watch-namespace {}", self.namespace);
        let server = Server::spawn(&self.sandbox, &format!("TMPDIR=$PWD exec {wrapper} {command} {flags}"), port);
        wait_until("the sidecar is ready", || self.code_of(&format!("http://127.0.0.1:{port}/readyz")) == "200");
        server
    }

    fn code_of(&self, url: &str) -> String {
        self.sandbox.run(&format!("curl -s --max-time 60 -o download -w '%{{http_code}}' {url}")).stdout
    }

    /// Announces the files in `repo` as a revision, and returns the status once the sidecar has dealt with it.
    fn push(&self, revision: &str) -> Value {
        self.sandbox.ok(&format!("tar -C repo -czf served/{revision} ."));
        self.announce("flux-system", revision);
        self.outcome("expanded", revision)
    }

    /// Announces the file `served/REVISION`.
    fn announce(&self, source: &str, revision: &str) {
        let digest = self.sandbox.ok(&format!("sha256sum served/{revision}"));
        let artifact = json!({
            "url": format!("http://{}/{revision}?signature=hidden", self.source_server.host()),
            "path": revision,
            "revision": format!("main@sha1:{revision}"),
            "digest": format!("sha256:{}", &digest[..64]),
            "lastUpdateTime": "2026-01-01T00:00:00Z",
        });
        let patch = json!({"status": {"artifact": artifact}});
        self.kubectl(&format!("patch gitrepository {source} --subresource status --type merge -p '{patch}'"));
    }

    fn object(&self, name: &str) -> Value {
        serde_json::from_str(&self.kubectl(&format!("get externalartifact {name} -o json"))).unwrap()
    }

    /// Waits until the message of the `Ready` condition holds `text`, and returns the status.
    fn status_with(&self, name: &str, text: &str) -> Value {
        let mut status = Value::Null;
        wait_until(&format!("{name} says {text}"), || {
            status = self.object(name)["status"].take();
            ready(&status).1.contains(text)
        });
        status
    }

    fn outcome(&self, name: &str, revision: &str) -> Value {
        self.status_with(name, &format!("main@sha1:{revision}"))
    }

    /// Downloads an artifact, and checks that it has its digest and is the tree that `hydrate` gives.
    #[track_caller]
    fn assert_is_hydrated_tree(&self, status: &Value) {
        assert_eq!(ready(status).0, "Succeeded", "{status}");
        let artifact = &status["artifact"];
        assert_eq!(self.code_of(artifact["url"].as_str().unwrap()), "200");
        assert_eq!(artifact["digest"], format!("sha256:{}", &self.sandbox.ok("sha256sum download")[..64]));
        self.sandbox.ok("rm -rf unpacked && mkdir unpacked && tar -C unpacked -xzf download");
        self.sandbox
            .ok("krm-expand hydrate --root repo --cluster clusters/dev -o hydrated && diff -r hydrated unpacked");
    }

    fn hydrations(&self, sidecar: &Server) -> usize {
        sidecar.log(&self.sandbox).matches("\"message\":\"hydrated\"").count()
    }
}

/// Returns the reason and the message.
fn ready(status: &Value) -> (&str, &str) {
    let text = |field: &str| status["conditions"][0][field].as_str().unwrap_or_default();
    (text("reason"), text("message"))
}

#[test]
#[ignore = "needs upstream data: crds"]
fn a_revision_is_hydrated_and_a_broken_one_keeps_the_last_artifact() {
    let flux = Flux::new("sidecar-revisions");
    flux.apply("ExternalArtifact", json!({"name": "foreign"}), json!({}));
    let sidecar = flux.sidecar(free_port(), "--keep-mib 0");
    assert_eq!(ready(&flux.status_with("expanded", "has no artifact yet")).0, "SourceNotReady");

    let first = flux.push("first");
    flux.assert_is_hydrated_tree(&first);
    assert_eq!(ready(&first).1, "hydrated main@sha1:first for ./clusters/dev");
    let digest = first["artifact"]["digest"].as_str().unwrap();
    assert_eq!(first["artifact"]["revision"], format!("main@sha1:first@{digest}"));
    assert_eq!(first["artifact"]["metadata"]["org.opencontainers.image.revision"], "main@sha1:first");
    let canary = flux.sandbox.read("unpacked/projects/search/project-resources/krm-expand.hydrated.yaml");
    assert!(canary.contains("kind: Deployment"), "a path that names the function is built");

    flux.sandbox.edit(PARENT_FILE, "  image:", "  imago:");
    let broken = flux.push("broken");
    assert_eq!((ready(&broken).0, &broken["artifact"]), ("ExpansionFailed", &first["artifact"]));
    assert!(ready(&broken).1.contains("projects/wiki/project-resources/pages.yaml:6"), "{broken}");
    assert_eq!(flux.code_of(first["artifact"]["url"].as_str().unwrap()), "200");

    flux.sandbox.edit(PARENT_FILE, "  imago:", "  image:").edit(PARENT_FILE, "1.4.0", "1.5.0");
    let mended = flux.push("mended");
    flux.assert_is_hydrated_tree(&mended);
    wait_until("the old artifact is removed", || flux.code_of(first["artifact"]["url"].as_str().unwrap()) == "404");

    wait_until("all events are there", || {
        flux.kubectl("get events -o jsonpath='{.items[*].reason}'")
            == "SourceNotReady Succeeded ExpansionFailed Succeeded"
    });
    assert!(flux.object("foreign")["status"].is_null());
    let metrics = flux.sandbox.ok(&format!("curl -fs {}/metrics", sidecar.host()));
    assert!(metrics.contains("krm_expand_hydrations_total{reason=\"ExpansionFailed\"} 1\n"), "{metrics}");
    let log = sidecar.log(&flux.sandbox);
    assert!(!log.contains("imago") && !log.contains("hidden"), "{log}");
}

#[test]
#[ignore = "needs upstream data: crds"]
fn a_restart_and_an_unchanged_source_cause_no_write() {
    let flux = Flux::new("sidecar-restart");
    let port = free_port();
    let mut sidecar = flux.sidecar(port, "");
    let status = flux.push("first");
    let version = flux.object("expanded")["metadata"]["resourceVersion"].clone();

    // The container restarts, then a new pod starts with no files, and then a stored file is damaged.
    let stored = "krm-expand-sidecar-*/krm-expand-artifacts/*";
    for (done, damage) in
        ["true".to_owned(), format!("rm {stored}"), format!("echo more >> {stored}")].iter().enumerate()
    {
        drop(sidecar);
        flux.sandbox.ok(damage);
        sidecar = flux.sidecar(port, "");
        wait_until("it has hydrated again", || flux.hydrations(&sidecar) == done + 2);
        flux.assert_is_hydrated_tree(&status);
    }
    flux.sandbox.ok(&format!("echo more >> {stored}"));
    assert_eq!(flux.code_of(status["artifact"]["url"].as_str().unwrap()), "404");
    wait_until("it has replaced the damaged file", || flux.hydrations(&sidecar) == 5);

    flux.kubectl("annotate gitrepository flux-system reconcile.fluxcd.io/requestedAt=now");
    flux.add_artifact("later", "other");
    flux.status_with("later", "has no artifact yet");
    assert_eq!((flux.hydrations(&sidecar), &flux.object("expanded")["metadata"]["resourceVersion"]), (5, &version));
}

#[test]
#[ignore = "needs upstream data: crds"]
fn two_sidecars_agree_and_do_not_fight() {
    let flux = Flux::new("sidecar-pair");
    let sidecars = [flux.sidecar(free_port(), ""), flux.sidecar(free_port(), "")];
    // This one refuses the source, as a sidecar of another release might.
    let _dissenter = flux.sidecar(free_port(), "--max-source-mib 1");
    flux.sandbox.ok("head -c 2000000 /dev/zero > repo/zeroes");
    flux.push("first");
    let status = flux.status_with("expanded", "hydrated main@sha1:first");
    for sidecar in &sidecars {
        wait_until("both have hydrated", || flux.hydrations(sidecar) == 1);
        assert_eq!(
            flux.code_of(&format!("{}/{}", sidecar.host(), status["artifact"]["path"].as_str().unwrap())),
            "200"
        );
    }
    for round in 0..10 {
        flux.kubectl(&format!("annotate --overwrite gitrepository flux-system round={round}"));
    }
    flux.assert_is_hydrated_tree(&flux.object("expanded")["status"]);
    // Each write has its event. Outside a pod, the two have different URLs, and each writes its own once.
    let reasons = flux.kubectl("get events -o jsonpath='{.items[*].reason}'");
    assert!(reasons.matches("Succeeded").count() <= 2 && reasons.matches("SourceRefused").count() <= 1, "{reasons}");
}

#[test]
#[ignore = "needs upstream data: crds"]
fn a_failed_download_is_tried_again() {
    let flux = Flux::new("sidecar-retry");
    flux.sandbox.ok("tar -C repo -czf served/first .");
    flux.announce("flux-system", "first");
    flux.sandbox.ok("mv served/first whole");
    let _sidecar = flux.sidecar(free_port(), "");
    assert_eq!(ready(&flux.status_with("expanded", "answered 404")).0, "DownloadFailed");
    flux.sandbox.ok("head -c 1000 whole > served/first");
    assert!(flux.status_with("expanded", "but the source says sha256:")["artifact"].is_null());
    flux.sandbox.ok("mv whole served/first");
    flux.assert_is_hydrated_tree(&flux.status_with("expanded", "hydrated"));
}

#[test]
#[ignore = "needs upstream data: crds"]
fn a_wrong_spec_is_named() {
    let flux = Flux::new("sidecar-spec");
    let _sidecar = flux.sidecar(free_port(), "");
    flux.push("first");
    let git = json!({"kind": "GitRepository", "name": "flux-system"});
    for (cluster, source, expected) in [
        ("../up", git.clone(), "must name a folder inside the source"),
        ("clusters/none", git, "the source has no cluster folder clusters/none"),
        ("clusters/dev", json!({"kind": "HelmChart", "name": "a"}), "one of the kinds"),
        ("clusters/dev", json!({"kind": "GitRepository", "name": "../a"}), "no source can be called"),
        (
            "clusters/dev",
            json!({"kind": "GitRepository", "name": "a", "namespace": "b"}),
            "in the namespace sidecar-spec",
        ),
        ("clusters/dev", json!({"kind": "OCIRepository", "name": "a"}), "OCIRepository sidecar-spec/a does not exist"),
        ("clusters/dev", json!({"kind": "ExternalArtifact", "name": "expanded"}), "is itself hydrated"),
    ] {
        let metadata = json!({"name": "wrong", "annotations": {"krm-expand.dev/cluster": cluster}});
        flux.apply("ExternalArtifact", metadata, json!({"sourceRef": source}));
        assert!(flux.status_with("wrong", expected)["artifact"].is_null());
    }
}

#[test]
fn sigterm_ends_it_cleanly_and_the_second_address_serves_no_artifact() {
    let (sandbox, port, metrics_port) = (Sandbox::new(), free_port(), free_port());
    let printed = sandbox.ok(&format!(
        "krm-expand sidecar --storage . --listen 127.0.0.1:{port} --metrics-listen 127.0.0.1:{metrics_port} 2>log &
         until curl -fs 127.0.0.1:{metrics_port}/healthz; do sleep 0.1; done
         digest=$(sha256sum /dev/null | cut -c -64) && touch krm-expand-artifacts/$digest.tar.gz
         for port in {port} {metrics_port}; do curl -s -w '%{{http_code}} ' 127.0.0.1:$port/externalartifact/a/b/$digest.tar.gz; done
         kill $! && wait $! && tail -n 1 log"
    ));
    assert!(printed.starts_with("ok\n200 404 ") && printed.contains("stopped"), "{printed}");
}
