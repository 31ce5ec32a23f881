//! Real cosign signs and verifies against a real registry. Sigstore's public services are never used.

use crate::servers::{Server, free_port, make_certificates};
use crate::support::Sandbox;

struct Rig {
    sandbox: Sandbox,
    registry: Server,
}

impl Rig {
    /// Makes a package `kinds`, a file `in.yaml`, and the key pairs `ours` and `theirs`.
    fn start(registry: impl FnOnce(&Sandbox) -> Server) -> Rig {
        let sandbox = Sandbox::new();
        // The proxy is a closed port, so whatever tried to leave this machine would fail.
        sandbox
            .write("settings", format!("export COSIGN_PASSWORD=secret HTTPS_PROXY=http://127.0.0.1:{}\n", free_port()));
        sandbox.write("in.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}");
        let rig = Rig { registry: registry(&sandbox), sandbox };
        rig.ok("krm-expand init kinds");
        rig.ok("for name in ours theirs; do cosign generate-key-pair --output-key-prefix $name; done");
        rig
    }

    fn plain() -> Rig {
        Rig::start(|sandbox| Server::registry(sandbox, "", ""))
    }

    /// In a script, `$HOST` is the registry and `$KINDS` is the package's address.
    fn script(&self, script: &str) -> String {
        format!(". ./settings; HOST={}; KINDS=\"--plain-http oci://$HOST/kinds\"; {script}", self.registry.host())
    }

    #[track_caller]
    fn ok(&self, script: &str) -> String {
        self.sandbox.ok(&self.script(script))
    }

    #[track_caller]
    fn fails(&self, script: &str, expected: &str) -> String {
        self.sandbox.fails(&self.script(script), expected)
    }

    fn push(&self, version: &str, flags: &str) -> String {
        self.ok(&format!("sed -i 's/version: .*/version: {version}/' kinds/package.yaml"));
        self.ok(&format!("krm-expand package push kinds $KINDS {flags}"))
    }

    /// Puts a script in front of cosign, in the folder `bin`. In it, `$REAL` is cosign.
    fn wrap_cosign(&self, script: &str) {
        let real = self.ok("command -v cosign");
        self.sandbox.write("bin/cosign", format!("#!/bin/bash\nREAL={real}{script}\n")).ok("chmod +x bin/cosign");
    }
}

const PUBLISH: &str = "krm-expand publish oci --plain-http oci://$HOST/out:prod in.yaml";
const VERIFY: &str = "cosign verify --insecure-ignore-tlog --allow-http-registry $HOST/out:prod --key";

#[test]
fn the_lock_remembers_the_key_and_every_later_fetch_verifies() {
    let rig = Rig::plain();
    rig.push("1.0.0", "--sign --key ours.key");
    rig.fails(
        "krm-expand package pull $KINDS copy --verify-key theirs.pub",
        "cannot verify that kinds 1.0.0 is signed",
    );
    assert!(!rig.sandbox.path("copy").exists());
    rig.ok("krm-expand package pull $KINDS copy --verify-key ours.pub && rm ours.pub");
    let before = rig.sandbox.snapshot("copy");
    assert!(before.contains("format: 2") && before.contains("BEGIN PUBLIC KEY"), "{before}");

    for (version, flags) in [("1.1.0", ""), ("1.2.0", "--sign --key theirs.key")] {
        rig.push(version, flags);
        for command in ["update", "update --force", "pull $KINDS copy", "pull $KINDS copy --force"] {
            rig.fails(
                &format!("krm-expand package {command}"),
                &format!("cannot verify that kinds {version} is signed"),
            );
        }
    }
    rig.ok("krm-expand package build kinds -o kinds.tar.gz");
    rig.fails("krm-expand package pull kinds.tar.gz copy", "an archive carries no signature");
    rig.ok("krm-expand package update --locked");
    assert_eq!(rig.sandbox.snapshot("copy"), before);

    // A version that is there already can be signed later.
    rig.push("1.1.0", "--sign --key ours.key");
    assert_eq!(
        rig.ok("krm-expand package update --version '<1.2' 2>&1"),
        "copy: kinds 1.0.0 -> 1.1.0, signature verified\n"
    );
    rig.ok("krm-expand package update --version ^1 --verify-key theirs.pub");
    rig.push("1.3.0", "--sign --key ours.key");
    rig.fails("krm-expand package update", "cannot verify that kinds 1.3.0 is signed");
}

#[test]
fn a_tag_moves_only_to_a_digest_that_is_signed_already() {
    let rig = Rig::plain();
    let first = rig.ok(&format!("{PUBLISH} --sign --key ours.key"));
    assert!(rig.ok(&format!("{VERIFY} ours.pub")).contains(first.trim()));
    assert_ne!(rig.sandbox.run(&rig.script(&format!("{VERIFY} theirs.pub"))).code, 0);

    rig.sandbox.edit("in.yaml", "one", "two");
    rig.fails(&format!("COSIGN_PASSWORD=wrong {PUBLISH} --sign --key ours.key"), "out:prod stays as it was");
    let writes = || rig.registry.log(&rig.sandbox).matches("\"POST ").count();
    let before = writes();
    rig.fails(&format!("{PUBLISH} --sign --key absent.key"), "cannot read the key absent.key");
    let error = rig.fails(&format!("{PUBLISH} --sign --key=\"$(cat ours.key)\""), "and not its text");
    assert!(!error.contains("PRIVATE"), "{error}");
    let without_cosign = "mkdir few && ln -s $(which git krm-expand) few && PATH=$PWD/few";
    rig.fails(&format!("{without_cosign} {PUBLISH} --sign --key ours.key"), "cosign is not on PATH");
    rig.ok(&format!("{PUBLISH} --sign --key ours.key --dry-run"));
    assert_eq!(writes(), before);
    assert!(rig.ok(&format!("{VERIFY} ours.pub")).contains(first.trim()));

    // The tags that hold signatures are not taken for earlier publishes.
    rig.ok(&format!("{} --sign --key ours.key", PUBLISH.replace(":prod", ":next")));
    let second = rig.ok(&format!("KEY=$(cat ours.key) {PUBLISH} --sign --key env://KEY"));
    assert!(second != first && rig.ok(&format!("{VERIFY} ours.pub")).contains(second.trim()));
}

#[test]
fn a_version_that_someone_pushes_during_the_signing_is_not_overwritten() {
    let rig = Rig::plain();
    rig.ok("cp -r kinds rival && echo '  description: another' >> rival/package.yaml");
    let rival = format!("krm-expand package push rival --plain-http oci://{}/kinds >rival.digest", rig.registry.host());
    rig.wrap_cosign(&format!("if [[ $1 == sign ]]; then {rival}; fi; exec $REAL \"$@\""));
    rig.fails(
        "PATH=$PWD/bin:$PATH krm-expand package push kinds $KINDS --sign --key ours.key",
        "someone else has pushed",
    );
    rig.ok("krm-expand package pull $KINDS copy && grep -f rival.digest copy/krm-expand.lock");
}

#[test]
fn cosign_gets_the_same_certificates_and_credentials_and_may_write_its_old_format() {
    let rig = Rig::start(|sandbox| {
        make_certificates(sandbox);
        // The password is `secret`.
        sandbox.write(".users", "robot:$2b$04$jo4eC/2VcyC1vzn6RwL1zeIpijDyH97le6sZneejQSJxC58QZVYHq\n");
        let http = ", tls: {certificate: .cert.pem, key: .key.pem}}, auth: {htpasswd: {realm: test, path: .users}";
        Server::registry(sandbox, http, "")
    });
    let host = rig.registry.host();
    rig.sandbox.write(&format!("../home/.docker/certs.d/{host}/ca.crt"), rig.sandbox.read(".ca.pem"));
    rig.sandbox
        .write("../home/.docker/config.json", format!(r#"{{"auths": {{"{host}": {{"auth": "cm9ib3Q6c2VjcmV0"}}}}}}"#));
    rig.ok("COSIGN_NEW_BUNDLE_FORMAT=false krm-expand package push kinds oci://$HOST/kinds --sign --key ours.key");
    rig.ok("ls -d .registry/docker/registry/v2/repositories/kinds/_manifests/tags/*.sig");
    rig.ok("krm-expand package pull oci://$HOST/kinds copy --verify-key ours.pub");
}

/// A certificate from a CA of our own stands in for one from Sigstore. Real cosign compares the identity in it.
#[test]
fn the_lock_remembers_an_identity_and_its_issuer() {
    let rig = Rig::plain();
    make_certificates(&rig.sandbox);
    rig.ok("openssl req -x509 -days 1 -key .key.pem -subj /CN=job -CA .ca.pem -CAkey .ca.key -out job.pem \
        -addext basicConstraints=CA:FALSE -addext keyUsage=digitalSignature -addext extendedKeyUsage=codeSigning \
        -addext subjectAltName=URI:https://ci.test/kinds@v1 \
        -addext 1.3.6.1.4.1.57264.1.1=DER:$(printf https://issuer.test | od -An -tx1 | tr -d ' \\n') \
        && cosign import-key-pair --key .key.pem --output-key-prefix job");
    rig.wrap_cosign(
        r#"case $1 in
        sign) [[ $* == "sign --yes --allow-http-registry -- "* ]] && exec $REAL sign --key job.key --certificate job.pem \
            --use-signing-config=false --tlog-upload=false --new-bundle-format=false "${@:2}" ;;
        verify) SIGSTORE_ROOT_FILE=.ca.pem exec $REAL verify --insecure-ignore-tlog --insecure-ignore-sct "${@:2}" ;;
        *) exec $REAL "$@" ;;
        esac"#,
    );
    rig.ok("echo 'PATH=$PWD/bin:$PATH' >> settings");
    rig.push("1.0.0", "--sign");
    let pull = |identity: &str, issuer: &str| {
        format!("krm-expand package pull $KINDS copy --verify-identity {identity} --verify-issuer {issuer}")
    };
    rig.fails(&pull("https://ci.test/kinds", "https://issuer.test"), "none of the expected identities matched");
    rig.fails(&pull("https://ci.test/kinds@v1", "https://other.test"), "none of the expected identities matched");
    rig.ok(&pull("https://ci.test/kinds@v1", "https://issuer.test"));
    rig.ok(&pull("^https://ci.test/kinds@", "https://issuer.test"));
    rig.push("1.1.0", "");
    rig.fails("krm-expand package update", "is signed by ^https://ci.test/kinds@ of https://issuer.test");
    rig.push("1.1.0", "--sign");
    assert_eq!(rig.ok("krm-expand package update 2>&1"), "copy: kinds 1.0.0 -> 1.1.0, signature verified\n");
}
