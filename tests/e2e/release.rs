//! A release as the workflow packs it, installed from a server on loopback by the setup Action's own step.

use crate::servers::Server;
use crate::support::{Sandbox, objects, repository};

const VERSION: &str = env!("CARGO_PKG_VERSION");
const PLATFORMS: &str = "darwin_arm64 linux_amd64 linux_arm64";

/// The programs are scripts that print their platform, so that a test can tell which one it got. The copy of the Action
/// in `setup` has the checksums of those scripts in place of kustomize's.
fn serve_release(sandbox: &Sandbox) -> Server {
    sandbox.ok(&format!(
        r#"set -e
        cp -r $REPO/actions/setup .
        kustomize=site/kustomize/v$(sed -n 's/^kustomize_version=//p' setup/install.sh)
        mkdir -p $kustomize
        for platform in {PLATFORMS}; do
          mkdir -p built/$platform
          echo "echo krm-expand $platform" >built/$platform/krm-expand
          echo "echo kustomize $platform" >kustomize
          archive=$kustomize/kustomize_$(basename $kustomize)_$platform.tar.gz
          tar -czf $archive kustomize
          sed -i -E "s/($platform\) echo )[0-9a-f]{{64}}/\1$(sha256sum <$archive | cut -c-64)/" setup/install.sh
        done
        echo '{{}}' >built/sbom.spdx.json
        $REPO/scripts/pack-release.sh {VERSION} built site/v{VERSION}"#
    ));
    Server::start(sandbox, "exec python3 -m http.server --bind 127.0.0.1 --directory site $PORT")
}

fn settings(server: &Server) -> String {
    let site = format!("http://{}", server.host());
    format!("export KRM_EXPAND_RELEASES={site} KUSTOMIZE_RELEASES={site} TARGET_PLATFORM=linux_amd64")
}

/// Returns the Action's script, with a `gh` that notes its arguments and ends with `gh_status`.
fn action(server: &Server, inputs: &str, gh_status: u8) -> String {
    let action = &objects(&std::fs::read_to_string(repository("actions/setup/action.yml")).unwrap())[0];
    format!(
        "set -e; {}; gh() {{ echo \"$*\" >gh.log; return {gh_status}; }}; export -f gh
         export GITHUB_ACTION_PATH=setup GITHUB_PATH=path RUNNER_TEMP=temp REPOSITORY=acme/krm-expand {inputs}\n{}",
        settings(server),
        action["runs"]["steps"][0]["run"].as_str().unwrap()
    )
}

#[test]
fn a_release_has_the_usual_names_and_the_same_bytes_each_time() {
    let sandbox = Sandbox::new();
    let _server = serve_release(&sandbox);
    let name = format!("krm-expand_{VERSION}");
    let mut expected = format!("install.sh: OK\n{name}.spdx.json: OK\n");
    for platform in PLATFORMS.split(' ') {
        expected += &format!("{name}_{platform}.tar.gz: OK\n");
    }
    assert_eq!(sandbox.ok(&format!("cd site/v{VERSION} && sha256sum --check {name}_checksums.txt")), expected);
    let listing = format!("tar -tvzf site/v{VERSION}/{name}_linux_arm64.tar.gz | awk '{{ print $1, $NF }}'");
    assert_eq!(sandbox.ok(&listing), "-rwxr-xr-x krm-expand\n-rw-r--r-- LICENSE\n");

    let pack = format!("$REPO/scripts/pack-release.sh {VERSION} built again");
    sandbox.ok(&format!("{pack} && diff -r again site/v{VERSION}"));
    sandbox.fails(&pack, "again exists");
}

#[test]
fn the_action_installs_both_programs_and_puts_them_on_the_path() {
    let sandbox = Sandbox::new();
    let server = serve_release(&sandbox);
    sandbox.ok(&action(&server, "", 0));
    let installed = sandbox.ok("PATH=$(cat path):$PATH; krm-expand; kustomize");
    assert_eq!(installed, "krm-expand linux_amd64\nkustomize linux_amd64\n");
    assert!(sandbox.read("gh.log").ends_with("_linux_amd64.tar.gz --repo acme/krm-expand\n"));

    let inputs = format!("KRM_EXPAND_VERSION=v{VERSION} BINDIR='my bin' KUSTOMIZE=false ATTESTATION=false");
    sandbox.ok(&action(&server, &inputs, 1));
    assert_eq!(sandbox.ok("ls 'my bin'"), "krm-expand\n");
}

/// The Dockerfile calls the script so.
#[test]
fn kustomize_is_installed_for_the_platform_that_is_asked_for() {
    let sandbox = Sandbox::new();
    let server = serve_release(&sandbox);
    let install = format!("{}; TARGET_PLATFORM=linux_arm64 setup/install.sh app kustomize", settings(&server));
    assert_eq!(sandbox.ok(&format!("{install} && app/kustomize")), "kustomize linux_arm64\n");
}

#[test]
fn nothing_is_installed_unless_every_check_passes() {
    let sandbox = Sandbox::new();
    let server = serve_release(&sandbox);
    sandbox.fails(&action(&server, "", 1), "cannot verify that acme/krm-expand has built");
    for (inputs, error) in [
        ("KRM_EXPAND_VERSION=99.0.0", "cannot download krm-expand_99.0.0_checksums.txt"),
        ("KRM_EXPAND_VERSION=latest", "'latest' is not a version"),
        ("TARGET_PLATFORM=linux_s390x", "the release has no krm-expand_"),
        // The real script has the checksums of the real kustomize.
        ("GITHUB_ACTION_PATH=$REPO/actions/setup", "but should have"),
    ] {
        sandbox.fails(&action(&server, inputs, 0), error);
    }
    sandbox.ok(&format!("cd site/v{VERSION} && cp *_linux_arm64.tar.gz *_linux_amd64.tar.gz"));
    sandbox.fails(&action(&server, "", 0), "but should have");
    assert!(!sandbox.path("temp").exists() && !sandbox.path("path").exists());
}
