//! The benchmark's expansion gives the objects that five other tools agree on.

use serde_yaml::Value;
use sha2::{Digest, Sha256};

use crate::support::{Sandbox, objects};

const DIGESTS: [(usize, &str); 4] = [
    (1, "6 2c82ac37087d1d4b"),
    (100, "476 97668cdbc4e51612"),
    (1000, "4750 4345e8013c4ef124"),
    (10000, "47500 292d4812e729b95f"),
];

/// The parents of `bench/gen.py`, so that these tests need only Rust.
pub fn parents(count: usize) -> String {
    let parent = |i: usize| {
        let (name, namespace) = (format!("svc-{i:05}"), format!("team-{:02}", i % 20));
        let mut spec =
            serde_json::json!({"image": format!("registry.example.com/{namespace}/{name}:1.{}.{}", i % 13, i % 7)});
        let database = format!("postgres://db-{i}.example.com:5432/app?sslmode=require");
        let (workers, greeting) = (i.to_string(), format!("hello: world #{i}"));
        let env = [
            ("LOG_LEVEL", "info"),
            ("DB_URL", &database),
            ("WORKERS", &workers),
            ("CACHE_ENABLED", "true"),
            ("SAMPLE_RATE", "0.25"),
            ("GREETING", &greeting),
        ];
        env[..(i + 3) % 7].iter().for_each(|(key, value)| spec["env"][key] = (*value).into());
        let optional = [
            (i % 3 == 1, "replicas", (i % 5).into()),
            (matches!(i % 5, 1 | 2), "port", (3000 + i % 11).into()),
            (i.is_multiple_of(2), "host", format!("{name}.{namespace}.example.com").into()),
            (matches!(i % 8, 0 | 3), "autoscale", serde_json::json!({"min": 1 + i % 3, "max": 4 + i % 9})),
        ];
        optional.into_iter().filter(|(is_set, ..)| *is_set).for_each(|(_, key, value)| spec[key] = value);
        format!(
            "---\napiVersion: platform.example.com/v1\nkind: WebService\nmetadata: {{name: {name}, namespace: {namespace}}}\nspec: {spec}\n"
        )
    };
    (0..count).map(parent).collect()
}

/// As Python's `json.dumps(sort_keys=True)` writes it.
fn python_json(value: &Value) -> String {
    match value {
        Value::Sequence(items) => format!("[{}]", items.iter().map(python_json).collect::<Vec<_>>().join(", ")),
        Value::Mapping(map) => {
            let mut entries: Vec<_> = map.iter().filter(|(key, _)| *key != "annotations").collect();
            entries.sort_by_key(|(key, _)| key.as_str());
            format!(
                "{{{}}}",
                entries
                    .iter()
                    .map(|(key, value)| format!("{}: {}", python_json(key), python_json(value)))
                    .collect::<Vec<_>>()
                    .join(", ")
            )
        }
        scalar => serde_json::to_string(scalar).unwrap(),
    }
}

fn digest(output: &str) -> String {
    let mut lines: Vec<String> = objects(output).iter().map(python_json).collect();
    lines.sort();
    format!("{} {}", lines.len(), &format!("{:x}", Sha256::digest(lines.join("\n")))[..16])
}

fn gives_the_digests(definition: &str) {
    let sandbox = Sandbox::new();
    for (count, expected) in DIGESTS {
        sandbox.write("parents.yaml", parents(count));
        assert_eq!(
            digest(&sandbox.ok(&format!("krm-expand render $REPO/bench/krm-expand/{definition} parents.yaml"))),
            expected
        );
    }
    sandbox.write("parents.yaml", parents(600));
    let render = |threads| {
        sandbox.ok(&format!(
            "KRM_EXPAND_THREADS={threads} krm-expand render $REPO/bench/krm-expand/{definition} parents.yaml"
        ))
    };
    assert!(render(1) == render(7), "the bytes depend on the thread count");
}

#[test]
fn the_template_gives_the_digests() {
    gives_the_digests("template.yaml");
}

#[test]
fn starlark_gives_the_digests() {
    gives_the_digests("starlark.yaml");
}
