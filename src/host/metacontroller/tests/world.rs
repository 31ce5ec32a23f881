//! A model of Metacontroller and the API server, for one parent.

use std::sync::atomic::{AtomicI64, Ordering};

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

/// Every call of the hook has a later time, so that a status that holds the time never settles.
static CLOCK: AtomicI64 = AtomicI64::new(0);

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
    pub writes: usize,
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
            writes: 0,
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
        let now = Timestamp::from_second(CLOCK.fetch_add(1, Ordering::Relaxed)).unwrap();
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
        let mut stored = self.as_stored(child);
        let index = self.children.iter().position(|other| Identity::of(other) == Identity::of(child));
        // The update method of runs is `OnDelete`, and that of all other kinds is `InPlace`.
        if seen.is_some() && runs::runs_once(child) {
            return;
        }
        let is_server_side = self.strategy == Strategy::ServerSideApply;
        match index {
            None if seen.is_none() || is_server_side => {
                self.writes += 1;
                stored.map_at(&["metadata"]).insert("uid", format!("child-{}", self.writes));
                if runs::runs_once(&stored) {
                    self.created_runs.push(stored.clone());
                }
                self.children.push(stored);
            }
            Some(index) if seen.is_some() || is_server_side => {
                let existing = &self.children[index];
                let is_refused = existing["immutable"] == Value::Bool(true) && existing["data"] != stored["data"]
                    || existing["kind"].text() == "Job" && existing["spec"] != stored["spec"];
                let mut updated = existing.clone();
                updated.deep_merge(&stored);
                if !is_refused && updated != *existing {
                    self.children[index] = updated;
                    self.writes += 1;
                }
            }
            _ => {}
        }
    }

    fn as_stored(&self, child: &Value) -> Value {
        let mut labelled = child.clone();
        let uid = &self.parent["metadata"]["uid"];
        let label = labelled.map_at(&["metadata", "labels"]).slot(CONTROLLER_UID);
        assert!(label.is_null() || label == uid, "Metacontroller refuses {child}");
        *label = uid.clone();
        let mut stored = labelled.clone();
        if child["kind"].text() == "Job" {
            *stored.get_mut("spec").unwrap() = normalised(&child["spec"]);
            stored.map_at(&["spec"]).insert("backoffLimit", 6);
        }
        if self.strategy == Strategy::DynamicApply {
            stored.map_at(&["metadata", "annotations"]).insert(LAST_APPLIED, labelled.sorted().to_string());
        }
        stored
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
