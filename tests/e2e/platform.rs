//! The example platform, which is a Flux repository, against the real Flux CLI.

use std::collections::BTreeMap;

use serde_yaml::Value;

use crate::hosts::server_accepts;
use crate::servers::Server;
use crate::support::{Sandbox, find, label, objects, shared_data, sorted};

const PLATFORM: &str = "kustomization-examples/platform";

/// The objects that each Flux Kustomization applies, by its name.
pub type Applied = BTreeMap<String, Vec<Value>>;

/// Has Flux build the Kustomization of the cluster folder in `tree`, and each further one that a build gives.
pub fn built_by_flux(sandbox: &Sandbox, tree: &str, cluster: &str) -> Applied {
    let sync = sandbox.read(&format!("{tree}/clusters/{cluster}/flux-system/gotk-sync.yaml"));
    let mut pending = vec![find(&sync, "Kustomization/flux-system")];
    let mut applied = Applied::new();
    while let Some(kustomization) = pending.pop() {
        let name = kustomization["metadata"]["name"].as_str().unwrap();
        if applied.contains_key(name) {
            continue;
        }
        let path = kustomization["spec"]["path"].as_str().unwrap();
        sandbox.write("../kustomization.yaml", serde_yaml::to_string(&kustomization).unwrap());
        let mut built = sorted(&sandbox.ok(&format!(
            "KUBECONFIG=/dev/null flux build kustomization {name} --dry-run --path {tree}/{path} --kustomization-file ../kustomization.yaml"
        )));
        built.iter_mut().for_each(remove_flux_labels);
        pending.extend(built.iter().filter(|object| object["kind"] == "Kustomization").cloned());
        applied.insert(name.to_owned(), built);
    }
    applied
}

pub fn remove_flux_labels(object: &mut Value) {
    let labels = object["metadata"]["labels"].as_mapping_mut().unwrap();
    for key in ["kustomize.toolkit.fluxcd.io/name", "kustomize.toolkit.fluxcd.io/namespace"] {
        labels.remove(key).unwrap();
    }
    if labels.is_empty() {
        object["metadata"].as_mapping_mut().unwrap().remove("labels");
    }
}

/// Returns what `render --cluster` gives, with an encrypted Secret masked as the Flux CLI masks it.
pub fn rendered(sandbox: &Sandbox, cluster: &str) -> Applied {
    let output = sandbox.ok(&format!("krm-expand render --cluster clusters/{cluster}"));
    let mut applied = Applied::new();
    for section in output.split("# Kustomization flux-system/").skip(1) {
        let (name, text) = section.split_once('\n').unwrap();
        let mut objects = sorted(text);
        for object in &mut objects {
            if object.as_mapping_mut().unwrap().remove("sops").is_some() {
                for value in object["data"].as_mapping_mut().unwrap().values_mut() {
                    *value = "KipTT1BTKio=".into();
                }
            }
        }
        applied.insert(name.to_owned(), objects);
    }
    applied
}

/// Returns the container of a Deployment that a Kustomization applies.
#[track_caller]
pub fn container<'a>(applied: &'a Applied, kustomization: &str, deployment: &str) -> &'a Value {
    let wanted = format!("Deployment/{deployment}");
    let object = applied[kustomization].iter().find(|object| label(object) == wanted).unwrap();
    &object["spec"]["template"]["spec"]["containers"][0]
}

#[test]
fn flux_builds_what_render_gives_for_each_kustomization() {
    let sandbox = Sandbox::from(PLATFORM);
    for cluster in ["nonprod", "prod"] {
        let tree = format!("../{cluster}");
        sandbox.ok(&format!("krm-expand hydrate --strict --cluster clusters/{cluster} -o {tree}"));
        let built = built_by_flux(&sandbox, &tree, cluster);
        assert_eq!(
            built.keys().collect::<Vec<_>>(),
            ["flux-system", "infrastructure", "project-search", "project-shop", "project-wiki", "projects"]
        );
        assert_eq!(built, rendered(&sandbox, cluster));

        let storefront = container(&built, "project-shop", "storefront");
        assert_eq!(storefront["env"][0]["value"], cluster, "postBuild reaches a child");
        assert_eq!(storefront["envFrom"][0]["secretRef"]["name"], "payments", "the team's patch reaches its child");
        let is_storefront = |object: &&Value| label(object) == "Deployment/storefront";
        let replicas = &built["project-shop"].iter().find(is_storefront).unwrap()["spec"]["replicas"];
        assert_eq!(*replicas, if cluster == "prod" { 4 } else { 2 }, "prod patches the parent");
        // Only the next version of the package has a probe.
        assert_eq!(storefront.get("readinessProbe").is_some(), cluster == "nonprod");
        assert!(container(&built, "project-search", "query").get("readinessProbe").is_some());
        let secret = "projects/shop/project-resources/payments.sops.yaml";
        assert_eq!(sandbox.read(&format!("{tree}/{secret}")), sandbox.read(secret));
    }
}

#[test]
fn a_repository_with_no_parents_hydrates_to_the_same_bytes() {
    let sandbox = Sandbox::from(PLATFORM);
    sandbox.ok("krm-expand hydrate --cluster clusters/prod -o ../plain && rm ../plain/.krm-expand-index");
    // The teams may not write by hand what is now in their folders.
    sandbox.write("../plain/policies/teams.yaml", "");
    let odd =
        "\u{feff}# As typed.\r\n---\r\napiVersion:   v1\r\nkind: 'ConfigMap'\r\nmetadata: {name: odd}\r\n...\r\n---";
    sandbox.write("../plain/projects/wiki/project-resources/odd.yml", odd);
    sandbox.write("../plain/infrastructure/logo.bin", [0, 159, 146, 150, 255]);
    sandbox.ok("krm-expand hydrate --root ../plain --cluster clusters/prod -o ../again");
    sandbox.ok("diff -r --exclude .krm-expand-index ../plain ../again");
}

#[test]
#[ignore = "needs upstream data: crds"]
fn the_api_server_accepts_the_platform_and_the_flux_objects_of_its_overlays() {
    let sandbox = Sandbox::from(PLATFORM);
    sandbox.ok(&format!("cat {}/*fluxcd* | kubectl apply --server-side -f -", shared_data("crds").display()));
    sandbox.ok("kubectl wait --for=condition=Established crd/{kustomizations.kustomize,gitrepositories.source,ocirepositories.source}.toolkit.fluxcd.io");
    for cluster in ["nonprod", "prod"] {
        let mut manifests = String::new();
        for object in rendered(&sandbox, cluster).values().flatten() {
            if object["apiVersion"] != "s3.services.k8s.aws/v1alpha1" {
                manifests += &format!("---\n{}", serde_yaml::to_string(object).unwrap());
            }
        }
        assert!(objects(&manifests).len() > 40);
        server_accepts(&sandbox, &manifests);
        for source in ["git", "oci"] {
            let file = format!("$REPO/kustomization-examples/platform-overlays/flux/{cluster}-{source}.yaml");
            server_accepts(&sandbox, &sandbox.ok(&format!("cat {file}")));
        }
    }
}

/// Runs the workflow's own steps, apart from its Actions, with a `gh` that prints its comment.
#[test]
fn the_workflow_comments_the_diff_and_publishes() {
    let sandbox = Sandbox::from(PLATFORM);
    sandbox.ok("git init -q -b main && git add -A && git commit -qm first");
    sandbox.ok("git init -q --bare ../origin && git remote add origin $PWD/../origin");
    sandbox.edit("projects/wiki/project-resources/pages.yaml", "1.4.0", "1.5.0").ok("git commit -qam second");
    let workflow = &objects(&sandbox.read(".github/workflows/deploy.yaml"))[0];
    let mut printed = String::new();
    for step in workflow["jobs"]["deploy"]["steps"].as_sequence().unwrap() {
        if let Some(script) = step["run"].as_str() {
            let runner = "set -e; gh() { cat \"$5\"; }; ENVIRONMENT=prod BASE=HEAD~ NUMBER=1 RUNNER_TEMP=..";
            printed += &sandbox.ok(&format!("{runner}\n{script}"));
        }
    }
    assert!(printed.contains("### prod") && printed.contains("project-wiki") && printed.contains("1.5.0"), "{printed}");
    let published = sandbox.ok("git -C ../origin show prod:projects/wiki/project-resources/pages.yaml");
    assert_eq!(find(&published, "Deployment/pages")["spec"]["replicas"], 2);
}

/// Runs the scripts of the pipeline's jobs, apart from the download, in a checkout with a detached head as GitLab makes it.
#[test]
fn the_gitlab_pipeline_reports_errors_shows_the_diff_and_publishes() {
    let sandbox = Sandbox::from(PLATFORM);
    let pages = "projects/wiki/project-resources/pages.yaml";
    sandbox.ok("git init -q -b main && git add -A && git commit -qm first && git init -q --bare ../project.git");
    sandbox.edit(pages, "1.4.0", "1.5.0").ok("git commit -qam second && git checkout -q --detach");
    let pipeline = &objects(&sandbox.read(".gitlab-ci.yml"))[0];
    let job = |name: &str| {
        let mut script = "set -e; export ENVIRONMENT=prod CI_PROJECT_DIR=$PWD CI_PROJECT_URL=file://$PWD/../project \
                          CI_MERGE_REQUEST_DIFF_BASE_SHA=HEAD~"
            .to_owned();
        for line in pipeline[name]["script"].as_sequence().unwrap() {
            script += &format!("\n{}", line.as_str().unwrap());
        }
        script
    };
    let report = pipeline["check"]["artifacts"]["reports"]["codequality"].as_str().unwrap();

    assert!(sandbox.ok(&job("diff")).contains("1.5.0"));
    sandbox.ok(&job("publish"));
    let published = sandbox.ok(&format!("git -C ../project.git show prod:{pages}"));
    assert_eq!(find(&published, "Deployment/pages")["spec"]["replicas"], 2);
    sandbox.ok(&job("check"));
    assert_eq!(sandbox.read(report), "[]\n");

    assert_eq!(sandbox.edit(pages, "public:", "publik:").run(&job("check")).code, 1);
    let issues: serde_json::Value = serde_json::from_str(&sandbox.read(report)).unwrap();
    assert_eq!(issues[0]["location"], serde_json::json!({"path": pages, "lines": {"begin": 7}}));
}

#[test]
fn a_lock_that_a_bot_has_moved_to_another_version_fails_until_the_files_follow() {
    let sandbox = Sandbox::from(PLATFORM);
    let registry = Server::registry(&sandbox, "", "");
    let source = format!("oci://{}/platform", registry.host());
    let push = |version: &str| {
        sandbox.ok(&format!(
            "sed -i 's/version: .*/version: {version}/' package/package.yaml
             krm-expand package push --plain-http package {source}"
        ))
    };
    push("3.0.0");
    sandbox.ok(&format!("krm-expand package pull --plain-http {source} releases/stable --version ^3"));
    push("3.1.0");
    sandbox.edit("releases/stable/krm-expand.lock", "3.0.0", "3.1.0");
    let check = "krm-expand check --cluster clusters/prod";
    sandbox.fails(check, "releases/stable holds version 3.0.0, but its lock says 3.1.0");

    let renovate: serde_json::Value = serde_json::from_str(&sandbox.read("renovate.json")).unwrap();
    let task = renovate["packageRules"][0]["postUpgradeTasks"]["commands"][0].as_str().unwrap();
    sandbox.ok(&task.replace("{{{packageFileDir}}}", "releases/stable"));
    assert!(sandbox.read("releases/stable/package.yaml").contains("3.1.0"));
    sandbox.ok(check);
}
