//! What must hold for a live kind under Metacontroller's own ways of comparing, applying and failing.

use serde_json::json;

use super::{WORKFLOWS, hook};
use crate::metacontroller::{Driver, Strategy, post};
use crate::servers::{Server, free_port, wait_until};
use crate::support::Sandbox;

/// The API server drops `args` and rewrites `cpu`.
const JOB: &str =
    "{apiVersion: batch/v1, kind: Job, metadata: {name: work}, spec: {template: {spec: {restartPolicy: Never,
    containers: [{name: main, image: '${schema.spec.input}', args: [], resources: {requests: {cpu: '0.5'}}}]}}}}";

/// A kind `Task` in a group of its own, with its hook and its controller.
struct Kind<'a> {
    sandbox: &'a Sandbox,
    namespace: &'a str,
    port: u16,
    driver: Driver<'a>,
    hook: Option<Server>,
}

fn under_both_strategies(name: &str, test: impl Fn(&mut Kind<'_>)) {
    in_cluster(None, name, test);
}

/// Without a `kubeconfig`, the cluster is the one that all tests share.
fn in_cluster(kubeconfig: Option<&str>, name: &str, test: impl Fn(&mut Kind<'_>)) {
    for (suffix, strategy) in [("dynamic", Strategy::DynamicApply), ("server-side", Strategy::ServerSideApply)] {
        let mut sandbox = Sandbox::new();
        sandbox.kubeconfig = kubeconfig.map(str::to_owned);
        let namespace = format!("{name}-{suffix}");
        let port = free_port();
        let driver = Driver::new(&sandbox, port, &namespace, strategy);
        eprintln!("under {strategy:?}");
        test(&mut Kind { sandbox: &sandbox, namespace: &namespace, port, driver, hook: None });
    }
}

fn templates(update: &str, child: &str) -> String {
    format!(
        "update: {update}, childKinds: [{{apiVersion: v1, kind: Secret}}], resources: [{{id: child, template: {child}}}]"
    )
}

impl Kind<'_> {
    /// `spec` is the rest of the definition's spec.
    fn install(&mut self, spec: &str, flags: &str) {
        let schema =
            format!("{{group: {}.example.com, apiVersion: v1, kind: Task, spec: {{input: string}}}}", self.namespace);
        let spec = format!("{{mode: Live, schema: {schema}, {spec}}}");
        self.sandbox
            .write("kind.yaml", format!("{{apiVersion: krm-expand.dev/v1alpha1, kind: Expander, spec: {spec}}}"));
        self.restart_hook();
        self.driver.apply(&self.sandbox.ok(&format!("krm-expand install kind.yaml {flags}")));
    }

    fn restart_hook(&mut self) {
        self.hook = None;
        self.hook = Some(hook(self.sandbox, "kind.yaml", self.port));
    }

    fn kubectl(&self, arguments: &str) -> String {
        let arguments = arguments.replace("TASK", &format!("tasks.{}.example.com/one", self.namespace));
        self.sandbox.ok(&format!("kubectl -n {} {arguments}", self.namespace))
    }

    fn apply(&self, object: &str) {
        self.sandbox.write("object.yaml", format!("---\n{object}"));
        self.kubectl("apply -f object.yaml");
    }

    /// The parent has a label that it would have as the child of another parent.
    fn set_input(&self, input: &str) {
        let metadata = "{name: one, labels: {controller-uid: outer}}";
        self.apply(&format!(
            "{{apiVersion: {}.example.com/v1, kind: Task, metadata: {metadata}, spec: {{input: {input}}}}}",
            self.namespace
        ));
    }

    fn get(&self, object: &str, field: &str) -> String {
        self.kubectl(&format!("get {object} --ignore-not-found -o jsonpath='{{{field}}}'"))
    }

    fn job_uid(&self) -> String {
        self.get("job/work", ".metadata.uid")
    }

    /// Lets the syncs settle, and returns the reason of the `Ready` condition.
    fn settled_reason(&self) -> String {
        self.driver.settle();
        self.get("TASK", ".status.conditions[0].reason")
    }
}

#[test]
fn a_job_is_replaced_when_its_parent_changes_and_not_because_it_was_normalised() {
    under_both_strategies("normalised", |kind| {
        kind.install(&templates("Always", JOB), "");
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");
        let first = kind.job_uid();
        assert_eq!((kind.settled_reason(), kind.job_uid()), ("Ready".into(), first));

        kind.set_input("second");
        assert_eq!(kind.settled_reason(), "Ready");
        assert_eq!(kind.get("job/work", ".spec.template.spec.containers[0].image"), "second");
    });
}

#[test]
fn a_running_job_outlives_a_change_from_never_to_always() {
    under_both_strategies("policy", |kind| {
        kind.install(&templates("Never", JOB), "");
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");
        let job = kind.job_uid();
        kind.install(&templates("Always", JOB), "");
        assert_eq!((kind.settled_reason(), kind.job_uid()), ("Ready".into(), job.clone()));
        kind.set_input("second");
        assert_eq!((kind.settled_reason(), kind.job_uid()), ("SpecIgnored".into(), job));
    });
}

#[test]
fn a_job_that_is_gone_before_the_next_sync_does_not_run_again() {
    under_both_strategies("late", |kind| {
        kind.install(&templates("Never", JOB), "");
        kind.set_input("first");
        kind.driver.sync_until("the job is released", || kind.get("job/work", ".spec.suspend") == "false");
        kind.hook = None;
        kind.kubectl("delete job work");
        kind.restart_hook();
        assert_eq!((kind.settled_reason(), kind.job_uid()), ("RunUnknown".into(), String::new()));
    });
}

/// Stops an API server that a test has started for itself.
struct OwnCluster(Sandbox);

impl Drop for OwnCluster {
    fn drop(&mut self) {
        self.0.run("$REPO/scripts/apiserver.sh stop api");
    }
}

/// Other tests play the Job controller themselves, so the real one gets a cluster of its own.
#[test]
fn the_real_job_controller_starts_a_gated_job_once() {
    let cluster = OwnCluster(Sandbox::new());
    let kubeconfig = cluster.0.ok("$REPO/scripts/apiserver.sh start api");
    let controllers = format!(
        "exec kube-controller-manager --kubeconfig {} --secure-port 0 --leader-elect=false --controllers job,ttl-after-finished,garbagecollector",
        kubeconfig.trim()
    );
    let _controllers = Server::spawn(&cluster.0, &controllers, free_port());

    in_cluster(Some(kubeconfig.trim()), "gated", |kind| {
        let job =
            JOB.replace("spec: {template", "spec: {activeDeadlineSeconds: 3600, ttlSecondsAfterFinished: 0, template");
        kind.install(&templates("Never", &job), "");
        let pods = || kind.get("pods", ".items[*].metadata.name");
        kind.apply(
            "{apiVersion: v1, kind: ResourceQuota, metadata: {name: full}, spec: {hard: {count/jobs.batch: 0}}}",
        );
        let used_up = json!({"status": {"hard": {"count/jobs.batch": "0"}, "used": {"count/jobs.batch": "0"}}});
        kind.kubectl(&format!("patch quota full --subresource status --type merge -p '{used_up}'"));
        kind.set_input("first");
        assert_eq!((kind.settled_reason(), kind.job_uid()), ("NotStarted".into(), String::new()));

        kind.kubectl("delete quota full");
        kind.driver.sync_until("the job exists", || !kind.job_uid().is_empty());
        wait_until("the controller has seen it", || {
            kind.get("job/work", ".status.conditions[*].type").contains("Suspended")
        });
        if !kind.driver.is_upstream() {
            assert_eq!((pods(), kind.get("job/work", ".status.startTime")), (String::new(), String::new()));
        }
        assert_eq!(kind.settled_reason(), "Ready");
        wait_until("it has a pod", || !pods().is_empty());
        let pod = pods();
        kind.kubectl(&format!(
            r#"patch pod {pod} --subresource status --type merge -p '{{"status": {{"phase": "Succeeded"}}}}'"#
        ));
        wait_until("it is cleaned up", || kind.job_uid().is_empty());
        kind.driver.settle();
        let starts =
            kind.kubectl("get events --field-selector reason=SuccessfulCreate -o jsonpath='{.items[*].message}'");
        assert_eq!((kind.job_uid(), starts), (String::new(), format!("Created pod: {pod}")));
    });
}

#[test]
fn a_pod_is_released_from_our_gate_alone() {
    under_both_strategies("pod-gate", |kind| {
        let spec = "{schedulingGates: [{name: example.com/theirs}], tolerations: [{key: mine, operator: Exists}], containers: [{name: main, image: a, args: []}]}";
        kind.install(
            &templates("Never", &format!("{{apiVersion: v1, kind: Pod, metadata: {{name: work}}, spec: {spec}}}")),
            "",
        );
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");
        assert_eq!(kind.get("pod/work", ".spec.schedulingGates[*].name"), "example.com/theirs");
    });
}

/// A sync may see a run that is deleted before the response is applied.
#[test]
fn the_api_server_refuses_to_create_a_run_from_what_is_returned_once_it_has_started() {
    let workflow =
        "{apiVersion: argoproj.io/v1alpha1, kind: Workflow, metadata: {name: work}, spec: {entrypoint: main}}";
    for (resource, group, template) in
        [("job", "Job.batch/v1", JOB), ("workflow", "Workflow.argoproj.io/v1alpha1", workflow)]
    {
        let (sandbox, namespace, port) = (Sandbox::new(), format!("stale-{resource}"), free_port());
        sandbox.write(".crd.yaml", WORKFLOWS).ok("kubectl apply --server-side --force-conflicts -f .crd.yaml");
        let driver = Driver::new(&sandbox, port, &namespace, Strategy::ServerSideApply);
        let mut kind = Kind { sandbox: &sandbox, namespace: &namespace, port, driver, hook: None };
        kind.install(&templates("Never", template), "");
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");

        let read = |what: &str| {
            serde_json::from_str::<serde_json::Value>(&kind.kubectl(&format!("get {what} -o json"))).unwrap()
        };
        let children = json!({"Secret.v1": {"snapshot": read("secrets")["items"][0]}, group: {"work": read(&format!("{resource}/work"))}});
        let request = json!({"parent": read("TASK"), "children": children});
        let response = post(&sandbox, &format!("127.0.0.1:{port}/sync"), &request).unwrap();
        sandbox.write("run.json", response["children"][1].to_string());
        let apply = format!("kubectl -n {namespace} apply --server-side --field-manager metacontroller -f run.json");
        sandbox.ok(&apply);
        kind.kubectl(&format!("delete {resource}/work"));
        sandbox.fails(&apply, "is invalid");
    }
}

#[test]
fn a_refused_update_is_not_ready() {
    under_both_strategies("refused", |kind| {
        let child = "{apiVersion: v1, kind: ConfigMap, metadata: {name: fixed}, immutable: true, data: {input: '${schema.spec.input}'}}";
        kind.install(&templates("Always", child), "");
        for (input, reason) in [("first", "Ready"), ("second", "Updating"), ("first", "Ready")] {
            kind.set_input(input);
            assert_eq!(kind.settled_reason(), reason);
        }
    });
}

#[test]
fn someone_elses_object_with_a_childs_name_is_not_taken_over() {
    under_both_strategies("taken", |kind| {
        let config_map = |owner: &str| {
            format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: shared}}, data: {{owner: {owner}}}}}")
        };
        kind.install(&templates("Always", &config_map("task")), "");
        kind.apply(&config_map("someone"));
        kind.set_input("first");
        assert_eq!(
            (kind.settled_reason(), kind.get("configmap/shared", ".data.owner")),
            ("NameTaken".into(), "someone".into())
        );
        kind.kubectl("delete configmap shared");
        assert_eq!(
            (kind.settled_reason(), kind.get("configmap/shared", ".data.owner")),
            ("Ready".into(), "task".into())
        );
    });
}

#[test]
fn a_child_may_copy_the_labels_of_a_parent_that_is_itself_a_child() {
    under_both_strategies("copied", |kind| {
        let metadata = "metadata: {name: work, labels: '${schema.metadata.labels}'}";
        let job = JOB
            .replace("metadata: {name: work}", metadata)
            .replace("template: {", &format!("template: {{{metadata}, "));
        kind.install(&templates("Always", &job), "");
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");
    });
}

/// Returns a kind with the Pods `a` and `b`, which the API server normalises.
fn two_pods(strategy: &str) -> String {
    let pod = "{apiVersion: v1, kind: Pod, metadata: {name: '${name}'}, spec: {containers: [{name: main, image: '${schema.spec.input}', args: []}]}}";
    format!(
        "childKinds: [{{apiVersion: v1, kind: Pod, updateStrategy: {strategy}}}],
         resources: [{{id: pods, forEach: [{{name: '${{[\"a\", \"b\"]}}'}}], template: {pod}}}]"
    )
}

impl Kind<'_> {
    /// Lets the syncs settle, and returns the reason and the image of each Pod.
    fn settled_images(&self) -> String {
        format!("{} {}", self.settled_reason(), self.get("pods", ".items[*].spec.containers[0].image"))
    }

    fn make_ready(&self, pod: &str) {
        let ready = r#"{"status": {"conditions": [{"type": "Ready", "status": "True"}]}}"#;
        self.kubectl(&format!("patch pod {pod} --subresource status --type merge -p '{ready}'"));
    }
}

#[test]
fn rolling_recreate_waits_for_each_child() {
    under_both_strategies("rolling", |kind| {
        let checks = "{conditions: [{type: Ready, status: 'True'}]}";
        kind.install(&two_pods(&format!("{{method: RollingRecreate, statusChecks: {checks}}}")), "");
        kind.set_input("old");
        assert_eq!(kind.settled_images(), "Ready old old");
        kind.set_input("new");
        assert_eq!(kind.settled_images(), "Updating new old");
        kind.make_ready("a");
        assert_eq!(kind.settled_images(), "Ready new new");
    });
}

#[test]
fn rolling_in_place_waits_for_each_child_and_keeps_it() {
    under_both_strategies("rolling-in-place", |kind| {
        let checks = "{conditions: [{type: Ready, status: 'True'}]}";
        kind.install(&two_pods(&format!("{{method: RollingInPlace, statusChecks: {checks}}}")), "");
        kind.set_input("old");
        assert_eq!(kind.settled_images(), "Ready old old");
        let uids = kind.get("pods", ".items[*].metadata.uid");
        kind.set_input("new");
        assert_eq!(kind.settled_images(), "Updating new old");
        kind.make_ready("a");
        assert_eq!((kind.settled_images(), kind.get("pods", ".items[*].metadata.uid")), ("Ready new new".into(), uids));
    });
}

#[test]
fn on_delete_waits_for_the_user_and_in_place_keeps_the_object() {
    under_both_strategies("methods", |kind| {
        kind.install(&two_pods("{method: OnDelete}"), "");
        kind.set_input("old");
        kind.driver.settle();
        kind.set_input("new");
        assert_eq!(kind.settled_images(), "Outdated old old");
        kind.kubectl("delete pod a");
        assert_eq!(kind.settled_images(), "Outdated new old");
        let uid = kind.get("pod/b", ".metadata.uid");
        kind.install(&two_pods("{method: InPlace}"), "");
        assert_eq!((kind.settled_images(), kind.get("pod/b", ".metadata.uid")), ("Ready new new".into(), uid));
    });
}

const FINALIZING_HOOK: &str = r#"childKinds: [{apiVersion: v1, kind: ConfigMap}], starlark: {source: "def sync(request): return {'finalized': True, 'children': []} if request['finalizing'] else {'children': [{'apiVersion': 'v1', 'kind': 'ConfigMap', 'metadata': {'name': 'one'}}]}"}"#;

#[test]
fn a_kind_with_a_long_name_can_have_a_finalizer() {
    under_both_strategies("a-group-with-quite-a-long-name", |kind| {
        kind.install(FINALIZING_HOOK, "");
        kind.set_input("first");
        assert_eq!(kind.settled_reason(), "Ready");
        kind.kubectl("delete TASK --wait=false");
        assert_eq!(kind.settled_reason(), "");
    });
}

#[test]
fn an_earlier_controllers_finalizer_is_reported_and_goes_once_its_name_is_taken_on() {
    under_both_strategies("renamed", |kind| {
        let name = format!("--controller-name old-{}", kind.namespace);
        kind.install(FINALIZING_HOOK, &name);
        kind.set_input("first");
        kind.driver.settle();
        let without_finalizer = templates("Always", "{apiVersion: v1, kind: ConfigMap, metadata: {name: one}}");
        kind.install(&without_finalizer, "");
        kind.driver.settle();
        assert_eq!(kind.get("TASK", ".status.conditions[1].reason"), "ForeignFinalizer");
        kind.install(&without_finalizer, &name);
        assert_eq!((kind.settled_reason(), kind.get("TASK", ".metadata.finalizers")), ("Ready".into(), String::new()));
    });
}
