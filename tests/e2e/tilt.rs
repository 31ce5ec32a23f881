//! The Tilt extension, with real Tilt and a real API server.

use crate::servers::{Server, free_port, wait_until};
use crate::support::{Sandbox, labels, objects, repository};

const OFFLINE: &str = "TILT_DISABLE_ANALYTICS=1 DO_NOT_TRACK=1 DOCKER_HOST=unix:///nowhere";

/// Writes the Tiltfile that the manual gives for `function`, and the extension that it loads.
fn write_tiltfile(sandbox: &Sandbox, function: &str) {
    let page = std::fs::read_to_string(repository("docs/hosts.md")).unwrap();
    let mut blocks = page.split("```").filter_map(|block| block.strip_prefix("python\n"));
    let tiltfile = blocks.find(|block| block.contains(&format!("\n{function}("))).unwrap();
    sandbox.write("Tiltfile", format!("allow_k8s_contexts('local-test')\n{tiltfile}")).ok("cp -r $REPO/tilt .");
}

fn tilt_up(sandbox: &Sandbox) -> Server {
    Server::spawn(sandbox, &format!("{OFFLINE} exec tilt up --stream --port 0"), free_port())
}

/// Returns a field of an object, or nothing if there is no such object.
fn field(sandbox: &Sandbox, object: &str, path: &str) -> String {
    sandbox.ok(&format!("kubectl get --ignore-not-found {object} -o jsonpath='{{{path}}}'"))
}

#[track_caller]
fn becomes(sandbox: &Sandbox, object: &str, path: &str, wanted: &str) {
    wait_until(&format!("{path} of {object} is `{wanted}`"), || field(sandbox, object, path) == wanted);
}

#[test]
fn saving_a_parent_or_a_definition_updates_the_child() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r $REPO/kustomization-examples/overlays . && kubectl create namespace tilt");
    sandbox.write("overlays/dev/kustomization.yaml", "resources: [../base]\nnamespace: tilt\n");
    write_tiltfile(&sandbox, "krm_expand");
    let (tilt, shop) = (tilt_up(&sandbox), "-n tilt deployment/shop");
    becomes(&sandbox, shop, ".spec.replicas", "1");
    sandbox.edit("overlays/base/shop.yaml", "spec:", "spec:\n  replicas: -3");
    wait_until("the error shows", || tilt.log(&sandbox).contains("must be at least 0"));
    sandbox.edit("overlays/base/shop.yaml", "-3", "3");
    becomes(&sandbox, shop, ".spec.replicas", "3");
    sandbox.edit("overlays/base/definition.yaml", "- name: site", "- name: main");
    becomes(&sandbox, shop, ".spec.template.spec.containers[0].name", "main");
}

#[test]
fn a_save_in_a_flux_repository_applies_only_what_it_changed() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    // Other tests use the example's own namespaces on this server.
    sandbox.ok(
        "cd projects && sed -i -E 's/(name:|-) (search|shop|wiki)\\b/\\1 tilt-\\2/' kustomization.yaml */project.yaml",
    );
    sandbox.ok("cd projects && for name in search shop wiki; do mv $name tilt-$name; done");
    sandbox.ok("sed -i -E 's,(projects/|\\[)search,\\1tilt-search,' policies/teams.yaml");
    sandbox.edit("infrastructure/ingress.yaml", "\"true\"", "\"false\"");
    write_tiltfile(&sandbox, "krm_expand_cluster");
    let tilt = tilt_up(&sandbox);
    let (storefront, pages) = ("-n tilt-shop deployment/storefront", "-n tilt-wiki deployment/pages");
    let (shop_quota, wiki_quota) = ("-n tilt-shop quota/project", "-n tilt-wiki quota/project");
    let (cpu, replicas) = (r".spec.hard.requests\.cpu", ".spec.replicas");
    becomes(&sandbox, storefront, ".spec.template.spec.containers[0].env[0].value", "nonprod");
    becomes(&sandbox, pages, replicas, "2");
    becomes(&sandbox, shop_quota, cpu, "4");
    becomes(&sandbox, wiki_quota, cpu, "4");
    assert!(tilt.log(&sandbox).contains("payments:secret:tilt-shop is left out"));

    // Applying one of these objects again would undo this.
    for deployment in [storefront, pages] {
        sandbox.ok(&format!("kubectl scale {deployment} --replicas 7"));
    }
    for quota in [shop_quota, wiki_quota] {
        sandbox.ok(&format!("kubectl patch {quota} -p 'spec: {{hard: {{requests.cpu: 7}}}}'"));
    }
    let wiki_pages = "projects/tilt-wiki/project-resources/pages.yaml";
    sandbox.edit(wiki_pages, "public: true", "public: maybe");
    wait_until("the error shows", || tilt.log(&sandbox).contains("must be true or false"));
    sandbox.edit(wiki_pages, "public: maybe", "public: false");
    becomes(&sandbox, pages, replicas, "2");
    becomes(&sandbox, "-n tilt-wiki ingress/pages", ".kind", "");
    sandbox.edit("projects/tilt-wiki/project.yaml", "spec:", "spec:\n  viewers: [support]");
    becomes(&sandbox, wiki_quota, cpu, "4");

    // A new project's workload waits for its namespace.
    sandbox.ok(
        "cp -r projects/tilt-wiki projects/tilt-new && sed -i s/tilt-wiki/tilt-new/ projects/tilt-new/project.yaml",
    );
    sandbox
        .ok("mv projects/tilt-new/project-resources/{pages,notes}.yaml && sed -i s/pages/notes/ projects/tilt-new/*/*");
    sandbox.edit("projects/kustomization.yaml", "resources:", "resources:\n  - tilt-new/project.yaml");
    becomes(&sandbox, "-n tilt-new deployment/notes", replicas, "2");
    assert_eq!((field(&sandbox, storefront, replicas), field(&sandbox, shop_quota, cpu)), ("7".into(), "7".into()));
}

#[test]
fn every_object_of_a_cluster_gets_a_tilt_resource() {
    let sandbox = Sandbox::from("kustomization-examples/before-adoption");
    sandbox.ok("sed -i '/blog/d; /wiki/d' apps/base/kustomization.yaml");
    let deployment = sandbox.ok("sed '/^---/,$d; s/^  name: shop/&\\n  namespace: other/' apps/base/shop.yaml");
    // Tilt gives a Service to the first workload with the labels that it selects, in whichever namespace.
    sandbox.write("clusters/prod/namesake.yaml", deployment.replace("app: shop", "app: other")).write(
        "clusters/prod/odd.yaml",
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRole, metadata: {name: 'system:Odd'}}
---
{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: runs.a.io}, spec: {group: a.io, names: {kind: Run}}}
---
{apiVersion: a.io/v1, kind: Run, metadata: {name: one, namespace: other}, spec: {image: runner}}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: text, namespace: other}
data:
  text: |
    ---
    last line
",
    );
    write_tiltfile(&sandbox, "krm_expand_cluster");
    sandbox.edit("Tiltfile", "\"clusters/nonprod\"", "\"clusters/prod\", workload_kinds = [\"Run\"]");
    sandbox.ok("echo \"k8s_kind('Run', image_json_path = '{.spec.image}')\" >> Tiltfile");
    let result = &objects(&sandbox.ok(&format!("{OFFLINE} tilt alpha tiltfile-result")))[0];
    let mut resources = Vec::new();
    for manifest in result["Manifests"].as_sequence().unwrap() {
        let (name, yaml) = (manifest["Name"].as_str().unwrap(), manifest["DeployTarget"]["yaml"].as_str().unwrap());
        let waits_for = manifest["ResourceDependencies"][0].as_str().unwrap_or("nothing");
        resources.push(format!("{name} has {}, and waits for {waits_for}", labels(yaml).join(" ")));
        if name == "other:other" {
            assert_eq!(objects(yaml)[0]["data"]["text"], "---\nlast line\n");
        }
    }
    resources.sort();
    assert_eq!(
        resources,
        [
            "one has Run/one, and waits for runs.a.io:customresourcedefinition",
            "other:cluster has ClusterRole/system:Odd, and waits for nothing",
            "other:other has ConfigMap/text, and waits for nothing",
            "runs.a.io:customresourcedefinition has CustomResourceDefinition/runs.a.io, and waits for nothing",
            "shop:deployment:default has Deployment/shop Service/shop, and waits for nothing",
            "shop:deployment:other has Deployment/shop, and waits for nothing",
        ]
    );
}
