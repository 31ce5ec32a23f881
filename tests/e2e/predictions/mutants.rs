//! Damages valid workloads at random, and compares `check` with a server-side dry run.

use std::collections::HashMap;

use serde_json::{Value, json};

use super::{Api, workloads};
use crate::support::random::Random;
use crate::support::{Sandbox, objects, shared_data};

/// The figure is the one that docs/development.md gives.
#[test]
fn check_refuses_nothing_that_the_server_accepts_and_nearly_all_that_it_refuses() {
    let sandbox = Sandbox::new();
    let (refused, missed) = compare(&sandbox, &Api::start(&sandbox, "mutants"), workloads(), 4000);
    assert!(missed * 100 < refused);
}

#[test]
#[ignore = "needs upstream data: crds"]
fn check_agrees_with_the_server_on_damaged_flux_objects() {
    let sandbox = Sandbox::new();
    // The sidecar's tests apply some of the CRDs too, so those must be the same ones.
    let mut crds = objects(&sandbox.ok("flux install --export --components-extra image-reflector-controller"));
    let wanted = ["HelmRelease", "HelmRepository", "Alert", "Provider", "Receiver", "ImagePolicy"];
    crds.retain(|crd| crd["spec"]["names"]["kind"].as_str().is_some_and(|kind| wanted.contains(&kind)));
    sandbox.write("crds.json", json!({"apiVersion": "v1", "kind": "List", "items": crds}).to_string());
    sandbox.ok(&format!("cat {}/*fluxcd* >shared.yaml", shared_data("crds").display()));
    sandbox.ok("kubectl apply --server-side -f crds.json -f shared.yaml");
    sandbox.ok("kubectl wait --for=condition=Established -f crds.json -f shared.yaml");

    let originals = objects(include_str!("flux.yaml")).into_iter().map(|it| serde_json::to_value(it).unwrap());
    let (_, missed) = compare(&sandbox, &Api::start(&sandbox, "flux-mutants"), originals.collect(), 1000);
    assert_eq!(missed, 0);
}

/// Returns how many mutants the server refuses, and how many of those `check` lets through.
fn compare(sandbox: &Sandbox, api: &Api, originals: Vec<Value>, mutants: usize) -> (usize, usize) {
    let seed = std::env::var("E2E_SEED").map_or(1, |seed| seed.parse().unwrap());
    for original in &originals {
        api.apply(original, true).unwrap();
    }

    // A place is picked among those of all objects, so that a large object gets more mutants.
    let mut places = Vec::new();
    for original in &originals {
        places.extend(pointers(original, String::new()).into_iter().map(|pointer| (original, pointer)));
    }
    places.retain(|(_, pointer)| !["/apiVersion", "/kind", "/metadata", "/metadata/name"].contains(&pointer.as_str()));
    // Our schema is of a newer Flux than the server's CRD, and has a rule against an OCIRepository with no spec at all.
    places.retain(|(object, pointer)| object["kind"] != "OCIRepository" || pointer != "/spec");
    let mut random = Random(seed);
    let mut verdicts = Vec::new();
    for number in 0..mutants {
        let (original, pointer) = &places[random.below(places.len())];
        let mut mutant = (*original).clone();
        let change = mutate(&mut mutant, pointer, &mut random);
        mutant["metadata"]["name"] = format!("m{number}").into();
        sandbox.write(&format!("mutants/m{number}.json"), mutant.to_string());
        verdicts.push((format!("{} {pointer} {change}", mutant["kind"]), api.apply(&mutant, true).err()));
    }

    let ours = refusals(sandbox);
    let (mut refused, mut missed, mut wrongly_refused) = (0, Vec::new(), Vec::new());
    for (number, (change, theirs)) in verdicts.iter().enumerate() {
        refused += usize::from(theirs.is_some());
        match (theirs, ours.get(&format!("mutants/m{number}.json"))) {
            (Some(reason), None) => missed.push(format!("{change}: {reason}")),
            (None, Some(reason)) => wrongly_refused.push(format!("{change}: {reason}")),
            _ => {}
        }
    }
    println!("the server refused {refused} of {mutants}, and check missed {}:\n{}", missed.len(), missed.join("\n"));
    assert!(wrongly_refused.is_empty(), "the server accepts these:\n{}", wrongly_refused.join("\n"));
    assert!(refused > mutants / 4 && refused < mutants * 3 / 4);
    (refused, missed.len())
}

/// Returns the first error of each file that `check` refuses.
fn refusals(sandbox: &Sandbox) -> HashMap<String, String> {
    let report: Value =
        serde_json::from_str(&sandbox.run("krm-expand check --kubernetes-version 1.34 --format json mutants").stdout)
            .unwrap();
    let mut refusals = HashMap::new();
    for error in report["diagnostics"].as_array().unwrap().iter().filter(|entry| entry["severity"] == "error") {
        assert_eq!(error["line"], 1, "{error}");
        let file = error["file"].as_str().unwrap().to_owned();
        refusals.entry(file).or_insert(format!("{} {}", error["field"], error["message"]));
    }
    refusals
}

/// Returns the JSON pointer of everything inside `value`.
fn pointers(value: &Value, base: String) -> Vec<String> {
    let members: Vec<(String, &Value)> = match value {
        Value::Object(map) => map.iter().map(|(key, member)| (key.replace('/', "~1"), member)).collect(),
        Value::Array(items) => items.iter().enumerate().map(|(index, item)| (index.to_string(), item)).collect(),
        _ => Vec::new(),
    };
    let mut all = Vec::new();
    for (step, member) in members {
        all.push(format!("{base}/{step}"));
        all.extend(pointers(member, format!("{base}/{step}")));
    }
    all
}

/// Changes the object at one place, and says how.
fn mutate(object: &mut Value, pointer: &str, random: &mut Random) -> String {
    let (owner_pointer, step) = pointer.rsplit_once('/').unwrap();
    let key = step.replace("~1", "/");
    let old = object.pointer(pointer).unwrap().clone();
    let namesakes: Vec<String> =
        pointers(object, String::new()).into_iter().filter(|other| other.ends_with(&format!("/{step}"))).collect();
    let borrowed = object.pointer(&namesakes[random.below(namesakes.len())]).unwrap().clone();

    let new = match (random.below(10), object.pointer_mut(owner_pointer).unwrap()) {
        (0 | 1, Value::Object(map)) => {
            map.remove(&key);
            return "removed".to_owned();
        }
        (0 | 1, Value::Array(items)) => {
            items.remove(key.parse().unwrap());
            return "removed".to_owned();
        }
        (2, Value::Object(map)) => {
            let new_key = [format!("{key}s"), format!("{key} x")][random.below(2)].clone();
            map.remove(&key);
            map.insert(new_key.clone(), old);
            return format!("renamed to {new_key}");
        }
        (2 | 3, Value::Array(items)) => {
            items.push(old);
            return "repeated".to_owned();
        }
        (3 | 4, _) => borrowed,
        (5, _) => [json!(null), json!("text"), json!(7), json!(true), json!([]), json!({})][random.below(6)].clone(),
        _ => same_type(&old, random),
    };
    *object.pointer_mut(pointer).unwrap() = new.clone();
    format!("set to {new}")
}

/// Returns a value that the schema's type allows, so that only a rule can refuse it.
fn same_type(old: &Value, random: &mut Random) -> Value {
    match old {
        Value::String(text) => {
            let words =
                "other||Upper|under_score|has space|-dash|a.b|/abs|../up|a/b|0|80|150%|-1|1Gi|5m|None|Always|Never|*";
            let mut choices: Vec<String> = words.split('|').map(str::to_owned).collect();
            choices.extend([format!("{text}x"), text.to_uppercase(), "long".repeat(16), "long".repeat(64)]);
            choices.swap_remove(random.below(choices.len())).into()
        }
        Value::Number(_) => [-1_i64, 0, 1, 2, 80, 101, 8080, 31000, 65536, 1 << 31][random.below(10)].into(),
        Value::Bool(flag) => (!flag).into(),
        Value::Array(_) => json!([]),
        Value::Object(_) | Value::Null => json!({}),
    }
}
