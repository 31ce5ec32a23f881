//! What kustomize and kpt really sent, replayed.

use crate::support::{Sandbox, find, label, labels, objects};

const APP: &str = "
apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: app}
spec:
  schema: {group: example.com, apiVersion: v1, kind: App, spec: {image: string, replicas: integer, config: string}}
  resources:
    - id: own
      template:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: '${schema.metadata.name}-own', annotations: '${schema.metadata.annotations}'}
";

fn replay(sample: &str) -> String {
    let sandbox = Sandbox::new();
    sandbox.write("app.yaml", APP);
    sandbox.ok(&format!("KRM_EXPAND_DEFINITIONS=app.yaml krm-expand < $REPO/tests/fixtures/wire/{sample}.yaml"))
}

fn annotations(output: &str, child: &str) -> Vec<String> {
    let child = find(output, child);
    let entries = child["metadata"]["annotations"].as_mapping().unwrap().iter();
    entries
        .map(|(key, value)| {
            format!("{}={}", key.as_str().unwrap().rsplit('/').next().unwrap(), value.as_str().unwrap())
        })
        .collect()
}

#[test]
fn under_kustomize_parents_go_and_no_bookkeeping_is_inherited() {
    for sample in ["generator", "second-transformer", "transformer-origin", "validator"] {
        let output = replay(&format!("kustomize-{sample}"));
        assert_eq!(labels(&output), ["ConfigMap/web-own"], "{sample}");
        assert_eq!(annotations(&output, "ConfigMap/web-own"), ["parent=App.example.com/web"]);
    }
    let output = replay("kustomize-transformer");
    assert_eq!(labels(&output), ["ConfigMap/p-settings", "ConfigMap/p-web-own"]);
    assert_eq!(annotations(&output, "ConfigMap/p-web-own"), ["parent=App.example.com/p-web", "prefixes=p-"]);
}

#[test]
fn under_kpt_every_item_comes_back_as_written() {
    for sample in ["kpt-render", "kpt-eval", "kpt-source", "kpt-render-selector"] {
        let input =
            std::fs::read_to_string(crate::support::repository(&format!("tests/fixtures/wire/{sample}.yaml"))).unwrap();
        let output = replay(sample);
        let mut returned = output.lines();
        for line in input.lines().take_while(|line| *line != "functionConfig:") {
            assert!(returned.any(|other| other == line), "{sample} lost `{line}`");
        }
        assert_eq!(find(&output, "App/web")["metadata"]["annotations"]["config.kubernetes.io/local-config"], "true");
        assert_eq!(annotations(&output, "ConfigMap/web-own")[1..3], ["path=apps/app.expanded.yaml", "index=0"]);
    }
}

#[test]
fn a_child_stays_in_its_subpackage() {
    let expected = ["parent=App.example.com/s", "path=deep/s.expanded.yaml", "index=0", "package-path=/abs/pkg/sub"];
    let output = replay("kpt-render-subpackage-1-inner");
    assert_eq!(objects(&output).iter().map(label).collect::<Vec<_>>(), ["Kptfile/sub", "App/s", "ConfigMap/s-own"]);
    assert_eq!(annotations(&output, "ConfigMap/s-own"), expected);
}

#[test]
fn a_generator_without_its_definition_fails() {
    let run = Sandbox::new().run("krm-expand < $REPO/tests/fixtures/wire/kustomize-generator.yaml");
    assert!(run.code == 1 && run.stderr.contains("App of example.com/v1, which has no definition"), "{}", run.stderr);
    assert!(objects(&run.stdout).is_empty());
}
