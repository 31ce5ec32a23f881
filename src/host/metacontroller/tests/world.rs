//! A model of Metacontroller and the API server, for one parent. Every kind of child is updated in place.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};

use k8s_openapi::jiff::Timestamp;

use super::super::children::{CONTROLLER_UID, LAST_APPLIED};
use super::super::{Hook, HookRequest, runs};
use crate::api::config::Config;
use crate::data::value::{Value, literal};
use crate::data::yaml::SourceText;
use crate::diagnostic::Diagnostics;
use crate::engine::starlark::Modules;
use crate::expand::definition::{Catalog, Draft};
use crate::k8s::Identity;
use crate::lang::manifest;

/// The child kinds of the controller.
const GROUPS: [&str; 4] = ["Secret.v1", "ConfigMap.v1", "Job.batch/v1", "Workflow.argoproj.io/v1alpha1"];

thread_local! {
    /// Every call of the hook has a later time, so that a status that holds the time never settles.
    static CLOCK: Cell<i64> = const { Cell::new(0) };
}

/// The kind `Task`, with `body` as the rest of its spec and `logic` for each `LOGIC` in that.
pub fn catalog(body: &str, logic: &str) -> Catalog {
    let status = if body.contains("id: run") { ", status: {phase: '${run.status.phase}'}" } else { "" };
    let schema = format!("{{group: example.com, apiVersion: v1, kind: Task, spec: {{input: string}}{status}}}");
    let text = format!(
        "apiVersion: krm-expand.dev/v1alpha1\nkind: Expander\nspec:\n  mode: Live\n  schema: {schema}{}",
        body.replace("LOGIC", logic)
    );
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load(&SourceText::new("test", text), &mut diagnostics);
    let modules = Modules { file_of: &|_| None, read: &|_| None, config_maps: Vec::new() };
    let catalog = Catalog::compile(
        objects.iter().map(Draft::of).collect(),
        objects.iter(),
        &Config::default(),
        &modules,
        &mut diagnostics,
    );
    assert!(diagnostics.is_empty(), "{diagnostics}");
    catalog
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Strategy {
    DynamicApply,
    ServerSideApply,
}

pub const STRATEGIES: [Strategy; 2] = [Strategy::DynamicApply, Strategy::ServerSideApply];

/// A request of Metacontroller's to the API server.
#[derive(Clone, Copy, PartialEq)]
pub enum Write {
    Delete,
    CreateOrUpdate,
    Status,
}

#[derive(Clone)]
pub struct World {
    pub strategy: Strategy,
    pub parent: Value,
    pub children: Vec<Value>,
    pub related: Vec<Value>,
    /// Every run that has been created, and every run that Metacontroller has deleted.
    pub created_runs: Vec<Value>,
    pub deleted_runs: Vec<Value>,
    /// The uid of every run that has ever not been held back.
    pub started_runs: BTreeSet<String>,
    pub writes: usize,
    /// The seconds that have passed, beside the one that each call of the hook takes.
    pub waited: i64,
    /// What was last applied to each child, by its uid.
    pub applied: BTreeMap<String, Value>,
}

impl World {
    pub fn new() -> World {
        World::under(Strategy::DynamicApply)
    }

    pub fn under(strategy: Strategy) -> World {
        let metadata = literal!({"name": "task", "namespace": "shop", "uid": "uid-1", "generation": 1});
        World {
            strategy,
            parent: literal!({"apiVersion": "example.com/v1", "kind": "Task", "metadata": metadata, "spec": {"input": "1"}}),
            children: Vec::new(),
            related: Vec::new(),
            created_runs: Vec::new(),
            deleted_runs: Vec::new(),
            started_runs: BTreeSet::new(),
            writes: 0,
            waited: 0,
            applied: BTreeMap::new(),
        }
    }

    pub fn child(&self, name: &str) -> &Value {
        self.children.iter().find(|child| child["metadata"]["name"].text() == name).unwrap_or(&Value::Null)
    }

    pub fn child_mut(&mut self, name: &str) -> &mut Value {
        self.children.iter_mut().find(|child| child["metadata"]["name"].text() == name).unwrap()
    }

    pub fn delete(&mut self, name: &str) {
        self.children.retain(|child| child["metadata"]["name"].text() != name);
    }

    pub fn snapshot(&self) -> &Value {
        self.children.iter().find(|child| is_snapshot(child)).unwrap()
    }

    /// Returns the reason of the `Ready` condition.
    pub fn reason(&self) -> &str {
        self.parent["status"]["conditions"].items()[0]["reason"].text()
    }

    pub fn set_input(&mut self, input: &str) {
        self.edit(|parent| parent.map_at(&["spec"]).insert("input", input));
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.parent);
        let generation = self.parent["metadata"]["generation"].as_int().unwrap();
        self.parent.map_at(&["metadata"]).insert("generation", generation + 1);
    }

    pub fn annotate(&mut self, key: &str, value: &str) {
        self.parent.map_at(&["metadata", "annotations"]).insert(key, value);
    }

    fn request(&self) -> String {
        let mut request = literal!({"controller": {"metadata": {"name": "tasks"}}, "parent": self.parent});
        for group in GROUPS {
            request.map_at(&["children", group]);
        }
        for (section, objects) in [("children", &self.children), ("related", &self.related)] {
            for object in objects {
                let Identity { namespace, kind, name, .. } = Identity::of(object);
                let group = format!("{kind}.{}", object["apiVersion"].text());
                request.map_at(&[section, &group]).insert(&format!("{namespace}/{name}"), object.clone());
            }
        }
        request.to_string()
    }

    fn with_hook<T>(&self, catalog: &Catalog, call: impl FnOnce(&Hook<'_>, &HookRequest<'_>) -> T) -> T {
        let hook = Hook { catalog, config: &Config::default(), snapshot_namespace: "hook", max_child_bytes: 250 << 10 };
        call(&hook, &HookRequest::parse(self.request().as_bytes()).unwrap())
    }

    pub fn try_response(&self, catalog: &Catalog) -> Result<Value, String> {
        let now = Timestamp::from_second(CLOCK.replace(CLOCK.get() + 1) + self.waited).unwrap();
        self.with_hook(catalog, |hook, request| Ok(hook.sync(request, now)?.body))
    }

    pub fn response(&self, catalog: &Catalog) -> Value {
        self.try_response(catalog).unwrap()
    }

    pub fn customize(&self, catalog: &Catalog) -> Vec<Value> {
        self.with_hook(catalog, |hook, request| hook.customize(request).unwrap()["relatedResources"].items().to_vec())
    }

    /// Does what Metacontroller does with a response, having `seen` that much: it deletes, then creates and updates,
    /// and then replaces the status without looking whether that has changed.
    pub fn apply(&mut self, seen: &World, response: &Value, mut succeeds: impl FnMut(Write) -> bool) {
        let wanted = response["children"].items();
        for child in &seen.children {
            if find(wanted, child).is_none() && succeeds(Write::Delete) {
                self.delete_by_uid(child);
            }
        }
        for child in wanted {
            if succeeds(Write::CreateOrUpdate) {
                self.apply_child(child, find(&seen.children, child));
            }
        }
        let mut status = response["status"].clone();
        status.make_map().insert("observedGeneration", seen.parent["metadata"]["generation"].clone());
        if status != self.parent["status"] && succeeds(Write::Status) {
            self.parent.make_map().insert("status", status);
            self.writes += 1;
        }
    }

    fn delete_by_uid(&mut self, child: &Value) {
        let Some(index) = self.children.iter().position(|other| other["metadata"]["uid"] == child["metadata"]["uid"])
        else {
            return;
        };
        let deleted = self.children.remove(index);
        self.writes += 1;
        if runs::runs_once(&deleted) {
            self.deleted_runs.push(deleted);
        }
    }

    fn apply_child(&mut self, child: &Value, seen: Option<&Value>) {
        let mut applied = child.clone();
        let uid = &self.parent["metadata"]["uid"];
        let label = applied.map_at(&["metadata", "labels"]).slot(CONTROLLER_UID);
        assert!(label.is_null() || label == uid, "Metacontroller refuses {child}");
        *label = uid.clone();

        // A dynamic update has the version that was seen. A server-side apply has none, and creates what is gone.
        let is_server_side = self.strategy == Strategy::ServerSideApply;
        match self.children.iter().position(|other| Identity::of(other) == Identity::of(child)) {
            None if seen.is_none() || is_server_side => self.create_child(applied),
            Some(index) if seen == Some(&self.children[index]) || is_server_side => self.update_child(index, applied),
            _ => {}
        }
    }

    fn create_child(&mut self, applied: Value) {
        if !applied["spec"]["selector"].is_null() || !applied["metadata"]["generateName"].is_null() {
            return;
        }
        let uid = format!("child-{}", self.writes + 1);
        let mut stored = self.as_stored(applied.clone(), &applied);
        stored.map_at(&["metadata"]).insert("uid", uid.as_str());
        if stored["kind"].text() == "Job" {
            stored.map_at(&["spec"]).insert("selector", uid.as_str());
        }
        if runs::runs_once(&stored) {
            self.created_runs.push(stored.clone());
        }
        self.note_write(&stored, applied);
        self.children.push(stored);
    }

    fn update_child(&mut self, index: usize, applied: Value) {
        let existing = &self.children[index];
        let annotation = serde_json::from_str(existing["metadata"]["annotations"][LAST_APPLIED].text());
        let earlier = self.applied.get(existing["metadata"]["uid"].text()).cloned().or(annotation.ok());
        let mut updated = existing.clone();
        remove_dropped_fields(&mut updated, &earlier.unwrap_or_default(), &applied);
        updated.deep_merge(&applied);
        let updated = self.as_stored(updated, &applied);

        let fixed_part = |job: &Value| {
            let mut spec = job["spec"].clone();
            spec.make_map().remove("suspend");
            spec.sorted()
        };
        let is_refused = existing["immutable"] == Value::Bool(true) && existing["data"] != updated["data"]
            || existing["kind"].text() == "Job" && fixed_part(existing) != fixed_part(&updated);
        if !is_refused && updated.sorted() != existing.sorted() {
            self.note_write(&updated, applied);
            self.children[index] = updated;
        }
    }

    fn note_write(&mut self, stored: &Value, applied: Value) {
        let uid = stored["metadata"]["uid"].text();
        self.writes += 1;
        self.applied.insert(uid.to_owned(), applied);
        if runs::runs_once(stored) && !is_suspended(stored) {
            self.started_runs.insert(uid.to_owned());
        }
    }

    fn as_stored(&self, mut child: Value, applied: &Value) -> Value {
        if child["kind"].text() == "Job" {
            *child.get_mut("spec").unwrap() = normalised(&child["spec"]);
            child.map_at(&["spec"]).insert("backoffLimit", 6);
        }
        if self.strategy == Strategy::DynamicApply {
            child.map_at(&["metadata", "annotations"]).insert(LAST_APPLIED, applied.sorted().to_string());
        }
        child
    }

    /// Returns what a child is, without what says who has applied it.
    pub fn substance(&self, name: &str) -> Value {
        literal!([self.child(name)["metadata"]["uid"], self.child(name)["spec"].sorted()])
    }

    /// Creates a child as another hook would have.
    pub fn create(&mut self, child: Value) {
        self.apply_child(&child, None);
    }

    pub fn sync(&mut self, catalog: &Catalog) {
        self.apply(&self.clone(), &self.response(catalog), |_| true);
    }

    /// Syncs until nothing changes, and fails if that never happens.
    pub fn settle(&mut self, catalog: &Catalog) {
        for _ in 0..10 {
            let writes = self.writes;
            self.sync(catalog);
            if self.writes == writes {
                return;
            }
        }
        panic!("a hot loop: {}", self.parent);
    }
}

pub fn is_suspended(run: &Value) -> bool {
    run["spec"]["suspend"] == Value::Bool(true)
}

fn remove_dropped_fields(object: &mut Value, earlier: &Value, applied: &Value) {
    for (key, field) in earlier.entries() {
        match (applied.get(key), object.get_mut(key)) {
            (Some(now), Some(inner)) => remove_dropped_fields(inner, field, now),
            // Others have a part in these.
            (None, Some(inner)) if key == "annotations" => remove_dropped_fields(inner, field, &Value::Null),
            (None, Some(_)) => _ = object.make_map().remove(key),
            (_, None) => {}
        }
    }
}

pub fn is_snapshot(child: &Value) -> bool {
    child["type"].text() == "krm-expand.dev/snapshot"
}

fn find<'a>(objects: &'a [Value], object: &Value) -> Option<&'a Value> {
    objects.iter().find(|other| Identity::of(other) == Identity::of(object))
}

/// The API server drops the empty lists of a built-in kind, and rewrites its quantities.
fn normalised(value: &Value) -> Value {
    match value {
        Value::List(items) => items.iter().map(normalised).collect(),
        Value::Map(map) => {
            let mut result = literal!({});
            for (key, field) in map.entries() {
                if *field != literal!([]) {
                    result.make_map().insert(key, normalised(field));
                }
            }
            result
        }
        _ if value.text() == "0.5" => "500m".into(),
        _ => value.clone(),
    }
}
