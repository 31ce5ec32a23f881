//! Seeded tests that mistreat the hook as a cluster may.

use std::collections::{BTreeMap, BTreeSet};

use super::world::{STRATEGIES, World, Write, catalog, is_snapshot, is_suspended};
use crate::data::value::{Value, literal};
use crate::expand::definition::Catalog;
use crate::random::Random;

const SEEDS: u64 = 200;
const STEPS: usize = 40;

const JOB: &str = "
    - id: run
      readyWhen: ['${run.status.succeeded > 0}']
      template:
        apiVersion: batch/v1
        kind: Job
        metadata: {name: run}
        spec: {logic: LOGIC, input: '${schema.spec.input}', args: [], resources: {cpu: '0.5'}}";
const CONFIG_MAP: &str = "
    - {id: a, template: {apiVersion: v1, kind: ConfigMap, metadata: {name: a}, data: {logic: LOGIC, input: '${schema.spec.input}'}}}";

/// Metacontroller has one cache for each kind. Each lags on its own, but none goes back in time.
#[derive(Clone, Copy)]
enum Cache {
    Parents,
    Secrets,
    Others,
}

struct Simulation {
    random: Random,
    world: World,
    history: Vec<World>,
    /// For each cache, how far into the history it has got.
    positions: [usize; 3],
}

impl Simulation {
    fn new(seed: u64) -> Simulation {
        let world = World::under(STRATEGIES[seed as usize % 2]);
        let random = Random(seed.wrapping_mul(0x9e37_79b9_7f4a_7c15));
        Simulation { random, history: vec![world.clone()], world, positions: [0; 3] }
    }

    fn end_step(&mut self) {
        self.history.push(self.world.clone());
    }

    fn catch_up(&mut self, cache: Cache) {
        self.positions[cache as usize] = self.history.len() - 1;
    }

    /// Syncs from the caches. The writes of the kinds in `unreliable` may fail, and if that includes the status,
    /// Metacontroller may also stop at any point.
    fn sync(&mut self, catalog: &Catalog, unreliable: &[Write]) {
        for position in &mut self.positions {
            *position += self.random.below(self.history.len() - *position);
        }
        let cached = |cache: Cache| &self.history[self.positions[cache as usize]];
        let is_secret = |child: &&Value| child["kind"].text() == "Secret";
        let mut seen = cached(Cache::Parents).clone();
        seen.children = cached(Cache::Secrets).children.iter().filter(is_secret).cloned().collect();
        seen.children.extend(cached(Cache::Others).children.iter().filter(|child| !is_secret(child)).cloned());

        let mut response = seen.response(catalog);
        let mut children = response["children"].items().to_vec();
        self.random.shuffle(&mut children);
        response.make_map().insert("children", children);
        let mut has_stopped = false;
        self.world.apply(&seen, &response, |write| {
            has_stopped |= unreliable.contains(&Write::Status) && self.random.below(16) == 0;
            !(has_stopped || unreliable.contains(&write) && self.random.below(8) == 0)
        });
    }

    fn finish_run(&mut self) {
        let run = self.world.child("run");
        if !run.is_null() && !is_suspended(run) {
            self.world.child_mut("run").make_map().insert("status", literal!({"succeeded": 1}));
        }
    }
}

fn replicas(update: &str, resources: &str) -> [Catalog; 3] {
    ["one", "two", "three"].map(|logic| catalog(&format!("\n  update: {update}\n  resources:{resources}"), logic))
}

/// Any write may be lost or refused, Metacontroller may stop at any point, and every cache lags without limit. Runs
/// end and are deleted between any two syncs.
#[test]
fn a_job_runs_exactly_once_and_is_never_deleted() {
    let workflow = JOB.replace("batch/v1", "argoproj.io/v1alpha1").replace("kind: Job", "kind: Workflow");
    for resources in [JOB.to_owned(), workflow, format!("{JOB}{CONFIG_MAP}")] {
        let replicas = replicas("Never", &resources);
        let mut reasons = BTreeSet::new();
        for seed in 0..SEEDS {
            let mut simulation = Simulation::new(seed);
            let mut has_finished = false;
            for _ in 0..STEPS {
                match simulation.random.below(6) {
                    0 => simulation.finish_run(),
                    1 if !simulation.world.child("run")["status"].is_null() => {
                        has_finished = true;
                        simulation.world.delete("run");
                    }
                    _ => {
                        let replica = simulation.random.below(3);
                        simulation.sync(&replicas[replica], &[Write::Delete, Write::CreateOrUpdate, Write::Status]);
                    }
                }
                simulation.end_step();
            }
            let mut world = simulation.world;
            world.settle(&replicas[0]);
            assert_eq!((world.started_runs.len(), world.deleted_runs.len()), (1, 0), "seed {seed}: {}", world.parent);
            has_finished |= !world.child("run")["status"].is_null();
            assert!(world.reason() != "Ready" || has_finished, "seed {seed} is ready too soon: {}", world.parent);
            reasons.insert(world.reason().to_owned());
        }
        assert_eq!(Vec::from_iter(reasons), ["NotReady", "Ready", "RunUnknown"]);
    }
}

/// The definition owns `suspend`, so the Job has no gate. A start leaves two traces, and in each seed one of them is
/// unreliable: its writes are lost, and its cache lags without limit. The other is seen by the time the run is deleted.
#[test]
fn a_job_without_a_gate_runs_at_most_once_and_is_never_deleted() {
    let job = JOB.replace("spec: {", "spec: {suspend: false, ");
    for resources in [job.clone(), format!("{job}{CONFIG_MAP}")] {
        let replicas = replicas("Never", &resources);
        let mut reasons = BTreeMap::<(usize, String), usize>::new();
        for seed in 0..SEEDS {
            let mut simulation = Simulation::new(seed);
            let (unreliable, reliable_cache) =
                if seed % 4 < 2 { (Write::Status, Cache::Secrets) } else { (Write::Delete, Cache::Parents) };
            let mut has_finished = false;
            for _ in 0..STEPS {
                match simulation.random.below(6) {
                    0 => simulation.finish_run(),
                    1 if !simulation.world.child("run")["status"].is_null() => {
                        has_finished = true;
                        simulation.world.delete("run");
                        simulation.catch_up(reliable_cache);
                    }
                    _ => {
                        let replica = simulation.random.below(3);
                        simulation.sync(&replicas[replica], &[unreliable, Write::CreateOrUpdate]);
                    }
                }
                simulation.end_step();
            }
            let mut world = simulation.world;
            world.settle(&replicas[0]);
            let runs = world.created_runs.len();
            assert!(runs <= 1 && world.deleted_runs.is_empty(), "seed {seed} has {runs} runs: {}", world.parent);
            has_finished |= !world.child("run")["status"].is_null();
            assert!(world.reason() != "Ready" || has_finished, "seed {seed} is ready too soon: {}", world.parent);
            assert!(runs == 1 || world.reason() == "RunUnknown", "seed {seed} does not say why: {}", world.parent);
            *reasons.entry((runs, world.reason().to_owned())).or_default() += 1;
        }
        for (runs, reason) in [(1, "Ready"), (1, "RunUnknown"), (0, "RunUnknown")] {
            assert!(reasons.contains_key(&(runs, reason.to_owned())), "the seeds are too alike: {reasons:?}");
        }
    }
}

/// The API server normalises the Job, the parent is edited now and then, and any write may be lost.
#[test]
fn a_job_is_replaced_only_when_the_parent_asks_for_another() {
    for update in ["Always", "OnParentChange"] {
        let replicas = replicas(update, JOB);
        let mut replaced = 0;
        for seed in 0..SEEDS {
            let mut simulation = Simulation::new(seed);
            for step in 0..STEPS {
                // Under `Always`, a change of logic is a change in what is asked for.
                let replica = if update == "Always" { 0 } else { simulation.random.below(3) };
                if simulation.random.below(20) == 0 {
                    simulation.world.set_input(&format!("edit {step}"));
                }
                let deleted_before = simulation.world.deleted_runs.len();
                simulation.sync(&replicas[replica], &[Write::Delete, Write::CreateOrUpdate, Write::Status]);
                for run in &simulation.world.deleted_runs[deleted_before..] {
                    let wanted = &simulation.world.parent["spec"]["input"];
                    assert_ne!(&run["spec"]["input"], wanted, "{update}, seed {seed} deletes the run that is wanted");
                }
                simulation.end_step();
            }
            let mut world = simulation.world;
            world.settle(&replicas[0]);
            assert_eq!(world.child("run")["spec"]["input"], world.parent["spec"]["input"], "{update}, seed {seed}");
            replaced += world.deleted_runs.len();
        }
        assert!(replaced > 100);
    }
}

/// Replicas differ in their logic, snapshots are deleted, the spec is edited, and any write may be lost.
#[test]
fn a_kept_parent_never_gets_children_from_two_expansions() {
    let resources = format!("{CONFIG_MAP}{}", CONFIG_MAP.replace("id: a", "id: b").replace("name: a", "name: b"));
    for update in ["Never", "OnParentChange"] {
        let replicas = replicas(update, &resources);
        let mut with_children = 0;
        for seed in 0..SEEDS {
            let mut simulation = Simulation::new(seed);
            let mut contents_by_epoch = BTreeMap::<String, BTreeSet<String>>::new();
            let mut is_damaged = false;
            for step in 0..STEPS {
                match simulation.random.below(40) {
                    0 => simulation.world.set_input(&format!("edit {step}")),
                    1 if seed % 4 == 0 => {
                        simulation.world.children.retain(|child| !is_snapshot(child));
                        is_damaged = true;
                    }
                    roll => {
                        simulation.sync(&replicas[roll % 3], &[Write::Delete, Write::CreateOrUpdate, Write::Status])
                    }
                }
                for child in simulation.world.children.iter().filter(|child| !is_snapshot(child)) {
                    let epoch = if update == "Never" { "" } else { child["data"]["input"].text() };
                    contents_by_epoch.entry(epoch.to_owned()).or_default().insert(child["data"].to_string());
                }
                simulation.end_step();
            }
            assert!(
                contents_by_epoch.values().all(|seen| seen.len() == 1),
                "{update}, seed {seed}: {contents_by_epoch:?}"
            );
            let mut world = simulation.world;
            world.settle(&replicas[0]);
            assert!(is_damaged || world.children.len() == 3, "{update}, seed {seed} is stuck: {}", world.parent);
            with_children += usize::from(!contents_by_epoch.is_empty());
        }
        assert!(with_children > 160);
    }
}
