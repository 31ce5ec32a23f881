//! Exit 0 accounts for every object, on every host. The inputs are seeded, and a model that knows nothing of the
//! product's code says what must be applied.

use std::collections::BTreeSet;

use crate::hosts::{BUILD, RENDER, kptfile};
use crate::support::random::Random;
use crate::support::{Run, Sandbox, label, objects};

const LOCAL_CONFIG: &str = "config.kubernetes.io/local-config";
const FUNCTION: &str = "config.kubernetes.io/function: 'exec: {path: krm-expand}'";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Host {
    Files,
    Pipe,
    Kustomize,
    Kpt,
    /// `render` on one or more kustomizations.
    Overlays,
    /// `render --cluster`, where a patch and a label reach every object.
    Cluster,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Role {
    Unrelated,
    Parent,
    LiveParent,
    /// A parent that reads the status of one of its children.
    BlockedParent,
    /// The same, with that status in the input.
    ObservedParent,
    /// A parent, and an object with a status that has its child's identity though nothing reads it.
    ParentWithStub,
    /// A parent in the overlay, while the function and the definitions are in the base.
    LateParent,
}

/// The input of one build, and what must come of it.
#[derive(Default)]
struct Overlay {
    /// The text of each object, by its label.
    documents: Vec<(String, String)>,
    late_documents: Vec<(String, String)>,
    definitions: Vec<(String, String)>,
    spec: String,
    applied: BTreeSet<String>,
    must_fail: bool,
    deletes_sources: bool,
}

fn document(api_version: &str, kind: &str, name: &str, is_local: bool, rest: &str) -> (String, String) {
    let annotations = if is_local { format!("\n  annotations: {{{LOCAL_CONFIG}: 'true'}}") } else { String::new() };
    let text = format!("apiVersion: {api_version}\nkind: {kind}\nmetadata:\n  name: {name}{annotations}\n{rest}\n");
    (format!("{kind}/{name}"), text)
}

fn definition_spec(kind: &str, resources: &str) -> String {
    format!(
        "spec:\n  schema: {{group: example.com, apiVersion: v1, kind: {kind}, spec: {{}}}}\n  resources: [{resources}]"
    )
}

impl Overlay {
    fn generate(random: &mut Random, id: &str, host: Host) -> Overlay {
        let unknowns = ["Fail", "PassThrough", "Partial"][random.below(3)];
        let parents = ["Auto", "Keep", "Drop"][random.below(3)];
        let mut overlay = Overlay {
            spec: format!("spec: {{unknowns: {unknowns}, parents: {parents}}}"),
            deletes_sources: parents == "Drop",
            ..Overlay::default()
        };
        let graph_is_local = random.below(3) == 0;
        overlay.add_definitions(random, id, graph_is_local);

        let mut roles = vec![Role::Unrelated, Role::Parent, Role::LiveParent, Role::ObservedParent];
        roles.extend(roles.clone());
        roles.extend([Role::BlockedParent, Role::BlockedParent, Role::ParentWithStub]);
        // Plain kustomize never shows a late parent to the function, so only `render` can notice one.
        if host == Host::Overlays {
            roles.push(Role::LateParent);
        }
        for number in 0..=random.below(4) {
            let role = roles[random.below(roles.len())];
            let is_local = random.below(3) == 0;
            overlay.add(role, &format!("{id}-{number}"), is_local, unknowns);
            if role == Role::BlockedParent && unknowns == "PassThrough" && !graph_is_local {
                overlay.applied.insert(format!("ResourceGraphDefinition/store-{id}"));
            }
        }
        if host == Host::Cluster {
            // The definitions are the first three documents. A cluster has them apart, where Flux does not apply them.
            overlay.definitions = overlay.documents.drain(..3).collect();
            overlay.applied.retain(|label| !label.starts_with("ResourceGraphDefinition/"));
        }
        random.shuffle(&mut overlay.documents);
        overlay
    }

    fn add_definitions(&mut self, random: &mut Random, id: &str, graph_is_local: bool) {
        let metadata = "metadata: {name: '${schema.metadata.name}'}";
        let map = format!("{{id: map, template: {{apiVersion: v1, kind: ConfigMap, {metadata}}}}}");
        let bucket = format!("{{id: bucket, template: {{apiVersion: s3.example.org/v1, kind: Bucket, {metadata}}}}}");
        let report = format!(
            "{{id: report, template: {{apiVersion: v1, kind: ConfigMap, {metadata}, data: {{arn: '${{bucket.status.arn}}'}}}}}}"
        );
        let (ours, kro) = ("krm-expand.dev/v1alpha1", "kro.run/v1alpha1");
        let live = format!("{}\n  mode: Live", definition_spec("Queue", &map));
        let store = definition_spec("Store", &format!("{bucket}, {report}"));
        self.documents.extend([
            document(ours, "Expander", "app", random.below(2) == 0, &definition_spec("App", &map)),
            document(ours, "Expander", "queue", random.below(2) == 0, &live),
            document(kro, "ResourceGraphDefinition", &format!("store-{id}"), graph_is_local, &store),
        ]);
    }

    fn add(&mut self, role: Role, name: &str, is_local: bool, unknowns: &str) {
        let parent = |kind| document("example.com/v1", kind, name, is_local, "spec: {}");
        let mut applied_kinds = Vec::new();
        match role {
            Role::Unrelated | Role::LiveParent => {
                let (api_version, kind) =
                    if role == Role::Unrelated { ("v1", "Service") } else { ("example.com/v1", "Queue") };
                self.documents.push(document(api_version, kind, name, is_local, "spec: {}"));
                if !is_local {
                    applied_kinds.push(kind);
                }
            }
            Role::Parent => {
                self.documents.push(parent("App"));
                applied_kinds.push("ConfigMap");
            }
            Role::BlockedParent => {
                self.documents.push(parent("Store"));
                match unknowns {
                    "Partial" => applied_kinds.push("Bucket"),
                    "PassThrough" if !is_local => applied_kinds.push("Store"),
                    _ => self.must_fail = true,
                }
            }
            Role::ObservedParent => {
                self.documents.push(parent("Store"));
                self.documents.push(document("s3.example.org/v1", "Bucket", name, is_local, "status: {arn: known}"));
                applied_kinds.extend(["Bucket", "ConfigMap"]);
            }
            Role::ParentWithStub => {
                self.documents.push(parent("App"));
                self.documents.push(document("v1", "ConfigMap", name, is_local, "status: {ready: 0}"));
                applied_kinds.push("ConfigMap");
                self.must_fail |= !is_local;
            }
            Role::LateParent => {
                self.late_documents.push(parent("App"));
                self.must_fail = true;
            }
        }
        self.applied.extend(applied_kinds.into_iter().map(|kind| format!("{kind}/{name}")));
    }

    fn write(&self, sandbox: &Sandbox, id: &str, host: Host) {
        let stream = |documents: &[(String, String)]| -> String {
            documents.iter().map(|(_, text)| format!("---\n{text}")).collect()
        };
        let header = "apiVersion: krm-expand.dev/v1alpha1\nkind: ExpandConfig\nmetadata:\n  name: expand";
        sandbox.write(&format!("{id}/base/objects.yaml"), stream(&self.documents));
        if matches!(host, Host::Kustomize | Host::Overlays) {
            sandbox.write(
                &format!("{id}/base/expand.yaml"),
                format!("{header}\n  annotations: {{{FUNCTION}}}\n{}\n", self.spec),
            );
            sandbox.write(
                &format!("{id}/base/kustomization.yaml"),
                "resources: [objects.yaml]\ntransformers: [expand.yaml]",
            );
            sandbox.write(&format!("{id}/late.yaml"), stream(&self.late_documents));
            sandbox.write(&format!("{id}/kustomization.yaml"), "resources: [base, late.yaml]");
        } else if host == Host::Cluster {
            let spec = self.spec.replace('}', ", paths: [../kinds]}");
            sandbox.write(&format!("{id}/base/expand.yaml"), format!("{header}\n{spec}\n"));
            sandbox.write(&format!("{id}/kinds/kinds.yaml"), stream(&self.definitions));
            let patch = "{target: {name: '.*'}, patch: '- {op: add, path: /metadata/labels, value: {patched: all}}'}";
            let fields = format!("resources: [objects.yaml]\nlabels: [{{pairs: {{team: a}}}}]\npatches: [{patch}]");
            sandbox.write(&format!("{id}/base/kustomization.yaml"), fields);
        } else {
            sandbox.write(&format!("{id}/base/expand.yaml"), format!("{header}\n{}\n", self.spec));
        }
        if host == Host::Kpt {
            sandbox.write(&format!("{id}/Kptfile"), kptfile(""));
        }
    }
}

/// Returns the labels of the objects that a cluster would get, with any repeats.
fn applied(output: &str) -> Vec<String> {
    let mut labels = Vec::new();
    for object in objects(output) {
        if object["metadata"]["annotations"][LOCAL_CONFIG].is_null() && object["kind"] != "Kptfile" {
            labels.push(label(&object));
        }
    }
    labels.sort();
    labels
}

/// Checks one run against the model of all its overlays, and returns whether it succeeded.
fn check(run: &Run, overlays: &[&Overlay], context: &str) -> bool {
    let context = format!("{context}\n{}{}", run.stdout, run.stderr);
    if overlays.iter().any(|overlay| overlay.must_fail) {
        assert_eq!((run.code, applied(&run.stdout)), (1, Vec::new()), "it must fail: {context}");
        return false;
    }
    let expected: BTreeSet<&String> = overlays.iter().flat_map(|overlay| &overlay.applied).collect();
    assert_eq!(run.code, 0, "{context}");
    assert_eq!(applied(&run.stdout).iter().collect::<Vec<_>>(), Vec::from_iter(expected), "{context}");
    true
}

#[test]
fn exit_zero_gives_every_object_on_every_host() {
    let mut successes = 0;
    for seed in 0..150 {
        let (sandbox, mut random) = (Sandbox::new(), Random(seed));
        let host = [Host::Files, Host::Pipe, Host::Kustomize, Host::Kpt, Host::Cluster][seed as usize % 5];
        let overlay = Overlay::generate(&mut random, "a", host);
        overlay.write(&sandbox, "a", host);
        let items = "echo 'kind: ResourceList'; echo 'items:'; \
                     { cat a/base/objects.yaml; echo ---; cat a/base/expand.yaml; } | sed 's/^---$/-/; t; s/^/  /'";
        let before = sandbox.snapshot("a");
        let run = sandbox.run(&match host {
            Host::Files | Host::Overlays => "krm-expand render a".to_owned(),
            Host::Cluster => "krm-expand render --root a --cluster base".to_owned(),
            Host::Pipe => format!("{{ {items}; }} | krm-expand"),
            Host::Kustomize => format!("{BUILD} a"),
            // The second render gets the children of the first as input.
            Host::Kpt => format!("{RENDER} a && {RENDER} a && kpt fn source a"),
        });
        if !check(&run, &[&overlay], &format!("seed {seed} on {host:?}\n{before}")) {
            assert_eq!(sandbox.snapshot("a"), before, "seed {seed}");
            continue;
        }
        successes += 1;
        if host == Host::Kpt && !overlay.deletes_sources {
            let kept: Vec<String> = objects(&run.stdout).iter().map(label).collect();
            assert!(overlay.documents.iter().all(|(label, _)| kept.contains(label)), "seed {seed}: {kept:?}");
        }
    }
    assert!(successes > 75, "only {successes} inputs were valid");
}

#[test]
fn rendering_overlays_together_is_rendering_each_and_the_ledger_names_what_is_missing() {
    let mut joint_successes = 0;
    for seed in 0..30 {
        let (sandbox, mut random) = (Sandbox::new(), Random(1000 + seed));
        let ids = &["a", "b", "c"][..=random.below(3)];
        let overlays: Vec<Overlay> = ids.iter().map(|id| Overlay::generate(&mut random, id, Host::Overlays)).collect();
        let mut separate = Vec::new();
        for (id, overlay) in ids.iter().zip(&overlays) {
            overlay.write(&sandbox, id, Host::Overlays);
            let run = sandbox.run(&format!("krm-expand render {id}"));
            check(&run, &[overlay], &format!("seed {seed}, overlay {id}\n{}", sandbox.snapshot(id)));
            separate.extend(objects(&run.stdout));
        }
        let command = format!("krm-expand render {}", ids.join(" "));
        let together = sandbox.run(&command);
        if !check(&together, &overlays.iter().collect::<Vec<_>>(), &format!("seed {seed}\n{}", sandbox.snapshot("."))) {
            continue;
        }
        assert_eq!(objects(&together.stdout), separate, "seed {seed}");
        if ids.len() > 1 {
            joint_successes += 1;
        }

        let ledger = sandbox.run(&format!("{command} --verbose")).stderr;
        for overlay in &overlays {
            for (label, _) in overlay.documents.iter().filter(|(label, _)| !overlay.applied.contains(label)) {
                let name = label.replace('/', " ");
                let is_named =
                    ledger.contains(&format!("consumed {name}")) || ledger.contains(&format!("expanded {name}"));
                assert!(is_named, "seed {seed}: {name} is not in the ledger\n{ledger}");
            }
        }
    }
    assert!(joint_successes >= 5, "only {joint_successes} inputs with several overlays were valid");
}
