//! What a request says about the cluster.

use std::collections::BTreeSet;
use std::sync::{Mutex, OnceLock, PoisonError};

use foldhash::HashMap;
use k8s_openapi::jiff::Timestamp;

use super::customize::{self, Asked};
use super::record::ListRules;
use super::request::{ClusterObject, Groups};
use super::trial::Rule;
use super::{Hook, HookRequest, snapshot};
use crate::data::value::Value;
use crate::engine::{Cluster, NoAnswer, Query, by_kind_and_name};
use crate::expand::definition::Definition;
use crate::k8s::{Identity, Scope, group_of};

pub struct Observed<'a> {
    hook: &'a Hook<'a>,
    definition: &'a Definition,
    request: &'a HookRequest<'a>,
    /// The children that the definition has made.
    pub children: Vec<&'a ClusterObject<'a>>,
    /// The children that the hook keeps for itself: snapshots and tickets.
    pub bookkeeping: Vec<&'a ClusterObject<'a>>,
    pub related: Vec<&'a ClusterObject<'a>>,
    children_by_identity: HashMap<&'a Identity, &'a ClusterObject<'a>>,
    related_identities: OnceLock<BTreeSet<&'a Identity>>,
    whole_children: OnceLock<Vec<Value>>,
    related_for_script: OnceLock<Value>,
    asked: OnceLock<Asked>,
    now: Timestamp,
    /// Every look-up that the expansion has made.
    reads: Mutex<Vec<Rule>>,
}

fn objects<'a>(groups: &'a Groups<'a>) -> impl Iterator<Item = &'a ClusterObject<'a>> {
    groups.values().flat_map(|group| group.values())
}

fn has_group(groups: &Groups<'_>, api_version: &str, kind: &str) -> bool {
    groups.keys().any(|key| key.split_once('.') == Some((kind, api_version)))
}

impl<'a> Observed<'a> {
    pub fn new(
        hook: &'a Hook<'a>,
        definition: &'a Definition,
        request: &'a HookRequest<'a>,
        now: Timestamp,
    ) -> Result<Observed<'a>, String> {
        let groups = request.children.as_ref().ok_or("the request has no `children`")?;
        let (bookkeeping, children): (Vec<_>, Vec<_>) =
            objects(groups).partition(|child| snapshot::is_bookkeeping(&child.head));
        Ok(Observed {
            hook,
            definition,
            request,
            children_by_identity: children.iter().map(|child| (&child.identity, *child)).collect(),
            children,
            bookkeeping,
            related: objects(&request.related).collect(),
            related_identities: OnceLock::new(),
            whole_children: OnceLock::new(),
            related_for_script: OnceLock::new(),
            asked: OnceLock::new(),
            now,
            reads: Mutex::default(),
        })
    }

    pub fn child(&self, identity: &Identity) -> Option<&'a ClusterObject<'a>> {
        self.children_by_identity.get(identity).copied()
    }

    /// Returns the snapshot or ticket of that name.
    pub fn bookkeeping_secret(&self, name: &str) -> Option<&'a ClusterObject<'a>> {
        self.bookkeeping.iter().copied().find(|secret| secret.identity.name == name)
    }

    /// Returns the children for Starlark, which may read any of them. Templates ask for one at a time.
    pub fn children_for_scripts(&self) -> &[Value] {
        if self.hook.catalog.child_kinds_read(self.definition).is_some() {
            return &[];
        }
        self.whole_children.get_or_init(|| self.children.iter().map(|child| child.whole().clone()).collect())
    }

    /// Whether the controller watches the child's kind, at that version.
    pub fn is_declared(&self, child: &Value) -> bool {
        self.watches(child["apiVersion"].text(), child["kind"].text())
    }

    pub fn watches(&self, api_version: &str, kind: &str) -> bool {
        self.request.children.as_ref().is_some_and(|groups| has_group(groups, api_version, kind))
    }

    /// Whether an object that is not a child has this identity. Customize asks for such objects by name.
    pub fn is_taken(&self, identity: &Identity) -> bool {
        let related = self.related_identities.get_or_init(|| self.related.iter().map(|one| &one.identity).collect());
        related.contains(identity) && self.child(identity).is_none()
    }

    pub fn reads(&self) -> Vec<Rule> {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    /// Returns `None` if the expansion has read no list.
    pub fn list_rules(&self) -> Option<ListRules> {
        Some(self.asked.get()?.lists.clone())
    }

    /// Returns what a ported hook has asked for, without the groups that are there only for the check of names.
    fn related_for_script(&self) -> Value {
        let own_entries = customize::own_entries(self.hook, self.definition, self.request).unwrap_or_default();
        let mut groups = Vec::new();
        for (key, group) in &self.request.related {
            let (kind, api_version) = key.split_once('.').unwrap_or_default();
            let resource = self.hook.catalog.plural(group_of(api_version), kind);
            if !self.watches(api_version, kind) || own_entries.iter().any(|own| own["resource"].text() == resource) {
                groups.push((key, group));
            }
        }
        let objects = groups.iter().flat_map(|(_, group)| group.values()).map(ClusterObject::whole);
        by_kind_and_name(groups.iter().map(|(key, _)| (*key).clone()), objects, &self.request.parent)
    }

    fn matches(&self, query: &Query<'_>, object: &ClusterObject<'_>) -> bool {
        let Identity { namespace, group, kind, name } = &object.identity;
        if object.head["apiVersion"].text() != query.api_version || kind != query.kind {
            return false;
        }
        let is_in_namespace = namespace.is_empty()
            || query.namespace.is_none_or(|wanted| namespace == wanted)
            || self.scope(group, kind) == Some(Scope::Cluster);
        is_in_namespace
            && query.name.is_none_or(|wanted| name == wanted)
            && query.selector.is_none_or(|selector| selector.matches(&object.head))
    }

    /// A list is believed only if customize has asked for all that the query covers. Metacontroller caches that
    /// answer, and an object that no rule asks for now shows that the cached answer is out of date.
    fn has_all_of(&self, query: &Query<'_>) -> bool {
        if !has_group(&self.request.related, query.api_version, query.kind) {
            return false;
        }
        let ask = || customize::asked(self.hook, self.definition, self.request, self.now.as_second());
        let Asked { rules, children, lists } = self.asked.get_or_init(ask);
        if lists.stale_until.is_some() || !rules.iter().any(|rule| rule.covers(query)) {
            return false;
        }
        if self.definition.customizer().is_some() {
            return true;
        }
        let mut of_kind = self.related.iter().filter(|object| object.identity.kind == query.kind);
        of_kind.all(|object| {
            children.contains(&object.identity) || rules.iter().any(|rule| self.matches(&rule.as_query(), object))
        })
    }
}

impl Cluster for Observed<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.hook.catalog.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.hook.catalog.apply_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        self.reads.lock().unwrap_or_else(PoisonError::into_inner).push(Rule::of(query));
        if query.name.is_none() && !self.has_all_of(query) {
            return Err(NoAnswer::Unknown);
        }
        let mut found: Vec<_> = self.related.iter().filter(|object| self.matches(query, object)).collect();
        found.sort_by_key(|object| &object.identity);
        Ok(found.iter().map(|object| object.whole().clone()).collect())
    }

    fn related(&self) -> Value {
        self.related_for_script.get_or_init(|| self.related_for_script()).clone()
    }

    fn controller(&self) -> Value {
        self.request.controller().clone()
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        Some(self.child(child)?.whole().clone())
    }
}

/// The cluster without the children, for an expansion that must not depend on them.
pub struct Childless<'a>(pub &'a Observed<'a>);

impl Cluster for Childless<'_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.0.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.0.apply_custom_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        self.0.find(query)
    }

    fn related(&self) -> Value {
        self.0.related()
    }

    fn controller(&self) -> Value {
        self.0.controller()
    }

    fn observed(&self, _: &Identity) -> Option<Value> {
        None
    }
}
