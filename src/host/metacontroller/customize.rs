//! Which other objects Metacontroller is to send with each sync: those that the expansion reads, and those that have
//! the names of its children.
//!
//! Metacontroller caches the answer until the parent's spec changes, so it comes from a trial run that sees no object.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::conditions::Reason;
use super::reconcile::{Plan, Reconcile};
use super::record::Record;
use super::{Hook, HookRequest};
use crate::data::value::{Value, literal};
use crate::engine::{Cluster, NoAnswer, Phase, Query};
use crate::expand::ParentExpander;
use crate::expand::definition::{Definition, Engine};
use crate::k8s::{Identity, Object, Scope, Selector, group_of};

/// The status would grow without limit if a script made its look-ups in a loop.
const MAX_LATE_READS: usize = 50;

/// Some objects to ask for. It is stored in the status, under `reads`.
#[derive(Clone, Debug, PartialEq, Deserialize, Serialize)]
#[serde(rename_all = "camelCase")]
pub struct Rule {
    api_version: String,
    kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    name: Option<String>,
    /// Only lists have a selector, and no list is stored.
    #[serde(skip)]
    selector: Option<Selector>,
}

impl Rule {
    pub fn of(query: &Query<'_>) -> Rule {
        Rule {
            api_version: query.api_version.into(),
            kind: query.kind.into(),
            namespace: query.namespace.filter(|namespace| !namespace.is_empty()).map(str::to_owned),
            name: query.name.map(str::to_owned),
            selector: query.selector.filter(|selector| **selector != Selector::default()).cloned(),
        }
    }

    pub fn as_query(&self) -> Query<'_> {
        Query {
            api_version: &self.api_version,
            kind: &self.kind,
            namespace: self.namespace.as_deref(),
            name: self.name.as_deref(),
            selector: self.selector.as_ref(),
        }
    }

    /// Whether this rule fetches every object that the query could find.
    pub fn covers(&self, query: &Query<'_>) -> bool {
        self.api_version == query.api_version
            && self.kind == query.kind
            && (self.namespace.is_none() || self.namespace.as_deref() == query.namespace)
            && (self.name.is_none() || self.name.as_deref() == query.name)
            && (self.selector.is_none() || self.selector.as_ref() == query.selector)
    }
}

/// A cluster that has nothing, and records what it is asked for.
struct Recorder<'a> {
    hook: &'a Hook<'a>,
    rules: Mutex<Vec<Rule>>,
}

impl Cluster for Recorder<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.hook.catalog.scope(group, kind)
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        self.rules.lock().unwrap_or_else(PoisonError::into_inner).push(Rule::of(query));
        Err(NoAnswer::Unknown)
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}

struct Trial {
    reads: Vec<Rule>,
    /// The children that do not depend on any read.
    children: Vec<Value>,
}

fn trial(hook: &Hook<'_>, definition: &Definition, parent: &Value) -> Trial {
    let recorder = Recorder { hook, rules: Mutex::default() };
    let expander = ParentExpander::new(hook.catalog, hook.config, &recorder, Phase::Customize);
    let result = expander.expand(&Object::made(parent.clone()), definition);
    let is_blocked = result.live.is_blocked;
    let children = result.outcome.into_children().unwrap_or_default().into_iter().map(|child| child.value).collect();
    let mut reads = recorder.rules.into_inner().unwrap_or_default();
    if is_blocked {
        add_unreached_reads(hook, definition, parent, &mut reads);
    }
    Trial { reads, children }
}

/// The trial cannot get past a read to those that depend on it. For their kinds, it asks for the parent's whole
/// namespace.
fn add_unreached_reads(hook: &Hook<'_>, definition: &Definition, parent: &Value, reads: &mut Vec<Rule>) {
    let mut places_per_kind = BTreeMap::new();
    for member in hook.catalog.closure_of(definition) {
        for kind in member.read_kinds() {
            let places: &mut usize = places_per_kind.entry(kind).or_default();
            // One place in a script may be reached any number of times.
            let is_script = matches!(member.engine, Engine::Starlark(_));
            *places = if is_script { usize::MAX } else { places.saturating_add(1) };
        }
    }
    for (kind, places) in places_per_kind {
        if reads.iter().filter(|rule| rule.kind == kind.kind).count() < places {
            let namespace = parent["metadata"]["namespace"].as_str().map(str::to_owned);
            reads.push(Rule { api_version: kind.api_version, kind: kind.kind, namespace, name: None, selector: None });
        }
    }
}

fn stored_reads(parent: &Value) -> Vec<Rule> {
    Record::of(parent).ok().flatten().unwrap_or_default().reads
}

/// Returns the rules for all that the parent reads.
pub fn read_rules(hook: &Hook<'_>, definition: &Definition, parent: &Value) -> Vec<Rule> {
    [trial(hook, definition, parent).reads, stored_reads(parent)].concat()
}

/// Returns the look-ups of this sync that the trial does not reach, such as one in a namespace that another object
/// names. They go into the status, where the next customize call finds them.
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
    let foreseen = trial(sync.hook, sync.definition, &sync.parent.value).reads;
    let mut late: Vec<Rule> = Vec::new();
    for read in reads {
        let is_covered = foreseen.iter().chain(&late).any(|rule| rule.covers(&read.as_query()));
        if read.name.is_some() && !is_covered && late.len() < MAX_LATE_READS {
            late.push(read);
        }
    }
    late
}

pub fn answer(hook: &Hook<'_>, definition: &Definition, request: &HookRequest<'_>) -> Result<Value, String> {
    let parent = &request.parent;
    let trial = trial(hook, definition, parent);
    let mut entries: Vec<Value> = Vec::new();
    if let Some(program) = definition.customizer() {
        entries = program.customize(parent, &hook.config.limits)?["relatedResources"].items().to_vec();
    } else {
        for rule in trial.reads.into_iter().chain(stored_reads(parent)) {
            let names: Vec<&str> = rule.name.as_deref().into_iter().collect();
            let entry = entry(hook, &rule.as_query(), &names);
            if !entries.contains(&entry) {
                entries.push(entry);
            }
        }
    }

    // More objects of a kind would look like members of a list, or like the answer to a ported hook's own rule.
    let conflicts = |entry: &Value, name_check: &Value| {
        entry["resource"] == name_check["resource"] && (entry["names"].is_null() || definition.customizer().is_some())
    };
    let mut name_checks = name_checks(hook, definition, parent, &trial.children);
    name_checks.retain(|name_check| !entries.iter().any(|entry| conflicts(entry, name_check)));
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
