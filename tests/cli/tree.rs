//! The trees that `render -o` and `hydrate` write.

use crate::support::Sandbox;

const RENDER: &str = "krm-expand render . -o out";

fn rendered() -> Sandbox {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    sandbox.ok(RENDER);
    sandbox
}

fn names(sandbox: &Sandbox) -> String {
    sandbox.ok("cd out && find . -type f -printf '%P\\n' | sort | xargs")
}

#[test]
fn stale_files_go_and_other_files_stay() {
    let sandbox = rendered();
    sandbox.write("out/_cluster/mine.yaml", "mine").edit("hello.yaml", "name: hello", "name: hi\n  namespace: web");
    sandbox.ok(RENDER);
    assert_eq!(
        names(&sandbox),
        ".krm-expand-index _cluster/mine.yaml web/deployment.apps_hi.yaml web/service_hi.yaml\n"
    );
    assert!(sandbox.run(RENDER).stderr.contains("0 written, 0 removed"));
}

#[test]
fn a_failure_changes_nothing() {
    let sandbox = rendered();
    sandbox.write("out/_cluster/service_other.yaml", "mine");
    let before = sandbox.snapshot("out");
    sandbox.edit("hello.yaml", "name: hello", "name: other").fails(RENDER, "service_other.yaml is in the way");
    sandbox.edit("hello.yaml", "image:", "imag:").fails(RENDER, "did you mean `image`?");
    assert_eq!(sandbox.snapshot("out"), before);
    sandbox.fails("krm-expand render . -o fresh", "unknown field");
    assert!(!sandbox.path("fresh").exists());
}

#[test]
fn no_name_link_or_index_reaches_outside() {
    let sandbox = rendered();
    let object = |name: &str, namespace: &str| {
        format!("---\n{{apiVersion: v1, kind: ../K, metadata: {{name: '{name}', namespace: '{namespace}'}}}}\n")
    };
    let odd = [("../../a", ".."), ("/etc/a", "/tmp"), ("A", ".git"), ("a", ".git"), (&"n".repeat(300), "é")];
    sandbox.write("odd.yaml", odd.map(|(name, namespace)| object(name, namespace)).concat()).ok(RENDER);
    assert_eq!(sandbox.ok("find out -mindepth 2 -maxdepth 2 -name '*.yaml' -not -path '*/.*' | wc -l"), "7\n");

    sandbox.ok("mkdir .elsewhere && rm -r out/_cluster && ln -s ../.elsewhere out/_cluster");
    sandbox.fails(RENDER, "_cluster is a symbolic link");
    sandbox.ok("rm out/_cluster && echo ../hello.yaml >> out/.krm-expand-index");
    sandbox.fails(RENDER, "lists `../hello.yaml`");
    assert!(sandbox.path("hello.yaml").exists());
}

#[test]
fn a_tree_of_format_1_still_opens() {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    sandbox.ok("cp -r $REPO/tests/fixtures/tree-1 out");
    assert!(sandbox.run(RENDER).stderr.contains("2 objects, 0 written, 1 removed"));
    sandbox.edit("out/.krm-expand-index", "format 1", "format 2").fails(RENDER, "newer format");
}

#[test]
fn a_hydrated_tree_of_format_1_still_opens() {
    let sandbox = Sandbox::from("tests/fixtures/hydrated-tree-1");
    sandbox.ok("mv tree .out");
    let hydrate = "krm-expand hydrate --root source --cluster clusters/prod -o .out";
    assert!(sandbox.run(hydrate).stderr.contains("4 files, 0 written, 0 removed"));

    // The index tells our files from a stranger's, and the guards of a publish can read the tree from a branch.
    sandbox.write(".out/mine.txt", "mine").ok(
        "git init -q -b prod .out && cd .out && git add . &&
         git -c user.name=test -c user.email=test@example.com commit -qm first && git clone -q --bare . ../.remote.git &&
         rm -rf .git ../source/clusters/prod/hello.yaml",
    );
    let publish = "krm-expand publish git --repo .remote.git --branch prod --root source --cluster clusters/prod";
    assert!(sandbox.ok(&format!("{publish} --dry-run 2>&1")).contains("ConfigMap web/hello DELETED"));
    assert!(sandbox.run(hydrate).stderr.contains("3 files, 0 written, 1 removed"));
    assert!(sandbox.path(".out/mine.txt").exists());
    sandbox.edit(".out/.krm-expand-index", "format 1", "format 2").fails(hydrate, "newer format");
}

#[test]
fn a_publish_keeps_the_modes_of_other_files_and_refuses_a_path_that_git_would_skip() {
    let sandbox = Sandbox::new();
    sandbox.write("in.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}\n").ok(
        "git init -q -b main work && cd work && echo true > tool && chmod +x tool && ln -s tool link && git add . &&
         git -c user.name=test -c user.email=test@example.com commit -qm first && git clone -q --bare . ../remote.git",
    );
    let publish = "krm-expand publish git --repo remote.git --branch main in.yaml --path";
    sandbox.ok(&format!("{publish} out"));
    assert_eq!(sandbox.ok("git -C remote.git ls-tree main link tool"), sandbox.ok("git -C work ls-tree main"));
    let published = sandbox.ok("git -C remote.git rev-parse main");
    sandbox.fails(&format!("{publish} git~1"), "git does not allow the path git~1/");
    assert_eq!(sandbox.ok("git -C remote.git rev-parse main"), published);
}
