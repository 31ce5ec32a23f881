//! kro's own examples and end-to-end cases, which are read from outside the repository.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;

use serde_yaml::Value;

use crate::support::{Sandbox, find, label, objects, shared_data};

struct Case {
    folder: PathBuf,
    row: BTreeMap<String, String>,
    sandbox: Sandbox,
}

fn cases(outcome: &str) -> Vec<Case> {
    let corpus = shared_data("kro-corpus");
    let table = fs::read_to_string(corpus.join("SOURCES.tsv")).unwrap();
    let mut lines = table.lines().map(|line| line.split('\t').map(str::to_owned).collect::<Vec<_>>());
    let header = lines.next().unwrap();
    let rows = lines.map(|cells| header.iter().cloned().zip(cells).collect::<BTreeMap<_, _>>());
    let cases = rows.filter(|row| row["outcome"] == outcome).map(|row| Case {
        folder: corpus.join(&row["case"]),
        row,
        sandbox: Sandbox::new(),
    });
    let cases: Vec<Case> = cases.collect();
    assert!(!cases.is_empty());
    cases
}

impl Case {
    fn command(&self, extra: &str) -> String {
        format!("cd {} && krm-expand render rgd.yaml instance.yaml {extra}", self.folder.display())
    }

    fn with_config(&self, spec: &str) -> String {
        self.sandbox
            .write("config.yaml", format!("{{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, spec: {spec}}}"));
        format!("--config {}", self.sandbox.path("config.yaml").display())
    }

    fn file(&self, name: &str) -> Vec<Value> {
        fs::read_to_string(self.folder.join(name)).map(|text| objects(&text)).unwrap_or_default()
    }

    fn meets_assertions(&self, output: &str) {
        for mut expected in self.file("expected.yaml") {
            if self.row["notes"].contains("server-set") && expected["kind"] == "Deployment" {
                expected["metadata"].as_mapping_mut().unwrap().remove("generation");
                expected["spec"].as_mapping_mut().unwrap().remove("replicas");
            }
            let actual = find(output, &label(&expected));
            assert!(is_subset(&expected, &actual), "{}: {expected:?} is not in {actual:?}", self.row["case"]);
        }
    }
}

fn is_subset(part: &Value, whole: &Value) -> bool {
    match (part, whole) {
        (Value::Mapping(part), _) => part.iter().all(|(key, value)| is_subset(value, &whole[key])),
        (Value::Sequence(part), Value::Sequence(whole)) => {
            part.len() == whole.len() && part.iter().zip(whole).all(|(a, b)| is_subset(a, b))
        }
        // The last line of an upstream file may lack its newline.
        (Value::String(part), Value::String(whole)) => part.trim_end() == whole.trim_end(),
        _ => part == whole,
    }
}

#[test]
#[ignore = "needs upstream data: kro-corpus"]
fn static_cases_give_their_children() {
    for case in cases("render") {
        let output = case.sandbox.ok(&case.command(&case.with_config("{kroLabels: true}")));
        let mut kinds: Vec<String> =
            objects(&output).iter().map(|child| child["kind"].as_str().unwrap().to_owned()).collect();
        let listed = case.row["child_kinds"].split(',').filter(|entry| *entry != "-").flat_map(|entry| {
            let (kind, count) = entry.split_once(" x").unwrap_or((entry, "1"));
            vec![kind.to_owned(); count.parse().unwrap()]
        });
        let mut expected: Vec<String> = listed.collect();
        kinds.sort();
        expected.sort();
        assert_eq!(kinds, expected, "{}", case.row["case"]);
        case.meets_assertions(&output);
        if case.row["notes"].contains("nested RGDs are static") {
            // Upstream's outer definition sets a field that its inner one lacks, which kro refuses too.
            case.sandbox.fails(&case.command("nested"), "child Lattice test-app: spec.gatewayClassName: unknown field");
        }
    }
}

#[test]
#[ignore = "needs upstream data: kro-corpus"]
fn instances_are_defaulted_as_upstream_asserts() {
    for case in cases("render").iter().filter(|case| case.folder.join("expected-instance.yaml").exists()) {
        let mut definition = case.file("rgd.yaml").remove(0);
        let echo = "[{id: echo, template: {apiVersion: test.example.com/v1, kind: Echo, metadata: {name: echo}, spec: '${schema.spec}'}}]";
        definition["spec"]["resources"] = serde_yaml::from_str(echo).unwrap();
        definition["spec"]["schema"].as_mapping_mut().unwrap().remove("status");
        case.sandbox.write("echo.yaml", serde_yaml::to_string(&definition).unwrap());
        let output = case.sandbox.ok(&format!("krm-expand render echo.yaml {}/instance.yaml", case.folder.display()));
        assert!(is_subset(&case.file("expected-instance.yaml")[0]["spec"], &objects(&output)[0]["spec"]), "{output}");
    }
}

#[test]
#[ignore = "needs upstream data: kro-corpus"]
fn bad_instances_and_definitions_are_refused() {
    for case in cases("reject-instance") {
        for field in case.row["notes"].split("; ").map(|note| note.split_once(':').unwrap().1) {
            case.sandbox.fails(&case.command(""), &format!(": {field}"));
        }
    }
    for case in cases("reject-rgd") {
        case.sandbox.fails(&case.command(""), "has no value");
    }
}

#[test]
#[ignore = "needs upstream data: kro-corpus"]
fn cases_that_need_a_cluster_name_the_blocked_fields() {
    for case in cases("partial") {
        let is_external = case.row["needs"] == "externalRef";
        let stderr = case
            .sandbox
            .fails(&case.command(""), if is_external { "is not in the input" } else { "is known only to a cluster" });
        let has_placeholders = case.row["notes"].contains("placeholders");
        let headlines = || {
            stderr
                .lines()
                .filter(|line| line.starts_with("error") && !(has_placeholders && line.contains("not a valid name")))
        };
        assert!(
            headlines().all(|line| line.contains("known only to a cluster") || line.contains("not in the input")),
            "{stderr}"
        );
        assert!(case.row["needs"] != "status" || headlines().any(|line| line.contains(".status.")), "{stderr}");
        if !has_placeholders {
            let passed = case.sandbox.ok(&case.command(&case.with_config("{unknowns: PassThrough}")));
            assert_eq!(objects(&passed), [case.file("rgd.yaml"), case.file("instance.yaml")].concat());
        }
        if is_external {
            let output = case.sandbox.ok(&case.command("external.yaml"));
            assert_eq!(find(&output, "ConfigMap/config")["data"], case.file("external.yaml")[0]["data"]);
            case.meets_assertions(&output);
        }
    }
}
