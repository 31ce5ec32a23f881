//! Which other objects Metacontroller is to send with each sync: those that the expansion reads, and those that have
//! the names of its children.
//!
//! Metacontroller caches the answer until the parent's spec changes, so it comes from a trial run that sees no object.

use std::collections::{BTreeMap, BTreeSet};

use super::conditions::Reason;
use super::reconcile::{Plan, Reconcile};
use super::record::{ListRules, Record};
use super::trial::{Rule, trial};
use super::{Hook, HookRequest};
use crate::data::encoding::digest;
use crate::data::value::{Value, literal};
use crate::engine::Query;
use crate::expand::definition::Definition;
use crate::k8s::{Identity, Scope, group_of};

/// Metacontroller keeps an answer for this long.
const CACHE_SECONDS: i64 = 20 * 60;
/// The status would grow without limit if a script made its look-ups in a loop.
const MAX_LATE_READS: usize = 50;

/// What customize would ask for now.
pub struct Asked {
    pub rules: Vec<Rule>,
    /// The children whose names are checked.
    pub children: BTreeSet<Identity>,
    pub lists: ListRules,
}

pub fn asked(hook: &Hook<'_>, definition: &Definition, request: &HookRequest<'_>, now: i64) -> Asked {
    let record = stored_record(&request.parent);
    let trial = trial(hook, definition, request);
    let lists = trial.reads.iter().map(Rule::as_query).filter(|query| query.name.is_none());
    let entries: Value = lists.map(|query| entry(hook, &query, &[])).collect();
    let generation = request.parent["metadata"]["generation"].as_int();
    let mut lists = ListRules { digest: digest(entries.to_string()), generation, stale_until: None };
    // Only a new generation makes Metacontroller ask again at once. A new label or a reload does not.
    if let Some(earlier) = record.lists.filter(|earlier| earlier.generation == generation) {
        let until = if earlier.digest == lists.digest { earlier.stale_until } else { Some(now + CACHE_SECONDS) };
        lists.stale_until = until.filter(|until| *until >= now);
    }
    Asked {
        rules: [trial.reads, record.reads].concat(),
        children: trial.children.iter().map(Identity::of).collect(),
        lists,
    }
}

fn stored_record(parent: &Value) -> Record {
    Record::of(parent).ok().flatten().unwrap_or_default()
}

/// Returns the rules of the definition's own `customize`, which is none if it has no such function.
pub fn own_entries(hook: &Hook<'_>, definition: &Definition, request: &HookRequest<'_>) -> Result<Vec<Value>, String> {
    let Some(program) = definition.customizer() else { return Ok(Vec::new()) };
    let answer = program.customize(&request.parent, request.controller().clone(), hook.config)?;
    Ok(answer["relatedResources"].items().to_vec())
}

/// Returns the look-ups of this sync that the trial does not foresee, such as one whose kind another object names.
/// They go into the status, where the next customize call finds them.
///
/// Lists are left out, since a sync could not tell an empty one from one that Metacontroller does not yet fetch.
pub fn late_reads(sync: &Reconcile<'_>, plan: &Plan) -> Vec<Rule> {
    let is_waiting = plan.obstacles.iter().any(|obstacle| obstacle.reason == Reason::Waiting);
    let had_late_reads = sync.stored.as_ref().is_some_and(|record| !record.reads.is_empty());
    if !(is_waiting || had_late_reads) || sync.definition.customizer().is_some() {
        return Vec::new();
    }
    let reads = sync.observed.reads();
    if reads.is_empty() {
        return Vec::new();
    }
    let foreseen = trial(sync.hook, sync.definition, sync.request).reads;
    let mut late: Vec<Rule> = Vec::new();
    for read in reads {
        let is_covered = foreseen.iter().chain(&late).any(|rule| rule.covers(&read.as_query()));
        if read.as_query().name.is_some() && !is_covered && late.len() < MAX_LATE_READS {
            late.push(read);
        }
    }
    late
}

pub fn answer(hook: &Hook<'_>, definition: &Definition, request: &HookRequest<'_>) -> Result<Value, String> {
    let parent = &request.parent;
    let trial = trial(hook, definition, request);
    let mut entries = own_entries(hook, definition, request)?;
    let mut name_checks = name_checks(hook, definition, parent, &trial.children);
    // More objects of a kind would look like the answer to a ported hook's own rule.
    name_checks.retain(|name_check| entries.iter().all(|own| own["resource"] != name_check["resource"]));
    if definition.customizer().is_none() {
        for rule in trial.reads.into_iter().chain(stored_record(parent).reads) {
            let query = rule.as_query();
            let entry = entry(hook, &query, query.name.as_slice());
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
    }
    entries.append(&mut name_checks);
    Ok(literal!({"relatedResources": entries}))
}

/// Returns the entries that fetch whatever has the name of a child, so that a sync can tell if that is someone else's.
fn name_checks(hook: &Hook<'_>, definition: &Definition, parent: &Value, children: &[Value]) -> Vec<Value> {
    let parent_namespace = parent["metadata"]["namespace"].text();
    let mut entries = Vec::new();
    for kind in hook.catalog.live_child_kinds(definition) {
        let mut names_by_namespace: BTreeMap<&str, BTreeSet<&str>> = BTreeMap::new();
        for child in children {
            let namespace = child["metadata"]["namespace"].text();
            let is_of_kind = child["kind"].text() == kind.kind && child["apiVersion"].text() == kind.api_version;
            if is_of_kind && (parent_namespace.is_empty() || namespace == parent_namespace) {
                names_by_namespace.entry(namespace).or_default().insert(child["metadata"]["name"].text());
            }
        }
        for (namespace, names) in names_by_namespace {
            let namespace = if namespace.is_empty() { None } else { Some(namespace) };
            let query =
                Query { api_version: &kind.api_version, kind: &kind.kind, namespace, name: None, selector: None };
            entries.push(entry(hook, &query, &Vec::from_iter(names)));
        }
    }
    entries
}

/// Returns a rule in Metacontroller's form.
fn entry(hook: &Hook<'_>, query: &Query<'_>, names: &[&str]) -> Value {
    let group = group_of(query.api_version);
    let mut entry = literal!({"apiVersion": query.api_version, "resource": hook.catalog.plural(group, query.kind)});
    if let Some(namespace) = query.namespace
        && hook.catalog.scope(group, query.kind) != Some(Scope::Cluster)
    {
        entry.make_map().insert("namespace", namespace);
    }
    if !names.is_empty() {
        entry.make_map().insert("names", literal!(names));
    }
    if let Some(selector) = query.selector {
        entry.make_map().insert("labelSelector", literal!(selector));
    }
    entry
}
