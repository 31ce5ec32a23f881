//! Which other objects a parent's expansion reads. Metacontroller caches the answer until the
//! parent's spec changes, so it is found by a trial run that sees nothing else.

use std::sync::Mutex;

use super::{Hook, HookRequest};
use crate::data::value::{Value, literal};
use crate::engine::{Cluster, Phase, Query};
use crate::expand::ParentExpander;
use crate::expand::definition::{Definition, Engine};
use crate::k8s::{Identity, Object, Scope, Selector, group_of};

#[derive(Clone, Debug, PartialEq)]
pub struct Rule {
    api_version: String,
    kind: String,
    namespace: Option<String>,
    name: Option<String>,
    selector: Option<Selector>,
}

impl Rule {
    pub fn as_query(&self) -> Query<'_> {
        Query {
            api_version: &self.api_version,
            kind: &self.kind,
            namespace: self.namespace.as_deref(),
            name: self.name.as_deref(),
            selector: self.selector.as_ref(),
        }
    }

    pub fn covers(&self, query: &Query<'_>) -> bool {
        (self.api_version.as_str(), self.kind.as_str()) == (query.api_version, query.kind)
            && (self.namespace.is_none() || self.namespace.as_deref() == query.namespace)
            && self.name.is_none()
            && (self.selector.is_none() || self.selector.as_ref() == query.selector)
    }
}

struct Recorder<'a> {
    hook: &'a Hook<'a>,
    rules: Mutex<Vec<Rule>>,
}

impl Cluster for Recorder<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.hook.catalog.scope(group, kind)
    }

    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>> {
        self.rules.lock().ok()?.push(Rule {
            api_version: query.api_version.into(),
            kind: query.kind.into(),
            namespace: query.namespace.filter(|namespace| !namespace.is_empty()).map(str::to_owned),
            name: query.name.map(str::to_owned),
            selector: query.selector.filter(|selector| **selector != Selector::default()).cloned(),
        });
        None
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}

/// The trial cannot get past a read to those that depend on it. For their kinds, the rule is the
/// parent's whole namespace.
pub fn rules(hook: &Hook<'_>, definition: &Definition, parent: &Value) -> Vec<Rule> {
    let family = hook.catalog.closure_of(definition);
    let declared: Vec<_> = family
        .iter()
        .flat_map(|member| {
            member.read_kinds().into_iter().map(move |kind| (kind, matches!(member.engine, Engine::Starlark(_))))
        })
        .collect();
    let recorder = Recorder { hook, rules: Mutex::default() };
    let expander = ParentExpander::new(hook.catalog, hook.config, &recorder, Phase::Customize);
    let is_whole = !expander.expand(&Object::made(parent.clone()), definition).live.is_blocked;
    let mut rules = recorder.rules.into_inner().unwrap_or_default();
    for (read, is_script) in declared.iter().filter(|_| !is_whole) {
        let reached = rules.iter().filter(|rule| rule.kind == read.kind).count();
        if *is_script || reached < declared.iter().filter(|(other, _)| other == read).count() {
            let namespace = parent["metadata"]["namespace"].as_str().map(str::to_owned);
            rules.push(Rule {
                api_version: read.api_version.clone(),
                kind: read.kind.clone(),
                namespace,
                name: None,
                selector: None,
            });
        }
    }
    rules
}

pub fn customize(hook: &Hook<'_>, request: &HookRequest) -> Result<Value, String> {
    let definition = hook.definition_of(&request.parent)?;
    if let Some(program) = definition.customizer() {
        return program.customize(&request.parent, &hook.config.limits);
    }
    let mut related: Vec<Value> = Vec::new();
    for rule in rules(hook, definition, &request.parent) {
        let group = group_of(&rule.api_version);
        let mut entry = literal!({"apiVersion": rule.api_version, "resource": hook.catalog.plural(group, &rule.kind)});
        let namespace = rule.namespace.filter(|_| hook.catalog.scope(group, &rule.kind) != Some(Scope::Cluster));
        let options = [
            ("namespace", literal!(namespace)),
            ("names", literal!(rule.name.map(|name| [name]))),
            ("labelSelector", literal!(rule.selector)),
        ];
        options
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .for_each(|(key, value)| entry.make_map().insert(key, value));
        related.extend((!related.contains(&entry)).then_some(entry));
    }
    Ok(literal!({"relatedResources": related}))
}
