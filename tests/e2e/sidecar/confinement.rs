//! A source that is damaged, too large, or that reaches past its bounds, fails alone.

use super::{Flux, ready};
use crate::servers::free_port;

const CONFIG: &str = "repo/clusters/dev/expand.yaml";
const CANARY: &str = "repo/projects/search/project-resources";
const PRIVATE: &str = "only-for-the-sidecar";

impl Flux {
    /// Runs `change` on a fresh copy of the repository, pushes that, and checks how it fails.
    #[track_caller]
    fn assert_refused(&self, revision: &str, change: &str, reason: &str, expected: &str) {
        self.sandbox.ok(&format!("rm -r repo && cp -r $REPO/kustomization-examples/platform repo && {change}"));
        let status = self.push(revision);
        assert!(ready(&status).0 == reason && ready(&status).1.contains(expected), "{:?}", ready(&status));
        assert!(!status.to_string().contains(PRIVATE), "{status}");
    }
}

#[test]
#[ignore = "needs upstream data: crds"]
fn a_bad_archive_is_refused_and_harms_no_artifact() {
    let flux = Flux::new("sidecar-archives");
    let _sidecar = flux.sidecar(free_port(), "--max-source-mib 2");
    let good = flux.push("good");
    flux.add_artifact("second", "other");
    for (revision, archive, expected) in [
        ("text", "echo text", "cannot unpack the source"),
        ("cut", "head -c -9 served/good", "the archive is damaged"),
        ("large", "head -c 3000000 /dev/urandom", "larger than 2 MiB"),
        ("bomb", "truncate -s 50M zeroes && tar -cz zeroes", "holds more than 2 MiB"),
        ("many", "mkdir many && touch many/{1..1000} && tar -cz many", "more than 2 MiB on a disk"),
        ("link", "ln -s .. link && tar -cz link", "`link`, which is not a plain file"),
        ("above", "touch file && tar -Pcz --transform s,^,../, file", "could lead out of its folder"),
        ("twice", "tar -cz --hard-dereference file file", "cannot make file"),
    ] {
        flux.sandbox.ok(&format!("({archive}) > served/{revision}"));
        flux.announce("other", revision);
        let status = flux.outcome("second", revision);
        assert!(ready(&status).0 == "SourceRefused" && ready(&status).1.contains(expected), "{revision}: {status}");
    }
    assert_eq!(flux.object("expanded")["status"], good);
    flux.assert_is_hydrated_tree(&good);
}

#[test]
#[ignore = "needs upstream data: crds"]
fn nothing_outside_the_source_is_read_or_run() {
    let flux = Flux::new("sidecar-bounds");
    let _sidecar = flux.sidecar(free_port(), "");
    let good = flux.push("good");
    flux.sandbox.write("private/a.yaml", format!("{PRIVATE}: [")).write("private/a.star", PRIVATE);
    let refused = |revision: &str, change: &str, expected: &str| {
        flux.assert_refused(revision, change, "ExpansionFailed", expected);
    };
    refused("paths", &format!("sed -i \"s|paths: .*|paths: [$PWD/private]|\" {CONFIG}"), "is outside the source");
    refused("above", &format!("sed -i 's|paths: .*|paths: [../../..]|' {CONFIG}"), "is outside the source");
    let from_source = format!("sed -i 's|releases/next|package|' {CONFIG}");
    let load = "sed -i \"1i load('../../../../../../private/a.star', 'a')\" repo/package/project.star";
    refused("load", &format!("{from_source} && {load}"), "is outside the source");
    let binding = "{apiVersion: rbac.authorization.k8s.io/v1, kind: ClusterRoleBinding, metadata: {name: admin}}";
    refused(
        "policy",
        &format!("echo '{binding}' > repo/projects/wiki/project-resources/admin.yaml"),
        "may not bring in",
    );
    let partial = format!("echo '  unknowns: Partial' >> {CONFIG}");
    flux.assert_refused("partial", &partial, "DeletionRefused", "which Flux would prune");

    let add = |line: &str| format!("echo \"{line}\" >> {CANARY}/kustomization.yaml");
    let generator = add("configMapGenerator: [{name: a, files: [$PWD/private/a.yaml]}]");
    refused("generator", &generator, "leaves the repository");
    let remote = format!("bases: [http://{}/base.yaml]", flux.source_server.host());
    refused("remote", &add(&remote), "has a remote base");
    let function = "{apiVersion: a/v1, kind: A, metadata: {name: a, annotations: {config.kubernetes.io/function: 'exec: {path: /bin/true}'}}}";
    let change = format!("echo \"{function}\" > {CANARY}/a.yaml && {}", add("validators: [a.yaml]"));
    refused("function", &change, "is not the stock krm-expand function");

    // kustomize patches this generator's config before it runs it, so only the kernel can know what it reads.
    let patched = |file: &str| {
        let config = "{apiVersion: builtin, kind: ConfigMapGenerator, metadata: {name: a}}";
        let patch = format!("{{target: {{name: a}}, patch: '- {{op: add, path: /files, value: [\\\"a={file}\\\"]}}'}}");
        format!(
            "cd repo/projects && mkdir hidden && echo '{config}' > hidden/a.yaml && \
             echo \"{{resources: [a.yaml], patches: [{patch}]}}\" > hidden/kustomization.yaml && \
             echo 'generators: [hidden]' >> kustomization.yaml"
        )
    };
    refused("kernel-file", &patched("$OLDPWD/private/a.yaml"), "permission denied");
    refused(
        "kernel-socket",
        &patched(&format!("http://{}/base.yaml", flux.source_server.host())),
        "socket: permission denied",
    );

    assert!(!flux.source_server.log(&flux.sandbox).contains("base.yaml"));
    assert_eq!(flux.object("expanded")["status"]["artifact"], good["artifact"]);
}

#[test]
#[ignore = "needs upstream data: crds"]
fn time_and_memory_are_limited_whatever_the_config_allows() {
    let flux = Flux::new("sidecar-limits");
    let with_statement = |statement: &str| {
        let limits = "  limits: {starlarkSeconds: 3600, starlarkSteps: 100000000000, starlarkMib: 65536}";
        format!(
            "sed -i 's|releases/next|package|' {CONFIG} && echo '{limits}' >> {CONFIG} && \
             sed -i '/^def expand/a \\    {statement}' repo/package/project.star"
        )
    };
    let sidecar = flux.sidecar(free_port(), "--timeout 2");
    let endless = with_statement("[[0 for _ in range(99999) if False] and 0 for _ in range(99999)]");
    flux.assert_refused("endless", &endless, "LimitExceeded", "over 2 seconds");
    drop(sidecar);

    let _sidecar = flux.sidecar(free_port(), "--max-memory-mib 200");
    flux.sandbox.ok("rm -r repo && cp -r $REPO/kustomization-examples/platform repo");
    flux.assert_is_hydrated_tree(&flux.push("good"));
    let greedy = with_statement("[str(n) * 1000000 for n in range(1000)]");
    flux.assert_refused("greedy", &greedy, "LimitExceeded", "it may use 200 MiB");
}

#[test]
#[ignore = "needs upstream data: crds"]
fn kustomize_does_not_run_on_a_kernel_that_cannot_confine_it() {
    let flux = Flux::new("sidecar-old-kernel");
    let call = "landlock_create_ruleset";
    let old_kernel = format!("strace -f -qq -o /dev/null --seccomp-bpf -e trace={call} -e inject={call}:error=ENOSYS");
    let sidecar = flux.sidecar_under(&old_kernel, free_port(), "");
    flux.assert_refused("first", "true", "ExpansionFailed", "which this node cannot confine");
    drop(sidecar);
    let _sidecar = flux.sidecar_under(&old_kernel, free_port(), "--allow-unconfined-kustomize");
    flux.assert_is_hydrated_tree(&flux.status_with("expanded", "hydrated"));
}
