//! A model of Metacontroller and the API server, and a seeded test that mistreats the hook with it.

use std::collections::{BTreeMap, BTreeSet};

use super::{Hook, HookRequest, snapshot};
use crate::api::config::Config;
use crate::api::definition::KindRef;
use crate::data::value::{Value, literal};
use crate::data::yaml::SourceText;
use crate::diagnostic::Diagnostics;
use crate::engine::by_kind_and_name;
use crate::engine::starlark::Modules;
use crate::expand::definition::{Catalog, Draft};
use crate::k8s::Identity;
use crate::lang::manifest;
use crate::random::Random;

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

#[derive(Clone)]
pub struct World {
    pub parent: Value,
    pub children: Vec<Value>,
    pub related: Vec<Value>,
}

impl World {
    pub fn new() -> World {
        let metadata = literal!({"name": "task", "namespace": "shop", "uid": "uid-1", "generation": 1});
        let parent =
            literal!({"apiVersion": "example.com/v1", "kind": "Task", "metadata": metadata, "spec": {"input": "1"}});
        World { parent, children: Vec::new(), related: Vec::new() }
    }

    pub fn child(&self, name: &str) -> &Value {
        self.children.iter().find(|child| child["metadata"]["name"].text() == name).unwrap_or(&Value::Null)
    }

    pub fn snapshot(&self) -> &Value {
        self.children.iter().find(|child| snapshot::is_snapshot(child)).unwrap()
    }

    pub fn edit(&mut self, change: impl FnOnce(&mut Value)) {
        change(&mut self.parent);
        let generation = self.parent["metadata"]["generation"].as_int().unwrap();
        self.parent.map_at(&["metadata"]).insert("generation", generation + 1);
    }

    pub fn with_hook<T>(&self, catalog: &Catalog, call: impl FnOnce(&Hook<'_>, &HookRequest) -> T) -> T {
        let kinds = [("v1", "Secret"), ("v1", "ConfigMap"), ("argoproj.io/v1alpha1", "Workflow")];
        let kinds = kinds.map(|(api_version, kind)| KindRef { api_version: api_version.into(), kind: kind.into() });
        let (children, related) =
            (by_kind_and_name(&kinds, &self.children, true), by_kind_and_name(&[], &self.related, false));
        let hook = Hook { catalog, config: &Config::default(), snapshot_namespace: "hook", max_child_bytes: 250 << 10 };
        call(&hook, &HookRequest { parent: self.parent.clone(), children, related, ..HookRequest::default() })
    }

    fn response(&self, catalog: &Catalog) -> Value {
        let fresh_each_time = || format!("{:?}", std::time::Instant::now());
        self.with_hook(catalog, |hook, request| hook.sync(request, &fresh_each_time).unwrap().unwrap().body)
    }

    /// Does what Metacontroller would, having `seen` that much. Each write may fail.
    fn apply(&mut self, seen: &World, response: &Value, mut succeeds: impl FnMut() -> bool) {
        let position = |objects: &[Value], object: &Value| {
            objects.iter().position(|other| Identity::of(other) == Identity::of(object))
        };
        for unwanted in seen.children.iter().filter(|child| position(response["children"].items(), child).is_none()) {
            position(&self.children, unwanted)
                .filter(|_| succeeds())
                .into_iter()
                .for_each(|at| _ = self.children.remove(at));
        }
        for wanted in response["children"].items().iter().filter(|_| succeeds()) {
            match (position(&seen.children, wanted), position(&self.children, wanted)) {
                (None, None) => self.children.push(wanted.clone()),
                (Some(_), Some(at)) if self.children[at]["immutable"].is_null() => self.children[at].deep_merge(wanted),
                _ => {}
            }
        }
        if succeeds() {
            self.parent.make_map().insert("status", response["status"].clone());
            self.parent.map_at(&["status"]).insert("observedGeneration", seen.parent["metadata"]["generation"].clone());
        }
    }

    pub fn sync(&mut self, catalog: &Catalog) {
        self.apply(&self.clone(), &self.response(catalog), || true);
    }

    /// Fails if the status or the children never stop changing.
    pub fn settle(&mut self, catalog: &Catalog) {
        (0..8).for_each(|_| self.sync(catalog));
        let before = self.clone();
        self.sync(catalog);
        assert_eq!((&self.parent, &self.children), (&before.parent, &before.children), "a hot loop");
    }
}

/// Caches lag, each on its own; writes and whole responses are lost; replicas differ in their
/// logic; snapshots are deleted; the spec is edited.
#[test]
fn a_kept_parent_never_gets_children_from_two_expansions() {
    let child = |id: &str, kind: &str| {
        format!(
            "\n    - {{id: {id}, template: {{{kind}, metadata: {{name: {id}}}, data: {{logic: LOGIC, input: '${{schema.spec.input}}'}}}}}}"
        )
    };
    let resources = child("run", "apiVersion: argoproj.io/v1alpha1, kind: Workflow")
        + &child("a", "apiVersion: v1, kind: ConfigMap")
        + &child("b", "apiVersion: v1, kind: ConfigMap");
    for update in ["Never", "OnParentChange"] {
        let replicas = ["one", "two", "three"]
            .map(|logic| catalog(&format!("\n  update: {update}\n  resources:{resources}"), logic));
        let mut with_children = 0;
        for seed in 1..=300_u64 {
            let mut random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
            let mut below = |bound| random.below(bound);
            let (mut world, mut history, mut caches) = (World::new(), vec![World::new()], [0; 3]);
            let (mut logic_by_input, mut is_damaged) = (BTreeMap::<String, BTreeSet<String>>::new(), false);
            for step in 0..50 {
                match below(40) {
                    0 => world.edit(|parent| parent.map_at(&["spec"]).insert("input", format!("edit {step}"))),
                    1 if seed % 2 == 0 => {
                        world.children.retain(|child| !snapshot::is_snapshot(child));
                        is_damaged = true;
                    }
                    2..5 => _ = world.response(&replicas[below(3)]),
                    _ => {
                        caches = caches.map(|cache| cache + below(history.len() - cache));
                        let from = |cache: usize, secrets: bool| {
                            history[caches[cache]]
                                .children
                                .iter()
                                .filter(move |child| snapshot::is_snapshot(child) == secrets)
                                .cloned()
                        };
                        let seen = World {
                            parent: history[caches[0]].parent.clone(),
                            children: from(1, true).chain(from(2, false)).collect(),
                            related: Vec::new(),
                        };
                        world.apply(&seen, &seen.response(&replicas[below(3)]), || below(8) > 0);
                    }
                }
                for data in
                    world.children.iter().filter(|child| !snapshot::is_snapshot(child)).map(|child| &child["data"])
                {
                    let epoch = if update == "Never" { "" } else { data["input"].text() };
                    logic_by_input.entry(epoch.to_owned()).or_default().insert(data.to_string());
                }
                history.push(world.clone());
            }
            assert!(logic_by_input.values().all(|seen| seen.len() == 1), "{update}, seed {seed}: {logic_by_input:?}");
            world.settle(&replicas[0]);
            assert!(is_damaged || world.children.len() == 4, "{update}, seed {seed} is stuck: {}", world.parent);
            with_children += usize::from(!logic_by_input.is_empty());
        }
        assert!(with_children > 250);
    }
}
