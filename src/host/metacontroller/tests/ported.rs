//! A ported hook gets Metacontroller's request, and may give any reply that Metacontroller takes.

use super::world::{World, catalog};
use crate::data::value::{Value, literal};
use crate::expand::definition::Catalog;

const ASKS_FOR_CONFIG_MAPS: &str =
    "def customize(request): return {'relatedResources': [{'apiVersion': 'v1', 'resource': 'configmaps'}]}";

pub fn ported(update: &str, kind: &str, source: &str) -> Catalog {
    catalog(
        &format!("\n  update: {update}\n  childKinds: [{kind}]\n  starlark: {{source: {}}}", Value::from(source)),
        "",
    )
}

fn with_config_maps(update: &str, source: &str) -> Catalog {
    ported(update, "{apiVersion: v1, kind: ConfigMap}", source)
}

fn config_map(namespace: &str) -> Value {
    literal!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "team", "namespace": namespace}})
}

#[test]
fn it_sees_the_controller_and_namesakes_under_every_policy() {
    let data = "{'by': request['controller']['metadata']['name'], 'keys': ' '.join(sorted(request['related']['ConfigMap.v1']))}";
    let child = format!("{{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {{'name': 'copy'}}, 'data': {data}}}");
    let source = format!("{ASKS_FOR_CONFIG_MAPS}\ndef sync(request): return {{'children': [{child}]}}");
    for update in ["Always", "OnParentChange", "Never"] {
        let mut world = World::new();
        world.related = vec![config_map("shop"), config_map("a"), config_map("b")];
        world.settle(&with_config_maps(update, &source));
        assert_eq!(world.child("copy")["data"], literal!({"by": "tasks", "keys": "a/team b/team team"}), "{update}");
    }
}

#[test]
fn it_does_not_see_what_was_fetched_for_the_check_of_names() {
    let mut world = World::new();
    world.related = vec![config_map("shop")];
    world.settle(&with_config_maps(
        "Always",
        "def sync(request): return {'status': {'groups': len(request['related'])}}",
    ));
    assert_eq!(world.parent["status"]["groups"].as_int(), Some(0));
}

#[test]
fn a_reply_without_children_is_whole_unless_it_is_empty() {
    for (reply, reason) in [
        ("{'status': {}}", "Ready"),
        ("{'finalized': True}", "Ready"),
        ("{'children': None}", "Ready"),
        ("{}", "ExpansionFailed"),
        ("None", "ExpansionFailed"),
        ("{'status': {}, 'childs': []}", "ExpansionFailed"),
    ] {
        let mut world = World::new();
        world.settle(&with_config_maps("Always", &format!("def sync(request): return {reply}")));
        assert_eq!(world.reason(), reason, "{reply}");
    }
}

#[test]
fn its_customize_sees_the_values_and_the_controller() {
    let rule = "{'names': [request['controller']['metadata']['name'], type(request['values'])]}";
    let source = format!(
        "def customize(request): return {{'relatedResources': [{rule}]}}\ndef sync(request): return {{'status': {{}}}}"
    );
    assert_eq!(World::new().customize(&with_config_maps("Always", &source)), [literal!({"names": ["tasks", "dict"]})]);
}
