//! Packages and publishing, with real git, a real registry and the real Flux CLI.

use crate::hosts::{self, RENDER};
use crate::servers::{Server, make_certificates};
use crate::support::{Sandbox, find, labels, shared_data};

/// What Flux would apply from `folder`, with the example's patch and variables.
fn flux_build(sandbox: &Sandbox, environment: &str, folder: &str) -> String {
    sandbox.ok(&format!("sed '1,/^---/d' flux/{environment}-oci.yaml > .kustomization.yaml"));
    sandbox.ok(&format!(
        "flux build kustomization platform --dry-run --path {folder} --kustomization-file .kustomization.yaml"
    ))
}

#[test]
fn from_two_package_versions_to_flux_and_back() {
    let sandbox = Sandbox::from("kustomization-examples/platform");
    let registry = Server::registry(&sandbox, "", "");
    let (kinds, rendered) = (format!("oci://{}/kinds", registry.host()), format!("oci://{}/rendered", registry.host()));
    let push = format!("krm-expand package push --plain-http package {kinds}");
    sandbox
        .write(".gitignore", ".*\n")
        .ok("git init -q -b main && git init -q --bare .remote && git remote add origin $PWD/.remote");
    let commit = || sandbox.ok("git add --all && git commit -qm change && git rev-parse HEAD");
    let publish = |environment: &str| {
        sandbox.ok(&format!("krm-expand publish git --repo origin --branch {environment} overlays/{environment}"));
        let digest =
            sandbox.ok(&format!("krm-expand publish oci --plain-http {rendered}:{environment} overlays/{environment}"));
        sandbox.ok(&format!(
            "rm -rf .oci .branch; mkdir .oci .branch; git -C .remote archive {environment} | tar -x -C .branch"
        ));
        sandbox.ok(&format!("flux pull artifact --insecure-registry {rendered}@{} --output .oci", digest.trim()));
        assert_eq!(sandbox.snapshot(".oci"), sandbox.snapshot(".branch"));
        (digest, flux_build(&sandbox, environment, ".oci"))
    };

    sandbox.ok("sed -i 's/version: .*/version: 2.0.0/' package/package.yaml");
    let release = sandbox.ok(&push);
    assert_eq!(sandbox.ok(&push), release);
    sandbox
        .edit("package/web-service.yaml", "default=256Mi", "default=768Mi")
        .fails(&push, "fails, so nothing was pushed");
    sandbox.fails(&format!("krm-expand test package --update >&2 && {push}"), "a version is never overwritten");
    sandbox.edit("package/package.yaml", "2.0.0", "2.1.0-rc.1").ok(&push);
    sandbox.ok(&format!("krm-expand package pull --plain-http {kinds} overlays/prod/vendor/platform --version ^2"));
    sandbox.ok(&format!(
        "krm-expand package pull --plain-http {kinds} overlays/nonprod/vendor/platform --version ^2.0.0-0"
    ));
    let source = commit();

    let ((_, nonprod), (first_digest, prod)) = (publish("nonprod"), publish("prod"));
    assert!(
        nonprod.contains("memory: 768Mi") && !prod.contains("768Mi") && !prod.contains("config.kubernetes.io/function")
    );
    assert_eq!(find(&prod, "Ingress/storefront")["spec"]["ingressClassName"], "prod-1");
    assert_eq!(
        find(&prod, "Deployment/storefront")["spec"]["template"]["spec"]["containers"][0]["env"][0]["value"],
        "prod-1"
    );
    assert_eq!(labels(&prod), labels(&sandbox.ok("krm-expand render overlays/prod")));
    let (first_tree, message) = (sandbox.snapshot(".branch"), sandbox.ok("git -C .remote log --format=%B prod"));
    assert!(
        message.contains(&format!("Source-Revision: main@sha1:{source}"))
            && message.contains(&format!("Package: platform 2.0.0 {release}")),
        "{message}"
    );
    assert!(sandbox.ok(&format!("flux list artifacts --insecure-registry {rendered}")).contains(source.trim()));
    assert_eq!(
        (publish("prod").0, sandbox.ok("git -C .remote rev-list --count prod")),
        (first_digest.clone(), "1\n".to_owned())
    );

    sandbox.edit("package/package.yaml", "-rc.1", "").ok(&format!("{push} && krm-expand package update overlays/prod"));
    commit();
    assert!(publish("prod").1.contains("memory: 768Mi"));
    assert!(sandbox.ok("git -C .remote log -1 prod").contains("2 Deployments restart: limits.memory 256Mi -> 768Mi"));

    sandbox.ok("git reset -q --hard HEAD~");
    assert_eq!((publish("prod").0, sandbox.snapshot(".branch")), (first_digest, first_tree));

    sandbox.edit("projects/search/project-resources/kustomization.yaml", "  - query.yaml\n", "");
    let after = labels(&publish("prod").1);
    assert_eq!(after, labels(&prod).into_iter().filter(|label| !label.ends_with("/query")).collect::<Vec<_>>());
    assert_eq!(after.len() + 4, labels(&prod).len());
}

#[test]
fn a_vendored_package_works_under_kpt_and_is_checked_against_its_lock() {
    let sandbox = Sandbox::new();
    sandbox.ok("cd $REPO/kustomization-examples/platform && cp -r overlays/prod/vendor overlays/prod/values.yaml projects/shop/project-resources/project.yaml $OLDPWD");
    sandbox.write("Kptfile", hosts::kptfile(""));
    hosts::use_container_for(&sandbox, "Kptfile");
    sandbox.ok(RENDER);
    assert_eq!(labels(&sandbox.read("project.expanded.yaml")), labels(&sandbox.ok("krm-expand render .")));
    assert!(sandbox.read("project.expanded.yaml").contains("acme-prod-shop-logs"));

    let sandbox = Sandbox::from("kustomization-examples/platform");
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

#[test]
#[ignore = "needs upstream data: crds"]
fn the_api_server_accepts_the_examples_flux_objects() {
    let crds = shared_data("crds");
    let sandbox = Sandbox::from("kustomization-examples/platform");
    sandbox.ok(&format!("cat {}/*fluxcd* | kubectl apply --server-side -f - && kubectl wait --for=condition=Established crd/{{kustomizations.kustomize,gitrepositories.source,ocirepositories.source}}.toolkit.fluxcd.io", crds.display()));
    for file in ["nonprod-git", "nonprod-oci", "prod-git", "prod-oci"] {
        hosts::server_accepts(&sandbox, &sandbox.read(&format!("flux/{file}.yaml")));
    }
}
