//! What a request says about the cluster.

use std::sync::OnceLock;

use foldhash::HashMap;

use super::customize::{Rule, rules};
use super::{Hook, HookRequest, snapshot};
use crate::data::value::Value;
use crate::engine::{Cluster, Query};
use crate::expand::definition::Definition;
use crate::k8s::{Identity, Scope};

pub struct Observed<'a> {
    hook: &'a Hook<'a>,
    definition: &'a Definition,
    request: &'a HookRequest,
    /// Without the snapshots.
    pub children: Vec<Value>,
    pub snapshots: Vec<Value>,
    pub related: Vec<Value>,
    by_identity: HashMap<Identity, usize>,
    rules: OnceLock<Vec<Rule>>,
}

fn flatten(groups: &Value) -> impl Iterator<Item = Value> {
    groups.entries().iter().flat_map(|(_, group)| group.entries()).map(|(_, object)| object.clone())
}

fn has_group(groups: &Value, api_version: &str, kind: &str) -> bool {
    groups
        .entries()
        .iter()
        .any(|(key, _)| key.strip_prefix(kind).and_then(|rest| rest.strip_prefix('.')) == Some(api_version))
}

impl<'a> Observed<'a> {
    pub fn new(
        hook: &'a Hook<'a>,
        definition: &'a Definition,
        request: &'a HookRequest,
    ) -> Result<Observed<'a>, String> {
        if request.children.as_map().is_none() {
            return Err("the request has no `children`".into());
        }
        let (snapshots, children): (Vec<Value>, Vec<Value>) =
            flatten(&request.children).partition(snapshot::is_snapshot);
        let by_identity = children.iter().enumerate().map(|(index, child)| (Identity::of(child), index)).collect();
        Ok(Observed {
            hook,
            definition,
            request,
            children,
            snapshots,
            related: flatten(&request.related).collect(),
            by_identity,
            rules: OnceLock::new(),
        })
    }

    pub fn all(&self) -> impl Iterator<Item = &Value> {
        self.children.iter().chain(&self.snapshots)
    }

    pub fn get(&self, identity: &Identity) -> Option<&Value> {
        self.by_identity.get(identity).map(|index| &self.children[*index])
    }

    /// Whether the controller watches the child's kind, at that version.
    pub fn is_declared(&self, child: &Value) -> bool {
        has_group(&self.request.children, child["apiVersion"].text(), child["kind"].text())
    }

    fn matches(&self, query: &Query<'_>, object: &Value) -> bool {
        let Identity { namespace, group, kind, name } = Identity::of(object);
        (object["apiVersion"].text(), kind.as_str()) == (query.api_version, query.kind)
            && (namespace.is_empty()
                || query.namespace.is_none_or(|wanted| wanted == namespace)
                || self.scope(&group, &kind) == Some(Scope::Cluster))
            && query.name.is_none_or(|wanted| wanted == name)
            && query.selector.is_none_or(|selector| selector.matches(object))
    }

    /// A list is believed only if customize asked for all that the query covers. Metacontroller caches that
    /// answer, and an object that no rule asks for now shows that it is out of date.
    fn has_all_of(&self, query: &Query<'_>) -> bool {
        let asked = || self.rules.get_or_init(|| rules(self.hook, self.definition, &self.request.parent));
        let is_stray = |object: &Value| {
            object["kind"].text() == query.kind && !asked().iter().any(|rule| self.matches(&rule.as_query(), object))
        };
        has_group(&self.request.related, query.api_version, query.kind)
            && asked().iter().any(|rule| rule.covers(query))
            && (self.definition.customizer().is_some() || !self.related.iter().any(is_stray))
    }
}

impl Cluster for Observed<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.hook.catalog.scope(group, kind)
    }

    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>> {
        let mut found: Vec<Value> = self.related.iter().filter(|object| self.matches(query, object)).cloned().collect();
        found.sort_by_cached_key(Identity::of);
        (query.name.is_some() || self.has_all_of(query)).then_some(found)
    }

    fn related(&self) -> &[Value] {
        &self.related
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        self.get(child).cloned()
    }
}

/// The cluster without the children, for an expansion that must not depend on them.
pub struct Childless<'a>(pub &'a Observed<'a>);

impl Cluster for Childless<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.0.scope(group, kind)
    }

    fn find(&self, query: &Query<'_>) -> Option<Vec<Value>> {
        self.0.find(query)
    }

    fn related(&self) -> &[Value] {
        self.0.related()
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}
