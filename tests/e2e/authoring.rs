//! Kubernetes' own types in a kind, and the comparison of a package with its last release.

use serde_json::json;

use crate::servers::{Server, wait_until};
use crate::support::Sandbox;

#[test]
fn the_api_server_judges_a_web_service_as_check_does() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    // Other tests install the example's own group on this server.
    sandbox.ok("cd package && sed -i s/platform.example.com/typed.example.com/ web-service*.yaml");
    let kind = "package/common.yaml package/web-service.yaml package/web-service-v1.yaml";
    sandbox.ok(&format!("krm-expand crd {kind} | kubectl apply --server-side -f -"));
    wait_until("the kind is served", || sandbox.run("kubectl get webservices.v2.typed.example.com").code == 0);

    let secret = json!({"secretKeyRef": {"name": "a", "key": "b"}});
    for (is_valid, mut spec) in [
        (true, json!({"resources": {"limits": {"cpu": 1, "memory": "1Gi"}, "requests": {"cpu": "0.5"}}})),
        (true, json!({"resources": {"limits": {"memory": "1e9"}}})),
        (false, json!({"resources": {"limits": {"memory": "1GB"}}})),
        (false, json!({"resources": {"limits": {"cpu": 0.5}}})),
        (false, json!({"resources": {"limits": {"cpu": ""}}})),
        (false, json!({"resources": {"limit": {}}})),
        (false, json!({"resources": {"claims": [{"name": "gpu"}, {"name": "gpu"}]}})),
        (true, json!({"tolerations": [{"operator": "Exists", "effect": ""}]})),
        (true, json!({"tolerations": [{"key": "a", "effect": "NoExecute", "tolerationSeconds": 5}]})),
        (false, json!({"tolerations": [{"key": "a", "effect": "Never"}]})),
        (false, json!({"tolerations": [{"key": "a", "tolerationSeconds": "5"}]})),
        (false, json!({"tolerations": {"key": "a"}})),
        (true, json!({"env": [{"name": "A", "value": "1"}, {"name": "B", "valueFrom": secret}]})),
        (
            true,
            json!({"env": [{"name": "A", "valueFrom": {"resourceFieldRef": {"resource": "limits.cpu", "divisor": "1m"}}}]}),
        ),
        (false, json!({"env": [{"name": "A", "value": 1}]})),
        (false, json!({"env": [{"value": "1"}]})),
        (false, json!({"env": [{"name": "A"}, {"name": "A"}]})),
        (false, json!({"env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "a"}}}]})),
        (false, json!({"autoscale": {"min": 3, "max": 2}})),
    ] {
        spec["image"] = "nginx:1".into();
        let metadata = json!({"name": "web", "namespace": "default"});
        let parent =
            json!({"apiVersion": "typed.example.com/v2", "kind": "WebService", "metadata": metadata, "spec": spec});
        sandbox.write("parent.json", parent.to_string());
        let by_server = sandbox.run("kubectl apply --server-side --dry-run=server -f parent.json");
        let by_check = sandbox.run(&format!("krm-expand check {kind} parent.json"));
        assert_eq!(
            (by_server.code == 0, by_check.code == 0),
            (is_valid, is_valid),
            "{spec}\n{}{}",
            by_server.stderr,
            by_check.stderr
        );
    }
}

#[test]
fn the_api_server_accepts_large_borrowed_types_and_warns_of_a_deprecated_version() {
    let sandbox = Sandbox::new();
    let fields = "deployment: k8s.apps.v1.DeploymentSpec, set: k8s.apps.v1.StatefulSetSpec, job: k8s.batch.v1.CronJobSpec, \
        service: k8s.core.v1.ServiceSpec, secret: k8s.core.v1.Secret, revision: k8s.apps.v1.ControllerRevision, \
        port: int-or-string | default=80, old: string | deprecated=\"use new\"";
    let version = |name: &str, more: &str| {
        let schema =
            format!("{{group: borrowed.example.com, apiVersion: {name}, kind: Large, {more} spec: {{{fields}}}}}");
        format!(
            "---\n{{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, metadata: {{name: {name}}}, spec: {{schema: {schema}}}}}\n"
        )
    };
    sandbox.write("kind.yaml", version("v1", "deprecated: use v2,") + &version("v2", ""));
    sandbox.ok("krm-expand crd kind.yaml | kubectl apply --server-side --warnings-as-errors -f -");
    wait_until("the version warns", || {
        sandbox.run("kubectl get larges.v1.borrowed.example.com").stderr.contains("Large is deprecated: use v2")
    });
}

#[test]
fn a_push_warns_of_a_breaking_change_that_its_version_does_not_admit_to() {
    let sandbox = Sandbox::new();
    let registry = Server::registry(&sandbox, "", "");
    let push = |version: &str, fields: &str, flags: &str| {
        let head = "apiVersion: krm-expand.dev/v1alpha1\nmetadata: {name: kinds}\n";
        sandbox.write("kinds/package.yaml", format!("{head}kind: Package\nspec: {{version: {version}}}"));
        let schema = format!("{{group: example.com, apiVersion: v1, kind: App, spec: {{{fields}}}}}");
        sandbox.write("kinds/app.yaml", format!("{head}kind: Expander\nspec: {{schema: {schema}}}"));
        sandbox.write("kinds/tests/wrong/input.yaml", "{\"apiVersion\": \"example.com/v1\", \"kind\": \"App\"}");
        sandbox.write("kinds/tests/wrong/expected-error.txt", "metadata.name");
        sandbox.run(&format!("krm-expand package push --plain-http kinds oci://{}/kinds {flags}", registry.host()))
    };
    let first = "host: string, size: integer | default=1 maximum=9, port: integer";
    let pushed = push("1.0.0", first, "--strict");
    assert_eq!(pushed.code, 0, "{}", pushed.stderr);
    let wider = "host: string, size: integer | default=1, port: int-or-string, more: string";
    assert_eq!(push("1.1.0", wider, "--strict").code, 0);

    let breaking = "hostname: string | required=true, size: integer | default=2 minimum=1, port: string, more: string";
    let refused = push("1.2.0", breaking, "--strict");
    for change in [
        "1.2.0 is not compatible with 1.1.0: App of example.com/v1: `spec.host` is gone",
        "`spec.hostname` is now required",
        "`spec.size` now has minimum 1",
        "`spec.size` no longer defaults to 1",
        "`spec.port` has another type",
    ] {
        assert!(refused.code == 1 && refused.stderr.contains(change), "{change}\n{}", refused.stderr);
    }
    assert!(!sandbox.ok(&format!("curl -fs {}/v2/kinds/tags/list", registry.host())).contains("1.2.0"));
    assert_eq!(push("2.0.0", breaking, "--strict").code, 0);
    let warned = push("1.2.0", breaking, "");
    assert!(warned.code == 0 && warned.stderr.contains("call this version 2.0.0"), "{}", warned.stderr);
}
