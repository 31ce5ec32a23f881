//! Packages and publishing, with real git, a real registry and the real Flux CLI.

use crate::hosts::{self, RENDER};
use crate::platform::{Applied, built_by_flux, container, rendered};
use crate::servers::{Server, make_certificates};
use crate::support::{Sandbox, find, labels};

const OVERLAYS: &str = "kustomization-examples/platform-overlays";

/// Makes the sandbox a git repository whose `origin` is `../remote`.
fn start_repository(sandbox: &Sandbox) {
    sandbox.write(".gitignore", ".registry*\n.server-*\n");
    sandbox.ok("git init -q -b main && git init -q --bare ../remote && git remote add origin $PWD/../remote");
}

fn commit(sandbox: &Sandbox) -> String {
    sandbox.ok("git add --all && git commit -qm change && git rev-parse HEAD")
}

/// Publishes `input` to a branch and to a tag, unpacks both as `../branch` and `../oci`, and returns the digest.
fn publish_both_ways(sandbox: &Sandbox, repository: &str, environment: &str, input: &str) -> String {
    sandbox.ok(&format!("krm-expand publish git --repo origin --branch {environment} {input}"));
    let digest = sandbox.ok(&format!("krm-expand publish oci --plain-http {repository}:{environment} {input}"));
    sandbox.ok(&format!(
        "rm -rf ../oci ../branch; mkdir ../oci ../branch; git -C ../remote archive {environment} | tar -x -C ../branch"
    ));
    sandbox.ok(&format!(
        "flux pull artifact --insecure-registry {repository}@{} --output $(realpath ../oci)",
        digest.trim()
    ));
    assert_eq!(sandbox.snapshot("../oci"), sandbox.snapshot("../branch"));
    digest
}

#[test]
fn from_two_package_versions_to_flux_and_back() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    let registry = Server::registry(&sandbox, "", "");
    let (kinds, hydrated) = (format!("oci://{}/kinds", registry.host()), format!("oci://{}/hydrated", registry.host()));
    let push = format!("krm-expand package push --plain-http package {kinds}");
    start_repository(&sandbox);
    let publish = |cluster: &str| {
        let digest = publish_both_ways(&sandbox, &hydrated, cluster, &format!("--cluster clusters/{cluster}"));
        (digest, built_by_flux(&sandbox, "../oci", cluster))
    };
    let memory = |applied: &Applied, kustomization: &str, deployment: &str| {
        container(applied, kustomization, deployment)["resources"]["limits"]["memory"].clone()
    };

    sandbox.ok("sed -i 's/version: .*/version: 3.0.0/' package/package.yaml");
    let release = sandbox.ok(&push);
    assert_eq!(sandbox.ok(&push), release);
    sandbox
        .edit("package/web-service-v1.yaml", "default=256Mi", "default=768Mi")
        .fails(&push, "fails, so nothing was pushed");
    sandbox.fails(&format!("krm-expand test package --update >&2 && {push}"), "a version is never overwritten");
    sandbox.edit("package/package.yaml", "3.0.0", "3.1.0-rc.1").ok(&push);
    sandbox.ok(&format!("krm-expand package pull --plain-http {kinds} releases/stable --version ^3"));
    sandbox.ok(&format!("krm-expand package pull --plain-http {kinds} releases/next --version ^3.0.0-0"));
    let source = commit(&sandbox);

    let ((_, nonprod), (first_digest, prod)) = (publish("nonprod"), publish("prod"));
    assert_eq!(memory(&nonprod, "project-shop", "storefront"), "768Mi");
    assert_eq!(memory(&prod, "project-shop", "storefront"), "256Mi");
    assert_eq!(memory(&prod, "project-search", "query"), "768Mi", "the canary has the pre-release");
    assert_eq!(prod, rendered(&sandbox, "prod"));
    let (first_tree, message) = (sandbox.snapshot("../branch"), sandbox.ok("git -C ../remote log --format=%B prod"));
    assert!(
        message.contains(&format!("Source-Revision: main@sha1:{source}"))
            && message.contains(&format!("Package: platform 3.0.0 {release}")),
        "{message}"
    );
    assert!(sandbox.ok(&format!("flux list artifacts --insecure-registry {hydrated}")).contains(source.trim()));
    assert_eq!(publish("prod").0, first_digest);
    assert_eq!(sandbox.ok("git -C ../remote rev-list --count prod"), "1\n");

    sandbox
        .edit("package/package.yaml", "-rc.1", "")
        .ok(&format!("{push} && krm-expand package update releases/stable"));
    commit(&sandbox);
    assert_eq!(memory(&publish("prod").1, "project-shop", "storefront"), "768Mi");
    let message = sandbox.ok("git -C ../remote log -1 prod");
    assert!(message.contains("Deployment shop/storefront restarts: limits.memory 256Mi -> 768Mi"), "{message}");

    sandbox.ok("git revert --no-edit HEAD");
    publish("prod");
    assert_eq!(sandbox.snapshot("../branch"), first_tree);

    // The folder is gone with its last file, and Flux could not prune from a path that does not exist.
    sandbox.ok("git rm -q projects/wiki/project-resources/pages.yaml");
    sandbox.fails("krm-expand publish git --repo origin --branch prod --cluster clusters/prod", "does not exist");
    sandbox.write("projects/wiki/project-resources/.gitkeep", "");
    commit(&sandbox);
    let mut without_pages = prod;
    without_pages.get_mut("project-wiki").unwrap().clear();
    assert_eq!(publish("prod").1, without_pages);
}

#[test]
fn flux_builds_the_published_render_of_an_overlay() {
    let sandbox = Sandbox::from(OVERLAYS);
    let registry = Server::registry(&sandbox, "", "");
    start_repository(&sandbox);
    commit(&sandbox);
    sandbox.ok("sed '1,/^---/d' flux/prod-oci.yaml > ../kustomization.yaml");
    let publish = || {
        publish_both_ways(&sandbox, &format!("oci://{}/rendered", registry.host()), "prod", "overlays/prod");
        sandbox
            .ok("flux build kustomization platform --dry-run --path ../oci --kustomization-file ../kustomization.yaml")
    };

    let prod = publish();
    assert_eq!(labels(&prod), labels(&sandbox.ok("krm-expand render overlays/prod")));
    assert_eq!(find(&prod, "Ingress/storefront")["spec"]["ingressClassName"], "prod-1");
    assert_eq!(
        find(&prod, "Deployment/storefront")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"],
        "prod-1"
    );

    sandbox.edit("projects/search/project-resources/kustomization.yaml", "  - query.yaml\n", "");
    let after = labels(&publish());
    assert_eq!(after, labels(&prod).into_iter().filter(|label| !label.ends_with("/query")).collect::<Vec<_>>());
    assert_eq!(after.len() + 4, labels(&prod).len());
}

#[test]
fn a_vendored_package_works_under_kpt_and_is_checked_against_its_lock() {
    let sandbox = Sandbox::new();
    sandbox.ok("cd $REPO/kustomization-examples/platform-overlays && cp -r overlays/prod/vendor overlays/prod/values.yaml projects/shop/project-resources/project.yaml $OLDPWD");
    sandbox.write("Kptfile", hosts::kptfile(""));
    hosts::use_container_for(&sandbox, "Kptfile");
    sandbox.ok(RENDER);
    assert_eq!(labels(&sandbox.read("project.expanded.yaml")), labels(&sandbox.ok("krm-expand render .")));
    assert!(sandbox.read("project.expanded.yaml").contains("acme-prod-shop-logs"));

    let sandbox = Sandbox::from(OVERLAYS);
    sandbox.edit("overlays/prod/vendor/platform/definitions.yaml", "default=2 ", "default=3 ");
    sandbox.fails(
        "krm-expand render overlays/prod",
        "overlays/prod/vendor/platform differs from its lock: definitions.yaml was changed",
    );
}

#[test]
fn tls_is_the_default_and_log_in_follows_dockers_config() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    make_certificates(&sandbox);
    // The password is `secret`.
    sandbox.write(".users", "robot:$2b$04$jo4eC/2VcyC1vzn6RwL1zeIpijDyH97le6sZneejQSJxC58QZVYHq\n");
    let plain = Server::registry(&sandbox, "", "");
    sandbox.fails(&format!("krm-expand package push package oci://{}/kinds", plain.host()), "pass --plain-http");
    let registry = Server::registry(
        &sandbox,
        ", tls: {certificate: .cert.pem, key: .key.pem}}, auth: {htpasswd: {realm: test, path: .users}",
        "",
    );
    let (host, trusting) = (registry.host(), "SSL_CERT_FILE=.ca.pem PATH=$PWD:$PATH krm-expand package");
    sandbox.fails(&format!("krm-expand package push package oci://{host}/kinds"), "UnknownIssuer");
    sandbox.fails(&format!("{trusting} push package oci://{host}/kinds"), "docker login");
    sandbox
        .write("../home/.docker/config.json", format!(r#"{{"auths": {{"{host}": {{"auth": "cm9ib3Q6c2VjcmV0"}}}}}}"#));
    let digest = sandbox.ok(&format!("{trusting} push package oci://{host}/kinds"));
    sandbox.write("../home/.docker/config.json", format!(r#"{{"credHelpers": {{"{host}": "test"}}}}"#));
    sandbox
        .write(
            "docker-credential-test",
            "#!/bin/sh\ncat >/dev/null; echo '{\"Username\": \"robot\", \"Secret\": \"secret\"}'",
        )
        .ok("chmod +x docker-credential-test");
    sandbox.ok(&format!("{trusting} pull oci://{host}/kinds@{}", digest.trim()));
    assert!(sandbox.read("vendor/platform/krm-expand.lock").contains(digest.trim()));
}
