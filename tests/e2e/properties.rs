//! What must hold for any input, tried on seeded ones.

use serde_json::{Value, json};

use crate::hosts::{RENDER, package};
use crate::support::random::Random;
use crate::support::{Sandbox, labels, sorted};

/// Its child holds the parent's data as it is.
const COPY: &str = "{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, spec: {schema: {group: example.com, apiVersion: v1, kind: Copy, spec: {json: string}},
    starlark: {source: 'def expand(parent, ctx): return [dict(apiVersion = \"v1\", kind = \"Data\", metadata = parent[\"metadata\"], data = json.decode(parent[\"spec\"][\"json\"]))]'}}}";

/// JSON that is also YAML, since what YAML would refuse or take for a line break is escaped.
fn escaped(value: &Value) -> String {
    let escape = |letter: char| match letter {
        '\u{7f}'..='\u{ffff}' => format!("\\u{:04x}", u32::from(letter)),
        _ => letter.to_string(),
    };
    value.to_string().chars().map(escape).collect()
}

#[test]
fn emit_then_read_is_the_identity_for_us_and_for_kubectl() {
    let (sandbox, mut random) = (Sandbox::new(), Random(1));
    let data: Value = (0..3000).map(|_| random.value(3)).collect();
    let parent = json!({"apiVersion": "example.com/v1", "kind": "Copy", "metadata": {"name": "a"}, "spec": {"json": escaped(&data)}});
    sandbox
        .write("copy.yaml", COPY)
        .write("parent.json", parent.to_string())
        .ok("krm-expand render copy.yaml parent.json > out.yaml");
    let read: Value = serde_json::from_str(&sandbox.ok("kubectl label --local -f out.yaml a=b -o json")).unwrap();
    for (read, written) in read["data"].as_array().unwrap().iter().zip(data.as_array().unwrap()) {
        assert_eq!(read, written);
    }
    assert_eq!(read["data"].as_array().unwrap().len(), 3000);
    let same = json!({"apiVersion": "v1", "kind": "Data", "metadata": {"name": "a", "annotations": {"krm-expand.dev/parent": "Copy.example.com/a"}}, "data": data});
    sandbox.write("same.json", escaped(&same)).ok("krm-expand diff --exit-code out.yaml same.json");
}

fn app(random: &mut Random, number: usize) -> String {
    let env: Value = (0..random.below(4)).map(|key| (format!("K{key}"), random.text())).collect();
    let spec = json!({"own": random.below(2) == 0, "replicas": random.below(3), "env": env});
    let spec = escaped(&spec);
    format!("apiVersion: example.com/v1\nkind: App\nmetadata:\n  name: app-{number}\nspec: {spec}\n")
}

#[test]
fn a_second_render_under_kpt_changes_nothing() {
    let (sandbox, mut random) = (package(), Random(2));
    for round in 0..6 {
        // Each round edits, adds and removes parents of the one before.
        for file in 0..3 {
            let apps: Vec<String> = (0..=random.below(6)).map(|number| app(&mut random, 10 * file + number)).collect();
            sandbox.write(&format!("folder-{}/apps-{file}.yaml", file % 2), apps.join("---\n"));
        }
        sandbox.ok(RENDER);
        let once = sandbox.snapshot(".");
        sandbox.ok(RENDER);
        assert_eq!(sandbox.snapshot("."), once, "round {round}");
        let kept = labels(&sandbox.ok("find . -name '*.expanded.yaml' | xargs sed -s '1i ---'"));
        assert_eq!(kept, labels(&sandbox.ok("krm-expand render app.yaml web.yaml folder-*/apps-?.yaml")));
    }
}

#[test]
fn the_order_of_input_does_not_change_the_children() {
    let (sandbox, mut random) = (Sandbox::from("kustomization-examples/platform"), Random(3));
    sandbox.ok("cp -r package/*.star package/lib .");
    let definitions = sandbox.ok("grep -l -e 'kind: Expander' -e 'kind: Library' package/*.yaml").replace('\n', " ");
    let parents = "$REPO/kustomization-examples/platform-overlays/projects/*/project-resources/[!k]*.yaml \
                   package/tests/{keycloak-client,fsx-file-system}/input.yaml";
    let texts = sandbox.ok(&format!("sed -s '1i ---' {definitions} package/tests/values.yaml {parents}"));
    let mut documents: Vec<String> =
        texts.split("---\n").map(str::to_owned).chain([crate::hosts::APP.to_owned()]).collect();
    documents.extend((0..200).map(|number| app(&mut random, number)));
    let mut render = || {
        random.shuffle(&mut documents);
        sorted(&sandbox.write("all.yaml", documents.join("---\n")).ok("krm-expand render all.yaml"))
    };
    let first = render();
    assert!(first.len() > 300);
    for round in 0..8 {
        assert!(render() == first, "round {round}");
    }
}
