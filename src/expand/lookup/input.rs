//! Answers the look-ups of one run from its input.

use std::collections::{BTreeSet, HashMap};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use super::index::{self, Index};
use super::stored;
use super::visible::{Question, Visible};
use crate::data::value::{Str, Value};
use crate::diagnostic::Diagnostics;
use crate::engine::{Cluster, NoAnswer, Query, meter};
use crate::expand::definition::Definition;
use crate::expand::roles::{Entry, Role};
use crate::expand::{ParentExpander, ParentOutcome, ParentResult, Placement, Session};
use crate::k8s::{Identity, Object, Scope, group_of};

/// Most runs look nothing up, so each index is built when it is first needed.
pub struct Input<'a, 'e> {
    session: &'a Session,
    entries: &'e [Entry<'a>],
    /// The key is a cluster, an `apiVersion` and a kind.
    kinds: Mutex<HashMap<[Str; 3], Arc<OnceLock<Kind<'a>>>>>,
    /// The objects that may tell what a cluster holds for a child, by their cluster and identity.
    observations: OnceLock<HashMap<(Str, Identity), &'a Object>>,
}

/// The objects of one kind in one cluster, in order of namespace and name.
struct Kind<'a> {
    objects: Vec<Candidate<'a>>,
    index: Index,
    /// The objects that kustomize renames, by a build that has them and the name that is written there.
    renamed: HashMap<(usize, &'a str), Vec<usize>>,
}

struct Candidate<'a> {
    value: Value,
    state: State,
    /// It is `None` outside a Flux repository.
    in_flux: Option<&'a Visible>,
}

enum State {
    Usable,
    /// The object is a parent with errors of its own, which end the run.
    Invalid,
    Unusable(String),
}

/// Whether an object looks as if it came from a cluster, or is marked so that it never goes to one.
/// With a child's identity, such an object may be an observation of that child.
pub fn may_be_observation(object: &Object) -> bool {
    object.is_local_config() || has_content(&object.value["status"]) || has_content(&object.value["metadata"]["uid"])
}

fn has_content(value: &Value) -> bool {
    match value.as_map() {
        Some(map) => map.entries().iter().any(|(_, value)| has_content(value)),
        None => !value.is_null(),
    }
}

impl<'a, 'e> Input<'a, 'e> {
    pub fn new(session: &'a Session, entries: &'e [Entry<'a>]) -> Input<'a, 'e> {
        Input { session, entries, kinds: Mutex::default(), observations: OnceLock::new() }
    }

    /// Returns the input as the item at `position` sees it.
    pub fn view_of(&self, position: usize) -> View<'a, 'e, '_> {
        let placement = &self.session.items()[position].placement;
        View { input: self, placement, has_met_invalid_parent: AtomicBool::new(false), answers: Mutex::default() }
    }

    fn observations(&self) -> &HashMap<(Str, Identity), &'a Object> {
        self.observations.get_or_init(|| {
            let mut observations = HashMap::new();
            for (entry, item) in self.entries.iter().zip(self.session.items()) {
                if matches!(entry.role, Role::Other | Role::Parent(_)) && may_be_observation(entry.object) {
                    let key = (item.placement.cluster.clone(), entry.object.identity());
                    observations.entry(key).or_insert(entry.object);
                }
            }
            observations
        })
    }

    fn index_kind(&self, cluster: &str, query: &Query<'_>) -> Kind<'a> {
        let is_of_kind = |object: &Value| {
            object["kind"].text() == query.kind && group_of(object["apiVersion"].text()) == group_of(query.api_version)
        };
        let mut objects = Vec::new();
        match self.session.lookups() {
            Some(lookups) => {
                for visible in
                    lookups.objects.iter().filter(|other| other.cluster == cluster && is_of_kind(&other.value))
                {
                    let (mut value, state) = self.as_handed_out(&visible.value, visible.is_admitted, query);
                    if let (prefix, suffix) = &visible.affixes
                        && !(prefix.is_empty() && suffix.is_empty())
                    {
                        let name = format!("{prefix}{}{suffix}", value["metadata"]["name"].text());
                        value.map_at(&["metadata"]).insert("name", name);
                    }
                    let state = visible.obstacle.clone().map_or(state, State::Unusable);
                    objects.push(Candidate { value, state, in_flux: Some(visible) });
                }
            }
            None => {
                for entry in self.entries.iter().filter(|entry| is_of_kind(&entry.object.value)) {
                    let (value, state) = match entry.role {
                        Role::Parent(_) => self.as_handed_out(&entry.object.value, false, query),
                        // A parent among these belongs to a subpackage's own run, which validates it.
                        Role::Other => {
                            self.as_handed_out(&stored::ordinary_object(self.session, &entry.object.value), true, query)
                        }
                        Role::Support | Role::EarlierChild | Role::Orphan | Role::DeletedByPatch => continue,
                    };
                    objects.push(Candidate { value, state, in_flux: None });
                }
            }
        }
        objects.sort_by_cached_key(|object| {
            (Identity::of(&object.value), object.in_flux.map(|visible| &visible.name_scope))
        });

        let mut renamed: HashMap<_, Vec<usize>> = HashMap::new();
        for (position, object) in objects.iter().enumerate() {
            if let Some(visible) = object.in_flux
                && visible.written_name != object.value["metadata"]["name"].text()
            {
                for build in &visible.builds {
                    renamed.entry((*build, visible.written_name.as_str())).or_default().push(position);
                }
            }
        }
        Kind { index: Index::of(objects.iter().map(|object| &object.value)), objects, renamed }
    }

    /// Returns the object that a look-up gets. If `is_ready`, only its version may be left to change.
    fn as_handed_out(&self, written: &Value, is_ready: bool, query: &Query<'_>) -> (Value, State) {
        let value = match stored::definition_of(self.session, written) {
            None if is_ready => return (written.clone(), State::Usable),
            None => return (stored::ordinary_object(self.session, written), State::Usable),
            Some(_) if is_ready => written.clone(),
            Some(definition) => match stored::parent(self.session, written, definition) {
                Some(admitted) => admitted,
                None => return (written.clone(), State::Invalid),
            },
        };
        if let Some(converted) = stored::at_version(self.session, &value, query.api_version) {
            return (converted, State::Usable);
        }
        let reason = format!(
            "{} is written at {}, and its definition does not hand it on to {}, the version that is asked for",
            Identity::of(&value),
            value["apiVersion"].text(),
            query.api_version
        );
        (value, State::Unusable(reason))
    }
}

/// The input as one parent sees it.
pub struct View<'a, 'e, 'i> {
    input: &'i Input<'a, 'e>,
    placement: &'a Placement,
    has_met_invalid_parent: AtomicBool,
    /// What each look-up has asked for and how many objects it has found, for the ledger.
    answers: Mutex<BTreeSet<(String, usize)>>,
}

impl<'a> View<'a, '_, '_> {
    pub fn expand(&self, parent: &Object, definition: &'a Definition) -> ParentResult<'a> {
        let session = self.input.session;
        let mut result =
            ParentExpander::at_build_time(&session.catalog, &session.config, self).expand(parent, definition);
        // The invalid parent has its own errors. What its absence leads to here would only mislead.
        if self.has_met_invalid_parent.load(Ordering::Relaxed) {
            result.outcome = ParentOutcome::Failed;
            result.diagnostics = Diagnostics::default();
        }
        result.lookups = self.answers.lock().unwrap_or_else(PoisonError::into_inner).iter().cloned().collect();
        result
    }

    fn is_in_own_build(&self, object: &Candidate<'_>) -> bool {
        object.in_flux.is_some_and(|visible| visible.builds.binary_search(&self.placement.build).is_ok())
    }

    fn matching<'k>(&self, kind: &'k Kind<'a>, query: &Query<'_>) -> Vec<&'k Candidate<'a>> {
        let scope = self.scope(group_of(query.api_version), query.kind);
        let matching_among = |positions: &[usize], query: &Query<'_>| -> Vec<&'k Candidate<'a>> {
            let objects = positions.iter().map(|position| &kind.objects[*position]);
            objects.filter(|object| index::matches(&object.value, query, scope)).collect()
        };
        let found = matching_among(&kind.index.candidates(query, scope), query);
        let Some(positions) = query.name.and_then(|name| kind.renamed.get(&(self.placement.build, name))) else {
            return found;
        };
        // As for kustomize, a name means first of all the object that gets the same prefix and suffix.
        let renamed = matching_among(positions, &Query { name: None, ..*query });
        let beside: Vec<&Candidate<'a>> = renamed.iter().copied().filter(|object| self.is_beside(object)).collect();
        if !beside.is_empty() {
            beside
        } else if renamed.is_empty() || found.iter().any(|object| self.is_in_own_build(object)) {
            found
        } else {
            renamed
        }
    }

    fn is_beside(&self, object: &Candidate<'_>) -> bool {
        self.is_in_own_build(object)
            && object.in_flux.is_some_and(|visible| visible.name_scope == self.placement.name_scope)
    }

    /// A parent beside this one keeps its name, since the prefix is still to come for the children of both.
    fn hand_out(&self, object: &Candidate<'_>) -> Value {
        let mut value = object.value.clone();
        if let Some(Visible { affixes: (prefix, suffix), .. }) = object.in_flux
            && !(prefix.is_empty() && suffix.is_empty())
            && self.is_beside(object)
        {
            let name = object.value["metadata"]["name"].text();
            value.map_at(&["metadata"]).insert("name", &name[prefix.len()..name.len() - suffix.len()]);
        }
        value
    }

    /// Chooses among objects that Flux Kustomizations give in different forms, and of which only one can be meant.
    fn choose<'k>(&self, rivals: &[&'k Candidate<'a>]) -> Result<&'k Candidate<'a>, NoAnswer> {
        let mut nearest: Vec<&Candidate<'a>> =
            rivals.iter().copied().filter(|rival| self.is_in_own_build(rival)).collect();
        if nearest.is_empty() {
            nearest = rivals.to_vec();
        }
        if nearest.iter().all(|rival| rival.value == nearest[0].value) {
            return Ok(nearest[0]);
        }
        let identity = Identity::of(&nearest[0].value);
        Err(NoAnswer::Refused(format!(
            "{identity} is ambiguous, since the cluster's builds give it in different forms"
        )))
    }
}

fn describe(query: &Query<'_>) -> String {
    let which = match (query.name, query.selector) {
        (Some(name), _) => format!("{} {name}", query.kind),
        (None, Some(_)) => format!("each {} with certain labels", query.kind),
        (None, None) => format!("each {}", query.kind),
    };
    match query.namespace {
        Some(namespace) if !namespace.is_empty() => format!("{which} in {namespace}"),
        _ => which,
    }
}

impl Cluster for View<'_, '_, '_> {
    fn scope(&self, group: &str, kind: &str) -> Option<Scope> {
        self.input.session.catalog.scope(group, kind)
    }

    fn apply_custom_defaults(&self, object: &mut Value) {
        self.input.session.catalog.apply_defaults(object);
    }

    fn find(&self, query: &Query<'_>) -> Result<Vec<Value>, NoAnswer> {
        let lookups = self.input.session.lookups();
        if let Some(lookups) = lookups {
            let (group, kind): (Str, Str) = (group_of(query.api_version).into(), query.kind.into());
            lookups.record(Question { group: group.clone(), kind: kind.clone(), name: query.name.map(Str::from) });
            if !lookups.kinds.contains(&(group, kind)) {
                return Err(NoAnswer::Unknown);
            }
        }
        let cluster = &self.placement.cluster;
        let key = [cluster.clone(), query.api_version.into(), query.kind.into()];
        let kind = self.input.kinds.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
        let kind = match kind.get() {
            Some(kind) => kind,
            None => meter::unmetered(|| kind.get_or_init(|| self.input.index_kind(cluster, query))),
        };

        let are_rivals = |first: &&Candidate<'_>, second: &&Candidate<'_>| {
            first.in_flux.is_some()
                && (query.name.is_some() || Identity::of(&first.value) == Identity::of(&second.value))
        };
        let mut found = Vec::new();
        for rivals in self.matching(kind, query).chunk_by(are_rivals) {
            let object = if let [only] = rivals { only } else { self.choose(rivals)? };
            match &object.state {
                State::Usable => found.push(self.hand_out(object)),
                State::Invalid => self.has_met_invalid_parent.store(true, Ordering::Relaxed),
                State::Unusable(reason) => return Err(NoAnswer::Refused(reason.clone())),
            }
        }
        self.answers.lock().unwrap_or_else(PoisonError::into_inner).insert((describe(query), found.len()));
        Ok(found)
    }

    fn may_have_children(&self) -> bool {
        !self.input.observations().is_empty()
    }

    fn observed(&self, child: &Identity) -> Option<Value> {
        for namespace in index::namespaces_to_search(Some(&child.namespace), Some(Scope::Namespaced))? {
            let key = (self.placement.cluster.clone(), Identity { namespace: namespace.into(), ..child.clone() });
            if let Some(observation) = self.input.observations().get(&key) {
                return Some(stored::ordinary_object(self.input.session, &observation.value));
            }
        }
        None
    }
}
