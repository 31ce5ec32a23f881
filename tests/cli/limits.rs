//! Past each documented limit comes exit 1 and a message: no abort, no hang, and no more memory than a cap allows.

use serde_json::{Value, json};

use crate::support::{Sandbox, objects};

const CAPPED: &str = "ulimit -v 4000000; KRM_EXPAND_THREADS=2 timeout 300 krm-expand";

#[track_caller]
fn refused(input: &str, expected: &str) -> String {
    let said = Sandbox::new().write("in.yaml", input).fails(&format!("{CAPPED} render in.yaml"), expected);
    assert!(!said.contains("panicked"), "{said}");
    said
}

/// A definition with `logic`, a parent and a config.
fn input(logic: Value, limits: Value) -> Value {
    let mut definition = json!({"apiVersion": "krm-expand.dev/v1alpha1", "kind": "Expander", "spec": logic});
    definition["spec"]["schema"] = json!({"group": "example.com", "apiVersion": "v1", "kind": "A", "spec": {}});
    let parent = json!({"apiVersion": "example.com/v1", "kind": "A", "metadata": {"name": "a"}});
    let config = json!({"apiVersion": "krm-expand.dev/v1alpha1", "kind": "ExpandConfig", "spec": {"limits": limits}});
    json!({"apiVersion": "config.kubernetes.io/v1", "kind": "ResourceList", "items": [definition, parent, config]})
}

fn script(source: &str, limits: Value) -> String {
    input(json!({"starlark": {"source": source}}), limits).to_string()
}

fn body(lines: &str) -> String {
    format!("def expand(parent, ctx):\n  {}\n", lines.replace('\n', "\n  "))
}

fn expression(code: &str) -> String {
    let child = json!({"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}, "field": format!("${{{code}}}")});
    input(json!({"resources": [{"id": "b", "template": child}]}), json!({})).to_string()
}

#[test]
fn the_size_and_shape_of_input() {
    Sandbox::new().fails(&format!("{CAPPED} render /dev/zero"), "larger than the limit of 128 MiB");
    refused(&"[".repeat(100_000), "deeper than the limit of 200");
    for (open, close) in [("[", "]"), ("[", ""), ("{a: ", "}"), (" [\n", " ]\n")] {
        let nested = open.repeat(100_000) + &close.repeat(100_000);
        refused(&format!("kind: A\nspec: {nested}\n"), "deeper than the limit of 200");
    }
    refused(&"- ".repeat(100_000), "deeper than the limit of 200");
    refused(&"- 1\n".repeat(10_000_001), "more than the limit of 10000000 keys and values");
    let doubling: String = (0..60).map(|level| format!("a{}: &a{0} [*a{level}, *a{level}]\n", level + 1)).collect();
    refused(&format!("a0: &a0 [1]\n{doubling}"), "aliases grow this input past the limit of 64 MiB");
}

#[test]
fn a_flood_of_errors_is_cut_short() {
    let said = refused(&"---\na: 1\n".repeat(5000), "and 4000 more\n\n5000 errors");
    assert_eq!(said.matches("error: ").count(), 1000);
}

#[test]
fn children_and_their_depth() {
    let many = "return [{'apiVersion': 'v1', 'kind': 'B', 'metadata': {'name': str(i)}} for i in range(10001)]";
    refused(&script(&body(many), json!({})), "more than the limit of 10000 children");
    let nested = "return [parent | {'metadata': {'name': parent['metadata']['name'] + end}} for end in ['a', 'b']]";
    refused(&script(&body(nested), json!({})), "nests deeper than the limit of 16");
    let large = "return [{'apiVersion': 'v1', 'kind': 'B', 'metadata': {'name': 'b'}, 'text': 'x' * 2000000}]";
    refused(&script(&body(large), json!({"outputMib": 1})), "larger than `limits.outputMib` allows");
}

#[test]
fn cel_work_and_nesting() {
    let doubling = |twice: fn(usize) -> String| {
        let binds: String = (0..40).map(|level| format!("cel.bind(a{}, {}, ", level + 1, twice(level))).collect();
        format!("cel.bind(a0, 'x', {binds}a40{}", ")".repeat(41))
    };
    for code in [
        doubling(|level| format!("a{level} + a{level}")),
        doubling(|level| format!("[a{level}, a{level}]")),
        "lists.range(2000000000)".to_owned(),
        "lists.range(9000).all(a, lists.range(9000).all(b, true))".to_owned(),
    ] {
        refused(&expression(&code), "CEL work passed the limit of 5000000");
    }
    for link in [" + 1", ".a", "[0]", " in values", " ? 1 : true", " ? 1 : true || true"] {
        for length in [300, 9000, 200_000] {
            refused(&expression(&format!("values.a{}", link.repeat(length))), "nests deeper than the limit of 250");
        }
    }
    refused(&expression(&format!("[{}]", "has(values.a), ".repeat(10_001))), "more than the limit of 10000 macros");
}

#[test]
fn a_failure_that_reaches_a_child_through_many_variables_is_reported_once() {
    let mut variables = vec![json!({"name": "v0", "value": "${1 / 0}"})];
    for level in 0..100 {
        let doubled = format!("${{vars.v{level} + vars.v{level}}}");
        variables.push(json!({"name": format!("v{}", level + 1), "value": doubled}));
    }
    let child = json!({"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}, "field": "${vars.v100}"});
    let logic = json!({"variables": variables, "resources": [{"id": "b", "template": child}]});
    let said = refused(&input(logic, json!({})).to_string(), "in variables[0].value");
    assert_eq!(said.matches("error: A a: division by zero").count(), 1, "{said}");
}

#[test]
fn a_look_up_in_a_wide_map_costs_no_more_than_in_a_small_one() {
    let code = "${size(values.wide.filter(key, values.wide[key] == 'x'))}";
    let child = json!({"apiVersion": "v1", "kind": "B", "metadata": {"name": "b"}, "field": code});
    let mut list = input(json!({"resources": [{"id": "b", "template": child}]}), json!({}));
    let wide: Value = (0..20_000).map(|number| (format!("key{number}"), ["x", "z"][number % 2])).collect();
    list["items"][2]["spec"]["values"] = json!({"wide": wide});
    let output = Sandbox::new().write("in.json", list.to_string()).ok("krm-expand render in.json");
    assert_eq!(objects(&output)[0]["field"], 10_000);
}

#[test]
fn starlark_work_and_memory() {
    let wrapped = "def wrap():\n  x = ()\n  for _ in range(900000):\n    x = (x,)\n  return x\nX = wrap()\n";
    for (source, limits, expected) in [
        (body("for _ in range(2000000000):\n  pass"), json!({"starlarkSeconds": 200}), "limit of 10000000 steps"),
        (body("return expand(parent, ctx)"), json!({}), "deeper than the limit of 200"),
        (body("x = 'x'\nfor _ in range(60):\n  x += x"), json!({}), "A a: Starlark passed the memory limit of 64 MiB"),
        (body("return list(range(2000000000))"), json!({}), "far too large"),
        (
            body("return max(range(len(parent) * 500000000))"),
            json!({"starlarkSeconds": 1}),
            "A a: Starlark passed the time limit of 1 s",
        ),
        (body(&format!("return {}", "[".repeat(20_000))), json!({}), "nests"),
        (format!("{wrapped}{}", body("return []")), json!({"starlarkSeconds": 200}), "nests too deeply for the stack"),
    ] {
        refused(&script(&source, limits), expected);
    }
}

#[test]
fn a_function_that_is_stopped_still_answers_with_a_result_and_no_items() {
    let stuck = script(&body("return max(range(len(parent) * 500000000))"), json!({"starlarkSeconds": 1}));
    let run = Sandbox::new().write("in.json", stuck).run(&format!("{CAPPED} < in.json"));
    assert!(
        run.code == 1 && run.stdout.contains("items: []\nresults:") && run.stdout.contains("time limit"),
        "{}",
        run.stdout
    );
}

#[test]
fn running_out_of_memory_is_no_abort() {
    let greedy = script(
        &body("x = 'x' * (len(parent) * 100000)\nreturn [x + str(i) for i in range(100000)]"),
        json!({"starlarkMib": 65536, "starlarkSeconds": 200}),
    );
    let command = format!("{} render in.json", CAPPED.replace("4000000", "1000000"));
    Sandbox::new().write("in.json", greedy).fails(&command, "out of memory");
}

#[test]
fn wherever_the_cel_budget_runs_out_there_are_all_children_or_an_error() {
    let child = |name: &str| json!({"apiVersion": "v1", "kind": "B", "metadata": {"name": name}});
    let logic = json!({
        "variables": [{"name": "unread", "value": "${lists.range(8)}"}],
        "resources": [
            {"id": "constant", "template": child("constant")},
            {"id": "absorbing", "includeWhen": ["${lists.range(8).size() > 0 || true}"], "template": child("absorbing")},
            {"id": "many", "forEach": [{"name": "${['x', 'y', 'z']}"}], "template": child("${name}")},
        ],
    });
    let mut unread = logic.clone();
    unread["resources"].as_array_mut().unwrap().truncate(1);
    for (logic, count) in [(unread, 1), (logic, 5)] {
        let (sandbox, mut cost) = (Sandbox::new(), 0);
        let output = loop {
            cost += 1;
            assert!(cost < 1000, "no budget is enough");
            let text = input(logic.clone(), json!({"celCost": cost})).to_string();
            let run = sandbox.write("in.json", text).run("krm-expand render in.json");
            if run.code == 0 {
                break run.stdout;
            }
            assert!(run.stderr.contains(&format!("CEL work passed the limit of {cost} ")), "{}", run.stderr);
        };
        assert_eq!((objects(&output).len(), cost > 8), (count, true), "at a limit of {cost}");
    }
}

#[test]
fn a_near_miss_is_suggested_only_among_so_many_keys() {
    for (keys, has_hint) in [(1000, true), (1001, false)] {
        let mut list: Value = serde_json::from_str(&expression("dyn(schema).metadata.labels.kye7")).unwrap();
        list["items"][1]["metadata"]["labels"] = (0..keys).map(|number| (format!("key{number}"), "x")).collect();
        let said = refused(&list.to_string(), "is not set");
        assert_eq!(said.contains("did you mean `key7`?"), has_hint, "{said}");
    }
}
