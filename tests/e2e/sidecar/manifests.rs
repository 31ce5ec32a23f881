//! The Component and the image that put the sidecar into kustomize-controller's pod.

use super::Flux;
use crate::servers::{Server, free_port};
use crate::support::{Sandbox, find};

#[test]
fn the_component_applies_to_what_flux_installs() {
    let sandbox = Sandbox::new();
    sandbox.ok(
        "mkdir flux-system && flux install --export --namespace sidecar-component > flux-system/gotk-components.yaml",
    );
    sandbox.write("flux-system/kustomization.yaml", "resources: [gotk-components.yaml]");
    let page = sandbox.ok("cat $REPO/docs/sidecar.md");
    let steps = page.split("```sh\n").find(|block| block.starts_with("cp ")).unwrap().split("```").next().unwrap();
    sandbox
        .ok(&format!("set -e; mkdir -p clusters/prod; mv flux-system clusters/prod; KRM_EXPAND_SOURCE=$REPO\n{steps}"));

    let built = sandbox.ok("kustomize build clusters/prod/flux-system");
    let deployment = find(&built, "Deployment/kustomize-controller");
    let containers = &deployment["spec"]["template"]["spec"]["containers"];
    assert_eq!(containers[0]["args"].as_sequence().unwrap().last().unwrap(), "--feature-gates=ExternalArtifact=true");
    assert_eq!(containers[1]["image"], concat!("registry.example.com/krm-expand-flux:", env!("CARGO_PKG_VERSION")));
    assert_eq!(built.matches("image: registry.example.com").count(), 1);

    // Flux's namespace warns of a pod that breaks the restricted Pod Security Standard.
    sandbox.write("namespace.yaml", serde_yaml::to_string(&find(&built, "Namespace/sidecar-component")).unwrap());
    sandbox.write("deployment.yaml", serde_yaml::to_string(&deployment).unwrap());
    sandbox.ok("kubectl apply -f namespace.yaml && kubectl apply --warnings-as-errors -f deployment.yaml");
}

/// No image can be pulled here, so the one that supplies kustomize is made from the local program. That program is not
/// static, so the container is lent this machine's shared libraries.
#[test]
#[ignore = "needs upstream data: crds"]
fn the_image_hydrates_with_the_rights_that_the_component_gives_it() {
    let flux = Flux::new("sidecar-image");
    flux.sandbox.ok(
        "mkdir -p image/app && cp -L $(command -v kustomize) image/app && tar -C image -c . | docker import - localhost/kustomize:1
         docker build -q --target flux -t localhost/krm-expand-flux:test --build-arg BINARY=dist/krm-expand \
           --build-arg KUSTOMIZE_IMAGE=localhost/kustomize:1 $REPO
         kubectl config view --flatten > kubeconfig && chmod 644 kubeconfig",
    );
    let script = "exec docker run --rm --name sidecar-image --network host --read-only --cap-drop ALL \
        --security-opt no-new-privileges --tmpfs /data:mode=777 -v /lib:/lib:ro -v /lib64:/lib64:ro \
        -v $PWD/kubeconfig:/kubeconfig:ro -e KUBECONFIG=/kubeconfig localhost/krm-expand-flux:test \
        sidecar --listen 127.0.0.1:$PORT --watch-namespace sidecar-image --storage /data";
    let _sidecar = Server::spawn(&flux.sandbox, script, free_port());
    flux.assert_is_hydrated_tree(&flux.push("first"));
    flux.sandbox.ok("docker stop sidecar-image");
}
