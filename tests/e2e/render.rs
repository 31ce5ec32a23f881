//! Commands on kustomizations, with this binary standing in for the function.

use crate::hosts::*;
use crate::support::{Sandbox, find, labels, objects};

const TRANSFORMER: &str = "resources: [app.yaml, web.yaml]\ntransformers: [expand.yaml]\n";
const CHILDREN: [&str; 2] = ["ConfigMap/web-own", "Deployment/web"];

#[test]
fn the_platform_is_the_same_by_exec_in_a_container_and_rendered() {
    let sandbox = Sandbox::from("kustomization-examples/platform-overlays");
    let by_exec = ["nonprod", "prod"].map(|overlay| sandbox.ok(&format!("{BUILD} overlays/{overlay}")));
    assert_eq!(sandbox.ok("krm-expand render overlays/prod"), by_exec[1]);
    use_container(&sandbox);
    sandbox.ok("rm overlays/*/vendor/platform/krm-expand.lock");
    for (overlay, expected) in ["nonprod", "prod"].iter().zip(&by_exec) {
        assert_eq!(&sandbox.ok(&format!("{BUILD_IN_CONTAINER} overlays/{overlay}")), expected);
        assert_eq!(&sandbox.ok(&format!("DOCKER_HOST=unix:///nowhere krm-expand render overlays/{overlay}")), expected);
    }
    let built_in =
        objects(&by_exec[1]).into_iter().filter(|object| !object["apiVersion"].as_str().unwrap().contains(".aws/"));
    server_accepts(
        &sandbox,
        &built_in.map(|object| format!("---\n{}", serde_yaml::to_string(&object).unwrap())).collect::<String>(),
    );
}

#[test]
fn an_overlay_without_a_function_is_expanded() {
    let sandbox = kustomization("resources: [app.yaml, web.yaml]\nconfigMapGenerator: [{name: settings}]\n");
    sandbox.edit(
        "app.yaml",
        "  name: app\nspec",
        "  name: app\n  annotations: {config.kubernetes.io/local-config: 'true'}\nspec",
    );
    let output = sandbox.ok("krm-expand render . --set image=mine");
    assert!(output.contains("image: mine") && output.matches("name: settings-").count() == 2, "{output}");
    sandbox.write("kustomization.yaml", "resources: [web.yaml]");
    assert_eq!(labels(&sandbox.ok("krm-expand render kustomization.yaml app.yaml")), CHILDREN);
}

/// Renders a kustomization that names no function, and checks that kustomize gives the same objects in the same order
/// once an overlay adds the function. Returns how many times `render` ran kustomize, and how many of those runs called
/// the function.
fn render_without_function(sandbox: &Sandbox) -> (usize, usize) {
    let counter = "#!/bin/sh\nkustomize \"$@\" || exit\nls \"$KRM_EXPAND_STAND_IN/calls\" | wc -l >> \"$0.log\"\n";
    sandbox.write("counter", counter).write("kustomization.yaml", "resources: [base]\ntransformers: [expand.yaml]");
    let rendered =
        sandbox.ok("chmod +x counter; rm -f counter.log; KRM_EXPAND_KUSTOMIZE=$PWD/counter krm-expand render base");
    assert_eq!(objects(&rendered), objects(&sandbox.ok(&format!("{BUILD} ."))));
    let log = sandbox.ok("cat counter.log");
    (log.lines().count(), log.lines().filter(|calls| calls.trim() != "0").count())
}

#[test]
fn the_function_joins_a_build_only_where_kustomize_could_change_a_child() {
    let sandbox = kustomization("");
    sandbox.ok("mkdir base; mv app.yaml web.yaml base");
    let mut others = String::new();
    for (api_version, kind, metadata) in [
        ("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration", "name: a"),
        ("z.example/v1", "Thing", "name: a"),
        ("z.example/v1", "Thing", "name: b, namespace: shop"),
        ("z.example/v1", "Thing", "name: c, namespace: shop-2"),
        ("a.example/v1", "Namespace", "name: other"),
        ("v1", "Pod", "name: a"),
        ("v1", "ServiceAccount", "name: robot"),
        ("v1", "Namespace", "name: shop"),
        ("v1", "ConfigMap", "name: settings"),
        ("v1", "Secret", "name: local, annotations: {config.kubernetes.io/local-config: 'true'}"),
    ] {
        others += &format!("---\n{{apiVersion: {api_version}, kind: {kind}, metadata: {{{metadata}}}}}\n");
    }
    sandbox.write("base/others.yaml", others);
    let build = |kustomization: &str| render_without_function(sandbox.write("base/kustomization.yaml", kustomization));
    let all = "resources: [app.yaml, web.yaml, others.yaml]";

    assert_eq!(build("resources: [others.yaml]\nnamePrefix: a-\nconfigMapGenerator: [{name: more}]"), (1, 0));
    assert_eq!(build(all), (1, 0));
    assert_eq!(build(&format!("{all}\nnamespace: shop\nlabels: [{{pairs: {{a: b}}}}]")), (1, 0));
    assert_eq!(build(&format!("{all}\nnamePrefix: a-")), (1, 1));

    // These show only in the output, so the first run is in vain.
    let rename = "patches: [{target: {name: settings}, patch: '- {op: replace, path: /metadata/name, value: new}'}]";
    assert_eq!(build(&format!("{all}\n{rename}")), (2, 1));
    let with_child =
        |child: &str| sandbox.write("base/app.yaml", format!("{APP}    - {{id: more, template: {child}}}\n"));
    with_child(
        "{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {kustomize.config.k8s.io/needs-hash: 'true'}}}",
    );
    assert_eq!(build(all), (2, 1));
    with_child(
        "{apiVersion: rbac.authorization.k8s.io/v1, kind: RoleBinding, metadata: {name: r}, subjects: [{kind: ServiceAccount, name: robot}]}",
    );
    assert_eq!(build(&format!("{all}\nnamespace: shop")), (2, 1));
}

#[test]
fn a_file_that_the_load_restrictor_refuses_is_named_with_the_flag_that_allows_it() {
    const FLAG: &str = "--kustomize-flag=--load-restrictor=LoadRestrictionsNone";
    let sandbox = Sandbox::new();
    let map = "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}";
    sandbox.write("shared.yaml", map).write("app/own.yaml", map).ok("ln -s ../shared.yaml app/link.yaml");
    sandbox.write("top/kustomization.yaml", "resources: [../app]");
    for kustomization in [
        "resources: [../shared.yaml]",
        "resources: [link.yaml]",
        "resources: [own.yaml]\npatches: [{path: ../shared.yaml}]",
        "configMapGenerator: [{name: a, files: [key=../shared.yaml]}]",
        "resources: [own.yaml]\ntransformers: ['{apiVersion: builtin, kind: PatchTransformer, metadata: {name: p}, path: ../shared.yaml}']",
    ] {
        sandbox.write("app/kustomization.yaml", kustomization);
        assert!(sandbox.fails("krm-expand render top", FLAG).contains("since it is outside app;"), "{kustomization}");
        assert_eq!(objects(&sandbox.ok(&format!("krm-expand render top {FLAG}"))).len(), 1);
    }
    // Another cause gets no such hint.
    sandbox.write("app/kustomization.yaml", "resources: [missing.yaml]");
    assert!(!sandbox.fails("krm-expand render top", "kustomize failed").contains(FLAG));
    sandbox.write("app/kustomization.yaml", "resources: [../shared.yaml, missing.yaml]");
    assert!(!sandbox.fails(&format!("krm-expand render top {FLAG}"), "kustomize failed").contains(FLAG));
}

#[test]
fn other_functions_run_only_if_allowed() {
    let sandbox = kustomization("resources: [app.yaml, web.yaml]\ntransformers: [expand.yaml, other.yaml]");
    sandbox.write("other.sh", "#!/bin/sh\ntouch ran; cat").ok("chmod +x other.sh; sed 's|path: krm-expand|path: ./other.sh|; s/name: expand/name: other/' expand.yaml > other.yaml");
    sandbox.fails("krm-expand render .", "`./other.sh` in other.yaml is not the stock");
    sandbox
        .write("patched/kustomization.yaml", "resources: [expand.yaml]\nnamePrefix: a-")
        .ok("cp expand.yaml patched");
    sandbox.edit("kustomization.yaml", "other.yaml", "patched").fails("krm-expand render .", "could name any program");
    assert!(!sandbox.path("ran").exists());
    sandbox.edit("kustomization.yaml", "patched", "other.yaml");
    assert_eq!(labels(&sandbox.ok("krm-expand render . --allow-functions")), CHILDREN);
    assert!(sandbox.path("ran").exists());

    image();
    sandbox.ok(&format!("docker tag {IMAGE} localhost/other-function:1"));
    sandbox.edit(
        "other.yaml",
        "exec:\n        path: ./other.sh",
        "container:\n        image: localhost/other-function:1",
    );
    sandbox.fails("krm-expand render .", "pass --allow-functions");
    assert_eq!(labels(&sandbox.ok("krm-expand render . --allow-functions")), CHILDREN);
}

#[test]
fn a_parent_that_kustomize_leaves_unexpanded_is_an_error() {
    let sandbox = kustomization(TRANSFORMER);
    sandbox
        .write(".late/kustomization.yaml", "resources: [../.base, late.yaml]")
        .write(".late/late.yaml", WEB.replace("name: web", "name: late"));
    sandbox.ok("mkdir .base && cp *.yaml .base");
    assert!(sandbox.fails("krm-expand render .late", "App late: is left unexpanded").contains("late.yaml:5"));
    let mark = "metadata:\n  annotations: {config.kubernetes.io/local-config: 'true'}";
    sandbox.edit(".late/late.yaml", "metadata:", mark).fails("krm-expand render .late", "App late: is left unexpanded");
    sandbox.edit("web.yaml", "metadata:", mark).write("kustomization.yaml", format!("{TRANSFORMER}\nnamePrefix: a-"));
    assert_eq!(labels(&sandbox.ok("krm-expand render .")).len(), CHILDREN.len());
}

#[test]
fn a_namesake_that_was_expanded_does_not_excuse_a_local_parent_that_was_not() {
    let local = |namespace: &str| {
        let mark = "annotations: {config.kubernetes.io/local-config: 'true'}";
        WEB.replace("name: web", &format!("name: web\n  namespace: {namespace}\n  {mark}"))
    };
    let sandbox = kustomization(TRANSFORMER);
    sandbox.write("web.yaml", local("a")).ok("mkdir .base && cp *.yaml .base");
    sandbox.write(".late/kustomization.yaml", "resources: [../.base, b.yaml]").write(".late/b.yaml", local("b"));
    sandbox.fails("krm-expand render .late", "App b/web: is left unexpanded");
    // Nor does the same parent in another kustomization.
    sandbox.write("web.yaml", local("b"));
    sandbox.fails("krm-expand check . .late", "App b/web: is left unexpanded");
    sandbox.write("a.yaml", local("a")).edit("kustomization.yaml", "web.yaml", "web.yaml, a.yaml");
    assert_eq!(labels(&sandbox.ok("krm-expand render .")).len(), 2 * CHILDREN.len());
}

#[test]
fn a_config_reaches_a_kustomization_from_a_pipe_or_among_other_objects() {
    let sandbox = kustomization(TRANSFORMER);
    let config = "{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, spec: {values: {image: chosen}}}\n";
    sandbox
        .write(".config.yaml", config)
        .write(".mixed.yaml", format!("{config}---\n{{apiVersion: v1, kind: Namespace, metadata: {{name: a}}}}"));
    for arguments in [".mixed.yaml", "--config <(cat .config.yaml)", "--config - < .config.yaml"] {
        assert!(sandbox.ok(&format!("krm-expand render . {arguments}")).contains("image: chosen"), "{arguments}");
    }
    // A child is output, here as in a plain folder.
    let child = "metadata: {name: made, annotations: {krm-expand.dev/parent: A.example.com/a}}, spec:";
    sandbox.write(".child.yaml", config.replace("spec:", child));
    assert_eq!(
        find(&sandbox.ok("krm-expand render . .child.yaml"), "Deployment/web"),
        find(&sandbox.ok("krm-expand render ."), "Deployment/web")
    );
}

#[test]
fn two_packages_see_the_same_values() {
    let sandbox = Sandbox::new();
    for kind in ["One", "Two"] {
        sandbox.ok(&format!("krm-expand init {kind} --kind {kind} --group {}.example.com", kind.to_lowercase()));
        sandbox.edit(
            &format!("{kind}/{}.yaml", kind.to_lowercase()),
            "${schema.spec.image}",
            "${values.?registry.orValue('lost')}",
        );
        sandbox.ok(&format!(
            "mkdir -p app; sed 's/hello/{}/' {kind}/tests/basic/input.yaml > app/{kind}.yaml",
            kind.to_lowercase()
        ));
    }
    sandbox.write("app/values.yaml", "{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, metadata: {name: v}, spec: {values: {registry: kept}}}");
    sandbox
        .write("app/kustomization.yaml", "resources: [One.yaml, Two.yaml, values.yaml]\ncomponents: [../One, ../Two]");
    let output = sandbox.ok(&format!("{BUILD} app"));
    assert!(output.matches("image: kept").count() == 2 && !output.contains("ExpandConfig"), "{output}");
    sandbox.fails(
        "sed s/hello/stray/ One/tests/basic/input.yaml | krm-expand render app -",
        "One stray: is left unexpanded",
    );
}

#[test]
fn errors_have_lines_and_come_from_every_path() {
    let sandbox = Sandbox::new();
    for (folder, fault) in [("a", "replicas: -1"), ("b", "confg: x")] {
        sandbox
            .write(&format!("{folder}/app.yaml"), APP)
            .write(&format!("{folder}/web.yaml"), format!("{WEB}  {fault}\n"));
        sandbox.write(
            &format!("{folder}/kustomization.yaml"),
            format!("resources: [app.yaml, web.yaml]\nnamePrefix: {folder}-"),
        );
    }
    assert!(sandbox.fails("krm-expand render a b", "a/web.yaml:8:13").contains("b/web.yaml:8:3"));
    sandbox.fails("krm-expand render .", "a is a kustomization inside a plain folder");
    sandbox.ok("sed -i '$d' */web.yaml");
    assert_eq!(labels(&sandbox.ok("krm-expand render a b")).len(), 4);
    assert!(
        sandbox.ok("TERM=xterm script -qec 'krm-expand render a b -o .out' /dev/null").contains("/2"),
        "no progress bar"
    );
    sandbox.fails("rm a/app.yaml; krm-expand render a", "kustomize failed on a");
}

#[test]
fn check_and_explain_see_through_patches() {
    let sandbox = Sandbox::from("kustomization-examples/overlays");
    assert_eq!(find(&sandbox.ok("krm-expand check prod --defaults"), "Site/shop")["spec"]["replicas"], 4);
    let explained = sandbox.ok("krm-expand explain prod deployment/shop spec.replicas; krm-expand explain prod Deployment/shop spec.minReadySeconds");
    assert!(
        explained.contains("= 4, set by kustomize before the expansion") && explained.contains("changed by kustomize"),
        "{explained}"
    );
    assert!(
        sandbox
            .ok("krm-expand explain prod Ingress/shop spec.rules[0].host")
            .contains("a value at prod/expand/expand.yaml:11")
    );
    sandbox
        .edit("base/definition.yaml", "pathType: Prefix", "pathType: prefix")
        .fails("krm-expand check prod", "base/definition.yaml:62:31");
    sandbox
        .edit("prod/kustomization.yaml", "Seconds: 30", "Seconds: soon")
        .fails("krm-expand check prod", "kustomize changed this field");
}
