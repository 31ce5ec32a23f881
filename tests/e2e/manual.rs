//! The commands in the manual, run as they are written.

use crate::support::{Sandbox, objects, repository};

/// Runs each `sh` block. The lines of a `text` block must be among those that the block before it printed.
fn follow(page: &str, sandbox: &Sandbox) {
    let page = std::fs::read_to_string(repository(page)).unwrap();
    let (mut printed, mut commands) = (String::new(), 0);
    for block in page.split("\n```").skip(1).step_by(2) {
        match block.split_once('\n').unwrap() {
            ("sh", script) => (printed, commands) = (sandbox.ok(&format!("set -e\n{script}")), commands + 1),
            ("text", expected) => {
                let mut lines = printed.lines();
                expected
                    .lines()
                    .for_each(|line| assert!(lines.any(|other| other == line), "`{line}` is not in\n{printed}"));
            }
            _ => {}
        }
    }
    assert!(commands > 0);
}

#[test]
fn the_tutorial_works() {
    follow("docs/tutorial.md", &Sandbox::new());
}

#[test]
fn the_guide_to_versions_renames_a_field_and_changes_no_child() {
    follow("docs/versions.md", &Sandbox::new());
}

#[test]
fn the_guide_to_adopting_ends_with_an_empty_diff() {
    follow("docs/adopting.md", &Sandbox::from("kustomization-examples/before-adoption"));
}

#[test]
fn the_example_platforms_page_works() {
    follow("kustomization-examples/platform/README.md", &Sandbox::from("kustomization-examples/platform"));
}

#[test]
fn the_guide_to_policies_works() {
    follow("docs/policies.md", &Sandbox::from("kustomization-examples/platform"));
}

#[test]
fn the_page_of_the_platforms_overlays_works() {
    let example = "kustomization-examples/platform-overlays";
    follow(&format!("{example}/README.md"), &Sandbox::from(example));
}

#[test]
fn the_ported_hook_gives_the_children_of_the_python_one() {
    let sandbox = Sandbox::new();
    sandbox.ok("cp -r $REPO/kustomization-examples . && cp kustomization-examples/python-hook/* .");
    follow("docs/takeover.md", &sandbox);
    let from_python = objects(&sandbox.read("queues.yaml")).into_iter().flat_map(|parent| {
        let request = format!(
            r#"{{"parent": {}, "children": {{"Deployment.apps/v1": {{}}}}}}"#,
            serde_json::to_string(&parent).unwrap()
        );
        objects(&sandbox.write("request.json", request).ok("python3 hook.py < request.json"))[0]["children"]
            .as_sequence()
            .unwrap()
            .clone()
    });
    let mut from_starlark = objects(&sandbox.ok("krm-expand render definition.yaml queues.yaml"));
    from_starlark.iter_mut().for_each(|child| _ = child["metadata"].as_mapping_mut().unwrap().remove("annotations"));
    assert_eq!(from_starlark.len(), 5);
    assert_eq!(from_starlark, from_python.collect::<Vec<_>>());
}

#[test]
fn the_same_parent_moves_to_ack() {
    follow("kustomization-examples/platform/ack/README.md", &Sandbox::from("kustomization-examples/platform"));
}
