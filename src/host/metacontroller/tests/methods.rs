//! How a child is changed under each update method.

use super::ported::ported;
use super::world::{STRATEGIES, World};
use crate::data::value::{Value, literal};
use crate::expand::definition::Catalog;

/// Returns a kind with a ConfigMap of each name, whose other fields are the JSON in the parent's `input`.
fn kinds(update: &str, strategy: &str, names: &str) -> [Catalog; 2] {
    let kind = format!("{{apiVersion: v1, kind: ConfigMap, updateStrategy: {strategy}}}");
    let child = "deep_merge({'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': name}}, json.decode(parent['spec']['input']))";
    let expand = format!("def ENTRY(parent, ctx): return [{child} for name in {names}]");
    let sync = format!("{expand}\ndef sync(request): return {{'children': ENTRY(request['parent'], None)}}");
    [ported(update, &kind, &expand.replace("ENTRY", "expand")), ported(update, &kind, &sync)]
}

#[test]
fn recreate_notices_whatever_is_removed() {
    let whole =
        literal!({"metadata": {"labels": {"a": "1"}}, "subjects": [{"name": "a"}, {"name": "b"}], "data": {"a": "1"}});
    for (key, smaller) in [
        ("subjects", literal!([{"name": "a"}])),
        ("data", literal!({})),
        ("data", Value::Null),
        ("metadata", literal!({})),
    ] {
        for strategy in STRATEGIES {
            for kind in kinds("Always", "{method: Recreate}", "['a']") {
                let mut world = World::under(strategy);
                world.set_input(&whole.to_string());
                world.settle(&kind);
                let uid = world.child("a")["metadata"]["uid"].clone();

                let mut less = whole.clone();
                less.make_map().remove(key);
                if !smaller.is_null() {
                    less.make_map().insert(key, smaller.clone());
                }
                world.set_input(&less.to_string());
                world.sync(&kind);
                assert_eq!(world.reason(), "Updating", "{strategy:?}, {less}");
                world.settle(&kind);
                assert!(world.reason() == "Ready" && world.child("a")["metadata"]["uid"] != uid);
            }
        }
    }
}

#[test]
fn rolling_in_place_waits_until_each_child_has_seen_its_change_and_passes() {
    let rolling = "{method: RollingInPlace, statusChecks: {conditions: [{type: Ready}]}}";
    for (update, strategy) in [("Always", STRATEGIES[0]), ("Always", STRATEGIES[1]), ("OnParentChange", STRATEGIES[0])]
    {
        let [kind, _] = kinds(update, rolling, "['a', 'b', 'c']");
        let mut world = World::under(strategy);
        world.set_input(r#"{"data": {"old": "1"}}"#);
        world.settle(&kind);
        // Under server-side apply, only our digest shows that something was removed.
        world.set_input(r#"{"data": {}}"#);
        for (name, seen_generation, updated) in [("c", 2, 1), ("a", 1, 1), ("a", 2, 2), ("b", 2, 3)] {
            let status = literal!({"observedGeneration": seen_generation, "conditions": [{"type": "Ready"}]});
            world.child_mut(name).deep_merge(&literal!({"metadata": {"generation": 2}, "status": status}));
            world.settle(&kind);
            let count = ["a", "b", "c"].iter().filter(|name| world.child(name)["data"].entries().is_empty()).count();
            assert_eq!((count, world.reason()), (updated, if updated == 3 { "Ready" } else { "Updating" }));
        }
    }
}
