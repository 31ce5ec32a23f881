//! kpt rewrites the user's files, so these check what is left on disk.

use crate::hosts::*;
use crate::support::{find, labels};

#[test]
fn a_parent_gains_one_mark_and_is_otherwise_untouched() {
    let sandbox = package();
    sandbox.ok(RENDER);
    assert_eq!(
        sandbox.read("web.yaml"),
        WEB.replace("spec:", "  annotations:\n    config.kubernetes.io/local-config: \"true\"\nspec:")
    );
}

#[test]
fn a_failed_render_touches_nothing_and_names_the_line() {
    let sandbox = package();
    sandbox.ok(RENDER);
    sandbox.edit("web.yaml", "  config: 'settings'", "  replicas: -1\n  confg: 'settings'");
    let before = sandbox.snapshot(".");
    let stderr = sandbox.fails(RENDER, "spec.replicas: must be at least 0, but is -1 [web.yaml:9:13]");
    assert!(stderr.contains("did you mean `config`?"), "{stderr}");
    assert_eq!(sandbox.snapshot("."), before);
}

#[test]
fn subpackages_keep_their_own_children_and_values() {
    let sandbox = package();
    sandbox.write("plain/Kptfile", "apiVersion: kpt.dev/v1\nkind: Kptfile\nmetadata:\n  name: plain\n");
    sandbox.write("plain/deep/a.yaml", WEB.replace("name: web", "name: plain"));
    sandbox.write("own/Kptfile", kptfile("    configMap: {image: special}\n"));
    sandbox
        .write("own/app.yaml", APP.replace("default=1", "default=7"))
        .write("own/b.yaml", WEB.replace("name: web", "name: own"));
    sandbox.ok(RENDER);
    assert_eq!(find(&sandbox.read("plain/deep/a.expanded.yaml"), "Deployment/plain")["spec"]["replicas"], 1);
    assert!(
        sandbox.read("own/b.expanded.yaml").contains("replicas: 7")
            && sandbox.read("own/b.expanded.yaml").contains("image: special")
    );
    let first = sandbox.snapshot(".");
    sandbox.ok(RENDER);
    assert_eq!(sandbox.snapshot("."), first);
    sandbox.ok(&format!("rm plain/deep/a.yaml own/b.yaml && {RENDER}"));
    assert_eq!(sandbox.ok("find . -name '*.expanded.yaml'"), "./web.expanded.yaml\n");
}

#[test]
fn children_survive_a_missing_definition_and_a_selector() {
    let sandbox = package();
    sandbox.ok(RENDER);
    let children = sandbox.read("web.expanded.yaml");
    sandbox.ok(&format!("mv app.yaml app.txt && {RENDER} && mv app.txt app.yaml"));
    assert_eq!(sandbox.read("web.expanded.yaml"), children);
    sandbox.write("Kptfile", kptfile("    exclude:\n    - kind: App\n"));
    assert!(sandbox.run(RENDER).stderr.contains("selectors can hide earlier children"));
    assert_eq!(sandbox.read("web.expanded.yaml"), children);
    sandbox.write("Kptfile", kptfile("    selectors:\n    - kind: App\n    - kind: Expander\n"));
    sandbox.fails(RENDER, "selectors can hide earlier children");
    assert_eq!(sandbox.read("web.expanded.yaml"), children);
}

#[test]
fn no_mistake_leaves_a_parent_without_children() {
    let sandbox = package();
    sandbox.ok(RENDER);
    sandbox.ok("sed 's/name: web/name: mine/' web.expanded.yaml > mine.yaml");
    sandbox.ok(RENDER);
    assert_eq!(labels(&sandbox.read("mine.yaml")), ["ConfigMap/mine-own", "Deployment/mine"]);

    sandbox
        .edit("web.yaml", "kind: App", "kind: Ap")
        .fails(RENDER, "children of a parent with its name would be pruned");
    sandbox.edit("web.yaml", "kind: Ap", "kind: App");
    sandbox.write("sub/Kptfile", kptfile("")).write("sub/a.yaml", WEB.replace("name: web", "name: a"));
    sandbox.fails(RENDER, "was not expanded by its subpackage's own pipeline");
    sandbox.ok("rm -r sub");
    sandbox.write(
        "config.yaml",
        "apiVersion: krm-expand.dev/v1alpha1\nkind: ExpandConfig\nmetadata: {name: c}\nspec: {unknowns: PassThrough}",
    );
    sandbox
        .edit("app.yaml", "${schema.spec.config}", "${schema.metadata.uid}")
        .fails(RENDER, "it would never be applied");
}

#[test]
fn eval_takes_values_and_reads_json() {
    let sandbox = package();
    sandbox.write("other.json", r#"{"apiVersion": "example.com/v1", "kind": "App", "metadata": {"name": "other"}}"#);
    for _ in 0..2 {
        sandbox.ok("kpt fn eval --exec krm-expand -- image=chosen");
    }
    assert!(sandbox.read("web.expanded.yaml").contains("image: chosen"));
    assert_eq!(labels(&sandbox.read("other.expanded.yaml")), ["ConfigMap/other-own", "Deployment/other"]);
    assert_eq!(labels(&sandbox.read("other.json")), ["App/other"]);
}

#[test]
fn kustomize_fn_run_keeps_the_sources_too() {
    let sandbox = package();
    for _ in 0..2 {
        sandbox.ok("rm -f Kptfile; kustomize fn run . --enable-exec --exec-path $(command -v krm-expand)");
        assert_eq!(
            [labels(&sandbox.read("app.yaml")), labels(&sandbox.read("web.yaml"))],
            [["Expander/app"], ["App/web"]]
        );
        assert_eq!(labels(&sandbox.read("web.expanded.yaml")), ["ConfigMap/web-own", "Deployment/web"]);
    }
}

#[test]
fn a_hidden_or_wrapped_parent_keeps_its_children() {
    let sandbox = package();
    for namespace in ["a", "b"] {
        sandbox.write(
            &format!("{namespace}.yaml"),
            WEB.replace("name: web", &format!("name: web\n  namespace: {namespace}")),
        );
    }
    sandbox.ok(RENDER);
    let children = sandbox.read("b.expanded.yaml");
    sandbox.write("Kptfile", kptfile("    exclude:\n    - {kind: App, namespace: b}\n")).ok(RENDER);
    assert_eq!(sandbox.read("b.expanded.yaml"), children);
    let item = sandbox.read("b.yaml").replace('\n', "\n  ");
    sandbox.write("b.yaml", format!("apiVersion: v1\nkind: List\nmetadata: {{name: all}}\nitems:\n- {item}"));
    sandbox.write("Kptfile", kptfile("")).fails(RENDER, "is a parent, which would not be expanded here");
    assert_eq!(sandbox.read("b.expanded.yaml"), children);
}
