//! The two ways of sparing kustomize work, neither of which may change a byte: `--cache`, and the small OpenAPI document.

use crate::support::Sandbox;

/// Returns a sandbox with a cluster of two builds that need kustomize, and a `kustomize` that logs each build.
fn cluster() -> Sandbox {
    let sandbox = Sandbox::new();
    let flux = "$REPO/tests/cases/bin/ks";
    sandbox.ok(&format!("mkdir -p repo/clusters/prod && ({flux} a ./a && {flux} b ./b) >repo/clusters/prod/ks.yaml"));
    for name in ["a", "b"] {
        sandbox.write(
            &format!("repo/{name}/kustomization.yaml"),
            "secretGenerator: [{name: key, files: [key]}]\nresources: []",
        );
        sandbox.write(&format!("repo/{name}/key"), name);
    }
    let script = "#!/bin/sh\nif [ $1 = version ]; then kustomize version; cat version; exit; fi\necho >>builds\nexec kustomize \"$@\"";
    sandbox.write("logging", script).write("version", "").ok("chmod +x logging");
    sandbox
}

/// Returns the output, and the number of builds that kustomize ran.
fn render(sandbox: &Sandbox, flags: &str) -> (String, usize) {
    let command = "KRM_EXPAND_KUSTOMIZE=./logging krm-expand render --root repo --cluster clusters/prod";
    let output = sandbox.write("builds", "").ok(&format!("{command} {flags}"));
    (output, sandbox.read("builds").lines().count())
}

#[test]
fn the_cache_serves_only_the_same_input_and_the_same_kustomize() {
    let sandbox = cluster();
    let (first, builds) = render(&sandbox, "");
    assert_eq!(builds, 2);
    assert_eq!(render(&sandbox, "--cache repo/cache"), (first.clone(), 2));
    assert_eq!(render(&sandbox, "--cache repo/cache"), (first.clone(), 0));
    assert_eq!(sandbox.ok("stat -c %a repo/cache/*"), "700\n", "an entry may hold a Secret");
    assert!(!sandbox.ok("krm-expand hydrate --root repo --cluster clusters/prod -o out && find out").contains("cache"));

    sandbox.write("repo/a/key", "changed");
    let (changed, _) = render(&sandbox, "");
    assert_ne!(changed, first);
    assert_eq!(render(&sandbox, "--cache repo/cache"), (changed.clone(), 1));

    sandbox.ok("truncate -s -20 repo/cache/*/*");
    assert_eq!(render(&sandbox, "--cache repo/cache"), (changed.clone(), 2), "a damaged entry counts as missing");
    sandbox.write("version", "patched");
    assert_eq!(render(&sandbox, "--cache repo/cache"), (changed, 2));
}

#[test]
fn publish_takes_no_cache() {
    let command =
        "krm-expand publish git --repo remote --branch prod --root repo --cluster clusters/prod --cache cache";
    cluster().fails(command, "publish takes no --cache");
}

/// Fills an object with a list wherever the document has a merge key, so that every key is tried.
const SAMPLES: &str = r##"
import json, sys
definitions = json.load(open(sys.argv[1]))["definitions"]

def sample(schema, side, depth):
    if "$ref" in schema:
        return sample(definitions[schema["$ref"].split("/")[-1]], side, depth)
    if "items" in schema:
        keys = schema.get("x-kubernetes-list-map-keys") or [schema.get("x-kubernetes-patch-merge-key")]
        item = sample(schema["items"], side, depth)
        if keys == [None] and not item:
            return ["both", side]
        return [{**item, **{key: name for key in keys if key}, side: name} for name in ["both", side]]
    fields = schema.get("properties", {}) if depth else {}
    return {name: sample(field, side, depth - 1) for name, field in fields.items()}

for side in ["written", "patched"]:
    objects = []
    for schema in definitions.values():
        for kind in schema.get("x-kubernetes-group-version-kind", []):
            item = sample(schema, side, 9)
            item.pop("items", None)
            item.update(apiVersion="/".join(filter(None, [kind["group"], kind["version"]])), kind=kind["kind"])
            item["metadata"] = {**item.get("metadata", {}), "name": f"n{len(objects)}"}
            if not kind["kind"].endswith("List") and kind["kind"] != "Namespace":
                objects.append(item)
    open(f"repo/a/{side}.yaml", "w").write("".join(f"---\n{json.dumps(item)}\n" for item in objects))
"##;

#[test]
fn the_small_openapi_document_gives_the_same_bytes_as_kustomizes_own() {
    let sandbox = cluster();
    sandbox.write("samples.py", SAMPLES).ok("python3 samples.py $REPO/src/app/project/kustomize/merge-keys.json");
    sandbox.write(
        "repo/a/kustomization.yaml",
        "resources: [written.yaml]\npatches: [{path: patched.yaml}]\nnamespace: shop",
    );
    let (with_small_document, _) = render(&sandbox, "");
    assert!(with_small_document.matches("- name: written").count() > 50, "the lists are merged");
    // A release that is not known keeps its own document.
    sandbox.write("version", "unknown");
    assert!(render(&sandbox, "").0 == with_small_document);
}
