//! A stand-in for Metacontroller that follows its documented loop against the real API server.
//! With `$E2E_METACONTROLLER` naming upstream's binary, that runs instead.

use serde_json::{Value, json};

use crate::servers::{Server, free_port};
use crate::support::Sandbox;

const LAST_APPLIED: &str = "metacontroller.k8s.io/last-applied-configuration";

pub struct Driver<'a> {
    sandbox: &'a Sandbox,
    namespace: &'a str,
    controllers: Vec<Value>,
    upstream: Option<Server>,
}

pub fn post(sandbox: &Sandbox, url: &str, body: &Value) -> Option<Value> {
    let run = sandbox
        .write(".request.json", body.to_string())
        .run(&format!("curl -sS --fail-with-body --data-binary @.request.json {url}"));
    serde_json::from_str(&run.stdout).ok().filter(|_| run.code == 0)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

impl<'a> Driver<'a> {
    /// Applies what `install` printed, with the hook's address changed to `port` on loopback.
    pub fn install(sandbox: &'a Sandbox, manifests: &str, port: u16, namespace: &'a str) -> Driver<'a> {
        let local = manifests.replace("krm-expand.krm-expand.svc:8080", &format!("127.0.0.1:{port}"));
        let objects = crate::support::objects(&local).into_iter().map(|object| serde_json::to_value(object).unwrap());
        let (controllers, others): (Vec<Value>, Vec<Value>) =
            objects.partition(|object| object["kind"] == "CompositeController");
        let mut driver = Driver { sandbox, namespace, controllers, upstream: None };
        driver.kubectl(
            "apply --server-side --force-conflicts -f .body.json",
            &json!({"apiVersion": "v1", "kind": "List", "items": others}),
        );
        sandbox
            .ok(&format!("kubectl create namespace {namespace}; kubectl wait --for=condition=Established crd --all"));
        if let Ok(program) = std::env::var("E2E_METACONTROLLER") {
            driver.kubectl(
                "apply -f .body.json",
                &json!({"apiVersion": "v1", "kind": "List", "items": driver.controllers}),
            );
            let flags = "--metrics-address 0 --health-probe-bind-address 127.0.0.1:$PORT --discovery-interval 1s --client-go-qps 50";
            driver.upstream = Some(Server::spawn(sandbox, &format!("exec {program} {flags}"), free_port()));
        }
        driver
    }

    fn kubectl(&self, arguments: &str, body: &Value) -> String {
        self.sandbox.write(".body.json", body.to_string()).ok(&format!("kubectl {arguments}"))
    }

    fn url(&self, api_version: &Value, resource: &Value) -> String {
        let root = if text(api_version).contains('/') { "apis" } else { "api" };
        format!("/{root}/{}/namespaces/{}/{}", text(api_version), self.namespace, text(resource))
    }

    /// The kind of a rule's resource, and its objects.
    fn objects(&self, rule: &Value) -> (String, Vec<Value>) {
        let found: Value = serde_json::from_str(
            &self.sandbox.ok(&format!("kubectl get --raw {}", self.url(&rule["apiVersion"], &rule["resource"]))),
        )
        .unwrap();
        let (kind, mut items) = (text(&found["kind"]).trim_end_matches("List"), list(&found["items"]).to_vec());
        items
            .iter_mut()
            .for_each(|item| (item["apiVersion"], item["kind"]) = (rule["apiVersion"].clone(), kind.into()));
        (kind.to_owned(), items)
    }

    /// Syncs until nothing changes. Upstream works by itself, so it is given time instead.
    pub fn settle(&self) {
        if self.upstream.is_some() {
            self.sandbox.ok(&format!(
                "sleep 2; kubectl -n {} annotate --all --overwrite {} poke=$RANDOM; sleep 2",
                self.namespace,
                self.parents().join(",")
            ));
            return;
        }
        let pass = || {
            self.controllers
                .iter()
                .flat_map(|controller| {
                    self.objects(&controller["spec"]["parentResource"])
                        .1
                        .into_iter()
                        .map(move |parent| self.sync(controller, parent))
                })
                .filter(|changed| *changed)
                .count()
        };
        assert!((0..10).any(|_| pass() == 0), "the syncs never settle");
    }

    fn parents(&self) -> Vec<&str> {
        self.controllers.iter().map(|controller| text(&controller["metadata"]["name"])).collect()
    }

    /// Returns whether it wrote anything.
    fn sync(&self, controller: &Value, parent: Value) -> bool {
        let (hooks, uid, rules) =
            (&controller["spec"]["hooks"], &parent["metadata"]["uid"], list(&controller["spec"]["childResources"]));
        let own = format!(
            "{}/{}",
            self.url(&parent["apiVersion"], &controller["spec"]["parentResource"]["resource"]),
            text(&parent["metadata"]["name"])
        );
        let (finalizing, mut updated) = (!parent["metadata"]["deletionTimestamp"].is_null(), parent.clone());
        if !hooks["finalize"].is_null() && !finalizing && list(&parent["metadata"]["finalizers"]).is_empty() {
            updated["metadata"]["finalizers"] =
                json!([format!("metacontroller.io/compositecontroller-{}", text(&controller["metadata"]["name"]))]);
            return !self.kubectl(&format!("replace --raw {own} -f .body.json"), &updated).is_empty();
        }
        let mut request = json!({"controller": controller, "parent": parent, "children": {}, "related": {}, "finalizing": finalizing});
        let asked = hooks["customize"]["webhook"]["url"]
            .as_str()
            .and_then(|url| post(self.sandbox, url, &request))
            .unwrap_or_default();
        let mut observed = Vec::new();
        for (section, rule) in rules
            .iter()
            .map(|rule| ("children", rule))
            .chain(list(&asked["relatedResources"]).iter().map(|rule| ("related", rule)))
        {
            let (kind, mut objects) = self.objects(rule);
            objects.retain(|object| {
                if section == "children" {
                    object["metadata"]["labels"]["controller-uid"] == *uid
                } else {
                    rule["names"].is_null() || list(&rule["names"]).contains(&object["metadata"]["name"])
                }
            });
            let keyed = objects
                .iter()
                .map(|object| (format!("{}/{}", self.namespace, text(&object["metadata"]["name"])), object.clone()));
            let group = &mut request[section][format!("{kind}.{}", text(&rule["apiVersion"]))];
            *group = group
                .as_object()
                .cloned()
                .unwrap_or_default()
                .into_iter()
                .chain(keyed)
                .collect::<serde_json::Map<_, _>>()
                .into();
            observed.extend((section == "children").then_some((rule, kind, objects)));
        }
        let Some(mut response) =
            post(self.sandbox, text(&hooks[if finalizing { "finalize" } else { "sync" }]["webhook"]["url"]), &request)
        else {
            return false;
        };
        let mut changed = false;
        for (rule, kind, objects) in observed {
            changed |= self.manage(
                rule,
                &parent,
                &objects,
                list(&response["children"]).iter().filter(|child| child["kind"] == *kind).collect(),
            );
        }
        response["status"]["observedGeneration"] = parent["metadata"]["generation"].clone();
        if response["finalized"] == true {
            updated["metadata"]["finalizers"] = json!([]);
            changed = !self.kubectl(&format!("replace --raw {own} -f .body.json"), &updated).is_empty();
        } else if response["status"] != parent["status"] {
            updated["status"] = response["status"].take();
            changed = !self.kubectl(&format!("replace --raw {own}/status -f .body.json"), &updated).is_empty();
        }
        changed
    }

    /// What is omitted is deleted, what is missing is created, and what differs follows the strategy.
    fn manage(&self, rule: &Value, parent: &Value, observed: &[Value], desired: Vec<&Value>) -> bool {
        let (url, name) = (self.url(&rule["apiVersion"], &rule["resource"]), |object: &Value| {
            text(&object["metadata"]["name"]).to_owned()
        });
        let delete = |object: &Value| self.kubectl("delete --wait=false -f .body.json", object);
        let mut writes: Vec<String> =
            observed.iter().filter(|old| desired.iter().all(|new| name(new) != name(old))).map(delete).collect();
        for child in desired {
            let mut child = child.clone();
            child["metadata"]["labels"]["controller-uid"] = parent["metadata"]["uid"].clone();
            let applied = child.clone();
            child["metadata"]["annotations"][LAST_APPLIED] = applied.to_string().into();
            let owner = json!({"apiVersion": parent["apiVersion"], "kind": parent["kind"], "name": parent["metadata"]["name"], "uid": parent["metadata"]["uid"], "controller": true});
            match (observed.iter().find(|old| name(old) == name(&child)), text(&rule["updateStrategy"]["method"])) {
                (None, _) => {
                    child["metadata"]["ownerReferences"] = json!([owner]);
                    writes.push(self.kubectl(&format!("create --raw {url} -f .body.json"), &child));
                }
                (Some(old), method)
                    if method == "OnDelete"
                        || serde_json::from_str::<Value>(text(&old["metadata"]["annotations"][LAST_APPLIED]))
                            .unwrap()
                            == applied => {}
                (Some(old), "Recreate") => writes.push(delete(old)),
                (Some(_), _) => {
                    writes.push(self.kubectl("patch -f .body.json --type merge --patch-file .body.json", &child))
                }
            }
        }
        !writes.is_empty()
    }
}
