//! Judges the objects of one run, or of one Flux cluster, by its policies.

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::kinds::{self, kind_of};
use super::{Claim, Policy};
use crate::api::config::Config;
use crate::api::definition;
use crate::data::value::{FieldPath, Str, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Site, did_you_mean};
use crate::engine::starlark::Modules;
use crate::expand::definition::Catalog;
use crate::expand::is_support;
use crate::k8s::{self, GROUP, Identity, Object, Scope, stored};
use crate::lang::cel::Budget;

/// An object as it will be applied, or a parent as its definition has seen it.
pub struct Subject {
    pub value: Value,
    /// What a team has written: the object itself, or the parent that it comes from.
    pub author: Object,
    /// Whether a definition has made it.
    pub is_child: bool,
    /// The cluster that Flux sends it to. It is empty for the one that Flux runs in.
    pub cluster: Str,
    /// The last patch that may have changed it, if the host knows.
    pub patch: Option<Site>,
}

pub struct Review<'c> {
    catalog: &'c Catalog,
    /// Is false if something after this run may still give an object its namespace.
    pub knows_namespaces: bool,
    /// Is false if the caller will hand over the applied objects again for the checks.
    pub keeps_applied: bool,
    /// The subjects that a check reads, by cluster and kind.
    subjects: BTreeMap<Str, HashMap<String, Vec<Subject>>>,
    pub diagnostics: Diagnostics,
}

impl Subject {
    pub fn new(value: Value, author: &Object, is_child: bool) -> Subject {
        Subject { value, author: author.clone(), is_child, cluster: Str::default(), patch: None }
    }

    fn site(&self, field: &FieldPath) -> Site {
        if self.is_child || field.is_root() || self.author.value.at(field).is_none() {
            Site::name_of(&self.author)
        } else {
            Site::field(&self.author, field.clone())
        }
    }

    /// Returns an error at the line that the team has written.
    fn blame(&self, field: &FieldPath, message: &str) -> Diagnostic {
        let error = if self.is_child {
            let subject = if field.is_root() { String::new() } else { format!(" {field}:") };
            Diagnostic::error(format!("child {}:{subject} {message}", Identity::of(&self.value))).about(&self.author)
        } else {
            Diagnostic::error(message).about(&self.author).field(field)
        };
        let is_as_written = !self.is_child && self.author.value.at(field) == self.value.at(field);
        match &self.patch {
            Some(patch) if !is_as_written => error.at(self.site(field)).also("this may change it", patch.clone()),
            _ => error.at(self.site(field)),
        }
    }
}

impl<'c> Review<'c> {
    pub fn new(catalog: &'c Catalog) -> Review<'c> {
        Review {
            catalog,
            knows_namespaces: false,
            keeps_applied: true,
            subjects: BTreeMap::new(),
            diagnostics: Diagnostics::default(),
        }
    }

    /// Judges the kind of an object that a folder writes or generates.
    pub fn written(&mut self, object: &Object, claims: &[Arc<Claim<'_>>]) {
        if claims.is_empty() {
            return;
        }
        // Modules are a part of a definition, though they come in a ConfigMap.
        let kind =
            if Modules::is_module(object) { format!("{}.{GROUP}", definition::KIND) } else { kind_of(&object.value) };
        self.judge_kind(&Subject::new(object.value.clone(), object, false), &kind, is_support(object), claims);
    }

    fn judge_kind(&mut self, subject: &Subject, kind: &str, must_be_listed: bool, claims: &[Arc<Claim<'_>>]) {
        for claim in claims {
            if claim.kinds().map_or(!must_be_listed, |listed| listed.iter().any(|one| one == kind)) {
                continue;
            }
            let error =
                subject.blame(&FieldPath::of(&["kind"]), &format!("{} may not bring in the kind {kind}", claim.folder));
            let listed = claim.kinds().unwrap_or_default().iter().map(String::as_str);
            let hint = did_you_mean(kind, listed).map(|question| format!("the rule has a kind like it; {question}"));
            let part = if claim.kinds().is_some() { "kinds" } else { "path" };
            self.diagnostics.push(claim.cite(error, part).maybe_hint(hint));
        }
    }

    /// Takes an object as it will be applied. `before` is what it was when it was written, or when a definition made it.
    pub fn applied(&mut self, subject: Subject, before: &Value, claims: &[Arc<Claim<'_>>]) {
        if k8s::is_local_config(&subject.value) {
            return;
        }
        if !claims.is_empty() {
            let kind = kind_of(&subject.value);
            if !kinds::is_of_kind(before, &kind) {
                self.judge_kind(&subject, &kind, false, claims);
            }
            self.judge_place(&subject, claims);
        }
        if self.keeps_applied && self.catalog.policies.read(&subject.value) {
            let mut value = stored::as_stored(&subject.value);
            self.catalog.apply_defaults(&mut value);
            self.keep(Subject { value, ..subject });
        }
    }

    /// Takes a parent that has given way to its children, and what its run has noted of it and of its nested parents.
    pub fn parent(&mut self, parent: &Object, noted: &[Value], cluster: &Str, claims: &[Arc<Claim<'_>>]) {
        // Without a namespace of its own, the parent is judged by where its children go.
        if !parent.namespace().is_empty() || self.is_cluster_scoped(&parent.value) {
            self.judge_place(&Subject::new(parent.value.clone(), parent, false), claims);
        }
        let policies = &self.catalog.policies;
        for value in noted.iter().filter(|value| policies.read(value)) {
            let is_nested = value["kind"].text() != parent.kind() || value["metadata"]["name"].text() != parent.name();
            self.keep(Subject { cluster: cluster.clone(), ..Subject::new(value.clone(), parent, is_nested) });
        }
    }

    fn is_cluster_scoped(&self, object: &Value) -> bool {
        self.catalog.scope(k8s::group_of(object["apiVersion"].text()), object["kind"].text()) == Some(Scope::Cluster)
    }

    fn judge_place(&mut self, subject: &Subject, claims: &[Arc<Claim<'_>>]) {
        let namespace = subject.value["metadata"]["namespace"].text();
        for claim in claims {
            let Some(allowed) = &claim.namespaces else { continue };
            let (field, fault) = if self.is_cluster_scoped(&subject.value) {
                (FieldPath::of(&["kind"]), "is cluster-scoped".to_owned())
            } else if namespace.is_empty() && self.knows_namespaces {
                (FieldPath::root(), "has no namespace".to_owned())
            } else if !namespace.is_empty() && (namespace.contains('$') || !claim.admits_namespace(namespace)) {
                (FieldPath::of(&["metadata", "namespace"]), format!("is `{namespace}`"))
            } else {
                continue;
            };
            let places =
                if allowed.is_empty() { "no namespace".to_owned() } else { format!("only `{}`", allowed.join("`, `")) };
            let error = subject.blame(&field, &format!("{fault}, but {} may reach {places}", claim.folder));
            self.diagnostics.push(claim.cite(error, "namespaces"));
        }
    }

    fn keep(&mut self, subject: Subject) {
        let of_cluster = self.subjects.entry(subject.cluster.clone()).or_default();
        of_cluster.entry(kind_of(&subject.value)).or_default().push(subject);
    }

    /// Runs the checks. They would mislead if some objects were missing, so a caller whose run has failed skips this.
    pub fn run_checks(&mut self, config: &Config) {
        for policy in self.catalog.policies.all() {
            for (kind, place) in &policy.unknown_kinds {
                if self.subjects.values().all(|of_cluster| !of_cluster.contains_key(kind)) {
                    let problem =
                        FieldError::new(place.clone(), format!("`{kind}` is no known kind, and no object has it"));
                    let hint = "if it is spelt right, put its CRD among the definitions";
                    self.diagnostics.push(problem.hint(hint).in_object(&policy.object));
                }
            }
            for of_cluster in self.subjects.values() {
                for index in 0..policy.checks.len() {
                    run_check(policy, index, of_cluster, config, &mut self.diagnostics);
                }
            }
        }
    }
}

fn run_check(
    policy: &Policy,
    index: usize,
    subjects: &HashMap<String, Vec<Subject>>,
    config: &Config,
    diagnostics: &mut Diagnostics,
) {
    let (written, check) = (&policy.spec.checks[index], &policy.checks[index]);
    let Some(of_kind) = subjects.get(&written.kind) else { return };
    let objects_of = |kind: &str| subjects.get(kind).into_iter().flatten().map(|subject| &subject.value).collect();
    let mut scope = check.scope(&config.values(), objects_of);
    let rule =
        FieldPath::of(&["spec", "checks"]).index(index).key(if written.unique.is_some() { "unique" } else { "when" });
    let cite = |error: Diagnostic| {
        let error = error.also("the rule", Site::field(&policy.object, rule.clone()));
        if written.warn.is_some() { error.into_warning() } else { error }
    };

    let mut holders: HashMap<String, &Subject> = HashMap::new();
    for subject in of_kind {
        let finding = match scope.evaluate(&subject.value, &Budget::new(config.limits.cel_cost)) {
            Ok(Some(finding)) => finding,
            Ok(None) => continue,
            Err(failure) => {
                let error = subject.blame(&FieldPath::root(), &failure.message).maybe_hint(failure.hint);
                diagnostics.push(error.also("in this rule", Site::field(&policy.object, failure.field)));
                continue;
            }
        };
        if written.unique.is_none() {
            diagnostics.push(cite(subject.blame(&check.field, finding.message.as_deref().unwrap_or_default())));
        }
        for claim in &finding.claims {
            match holders.entry(claim.sorted().to_string()) {
                Entry::Vacant(free) => _ = free.insert(subject),
                Entry::Occupied(taken) if std::ptr::eq(*taken.get(), subject) => {}
                Entry::Occupied(taken) => {
                    let holder = *taken.get();
                    let clash = format!("{claim} must be unique, and {} has it too", Identity::of(&holder.value));
                    let error = subject.blame(&check.field, finding.message.as_deref().unwrap_or(&clash));
                    diagnostics.push(cite(error.also("the other one", holder.site(&check.field))));
                }
            }
        }
    }
}
