//! Finds out which other objects a parent reads, by an expansion that is given none.
//!
//! The trial cannot get past the use of an object. For the look-ups beyond that point, it asks for all that their text
//! allows: a name or a namespace that only a run could tell stands for any.

use std::sync::{Mutex, PoisonError};

use serde::{Deserialize, Serialize};

use super::{Hook, HookRequest};
use crate::data::value::{Value, literal};
use crate::engine::{Cluster, NoAnswer, Phase, Query, ReadSite};
use crate::expand::ParentExpander;
use crate::expand::definition::{Definition, Engine};
use crate::k8s::{Identity, Object, Scope, Selector};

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

    fn for_site(site: &ReadSite, parent: &Value, values: &Value) -> Rule {
        let namespace = site.namespace.value(parent, values).filter(|namespace| !matches!(*namespace, "" | "*"));
        Rule {
            api_version: site.kind.api_version.clone(),
            kind: site.kind.kind.clone(),
            namespace: namespace.map(str::to_owned),
            name: site.name.value(parent, values).map(str::to_owned),
            selector: None,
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
    controller: &'a Value,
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

    fn controller(&self) -> Value {
        self.controller.clone()
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}

pub struct Trial {
    pub reads: Vec<Rule>,
    /// The children that do not depend on any read.
    pub children: Vec<Value>,
}

pub fn trial(hook: &Hook<'_>, definition: &Definition, request: &HookRequest<'_>) -> Trial {
    let parent = &request.parent;
    let recorder = Recorder { hook, controller: request.controller(), rules: Mutex::default() };
    let expander = ParentExpander::new(hook.catalog, hook.config, &recorder, Phase::Customize);
    let result = expander.expand(&Object::made(parent.clone()), definition);
    let values = expander.values;
    let mut reads = recorder.rules.into_inner().unwrap_or_default();
    let mut missed: Vec<Rule> =
        result.live.missed_reads.iter().map(|site| Rule::for_site(site, parent, &values)).collect();

    if result.live.is_blocked {
        // Of a nested parent that the trial has not made, only the namespace can be told.
        let nested_parent = literal!({"metadata": {"namespace": parent["metadata"]["namespace"]}});
        let closure = hook.catalog.closure_of(definition);
        let sites: Vec<ReadSite> = closure.iter().flat_map(|member| member.read_sites()).collect();
        for member in &closure[1..] {
            for site in member.read_sites() {
                // One place in a script may be reached any number of times.
                let places = sites.iter().filter(|other| other.kind == site.kind).count();
                let reached = reads.iter().filter(|rule| rule.kind == site.kind.kind).count();
                if reached < places || matches!(member.engine, Engine::Starlark(_)) {
                    missed.push(Rule::for_site(&site, &nested_parent, &values));
                }
            }
        }
    }
    reads.append(&mut missed);
    let children = result.outcome.into_children().unwrap_or_default().into_iter().map(|child| child.value).collect();
    Trial { reads, children }
}
