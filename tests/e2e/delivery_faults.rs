//! Whatever happens to a publish, readers see the old output or the new, whole.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use crate::servers::Server;
use crate::support::Sandbox;

/// Folders `old` and `new` of five ConfigMaps each, and what each looks like as a tree.
fn versions() -> (Sandbox, [String; 2]) {
    let sandbox = Sandbox::new();
    let trees = [("old", 0..5), ("new", 1..6)].map(|(version, numbers)| {
        let objects = numbers.map(|n| format!("---\n{{apiVersion: v1, kind: ConfigMap, metadata: {{name: c{n}, namespace: n{}}}, data: {{v: {version}}}}}\n", n % 2));
        sandbox.write(&format!("{version}/all.yaml"), objects.collect::<String>()).ok(&format!("krm-expand render {version} -o .{version}"));
        sandbox.snapshot(&format!(".{version}"))
    });
    sandbox.ok("git init -q --bare .remote");
    (sandbox, trees)
}

const PUBLISH: &str = "krm-expand publish git --repo .remote --branch out";

fn branch(sandbox: &Sandbox) -> String {
    sandbox.ok(
        "git -C .remote fsck --no-dangling; rm -rf .seen; mkdir .seen; git -C .remote archive out | tar -x -C .seen",
    );
    sandbox.snapshot(".seen")
}

#[test]
fn a_publish_to_git_can_be_killed_after_any_step() {
    let (sandbox, [old, new]) = versions();
    let counting = "#!/bin/sh\nPATH=${PATH#*:} git \"$@\"; code=$?\necho >> \"$COUNT\"; [ $(wc -l < \"$COUNT\") -ge $STEP ] && kill -KILL $PPID\nexit $code";
    sandbox.write("bin/git", counting).ok("chmod +x bin/git; mkdir tmp");
    let mut outcomes = Vec::new();
    for step in 1..1000 {
        sandbox.ok(&format!("{PUBLISH} old"));
        let run = sandbox.run(&format!(
            "rm -f count; TMPDIR=$PWD/tmp COUNT=$PWD/count STEP={step} PATH=$PWD/bin:$PATH {PUBLISH} new"
        ));
        outcomes.push(branch(&sandbox));
        if run.code == 0 {
            break;
        }
    }
    assert!(outcomes.len() > 10 && outcomes.iter().all(|seen| [&old, &new].contains(&seen)));
    assert_eq!((outcomes.first(), outcomes.last()), (Some(&old), Some(&new)));
}

#[test]
fn a_push_that_slips_in_is_kept_and_a_refused_one_changes_nothing() {
    let (sandbox, [old, _]) = versions();
    sandbox.ok(&format!("{PUBLISH} old && git clone -q -b out .remote other && echo mine > other/README && cd other && git add . && git commit -qm mine"));
    sandbox
        .write(".remote/hooks/pre-receive", "#!/bin/sh\necho protected; exit 1")
        .ok("chmod +x .remote/hooks/pre-receive");
    sandbox.fails(&format!("{PUBLISH} new"), "protected");
    assert_eq!(branch(&sandbox), old);
    let racing = "#!/bin/sh\nPATH=${PATH#*:}\n[ $1 = push ] && env -u GIT_DIR git -C \"$OTHER\" push -q 2>/dev/null\nexec git \"$@\"";
    sandbox.write("bin/git", racing).ok(&format!(
        "chmod +x bin/git; rm .remote/hooks/pre-receive; OTHER=$PWD/other PATH=$PWD/bin:$PATH {PUBLISH} new"
    ));
    assert!(branch(&sandbox).contains("mine") && branch(&sandbox).contains("v: new"));
    assert_eq!(sandbox.ok("git -C .remote rev-list --count out"), "3\n");
}

#[test]
fn a_refusal_in_any_words_is_tried_again_if_the_branch_has_moved() {
    let (sandbox, _) = versions();
    sandbox.ok(&format!("{PUBLISH} old && git clone -q -b out .remote other && cd other && echo mine > README && git add . && git commit -qm mine && git push -q origin out:waiting"));
    let busy = "#!/bin/sh\nrm $0\nenv -u GIT_QUARANTINE_PATH git update-ref refs/heads/out waiting\necho busy; exit 1";
    sandbox.write(".remote/hooks/pre-receive", busy).ok("chmod +x .remote/hooks/pre-receive");
    sandbox.ok(&format!("{PUBLISH} new"));
    assert!(branch(&sandbox).contains("mine") && branch(&sandbox).contains("v: new"));
}

#[test]
fn publishers_at_once_all_land_whole() {
    let (sandbox, trees) = versions();
    let registry = Server::registry(&sandbox, "", "");
    let oci = format!("krm-expand publish oci --plain-http oci://{}/out", registry.host());
    for _ in 0..3 {
        sandbox.ok(&format!("{PUBLISH} old & a=$!; {PUBLISH} new && wait $a"));
        assert!(trees.contains(&branch(&sandbox)));
        // The registry's own file store may fail one of two writers.
        sandbox.ok(&format!("{oci} old & a=$!; {oci} new; b=$?; wait $a || exit $b"));
        assert!(trees.contains(&artifact(&sandbox, &registry)));
    }
    sandbox.ok(&format!("for n in 1 2 3 4; do {PUBLISH} --path p$n new & done; wait"));
    assert_eq!(sandbox.ok("git -C .remote ls-tree -d --name-only out | grep -c ^p"), "4\n");
}

fn artifact(sandbox: &Sandbox, registry: &Server) -> String {
    sandbox.ok(&format!(
        "rm -rf .seen; mkdir .seen; flux pull artifact --insecure-registry oci://{}/out:latest --output .seen",
        registry.host()
    ));
    sandbox.snapshot(".seen")
}

/// Forwards to `port` until `allowance` writes of the client's have passed, then answers 500 or
/// hangs up: to the registry, the same as a client that was killed.
fn failing_proxy(port: u16, allowance: Arc<AtomicUsize>) -> u16 {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let own = listener.local_addr().unwrap().port();
    let serve = move |mut client: TcpStream, allowance: Arc<AtomicUsize>| {
        let mut server = TcpStream::connect(("127.0.0.1", port)).unwrap();
        let (mut from, mut to, mut buffer) = (server.try_clone().unwrap(), client.try_clone().unwrap(), [0; 1 << 16]);
        std::thread::spawn(move || std::io::copy(&mut from, &mut to));
        while let Ok(size @ 1..) = client.read(&mut buffer) {
            if allowance.fetch_update(Ordering::SeqCst, Ordering::SeqCst, |left| left.checked_sub(1)).is_err() {
                _ = if size % 2 == 0 {
                    client.write_all(b"HTTP/1.1 500 Broken\r\ncontent-length: 0\r\n\r\n")
                } else {
                    server.write_all(&buffer[..size / 2])
                };
                break;
            }
            server.write_all(&buffer[..size]).unwrap();
        }
        _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
    };
    std::thread::spawn(move || {
        for client in listener.incoming().flatten() {
            let allowance = allowance.clone();
            std::thread::spawn(move || serve(client, allowance));
        }
    });
    own
}

#[test]
fn a_publish_to_a_registry_can_be_cut_at_any_request() {
    let (sandbox, [old, new]) = versions();
    let (registry, allowance) = (Server::registry(&sandbox, "", ""), Arc::new(AtomicUsize::new(0)));
    let publish =
        |port: u16, version: &str| format!("krm-expand publish oci --plain-http oci://127.0.0.1:{port}/out {version}");
    let proxy = failing_proxy(registry.port, allowance.clone());
    sandbox.ok(&publish(registry.port, "old"));
    let read_only = Server::registry(&sandbox, "", ", maintenance: {readonly: {enabled: true}}");
    sandbox.fails(&publish(read_only.port, "new"), "405");
    for step in 0..1000 {
        allowance.store(step, Ordering::SeqCst);
        let run = sandbox.run(&publish(proxy, "new"));
        assert_eq!(&artifact(&sandbox, &registry), if run.code == 0 { &new } else { &old }, "{}", run.stderr);
        if run.code == 0 {
            return assert!(step > 6);
        }
    }
    panic!("the publish never got through");
}
