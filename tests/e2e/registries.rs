//! The ways in which hosted registries are reported to differ. None of them runs here, so the peer is a fake.

use crate::servers::Server;
use crate::support::Sandbox;

const CONFIG_MAP: &str = "{apiVersion: v1, kind: ConfigMap, metadata: {name: c, namespace: a}}\n";

fn start() -> (Sandbox, Server) {
    let sandbox = Sandbox::new();
    sandbox.write("one.yaml", CONFIG_MAP);
    sandbox.write("two.yaml", format!("{CONFIG_MAP}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: a}}}}\n"));
    sandbox.ok("krm-expand init kinds");
    let registry = Server::start(&sandbox, "exec python3 $REPO/tests/fakes/registry.py $PORT");
    (sandbox, registry)
}

fn publish(registry: &Server, repository: &str, file: &str) -> String {
    format!("krm-expand publish oci --plain-http oci://{}/{repository}:prod {file}", registry.host())
}

#[test]
fn a_first_push_works_and_the_guards_hold_on_each_kind_of_registry() {
    let (sandbox, registry) = start();
    for kind in ["ecr", "quay", "artifactory", "busy", "private"] {
        let package = format!("--plain-http oci://{}/{kind}/kinds", registry.host());
        let pushed = sandbox.ok(&format!("krm-expand package push --strict kinds {package}"));
        sandbox.ok(&format!("krm-expand package pull {package} {kind}"));
        assert!(sandbox.read(&format!("{kind}/krm-expand.lock")).contains(pushed.trim()));
        sandbox.ok(&publish(&registry, &format!("{kind}/out"), "two.yaml"));
        sandbox.fails(&publish(&registry, &format!("{kind}/out"), "one.yaml"), "would delete Namespace a");
    }
}

#[test]
fn pages_of_tags_are_followed_and_an_exact_version_lists_none() {
    let (sandbox, registry) = start();
    let package = format!("--plain-http oci://{}/ecr/kinds", registry.host());
    for version in ["1.0.0", "1.1.0", "1.2.0"] {
        sandbox.ok(&format!("sed -i 's/version: .*/version: {version}/' kinds/package.yaml"));
        sandbox.ok(&format!("krm-expand package push kinds {package}"));
    }
    sandbox.ok(&format!("krm-expand package pull {package} newest"));
    assert!(sandbox.read("newest/krm-expand.lock").contains("1.2.0"));
    let listings = || registry.log(&sandbox).matches("tags/list").count();
    let before = listings();
    sandbox.ok(&format!("krm-expand package pull {package} exact --version 1.1.0"));
    sandbox.fails(&format!("krm-expand package pull {package} absent --version 1.3.0"), "has no 1.3.0");
    assert_eq!(listings(), before);
}

#[test]
fn what_could_not_be_looked_at_is_not_taken_to_be_absent() {
    let (sandbox, registry) = start();
    sandbox.ok(&publish(&registry, "private/out", "two.yaml"));
    let writes = || registry.log(&sandbox).matches("\"PUT ").count();
    let before = writes();
    sandbox.fails(&publish(&registry, "sealed/out", "one.yaml"), "403 Forbidden: no right to read");
    sandbox.write("outage", "");
    let error = sandbox.fails(&publish(&registry, "private/out", "one.yaml"), "the token service failed");
    assert!(error.contains("503") && writes() == before, "{error}");
    assert_eq!(registry.log(&sandbox).matches(" 503 ").count(), 5);
}

#[test]
fn a_credential_helper_is_asked_for_docker_hub_by_dockers_own_key() {
    let sandbox = Sandbox::new();
    // The helper fails, so that no request leaves this machine.
    sandbox.write("docker-credential-test", "#!/bin/sh\necho asked for $(cat) >&2; exit 1");
    sandbox.write("../home/.docker/config.json", r#"{"credsStore": "test"}"#).ok("chmod +x docker-credential-test");
    for host in ["docker.io", "registry-1.docker.io"] {
        let pull = format!("PATH=$PWD:$PATH krm-expand package pull oci://{host}/team/kinds");
        sandbox.fails(&pull, "asked for https://index.docker.io/v1/");
    }
}

#[test]
fn a_publish_to_a_new_tag_compares_with_the_last_one_or_refuses() {
    let sandbox = Sandbox::new();
    let registry = Server::registry(&sandbox, "", "");
    let publish = |tag: &str| format!("krm-expand publish oci --plain-http oci://{}/{tag} in", registry.host());
    let claim = "{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}}";
    sandbox.write("in/other.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: other}}");
    sandbox.ok(&publish("versions:1.9.0"));
    sandbox.write("in/claim.yaml", claim);
    for tag in ["versions:1.10.0", "commits:abc"] {
        sandbox.ok(&publish(tag));
    }
    sandbox.ok("rm in/claim.yaml");
    for tag in ["versions:1.11.0", "commits:def"] {
        sandbox.fails(&publish(tag), "would delete PersistentVolumeClaim data");
    }
    sandbox.ok(&format!("{} --allow-deletions", publish("commits:def")));
    sandbox.fails(&publish("commits:123"), "name that one with --previous");
    sandbox.ok(&format!("{} --previous def", publish("commits:123")));
}

#[test]
fn a_tag_is_not_moved_to_an_older_commit_or_to_a_tree_that_could_not_be_read_back() {
    let sandbox = Sandbox::new();
    let registry = Server::registry(&sandbox, "", "");
    let publish = format!("krm-expand publish oci --plain-http oci://{}/fleet:prod --cluster cluster", registry.host());
    sandbox.write("repo/cluster/a.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}");
    sandbox.ok("cd repo && git init -q && git add -A && git commit -qm one && git commit -q --allow-empty -m two");
    sandbox.ok(&format!("cd repo && {publish}"));
    sandbox.fails(&format!("cd repo && git checkout -q HEAD~ && {publish}"), "is older");
    sandbox.ok(&format!("cd repo && {publish} --allow-older"));
    sandbox.fails(&format!("cd repo && rm -rf .git && truncate -s 520M film.mp4 && {publish}"), "may hold 512 MiB");
}
