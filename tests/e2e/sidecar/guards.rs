//! The guards in the sidecar, and its alerts.

use serde_json::{Value, json};

use super::{Flux, ready};
use crate::servers::{Server, free_port, wait_until};

const BUCKET_FILE: &str = "repo/projects/shop/project-resources/images.yaml";
const CONFIG: &str = "repo/clusters/dev/expand.yaml";

/// It appends each event that it is sent to the file `events`.
const RECEIVER: &str = r#"
import http.server, sys
class Handler(http.server.BaseHTTPRequestHandler):
    def do_POST(self):
        with open("events", "ab") as file:
            file.write(self.rfile.read(int(self.headers["Content-Length"])) + b"\n")
        self.send_response(202)
        self.end_headers()
http.server.HTTPServer(("127.0.0.1", int(sys.argv[1])), Handler).serve_forever()
"#;

#[test]
#[ignore = "needs upstream data: crds"]
fn a_deletion_is_refused_with_an_alert_until_the_config_allows_it() {
    let flux = Flux::new("sidecar-guards");
    flux.sandbox.write("receiver.py", RECEIVER).write("events", "");
    let receiver = Server::start(&flux.sandbox, "exec python3 receiver.py $PORT");
    let _sidecar = flux.sidecar(free_port(), &format!("--events-addr http://{}/", receiver.host()));
    let first = flux.push("first");

    flux.sandbox.ok(&format!("mv {CONFIG} ."));
    assert!(ready(&flux.push("no-config")).1.contains("has no ExpandConfig"));
    flux.sandbox.ok(&format!("mv expand.yaml {CONFIG}"));
    flux.sandbox.edit(BUCKET_FILE, "kind: Bucket", "kind: Buckit");
    flux.push("misspelt");
    wait_until("the source has an alert with the file and the line", || {
        let events = flux.sandbox.read("events");
        events.lines().filter_map(|line| serde_json::from_str::<Value>(line).ok()).any(|event| {
            (&event["severity"], &event["involvedObject"]["kind"]) == (&json!("error"), &json!("GitRepository"))
                && event["message"].as_str().unwrap().contains("project-resources/images.yaml:2")
        })
    });

    flux.sandbox.write(BUCKET_FILE, "");
    let refused = flux.push("deleted");
    assert_eq!((ready(&refused).0, &refused["artifact"]), ("DeletionRefused", &first["artifact"]));
    let line = ready(&refused).1.split('`').nth(1).unwrap();
    assert_eq!(line, "allowDeletions: [Bucket.s3.services.k8s.aws/shop/images]");
    flux.sandbox.write(CONFIG, format!("{}  {line}\n", flux.sandbox.read(CONFIG)));
    flux.assert_is_hydrated_tree(&flux.push("allowed"));
}

#[test]
#[ignore = "needs upstream data: crds"]
fn with_empty_storage_the_guards_compare_with_what_flux_has_applied() {
    let flux = Flux::new("sidecar-inventory");
    flux.sandbox.ok("grep -rl 'namespace: flux-system' repo/clusters | xargs sed -i 's/namespace: flux-system/namespace: sidecar-inventory/'");
    let sidecar = flux.sidecar(free_port(), "--storage first");
    let first = flux.push("first");
    drop(sidecar);

    let source = json!({"kind": "ExternalArtifact", "name": "expanded"});
    let kustomization = json!({
        "apiVersion": "kustomize.toolkit.fluxcd.io/v1",
        "kind": "Kustomization",
        "metadata": {"name": "projects"},
        "spec": {"interval": "1m", "prune": true, "path": "./projects", "sourceRef": source},
    });
    flux.sandbox.write("object.json", kustomization.to_string());
    flux.kubectl("apply -f object.json");
    flux.kubectl("create configmap precious");
    flux.kubectl("label configmap precious kustomize.toolkit.fluxcd.io/name=projects");
    flux.kubectl("annotate configmap precious krm-expand.dev/protect=true");
    let ids = ["_shop__Namespace", "_wiki__Namespace", "_gone__Namespace", "sidecar-inventory_precious__ConfigMap"];
    let patch = json!({"status": {"inventory": {"entries": ids.map(|id| json!({"id": id, "v": "v1"}))}}});
    flux.kubectl(&format!("patch kustomization projects --subresource status --type merge -p '{patch}'"));

    flux.sandbox
        .write("repo/README.md", "A commit while the sidecar is down.\n")
        .ok("tar -C repo -czf served/second .");
    flux.announce("flux-system", "second");
    let _sidecar = flux.sidecar(free_port(), "--storage second");
    let refused = flux.outcome("expanded", "second");
    assert_eq!((ready(&refused).0, &refused["artifact"]), ("DeletionRefused", &first["artifact"]));
    let line = ready(&refused).1.split('`').nth(1).unwrap();
    assert_eq!(line, "allowDeletions: [ConfigMap/sidecar-inventory/precious, Namespace/gone]");
    flux.sandbox.write(CONFIG, format!("{}  {line}\n", flux.sandbox.read(CONFIG)));
    assert_eq!(ready(&flux.push("allowed")).0, "Succeeded");
}

#[test]
#[ignore = "needs upstream data: crds"]
fn the_source_is_read_as_it_is_given() {
    let flux = Flux::new("sidecar-as-given");
    let _sidecar = flux.sidecar(free_port(), "");
    // Flux ignores pictures unless a pattern of the user's, which is not in the artifact, says otherwise.
    flux.sandbox
        .write("repo/infrastructure/logo.png", "png")
        .write("repo/.git/HEAD", "")
        .write("repo/a\\x2db.mount", "");
    let generator = "resources: [ingress.yaml]\nconfigMapGenerator: [{name: logo, files: [logo.png]}]\n";
    flux.sandbox.write("repo/infrastructure/kustomization.yaml", generator);
    let status = flux.push("first");
    assert_eq!(ready(&status).0, "Succeeded", "{status}");
}
