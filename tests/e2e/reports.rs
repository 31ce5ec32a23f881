//! Faults that users have reported against other functions. Those that only the host can mend are
//! in `docs/hosts.md`.

use crate::hosts::*;
use crate::support::{Sandbox, find, labels, objects};

const TRANSFORMER: &str = "resources: [app.yaml, web.yaml]\ntransformers: [expand.yaml]\n";
const SETTINGS: &str = "configMapGenerator: [{name: settings, literals: [a=1]}]\n";

fn reference(output: &str, deployment: &str, index: usize) -> String {
    let sources = &find(output, deployment)["spec"]["template"]["spec"]["containers"][0]["envFrom"];
    format!("ConfigMap/{}", sources[index]["configMapRef"]["name"].as_str().unwrap())
}

#[test]
fn copying_a_generators_annotations_does_not_hide_its_children() {
    let sandbox = kustomization("generators: [web.yaml]");
    sandbox.edit(
        "web.yaml",
        "spec:",
        &format!("  annotations:\n    team: shop\n    config.kubernetes.io/function: |\n      {EXEC}\nspec:"),
    );
    let output = sandbox.ok(&format!("KRM_EXPAND_DEFINITIONS=app.yaml {BUILD}"));
    assert_eq!(find(&output, "Deployment/web")["metadata"]["annotations"]["team"], "shop");
    assert!(!output.contains("config.kubernetes.io"), "{output}");

    sandbox.edit("app.yaml", "  resources:", "  mode: Live\n  resources:");
    assert_eq!(labels(&sandbox.ok(&format!("KRM_EXPAND_DEFINITIONS=app.yaml {BUILD}"))), ["App/web"]);
}

#[test]
fn a_later_namespace_setter_causes_neither_copies_nor_a_diff() {
    let sandbox = package();
    let setter = "import sys, yaml\nl = yaml.safe_load(sys.stdin)\nfor i in l['items']:\n  if i['kind'] in ('App', 'Deployment', 'ConfigMap'):\n    i['metadata']['namespace'] = 'prod'\nyaml.safe_dump(l, sys.stdout, sort_keys=False)";
    sandbox.write("set.py", setter).write("Kptfile", kptfile("  - exec: python3 set.py\n")).ok(RENDER);
    let first = sandbox.snapshot(".");
    sandbox.ok(RENDER);
    assert_eq!(sandbox.snapshot("."), first);
    assert_eq!(first.matches("kind: Deployment\nmetadata").count(), 1);
}

#[test]
fn edits_to_children_are_undone_and_stale_children_go() {
    let sandbox = package();
    sandbox.ok(RENDER);
    let first = sandbox.read("web.expanded.yaml");
    sandbox.edit("web.expanded.yaml", "replicas: 1", "replicas: 9").ok(RENDER);
    assert_eq!(sandbox.read("web.expanded.yaml"), first);
    sandbox.edit("web.yaml", "spec:", "spec:\n  own: false").ok(RENDER);
    assert_eq!(labels(&sandbox.read("web.expanded.yaml")), ["Deployment/web"]);
    sandbox.ok(&format!("rm web.yaml && {RENDER}"));
    assert_eq!(sandbox.ok("ls"), "Kptfile\napp.yaml\n");
}

#[test]
fn each_child_has_its_own_place_in_a_file() {
    let sandbox = package();
    sandbox.write("web.yaml", format!("{WEB}---\n{}", WEB.replace("name: web", "name: api")));
    sandbox.write("web.expanded.yaml", "apiVersion: v1\nkind: Secret\nmetadata:\n  name: mine\n").ok(RENDER);
    let expected = ["ConfigMap/api-own", "ConfigMap/web-own", "Deployment/api", "Deployment/web", "Secret/mine"];
    assert_eq!(labels(&sandbox.read("web.expanded.yaml")), expected);
}

#[test]
fn unrelated_local_config_and_encrypted_files_are_unchanged() {
    let sandbox = package();
    let files = [
        (
            "other.yaml",
            "# head\napiVersion: example.org/v1\nkind: Other\nmetadata: {name: 'other'}\nspec:\n  replicas: 2 # two\n  flags: [on, \"off\", 0755]\n  text: |\n    a\n    # b\n",
        ),
        (
            "local.yaml",
            "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: policy\n  annotations:\n    config.kubernetes.io/local-config: \"true\"\n",
        ),
        (
            "sops.yaml",
            "apiVersion: v1\nkind: Secret\nmetadata:\n  name: key\nstringData:\n  z: ENC[AES256_GCM,data:eg==,type:str]\n  a: ENC[AES256_GCM,data:YQ==,type:str]\nsops:\n  mac: ENC[AES256_GCM,data:bQ==,type:str]\n  lastmodified: \"2026-01-01T00:00:00Z\"\n",
        ),
        ("Kptfile", &kptfile("")),
    ];
    files.iter().for_each(|(name, text)| _ = sandbox.write(name, text));
    sandbox.ok(RENDER);
    files.iter().for_each(|(name, text)| assert_eq!(sandbox.read(name), *text));
}

#[test]
fn needs_hash_works_from_a_transformer() {
    let sandbox = kustomization(TRANSFORMER);
    sandbox.edit(
        "app.yaml",
        "        data:",
        "          annotations: {kustomize.config.k8s.io/needs-hash: 'true'}\n        data:",
    );
    let output = sandbox.ok(BUILD);
    let hashed = reference(&output, "Deployment/web", 1);
    assert!(
        hashed.starts_with("ConfigMap/web-own-") && labels(&output).contains(&hashed) && !output.contains("needs"),
        "{output}"
    );
}

#[test]
fn references_to_generated_config_maps_are_fixed() {
    let output = kustomization(&format!("{TRANSFORMER}{SETTINGS}namespace: prod")).ok(BUILD);
    let hashed = reference(&output, "Deployment/web", 0);
    assert!(hashed.starts_with("ConfigMap/settings-") && labels(&output).contains(&hashed), "{output}");

    let sandbox = kustomization("resources: [app.yaml, a, b]\ntransformers: [expand.yaml]");
    for base in ["a", "b"] {
        sandbox.write(&format!("{base}/web.yaml"), WEB);
        sandbox.write(
            &format!("{base}/kustomization.yaml"),
            format!("resources: [web.yaml]\nnamePrefix: {base}-\n{SETTINGS}"),
        );
    }
    assert!(reference(&sandbox.ok(BUILD), "Deployment/b-web", 0).starts_with("ConfigMap/b-settings-"));
}

#[test]
fn kustomize_shows_the_object_field_and_reason() {
    let sandbox = kustomization(TRANSFORMER);
    sandbox
        .edit("web.yaml", "spec:", "spec:\n  replicas: -1")
        .fails(BUILD, "App web: spec.replicas: must be at least 0");
    sandbox
        .write("kustomization.yaml", format!("{TRANSFORMER}namePrefix: p-\nbuildMetadata: [originAnnotations]"))
        .fails(BUILD, "web.yaml:7:13");
}

#[test]
fn strings_reach_the_cluster_as_strings() {
    let texts = "on NO y TRUE 0755 1e3 2024-01-01 1_000 0X1F 12:30 ~ null = << .inf 12e3456 ${VAR} {{x}} $(X) 😀";
    let env: std::collections::BTreeMap<String, &str> = texts
        .split(' ')
        .chain(["a\n---\nb\n", " a ", ""])
        .enumerate()
        .map(|(i, text)| (format!("k{i}"), text))
        .chain([("on".into(), "key")])
        .collect();
    let parent = format!("{WEB}  env: {}\n", serde_json::to_string(&env).unwrap());
    let (kustomize, kpt) = (kustomization(TRANSFORMER), package());
    kpt.write("web.yaml", &parent).ok(RENDER);
    kustomize.write("web.yaml", &parent);
    for output in
        [kustomize.ok(BUILD), kustomize.ok("krm-expand render app.yaml web.yaml"), kpt.read("web.expanded.yaml")]
    {
        let stored = Sandbox::new()
            .write("in.yaml", output)
            .ok("kubectl create --dry-run=server -f in.yaml -o jsonpath='{.data}'");
        assert_eq!(serde_json::from_str::<serde_json::Value>(&stored).unwrap(), serde_json::json!(env));
    }
}

#[test]
fn one_parent_may_have_thousands_of_children() {
    let sandbox = package();
    sandbox.edit(
        "app.yaml",
        "      includeWhen:\n        - ${schema.spec.own}",
        "      forEach:\n        - i: ${lists.range(4000)}",
    );
    sandbox.edit("app.yaml", "-own\n        data:", "-${i}\n        data:").ok(RENDER);
    assert_eq!(objects(&sandbox.read("web.expanded.yaml")).len(), 4001);
}

#[test]
fn the_image_runs_as_any_user_with_nothing_writable() {
    image();
    let sandbox = package();
    sandbox.ok(&format!("kpt fn eval --image {IMAGE} --image-pull-policy never --as-current-user"));
    for user in ["nobody", "12345:54321"] {
        let output =
            sandbox.ok(&format!("kpt fn source | docker run --rm -i --read-only --network none --user {user} {IMAGE}"));
        assert!(labels(&output).contains(&"Deployment/web".to_owned()));
    }
    sandbox
        .fails(&format!("docker run --rm -i --network none {IMAGE} render - -o /out < app.yaml"), "Permission denied");
}

/// These two pin what the troubleshooting page says about kustomize itself.
#[test]
fn kustomize_skips_exec_functions_and_refuses_validators() {
    assert!(labels(&kustomization(TRANSFORMER).ok(BUILD_IN_CONTAINER)).contains(&"App/web".to_owned()));
    let validated = kustomization(&format!("resources: [app.yaml, web.yaml]\nvalidators: [expand.yaml]\n{SETTINGS}"));
    validated.fails(BUILD, "validator shouldn't modify");
}
