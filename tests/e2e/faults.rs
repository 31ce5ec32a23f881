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
