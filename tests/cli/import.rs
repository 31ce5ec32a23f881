//! `import` gets back the children of definitions that it has never seen.

use std::collections::BTreeMap;

use serde_json::{Value, json};

use crate::support::random::Random;
use crate::support::{Sandbox, objects};

/// Writes the children of each parent to a file of its own, imports those, and expands the result.
/// Returns the lines of those files before and after.
fn round_trip(sandbox: &Sandbox, children: &str) -> (usize, usize) {
    let mut files: BTreeMap<&str, String> = BTreeMap::new();
    for document in children.split_inclusive("\n---\n") {
        let mark = document.lines().find(|line| line.starts_with("    krm-expand.dev/parent: ")).unwrap();
        let by_hand = document.replace(&format!("  annotations:\n{mark}\n"), "");
        *files.entry(mark.rsplit('/').next().unwrap()).or_default() += &by_hand;
    }
    for (parent, text) in &files {
        sandbox.write(&format!("apps/{parent}.yaml"), text.strip_suffix("---\n").unwrap_or(text));
    }
    let lines = || sandbox.ok("cat apps/*").lines().count();
    let lines_before = lines();
    sandbox.ok("git init -q && git add apps && krm-expand import --kind Learnt.example.com -o learnt.yaml apps/*");

    let without_mark = |text: &str| {
        let mut all = objects(text);
        all.iter_mut().for_each(|object| _ = object["metadata"].as_mapping_mut().unwrap().remove("annotations"));
        all
    };
    let (before, after) = (without_mark(children), without_mark(&sandbox.ok("krm-expand render learnt.yaml apps")));
    assert_eq!(before.len(), after.len());
    for object in before {
        assert!(after.contains(&object), "{object:?} is lost; the definition is\n{}", sandbox.read("learnt.yaml"));
    }
    (lines_before, lines())
}

#[test]
fn the_benchmarks_children_come_back_as_parents_of_a_third_of_their_lines() {
    let sandbox = Sandbox::new();
    sandbox.write("parents.yaml", crate::workload::parents(24));
    let (before, after) =
        round_trip(&sandbox, &sandbox.ok("krm-expand render $REPO/bench/krm-expand/template.yaml parents.yaml"));
    println!("{before} lines become {after}");
    assert!(after * 3 <= before);
}

#[test]
fn the_children_of_random_definitions_and_parents_come_back() {
    let first = std::env::var("IMPORT_SEED").map_or(0, |seed| seed.parse().unwrap());
    for seed in first..first + 25 {
        println!("seed {seed}");
        let (sandbox, mut random) = (Sandbox::new(), Random(seed));
        let mut resources = Vec::new();
        for number in 0..=random.below(3) {
            let metadata = json!({"name": format!("${{schema.metadata.name}}-{number}")});
            let spec = json!({"fixed": true, "rest": template(&mut random, 3)});
            let kind = ["Widget", "Gadget"][random.below(2)];
            let template =
                json!({"apiVersion": "other.example.com/v1", "kind": kind, "metadata": metadata, "spec": spec});
            let condition = if number > 0 && random.below(2) == 0 { "${schema.spec.flag}" } else { "${true}" };
            resources.push(json!({"id": format!("part{number}"), "includeWhen": [condition], "template": template}));
        }
        let fields =
            json!({"flag": "boolean", "count": "integer", "text": "string", "rare": "string", "any": "object"});
        let schema = json!({"group": "example.com", "apiVersion": "v1", "kind": "Seed", "spec": fields});
        let spec = json!({"schema": schema, "resources": resources});
        let mut input = vec![
            json!({"apiVersion": "krm-expand.dev/v1alpha1", "kind": "Expander", "metadata": {"name": "seed"}, "spec": spec}),
        ];
        let texts = [random.text(), random.text(), "usual".to_owned(), "usual".to_owned()];
        for number in 0..2 + random.below(5) {
            let (flag, count, text) = (random.below(2) == 0, [80, 80, 443][random.below(3)], &texts[random.below(4)]);
            let mut spec = json!({"flag": flag, "count": count, "text": text, "any": {"value": random.value(2)}});
            if random.below(3) == 0 {
                spec["rare"] = random.text().into();
            }
            let metadata = json!({"name": format!("app{number}"), "namespace": format!("team{}", random.below(2))});
            input.push(json!({"apiVersion": "example.com/v1", "kind": "Seed", "metadata": metadata, "spec": spec}));
        }
        let text = json!({"apiVersion": "v1", "kind": "List", "items": input}).to_string();
        let escape =
            |unit: u16| if unit < 0x7f { char::from(unit as u8).to_string() } else { format!("\\u{unit:04x}") };
        sandbox.write("input.json", text.encode_utf16().map(escape).collect::<String>());
        round_trip(&sandbox, &sandbox.ok("krm-expand render input.json"));
    }
}

fn template(random: &mut Random, depth: usize) -> Value {
    let expressions = [
        "${schema.metadata.name}",
        "${schema.metadata.name}.${schema.metadata.namespace}.svc",
        "${schema.spec.count}",
        "port ${schema.spec.count}",
        "${schema.spec.text}",
        "${schema.spec.text}/${schema.metadata.name}",
        "${schema.spec.any}",
        "${schema.spec.any.value}",
        "${schema.spec.?rare.orValue(omit())}",
        "${schema.spec.flag ? {'name': schema.metadata.name, 'size': schema.spec.count} : omit()}",
        "${schema.spec.flag ? dyn(1) : dyn('one')}",
    ];
    let constant = |random: &mut Random| random.text().replace("${A}", r#"${"${A}"}"#);
    match random.below(if depth == 0 { 5 } else { 12 }) {
        0 | 1 => constant(random).into(),
        2..5 => expressions[random.below(expressions.len())].into(),
        5..7 => (0..=random.below(3)).map(|_| template(random, depth - 1)).collect(),
        _ => (0..=random.below(4))
            .map(|key| (format!("{}{key}", constant(random)), template(random, depth - 1)))
            .collect(),
    }
}
