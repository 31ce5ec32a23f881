//! Makes one slip in a working repository. Then `publish` refuses, or Flux's build fails, or each object that goes is
//! one that `diff` has named. The real Flux CLI says what Flux would apply, from the new path and from the old one.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::support::random::Random;
use crate::support::{Sandbox, objects};

const SEEDS: u64 = 60;
const PUBLISH: &str = "krm-expand publish git --repo ../remote --branch prod --cluster clusters/prod";

const DEFINITION: &str = r#"apiVersion: krm-expand.dev/v1alpha1
kind: Expander
metadata: {name: app}
spec:
  schema: {group: example.com, apiVersion: v1, kind: App, spec: {}}
  resources:
    - id: settings
      template: {apiVersion: v1, kind: ConfigMap, metadata: {name: "${schema.metadata.name}"}}
"#;

/// The folder `staged` is a copy of `apps` that no Kustomization reaches yet.
const SET_UP: &str = r#"PATH=$REPO/tests/cases/bin:$PATH && new-cluster && mkdir apps tools plain &&
    for name in apps tools plain; do ks $name ./$name >clusters/prod/$name.yaml; done &&
    for name in shop wiki; do parent App "name: $name, namespace: web" >apps/$name.yaml; done &&
    parent App "name: ci, namespace: web" >tools/ci.yaml && cp -r apps staged &&
    for name in a b c d e f g h; do echo "{apiVersion: v1, kind: ConfigMap, metadata: {name: $name, namespace: web}}" >plain/$name.yaml; done &&
    sed 's/example.com/example.org/; s/app}/other}/; s/App/Other/' definitions/app.yaml >definitions/other.yaml &&
    git init -q -b main && git init -q --bare ../remote && git add -A && git commit -qm start"#;

const FILES: [&str; 6] = [
    "clusters/prod/expand.yaml",
    "definitions/app.yaml",
    "apps/shop.yaml",
    "tools/ci.yaml",
    "clusters/prod/apps.yaml",
    "clusters/prod/tools.yaml",
];
const FOLDERS: [&str; 4] = ["apps", "tools", "definitions", "staged"];

fn slip(random: &mut Random, sandbox: &Sandbox) -> String {
    let (file, folder) = (FILES[random.below(FILES.len())], FOLDERS[random.below(FOLDERS.len())]);
    match random.below(8) {
        0 => format!("rm {file}"),
        1 => format!("mv {file} {file}.off"),
        2 => format!("mv {file} {folder}/moved.yaml"),
        3 => [format!("rm -r {folder}"), format!("mv {folder} {folder}-old")][random.below(2)].clone(),
        4 => format!("sed -i 's|path: ./apps|path: ./{folder}|' clusters/prod/apps.yaml"),
        _ => {
            let text = sandbox.read(file);
            let words: Vec<&str> =
                text.split(|letter: char| !letter.is_alphabetic()).filter(|word| word.len() > 2).collect();
            let word = words[random.below(words.len())];
            let misspelt = [format!("{word}s"), word[1..].to_owned(), "Other".to_owned()][random.below(3)].clone();
            format!("sed -i '0,/\\b{word}\\b/s//{misspelt}/' {file}")
        }
    }
}

/// Returns what Flux applies from the published branch, or `None` if a build fails. `clusters` has the Kustomizations.
fn applied(sandbox: &Sandbox, clusters: &str) -> Option<BTreeSet<String>> {
    let run = sandbox.run(&format!(
        "rm -rf ../tree && git clone -q -b prod ../remote ../tree && {clusters} && cd ../tree &&
         KUBECONFIG=/dev/null flux build kustomization flux-system --dry-run --recursive --path clusters/prod \
         --kustomization-file clusters/prod/flux-system/gotk-sync.yaml --local-sources GitRepository/flux-system/flux-system=."
    ));
    if run.code != 0 {
        return None;
    }
    Some(objects(&run.stdout).iter().map(|object| name_of(&serde_json::to_value(object).unwrap())).collect())
}

fn name_of(object: &Value) -> String {
    let metadata = object.get("metadata").unwrap_or(object);
    format!("{} {}/{}", object["kind"], metadata["namespace"].as_str().unwrap_or(""), metadata["name"])
}

#[test]
fn one_slip_deletes_nothing_that_diff_has_not_named() {
    let sandbox = Sandbox::new();
    sandbox.write("definitions/app.yaml", DEFINITION).ok(SET_UP);
    let published = sandbox.ok(PUBLISH);
    let before = applied(&sandbox, "true").unwrap();
    let (mut refused, mut accepted) = (0, 0);
    for seed in 0..SEEDS {
        sandbox.ok(&format!("git reset -q --hard && git clean -qfd && git -C ../remote branch -f prod {published}"));
        let slip = slip(&mut Random(seed), &sandbox);
        sandbox.ok(&format!("{slip} && git add -A"));
        if sandbox.run(PUBLISH).code != 0 {
            refused += 1;
            continue;
        }
        accepted += 1;
        let diff: Value =
            serde_json::from_str(&sandbox.ok("krm-expand diff --base HEAD --cluster clusters/prod --format json"))
                .unwrap();
        let named: BTreeSet<String> = diff["deleted"].as_array().unwrap().iter().map(name_of).collect();
        let moved: BTreeSet<String> = diff["moved"].as_array().unwrap().iter().map(name_of).collect();
        // Flux builds a Kustomization's old path from the new revision, before it learns of the new path.
        let old_paths = "git archive HEAD clusters/prod/{apps,tools}.yaml | tar -x -C ../tree";
        for after in ["true", old_paths].into_iter().filter_map(|clusters| applied(&sandbox, clusters)) {
            let unnamed: Vec<_> =
                before.difference(&after).filter(|it| !named.contains(*it) && !moved.contains(*it)).collect();
            assert!(unnamed.is_empty(), "seed {seed}, `{slip}`, loses {unnamed:?}");
            let bare: Vec<_> = after.iter().filter(|object| object.starts_with("\"App\"")).collect();
            assert!(bare.is_empty(), "seed {seed}, `{slip}`, applies {bare:?}");
        }
    }
    assert!(refused >= 10 && accepted >= 10, "{refused} slips were refused, and {accepted} accepted");
}
