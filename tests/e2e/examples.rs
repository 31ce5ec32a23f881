//! Every example and ready config, by exec and from the image.

use crate::hosts::*;
use crate::support::{Sandbox, find, labels, objects, sorted};

/// The same by exec and in the container, and good enough for the API server.
fn build_both_ways(example: &str, overlay: &str) -> String {
    let sandbox = Sandbox::from(&format!("kustomization-examples/{example}"));
    let by_exec = sandbox.ok(&format!("{BUILD} {overlay}"));
    use_container(&sandbox);
    assert_eq!(sandbox.ok(&format!("{BUILD_IN_CONTAINER} {overlay}")), by_exec);
    server_accepts(&sandbox, &by_exec);
    by_exec
}

#[test]
fn the_quick_start_is_the_same_on_every_host() {
    let built = build_both_ways("quickstart", ".");
    assert_eq!(labels(&built), ["Deployment/hello", "Service/hello"]);
    assert_eq!(
        sorted(&Sandbox::from("kustomization-examples/quickstart").ok("krm-expand render resources")),
        sorted(&built)
    );
    for in_container in [false, true] {
        let sandbox = Sandbox::from("kustomization-examples/kpt");
        if in_container {
            use_container(&sandbox);
        }
        sandbox.ok(RENDER);
        assert_eq!(sorted(&sandbox.read("hello.expanded.yaml")), sorted(&built));
        let first = sandbox.snapshot(".");
        sandbox.ok(RENDER);
        assert_eq!(sandbox.snapshot("."), first);
    }
}

#[test]
fn the_kro_example_builds_as_it_stands() {
    let built = build_both_ways("kro", ".");
    assert_eq!(labels(&built), ["ConfigMap/billing", "Deployment/billing-invoices", "Deployment/billing-refunds"]);
}

#[test]
fn overlays_patch_parents_before_and_children_after() {
    let (nonprod, prod) = (build_both_ways("overlays", "nonprod"), build_both_ways("overlays", "prod"));
    assert_eq!(find(&nonprod, "Ingress/shop")["spec"]["rules"][0]["host"], "shop.nonprod.example.com");
    assert!(nonprod.contains("image: registry.example.com/shop:1.5.0-rc.1"));
    let deployment = find(&prod, "Deployment/shop");
    assert_eq!((&deployment["spec"]["replicas"], &deployment["spec"]["minReadySeconds"]), (&4.into(), &30.into()));
    assert_eq!(deployment["metadata"]["namespace"], "prod");
    let settings = objects(&prod).into_iter().find(|object| object["kind"] == "ConfigMap").unwrap();
    assert_eq!(
        deployment["spec"]["template"]["spec"]["containers"][0]["envFrom"][0]["configMapRef"]["name"],
        settings["metadata"]["name"]
    );
}

#[test]
fn a_generator_runs_by_exec_and_from_a_derived_image() {
    let sandbox = Sandbox::from("kustomization-examples/generator");
    let by_exec = sandbox.ok(BUILD);
    assert_eq!(
        labels(&by_exec),
        ["ResourceQuota/payments", "ServiceAccount/payments-deployer", "ServiceAccount/payments-reporter"]
    );
    image();
    sandbox.ok("docker build -q -t localhost/team-kinds:1 .");
    let exec = format!("{EXEC}\n        envs: [KRM_EXPAND_DEFINITIONS=definitions]");
    sandbox.edit("payments.yaml", &exec, "container:\n        image: localhost/team-kinds:1");
    assert_eq!(sandbox.ok(BUILD_IN_CONTAINER), by_exec);
    server_accepts(&sandbox, &by_exec);
}

/// The counts and digests were recorded with release 0.1.0, which had these examples as they are.
#[test]
fn the_examples_of_the_first_release_give_the_objects_that_they_gave() {
    let sandbox = Sandbox::from("kustomization-examples");
    for (example, digest) in [
        ("generator", "3 ee078cfac23dda14"),
        ("kpt", "2 2842016531bbe67a"),
        ("overlays/nonprod", "4 a1cf449f94720b00"),
        ("overlays/prod", "4 a296d3dbd22035a4"),
        ("platform-overlays/overlays/nonprod", "21 93b535767fb42169"),
        ("platform-overlays/overlays/prod", "21 07d4aa22e5beaacf"),
        ("python-hook", "5 39b637f71611c3bd"),
        ("quickstart", "2 2842016531bbe67a"),
    ] {
        let printed = sandbox.ok(&format!("krm-expand render {example} | python3 $REPO/bench/digest.py"));
        assert_eq!(printed.trim(), digest, "{example}");
    }
}

#[test]
fn the_ready_configs_work() {
    image();
    for component in ["exec", "container"] {
        let sandbox = kustomization(&format!("resources: [app.yaml, web.yaml]\ncomponents: [{component}]"));
        let output = sandbox.ok(&format!("cp -r $REPO/fn-config/{component} . && {BUILD}"));
        assert_eq!(labels(&output), ["ConfigMap/web-own", "Deployment/web"]);
    }
    let sandbox = package();
    sandbox.ok(&format!("cp $REPO/fn-config/kpt/* . && {RENDER}"));
    assert_eq!(labels(&sandbox.read("web.expanded.yaml")), ["ConfigMap/web-own", "Deployment/web"]);
}

#[test]
fn the_binary_is_static_and_position_independent() {
    let header = Sandbox::new().ok("readelf -hld \"$(command -v krm-expand)\"");
    assert!(header.contains("DYN (") && !header.contains("INTERP") && !header.contains("NEEDED"), "{header}");
}

#[test]
fn the_workload_gives_its_digest_through_the_function() {
    image();
    let sandbox = Sandbox::new();
    for definition in ["template", "starlark"] {
        let input = format!(
            "{{ python3 $REPO/bench/gen.py 1000 --list; sed '1s/^/- /; 2,$s/^/  /' $REPO/bench/krm-expand/{definition}.yaml; }}"
        );
        for function in ["krm-expand".to_owned(), format!("docker run --rm -i --network none --user nobody {IMAGE}")] {
            assert_eq!(
                sandbox.ok(&format!("{input} | {function} | python3 $REPO/bench/digest.py")),
                "4750 4345e8013c4ef124\n"
            );
        }
    }
}
