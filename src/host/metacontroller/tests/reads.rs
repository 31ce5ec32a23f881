//! Which other objects the hook asks for, and when it believes what it is given.

use super::world::{World, catalog};
use super::{CHAIN, settled};
use crate::data::value::{Value, literal};

/// Returns each rule for a script with that body, as `namespace/name`. A `*` stands for any.
fn rules_of(body: &str) -> Vec<String> {
    let source = format!("def get(ctx, name): return ctx.lookup('v1', 'Pod', name, 'helper')\n{body}");
    let source = if body.contains("get(") { source } else { body.to_owned() };
    let script = format!(
        "\n  childKinds: [{{apiVersion: v1, kind: ConfigMap}}]\n  starlark: {{source: {}}}",
        Value::from(source)
    );
    World::new().customize(&catalog(&script, "")).iter().map(describe).collect()
}

fn describe(rule: &Value) -> String {
    let name = rule["names"].items().first().map_or("*", Value::text);
    format!("{}/{name}", rule["namespace"].as_str().unwrap_or("*"))
}

#[test]
fn every_look_up_of_a_script_is_asked_for_at_once_and_as_narrowly_as_can_be() {
    let first = "a = ctx.lookup('v1', 'Pod', 'a', 'x')";
    for (lines, expected) in [
        // Nothing is used before the last look-up, so the trial reaches them all.
        (&[first, "b = ctx.lookup('v1', 'Pod', 'b' + 'c', 'y' + 'z')", "a['data']"][..], &["x/a", "yz/bc"][..]),
        (&["all = [ctx.lookup('v1', 'Pod', n, n) for n in ['p', 'q']]", "all[0]['data']"], &["p/p", "q/q"]),
        (&["ctx.lookup('v1', 'Pod', 'a' + 'b', 'x' + 'y')['data']"], &["xy/ab"]),
        (&[first, "ctx.list('v1', 'Pod', namespace = 'y' + 'z')"], &["x/a", "yz/*"]),
        // The text tells what it can of the others.
        (&[first, "ctx.lookup('v1', 'Pod', a['data']['name'])"], &["x/a", "shop/*"]),
        (&[first, "ctx.lookup('v1', 'Pod', 'b', a['data']['at'])"], &["x/a", "*/b"]),
        (
            &[first, "ns, n = parent['metadata']['namespace'], a['n']", "ctx.lookup('v1', 'Pod', n, ns)"],
            &["x/a", "shop/*"],
        ),
        (&[first, "a['data']", "ctx.list('v1', 'Pod', parent['spec']['input'])"], &["x/a", "1/*"]),
        (&["for n in ['p', 'q']:", "    ctx.lookup('v1', 'Pod', n, n)['data']"], &["p/p", "*/*"]),
        (&["get(ctx, 'a')['data']", "get(ctx, 'b')"], &["helper/a", "helper/*"]),
        (&["return []\ndef status(parent, ctx):", "ctx.lookup('v1', 'Pod', 'a', 'x')"], &["x/a"]),
    ] {
        let body = format!("def expand(parent, ctx):\n    {}\n    return []", lines.join("\n    "));
        assert_eq!(rules_of(&body), expected, "{body}");
    }
}

#[test]
fn a_reference_that_depends_on_another_is_asked_for_at_once() {
    let logic = catalog(
        "
  resources:
    - {id: first, externalRef: {apiVersion: v1, kind: Pod, metadata: {name: first}}}
    - {id: second, externalRef: {apiVersion: v1, kind: Pod, metadata: {name: second, namespace: '${first.spec.nodeName}'}}}
    - {id: third, externalRef: {apiVersion: v1, kind: Pod, metadata: {name: '${first.spec.nodeName}', namespace: '${schema.spec.input}'}}}",
        "",
    );
    assert_eq!(Vec::from_iter(World::new().customize(&logic).iter().map(describe)), ["shop/first", "*/second", "1/*"]);
}

#[test]
fn a_look_up_of_a_kind_that_another_object_names_is_asked_for_once_a_sync_has_met_it() {
    let source = "def expand(p, ctx): return [] if ctx.lookup('v1', ctx.lookup('v1', 'Pod', 'a')['next'], 'b') else []";
    let logic = catalog(
        &format!("\n  childKinds: [{{apiVersion: v1, kind: ConfigMap}}]\n  starlark: {{source: \"{source}\"}}"),
        "",
    );
    let mut world = World::new();
    world.related = vec![
        literal!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "a", "namespace": "shop"}, "next": "Service"}),
    ];
    world.settle(&logic);
    assert_eq!(Vec::from_iter(world.customize(&logic).iter().map(describe)), ["shop/a", "shop/b"]);
}

#[test]
fn customize_asks_for_what_is_read() {
    let script = "\n  childKinds: [{apiVersion: v1, kind: ConfigMap}]\n  starlark: {source: 'def expand(p, ctx): return [ctx.lookup(\"v1\", \"Secret\", \"a\"), ctx.list(\"v1\", \"Pod\")]'}";
    let asked = |body: &str| World::new().customize(&catalog(body, ""));
    assert_eq!(
        asked(CHAIN),
        [
            literal!({"apiVersion": "v1", "resource": "secrets", "namespace": "shop", "names": ["login"]}),
            literal!({"apiVersion": "argoproj.io/v1alpha1", "resource": "workflows", "namespace": "shop", "names": ["run"]}),
        ]
    );
    assert!(asked(script).contains(&literal!({"apiVersion": "v1", "resource": "pods", "namespace": "shop"})));
}

#[test]
fn a_nested_kind_that_would_miss_its_related_objects_is_refused() {
    let inner = "{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, spec: {schema: {group: example.com, apiVersion: v1, kind: Inner, spec: {}},
        starlark: {source: \"def customize(request): return {}\\ndef sync(request): return {'children': []}\"}}}";
    let child = "{apiVersion: example.com/v1, kind: Inner, metadata: {name: a}, spec: {}}";
    let world = settled(&format!("\n  resources: [{{id: a, template: {child}}}]\n---\n{inner}"));
    assert!(
        world.reason() == "ExpansionFailed" && world.parent.to_string().contains("defines `customize`"),
        "{}",
        world.parent
    );
}

#[test]
fn a_list_that_was_fetched_for_an_earlier_selector_deletes_nothing() {
    let body = "
  resources:
    - {id: found, externalRef: {apiVersion: v1, kind: Secret, metadata: {selector: {matchLabels: {team: '${schema.metadata.labels.team}'}}}}}
    - {id: copies, forEach: [{one: '${found}'}], template: {apiVersion: v1, kind: ConfigMap, metadata: {name: '${one.metadata.name}'}}}";
    let mut world = World::new();
    // An empty list looks the same under both selectors, so only time can tell that Metacontroller has the new one.
    for (label, fetched, waited, expected, child) in [
        ("red", "red", 0, "Ready", "red"),
        ("blue", "red", 0, "Waiting", "red"),
        ("blue", "blue", 0, "Waiting", "red"),
        ("blue", "blue", 21 * 60, "Ready", "blue"),
    ] {
        world.waited = waited;
        world.parent.map_at(&["metadata", "labels"]).insert("team", label);
        world.related = vec![
            literal!({"apiVersion": "v1", "kind": "Secret", "metadata": {"name": fetched, "namespace": "shop", "labels": {"team": fetched}}}),
        ];
        world.settle(&catalog(body, ""));
        assert_eq!((world.reason(), world.children.len(), world.child(child).is_null()), (expected, 1, false));
    }
}
