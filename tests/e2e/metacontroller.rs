//! Drives live kinds against the real API server, with a stand-in for Metacontroller.
//!
//! With `$E2E_METACONTROLLER` naming upstream's binary, that runs instead. The tests must give the same results with
//! both, which is how the stand-in is checked.

mod stand_in;

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::servers::{Server, free_port, wait_until};
use crate::support::{Sandbox, objects, shared_data};
use stand_in::StandIn;

/// Upstream works by itself, and is taken to be done once it has changed nothing for this long.
const QUIET_PERIOD: Duration = Duration::from_secs(4);
const MAX_PASSES: usize = 12;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    DynamicApply,
    ServerSideApply,
}

/// It serves the parents of one namespace.
pub struct Driver<'a> {
    stand_in: StandIn<'a>,
    hook_port: u16,
    controllers: Vec<Value>,
    upstream: Option<Server>,
}

/// Returns the JSON of a successful answer.
pub fn post(sandbox: &Sandbox, url: &str, body: &Value) -> Option<Value> {
    sandbox.write(".request.json", body.to_string());
    let run = sandbox.run(&format!("curl -sS --max-time 60 --fail-with-body --data-binary @.request.json {url}"));
    if run.code == 0 { serde_json::from_str(&run.stdout).ok() } else { None }
}

impl<'a> Driver<'a> {
    /// Creates the namespace and applies what `install` has printed, for a hook on that port of loopback.
    pub fn install(sandbox: &'a Sandbox, manifests: &str, port: u16, namespace: &'a str) -> Driver<'a> {
        let mut driver = Driver::new(sandbox, port, namespace, Strategy::DynamicApply);
        driver.apply(manifests);
        driver
    }

    pub fn new(sandbox: &'a Sandbox, hook_port: u16, namespace: &'a str, strategy: Strategy) -> Driver<'a> {
        sandbox.ok(&format!("kubectl create namespace {namespace}"));
        let stand_in = StandIn { sandbox, namespace, strategy };
        Driver { stand_in, hook_port, controllers: Vec::new(), upstream: None }
    }

    /// Applies what `install` has printed, in place of any earlier controllers.
    pub fn apply(&mut self, manifests: &str) {
        let StandIn { sandbox, namespace, strategy } = self.stand_in;
        self.stop_upstream();
        let local = manifests.replace("krm-expand.krm-expand.svc:8080", &format!("127.0.0.1:{}", self.hook_port));
        let all = objects(&local).into_iter().map(|object| serde_json::to_value(object).unwrap());
        let (controllers, others): (Vec<Value>, _) = all.partition(|object| object["kind"] == "CompositeController");
        self.controllers = controllers;
        self.apply_objects(&others);

        let Ok(program) = std::env::var("E2E_METACONTROLLER") else { return };
        sandbox.ok(&format!("kubectl apply --server-side -f {}/metacontroller*", shared_data("crds").display()));
        for controller in &mut self.controllers {
            controller["metadata"]["labels"] = json!({"test": namespace});
        }
        self.apply_objects(&[]);
        self.apply_objects(&self.controllers);
        let strategy = if strategy == Strategy::DynamicApply { "dynamic-apply" } else { "server-side-apply" };
        let script = format!(
            "exec {program} --metrics-address 0 --health-probe-bind-address 127.0.0.1:$PORT --client-go-qps 50 \
             --target-label-selector test={namespace} --apply-strategy {strategy}"
        );
        let server = Server::spawn(sandbox, &script, free_port());
        wait_until("Metacontroller has started", || {
            let log = sandbox.run(&format!("cat .server-{}.log", server.port)).stdout;
            log.matches("\"msg\":\"Starting CompositeController\"").count() >= self.controllers.len()
        });
        self.upstream = Some(server);
    }

    fn apply_objects(&self, objects: &[Value]) {
        let sandbox = self.stand_in.sandbox;
        if !objects.is_empty() {
            sandbox.write(".body.json", json!({"apiVersion": "v1", "kind": "List", "items": objects}).to_string());
            sandbox.ok("kubectl apply --server-side --force-conflicts -f .body.json");
        }
        // A CRD that another test has only just created has no conditions yet, which `kubectl wait` takes for an error.
        wait_until("the CRDs are established", || {
            sandbox.run("kubectl wait --for=condition=Established crd --all").code == 0
        });
    }

    fn stop_upstream(&mut self) {
        if self.upstream.take().is_some() {
            self.stand_in
                .sandbox
                .run(&format!("kubectl delete compositecontrollers -l test={}", self.stand_in.namespace));
        }
    }

    /// Syncs every parent, until nothing changes any more.
    pub fn settle(&self) {
        if self.upstream.is_none() {
            assert!((0..MAX_PASSES).any(|_| !self.sync_all()), "the syncs never settle");
            return;
        }
        let StandIn { sandbox, namespace, .. } = self.stand_in;
        let (parents, children) = self.resources();
        // A change of the hook causes no event, so each parent is given one.
        sandbox.run(&format!("kubectl -n {namespace} annotate --all --overwrite {parents} poke=$RANDOM"));
        let list = format!("kubectl -n {namespace} get {parents},{children} -o jsonpath='{{..resourceVersion}}'");
        let mut versions = String::new();
        let mut last_change = Instant::now();
        wait_until("the syncs settle", || {
            std::thread::sleep(QUIET_PERIOD / 8);
            let current = sandbox.ok(&list);
            if current != versions {
                versions = current;
                last_change = Instant::now();
            }
            last_change.elapsed() > QUIET_PERIOD
        });
    }

    pub fn is_upstream(&self) -> bool {
        self.upstream.is_some()
    }

    /// Stops at the first sync after which the condition holds. Upstream may get further.
    pub fn sync_until(&self, what: &str, holds: impl Fn() -> bool) {
        wait_until(what, || {
            if self.upstream.is_none() {
                self.sync_all();
            }
            holds()
        });
    }

    /// Returns whether anything was written.
    fn sync_all(&self) -> bool {
        let mut has_written = false;
        for controller in &self.controllers {
            has_written |= self.stand_in.sync_parents(controller);
        }
        has_written
    }

    /// Returns the resources of the parents and those of the children, as kubectl takes them.
    fn resources(&self) -> (String, String) {
        let name = |rule: &Value| match rule["apiVersion"].as_str().unwrap().split_once('/') {
            Some((group, _)) => format!("{}.{group}", rule["resource"].as_str().unwrap()),
            None => rule["resource"].as_str().unwrap().to_owned(),
        };
        let specs = || self.controllers.iter().map(|controller| &controller["spec"]);
        let parents: Vec<String> = specs().map(|spec| name(&spec["parentResource"])).collect();
        let children: Vec<String> =
            specs().flat_map(|spec| spec["childResources"].as_array().unwrap()).map(name).collect();
        (parents.join(","), children.join(","))
    }
}

impl Drop for Driver<'_> {
    fn drop(&mut self) {
        self.stop_upstream();
    }
}
