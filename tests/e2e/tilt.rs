//! The Tilt extension, with real Tilt and a real API server.

use crate::servers::{Server, free_port, wait_until};
use crate::support::Sandbox;

#[test]
fn saving_a_parent_or_a_definition_updates_the_child() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r $REPO/kustomization-examples/overlays $REPO/tilt . && kubectl create namespace tilt");
    sandbox.write("dev/kustomization.yaml", "resources: [../overlays/base]\nnamespace: tilt\n");
    let tiltfile = "load('tilt/krm_expand/Tiltfile', 'krm_expand')\nallow_k8s_contexts('local-test')\nkrm_expand('dev', values = {'domain': 'test'})\n";
    sandbox.write("Tiltfile", tiltfile);
    let quiet = "TILT_DISABLE_ANALYTICS=1 DO_NOT_TRACK=1 DOCKER_HOST=unix:///nowhere";
    let tilt = Server::spawn(&sandbox, &format!("{quiet} exec tilt up --stream --port 0"), free_port());
    let becomes = |field: &str, wanted: &str| {
        wait_until(wanted, || {
            sandbox.run(&format!("kubectl -n tilt get deployment shop -o jsonpath='{{{field}}}'")).stdout == wanted
        });
    };
    becomes(".spec.replicas", "1");
    sandbox.edit("overlays/base/shop.yaml", "spec:", "spec:\n  replicas: -3");
    wait_until("the error shows", || tilt.log(&sandbox).contains("must be at least 0"));
    sandbox.edit("overlays/base/shop.yaml", "-3", "3");
    becomes(".spec.replicas", "3");
    sandbox.edit("overlays/base/definition.yaml", "- name: site", "- name: main");
    becomes(".spec.template.spec.containers[0].name", "main");
}
