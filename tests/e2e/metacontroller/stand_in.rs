//! One sync as Metacontroller 4.17 does it, with kubectl. It has no caches.

use serde_json::{Value, json};

use super::{Strategy, post};
use crate::support::Sandbox;

const LAST_APPLIED: &str = "metacontroller.k8s.io/last-applied-configuration";
const SERVER_SIDE_APPLY: &str = "apply --server-side --force-conflicts --field-manager metacontroller -f .body.json";

#[derive(Clone, Copy)]
pub struct StandIn<'a> {
    pub sandbox: &'a Sandbox,
    pub namespace: &'a str,
    pub strategy: Strategy,
}

/// The objects of one resource.
struct Listing {
    url: String,
    kind: String,
    objects: Vec<Value>,
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn name(object: &Value) -> &str {
    text(&object["metadata"]["name"])
}

impl StandIn<'_> {
    /// Syncs each parent once, and returns whether anything was written.
    pub fn sync_parents(&self, controller: &Value) -> bool {
        let parents = self.list(&controller["spec"]["parentResource"]);
        let mut has_written = false;
        for parent in &parents.objects {
            has_written |= self.sync(controller, parent, &format!("{}/{}", parents.url, name(parent)));
        }
        has_written
    }

    fn sync(&self, controller: &Value, parent: &Value, url: &str) -> bool {
        let hooks = &controller["spec"]["hooks"];
        let finalizer = json!(format!("metacontroller.io/compositecontroller-{}", name(controller)));
        let is_deleted = !parent["metadata"]["deletionTimestamp"].is_null();
        let has_finalizer = list(&parent["metadata"]["finalizers"]).contains(&finalizer);
        let wants_finalizer = !hooks["finalize"].is_null();
        if has_finalizer != wants_finalizer && (has_finalizer || !is_deleted) {
            return self.set_finalizer(parent, url, &finalizer, wants_finalizer);
        }

        let finalizing = is_deleted && wants_finalizer;
        let mut request = json!({"controller": controller, "parent": parent, "children": {}, "related": {}, "finalizing": finalizing});
        if let Some(customize) = hooks["customize"]["webhook"]["url"].as_str() {
            let Some(answer) = post(self.sandbox, customize, &json!({"controller": controller, "parent": parent}))
            else {
                return false;
            };
            for rule in list(&answer["relatedResources"]) {
                let mut related = self.list(rule);
                related
                    .objects
                    .retain(|one| rule["names"].is_null() || list(&rule["names"]).contains(&one["metadata"]["name"]));
                add_group(&mut request["related"], rule, &related);
            }
        }
        let mut observed = Vec::new();
        for rule in list(&controller["spec"]["childResources"]) {
            let mut children = self.list(rule);
            children.objects.retain(|child| child["metadata"]["labels"]["controller-uid"] == parent["metadata"]["uid"]);
            add_group(&mut request["children"], rule, &children);
            observed.push((text(&rule["updateStrategy"]["method"]), children));
        }

        let hook = text(&hooks[if finalizing { "finalize" } else { "sync" }]["webhook"]["url"]);
        let Some(mut response) = post(self.sandbox, hook, &request) else { return false };
        if response["finalized"] == true && has_finalizer {
            return self.set_finalizer(parent, url, &finalizer, false);
        }
        let desired = list(&response["children"]);
        for child in desired {
            let label = &child["metadata"]["labels"]["controller-uid"];
            if !label.is_null() && *label != parent["metadata"]["uid"] {
                return false;
            }
        }
        let mut has_written = false;
        if !is_deleted || has_finalizer {
            has_written = self.manage_children(parent, &observed, desired);
        }

        // The status is written even if a child could not be.
        response["status"]["observedGeneration"] = parent["metadata"]["generation"].clone();
        if response["status"] != parent["status"] {
            let mut updated = parent.clone();
            updated["status"] = response["status"].take();
            has_written |= self.kubectl(&format!("replace --raw {url}/status -f .body.json"), &updated).is_some();
        }
        has_written
    }

    /// The finalizers of other controllers stay. A name that is too long is refused by the API server.
    fn set_finalizer(&self, parent: &Value, url: &str, finalizer: &Value, is_wanted: bool) -> bool {
        let mut finalizers = list(&parent["metadata"]["finalizers"]).to_vec();
        finalizers.retain(|other| other != finalizer);
        if is_wanted {
            finalizers.push(finalizer.clone());
        }
        let mut updated = parent.clone();
        updated["metadata"]["finalizers"] = finalizers.into();
        self.kubectl(&format!("replace --raw {url} -f .body.json"), &updated).is_some()
    }

    /// Deletes what is omitted, and then creates or updates the rest. One failure does not stop the other writes.
    fn manage_children(&self, parent: &Value, observed: &[(&str, Listing)], desired: &[Value]) -> bool {
        let mut has_written = false;
        for child in observed.iter().flat_map(|(_, children)| &children.objects) {
            if !desired.iter().any(|wanted| wanted["kind"] == child["kind"] && name(wanted) == name(child)) {
                has_written |= self.delete(child);
            }
        }
        for (method, children) in observed {
            for wanted in desired.iter().filter(|wanted| wanted["kind"] == children.kind) {
                let mut wanted = wanted.clone();
                wanted["metadata"]["labels"]["controller-uid"] = parent["metadata"]["uid"].clone();
                let existing = children.objects.iter().find(|child| name(child) == name(&wanted));
                if existing.is_some() && *method == "OnDelete" {
                    continue;
                }
                has_written |= match self.strategy {
                    Strategy::DynamicApply => self.dynamic_apply(parent, &wanted, existing, method),
                    Strategy::ServerSideApply => self.server_side_apply(parent, &wanted, existing, method),
                };
            }
        }
        has_written
    }

    fn dynamic_apply(&self, parent: &Value, wanted: &Value, existing: Option<&Value>, method: &str) -> bool {
        let mut child = wanted.clone();
        child["metadata"]["annotations"][LAST_APPLIED] = wanted.to_string().into();
        let Some(existing) = existing else {
            // A name that is taken makes this fail, and nothing says so.
            return self.kubectl("create -f .body.json", &owned_by(parent, child)).is_some();
        };
        let applied: Value =
            serde_json::from_str(text(&existing["metadata"]["annotations"][LAST_APPLIED])).unwrap_or_default();
        if applied == *wanted && is_unchanged_by_merge(existing, wanted) {
            return false;
        }
        if method == "Recreate" {
            return self.delete(existing);
        }
        remove_dropped_fields(&mut child, &applied);
        let updated = self.kubectl("patch -f .body.json --type merge --patch-file .body.json -o json", &child);
        updated.is_some_and(|updated| updated["metadata"]["resourceVersion"] != existing["metadata"]["resourceVersion"])
    }

    /// Takes over any object that has the child's name.
    fn server_side_apply(&self, parent: &Value, wanted: &Value, existing: Option<&Value>, method: &str) -> bool {
        let child = owned_by(parent, wanted.clone());
        if let Some(existing) = existing
            && method == "Recreate"
        {
            // The dry run fails for an immutable field, and a new generation is taken for someone else's change.
            let Some(result) = self.kubectl(&format!("{SERVER_SIDE_APPLY} --dry-run=server -o json"), &child) else {
                return false;
            };
            let is_changed = |key: &str| result["metadata"][key] != existing["metadata"][key];
            let differs = is_changed("labels") || is_changed("annotations") || result["data"] != existing["data"];
            return !is_changed("generation") && differs && self.delete(existing);
        }
        let version = existing.map_or(&Value::Null, |existing| &existing["metadata"]["resourceVersion"]);
        let result = self.kubectl(&format!("{SERVER_SIDE_APPLY} -o json"), &child);
        result.is_some_and(|result| result["metadata"]["resourceVersion"] != *version)
    }

    fn delete(&self, child: &Value) -> bool {
        child["metadata"]["deletionTimestamp"].is_null()
            && self.kubectl("delete --wait=false -f .body.json", child).is_some()
    }

    /// Returns what kubectl has printed, if it has succeeded. Anything but JSON gives null.
    fn kubectl(&self, arguments: &str, body: &Value) -> Option<Value> {
        let run = self.sandbox.write(".body.json", body.to_string()).run(&format!("kubectl {arguments}"));
        if run.code != 0 {
            eprintln!("Metacontroller would log: {}", run.stderr);
            return None;
        }
        Some(serde_json::from_str(&run.stdout).unwrap_or_default())
    }

    fn list(&self, rule: &Value) -> Listing {
        let api_version = text(&rule["apiVersion"]);
        let root = if api_version.contains('/') { "apis" } else { "api" };
        let namespace = rule["namespace"].as_str().unwrap_or(self.namespace);
        let url = format!("/{root}/{api_version}/namespaces/{namespace}/{}", text(&rule["resource"]));
        let found: Value = serde_json::from_str(&self.sandbox.ok(&format!("kubectl get --raw {url}"))).unwrap();
        let kind = text(&found["kind"]).trim_end_matches("List").to_owned();
        let mut objects = list(&found["items"]).to_vec();
        for object in &mut objects {
            object["apiVersion"] = api_version.into();
            object["kind"] = kind.as_str().into();
        }
        Listing { url, kind, objects }
    }
}

/// Adds objects to a section of the request. Their group is there even if it is empty.
fn add_group(section: &mut Value, rule: &Value, listing: &Listing) {
    let group = &mut section[format!("{}.{}", listing.kind, text(&rule["apiVersion"]))];
    if group.is_null() {
        *group = json!({});
    }
    for object in &listing.objects {
        group[format!("{}/{}", text(&object["metadata"]["namespace"]), name(object))] = object.clone();
    }
}

/// Makes a merge patch remove the fields that were applied before, and are not now.
fn remove_dropped_fields(patch: &mut Value, applied: &Value) {
    let (Some(patch), Some(applied)) = (patch.as_object_mut(), applied.as_object()) else { return };
    for (key, field) in applied {
        remove_dropped_fields(patch.entry(key).or_insert(Value::Null), field);
    }
}

fn owned_by(parent: &Value, mut child: Value) -> Value {
    child["metadata"]["ownerReferences"] = json!([{
        "apiVersion": parent["apiVersion"],
        "kind": parent["kind"],
        "name": name(parent),
        "uid": parent["metadata"]["uid"],
        "controller": true,
        "blockOwnerDeletion": true,
    }]);
    child
}

/// Metacontroller lays the wanted child over the stored one, and any difference counts. That includes an empty list
/// that the API server has dropped, a quantity that it has rewritten, and an addition to a list that has no key.
fn is_unchanged_by_merge(stored: &Value, wanted: &Value) -> bool {
    match (stored, wanted) {
        (Value::Object(stored), Value::Object(wanted)) => {
            wanted.iter().all(|(key, value)| stored.get(key).is_some_and(|field| is_unchanged_by_merge(field, value)))
        }
        (Value::Array(stored), Value::Array(wanted)) => {
            let all_have = |key: &&str| stored.iter().chain(wanted).all(|item| item.get(key).is_some());
            let Some(key) = ["containerPort", "port", "mountPath", "name"].into_iter().find(all_have) else {
                return stored == wanted;
            };
            wanted
                .iter()
                .all(|item| stored.iter().any(|other| other[key] == item[key] && is_unchanged_by_merge(other, item)))
        }
        _ => stored == wanted,
    }
}
