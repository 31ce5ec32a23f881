//! A full disk, a closed pipe and a kill.

use crate::support::Sandbox;

/// 300 parents whose image is `version`, of which the first is numbered `first`.
fn declare(sandbox: &Sandbox, version: &str, first: usize) {
    let parent = |number| {
        format!(
            "---\n{{apiVersion: example.com/v1, kind: WebApp, metadata: {{name: app-{number}}}, spec: {{image: {version}}}}}\n"
        )
    };
    sandbox.write("hello.yaml", (first..first + 300).map(parent).collect::<String>());
}

fn sandbox() -> Sandbox {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    declare(&sandbox, "old", 0);
    sandbox.ok("krm-expand render . -o .old");
    declare(&sandbox, "new", 100);
    sandbox.ok("krm-expand render . -o .new");
    sandbox
}

#[test]
fn a_full_disk_leaves_the_old_tree() {
    // The old tree takes 600 pages, so the disk fills while the new files are staged.
    let script = "mount -t tmpfs -o size=3m none .disk && cp -r .old .disk/out && ! krm-expand render . -o .disk/out && diff -r .old .disk/out";
    let run = sandbox().run(&format!("mkdir .disk && unshare --mount bash -c '{script}'"));
    assert!(run.code == 0 && run.stderr.contains("No space left on device"), "{}{}", run.stdout, run.stderr);
}

#[test]
fn output_that_cannot_be_written_is_a_failure() {
    let sandbox = sandbox();
    sandbox.fails("krm-expand render . > /dev/full", "cannot write the output: No space left");
    sandbox.fails("krm-expand render . | head -c 1 > /dev/null", "cannot write the output: Broken pipe");
    sandbox.fails("echo '{kind: ResourceList, items: []}' | krm-expand > /dev/full", "cannot write the output");
    sandbox.ok("cp -r .old .out; krm-expand render . -o .out 2>/dev/full >&-; diff -r .new .out");
}

#[test]
fn after_a_kill_at_any_step_each_file_is_whole_and_the_next_render_finishes() {
    let sandbox = sandbox();
    for (calls, when) in [
        ("write", 1),
        ("write", 200),
        ("/^rename", 1),
        ("/^rename", 2),
        ("/^rename", 250),
        ("/^unlink", 50),
        ("/^rename", 402),
    ] {
        let kill = format!("strace -f -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={when}");
        assert_ne!(
            sandbox.run(&format!("rm -rf .out; cp -r .old .out; {kill} krm-expand render . -o .out")).code,
            0,
            "{calls} {when}"
        );
        let sums = |folder: &str| sandbox.ok(&format!("cd {folder} && md5sum */*.yaml"));
        let (old, new, now) = (sums(".old"), sums(".new"), sums(".out"));
        assert!(now.lines().all(|line| old.contains(line) || new.contains(line)), "{calls} {when}");
        assert!((100..300).all(|number| now.contains(&format!("deployment.apps_app-{number}.yaml"))));
        sandbox.ok("krm-expand render . -o .out && diff -r .new .out");
    }
}

const HYDRATE: &str = "krm-expand hydrate --cluster cluster -o";

/// Replaces the cluster's parents by 100 whose image is `version`, each in a file of its own.
fn declare_in_cluster(sandbox: &Sandbox, version: &str, first: usize) {
    sandbox.ok("rm -rf cluster/apps");
    for number in first..first + 100 {
        let metadata = format!("{{name: app-{number}, namespace: web}}");
        let parent =
            format!("{{apiVersion: example.com/v1, kind: WebApp, metadata: {metadata}, spec: {{image: {version}}}}}");
        sandbox.write(&format!("cluster/apps/{number}.yaml"), parent);
    }
}

/// Makes a Flux repository, with its tree before a change in `.old` and after it in `.new`.
fn flux_repository() -> Sandbox {
    let sandbox = Sandbox::from("kustomization-examples/quickstart/resources");
    let metadata = "{name: cluster, annotations: {config.kubernetes.io/local-config: 'true'}}";
    let config = format!(
        "{{apiVersion: krm-expand.dev/v1alpha1, kind: ExpandConfig, metadata: {metadata}, spec: {{paths: [../definition.yaml]}}}}"
    );
    sandbox.write("cluster/expand.yaml", config).ok("rm hello.yaml");
    declare_in_cluster(&sandbox, "old", 0);
    sandbox.ok(&format!("{HYDRATE} .old"));
    declare_in_cluster(&sandbox, "new", 30);
    sandbox.ok(&format!("{HYDRATE} .new"));
    sandbox
}

#[test]
fn a_full_disk_leaves_the_old_hydrated_tree_or_none() {
    let update = format!("cp -r .old .disk/out && ! {HYDRATE} .disk/out && diff -r .old .disk/out");
    let create = format!("! {HYDRATE} .disk/other && test $(ls -A .disk) = out");
    let script = format!("mount -t tmpfs -o size=600k none .disk && {update} && {create}");
    let run = flux_repository().run(&format!("mkdir .disk && unshare --mount bash -c '{script}'"));
    assert!(run.code == 0 && run.stderr.matches("No space left").count() == 2, "{}{}", run.stdout, run.stderr);
}

#[test]
fn a_kill_during_hydrate_loses_nothing() {
    let sandbox = flux_repository();
    let killed_at =
        |calls, when| format!("strace -f -o /dev/null -e trace={calls} -e inject={calls}:signal=KILL:when={when}");
    let sums = |folder: &str| sandbox.ok(&format!("cd {folder} && md5sum cluster/apps/*"));
    let (old, new) = (sums(".old"), sums(".new"));
    for (calls, when) in [("write", 1), ("write", 60), ("/^rename", 1), ("/^rename", 50), ("/^unlink", 10)] {
        let run = sandbox.run(&format!("rm -rf .out; cp -r .old .out; {} {HYDRATE} .out", killed_at(calls, when)));
        assert_ne!(run.code, 0, "{calls} {when}");
        let now = sums(".out");
        assert!(now.lines().all(|line| old.contains(line) || new.contains(line)), "{calls} {when}");
        assert!((30..100).all(|number| now.contains(&format!("/{number}.yaml"))), "{calls} {when}");
        sandbox.ok(&format!("{HYDRATE} .out && diff -r .new .out"));
    }
    // A new tree appears whole or not at all.
    for (calls, when) in [("write", 60), ("/^rename", 1)] {
        assert_ne!(sandbox.run(&format!("rm -rf .out; {} {HYDRATE} .out", killed_at(calls, when))).code, 0);
        assert!(!sandbox.path(".out").exists());
        sandbox.ok(&format!("{HYDRATE} .out && diff -r .new .out"));
    }
}
