//! Runs a session: expands its parents, finds each object's category, and records the result in a ledger.

use std::collections::BTreeMap;

use super::config_choice::is_same_config;
use super::dispose::{Disposition, dispose, reason_to_withhold_child};
use super::enforce::Expanded;
use super::ledger::{ChildAccount, ObjectEntry};
use super::lookup::Input;
use super::roles::{Entry, Role, assign_roles};
use super::{
    Attempt, Category, Child, HostPolicy, Item, Ledger, Origin, ParentOutcome, ParentResult, Piece, Session, earlier,
    handover, identities, is_config, map_in_parallel,
};
use crate::api::definition::{Dialect, Mode};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::engine::starlark::Modules;
use crate::expand::definition::{Definition, Draft, is_definition};
use crate::k8s::{Identity, Object, Scope};

/// With fewer objects than this, starting threads takes longer than it saves.
const MIN_OBJECTS_FOR_THREADS: usize = 128;
const OBJECTS_PER_BATCH: usize = 64;

/// What came of one input object.
struct Processed<'a, T> {
    /// The category is `None` for a parent that has failed.
    category: Option<Category>,
    children: Option<T>,
    account: ChildAccount,
    /// The fingerprint of each child's identity.
    fingerprints: Vec<u64>,
    /// The children once more, if this run enforces policies.
    children_to_review: Vec<Value>,
    /// The definitions of the parents that go to the cluster for lack of data, nested ones included.
    passed_through: Vec<&'a Definition>,
    diagnostics: Diagnostics,
}

impl<T> Processed<'_, T> {
    fn expansion(&self) -> Option<Expanded<'_>> {
        self.children.as_ref()?;
        Some(Expanded { parents: &self.account.noted_parents, children: &self.children_to_review })
    }

    fn with_category(category: Option<Category>) -> Self {
        Processed {
            category,
            children: None,
            account: ChildAccount::default(),
            fingerprints: Vec::new(),
            children_to_review: Vec::new(),
            passed_through: Vec::new(),
            diagnostics: Diagnostics::default(),
        }
    }
}

impl Session {
    /// Expands every parent. `convert` gets the children of each as soon as they exist, so that a caller can keep
    /// text rather than trees.
    pub fn run<'a, T: Send>(&'a self, convert: impl Fn(&Object, Vec<Child<'a>>) -> T + Sync) -> Attempt<'a, T> {
        let mut diagnostics = self.inputs.diagnostics.clone();
        let mut entries = assign_roles(self, &mut diagnostics);
        earlier::mark_earlier_children(self, &mut entries, &mut diagnostics);

        let input = Input::new(self, &entries);
        let threads = if entries.len() < MIN_OBJECTS_FOR_THREADS { 1 } else { (self.threads)() };
        let mut results = map_in_parallel(entries.len(), OBJECTS_PER_BATCH, threads, |index| {
            let entry = &entries[index];
            match entry.role {
                Role::Parent(definition) => {
                    let result = input.view_of(index).expand(entry.object, definition);
                    self.process_parent(&self.items()[index], entry, definition, result, &convert)
                }
                Role::Other => Processed::with_category(Some(Category::Unrelated)),
                Role::Support => Processed::with_category(Some(self.category_of_support(entry))),
                Role::EarlierChild => Processed::with_category(Some(Category::EarlierChild)),
                Role::Orphan => Processed::with_category(Some(Category::Orphan)),
                Role::DeletedByPatch => Processed::with_category(Some(Category::DeletedByPatch)),
            }
        });
        for result in &mut results {
            diagnostics.append(std::mem::take(&mut result.diagnostics));
        }

        let fingerprints: Vec<&[u64]> = results.iter().map(|result| result.fingerprints.as_slice()).collect();
        for (index, category) in identities::check(self, &entries, &input, &fingerprints, &mut diagnostics) {
            results[index] = Processed::with_category(Some(category));
        }
        if self.enforces_policies() {
            let expansions: Vec<Option<Expanded<'_>>> = results.iter().map(Processed::expansion).collect();
            let is_whole = !diagnostics.has_errors();
            diagnostics.append(self.enforce(&entries, &expansions, is_whole));
        }
        self.pass_definitions_through(&entries, &mut results, &mut diagnostics);
        self.dispose_all(&entries, results, diagnostics)
    }

    fn process_parent<'a, T>(
        &'a self,
        item: &Item,
        entry: &Entry<'a>,
        definition: &'a Definition,
        result: ParentResult<'a>,
        convert: impl Fn(&Object, Vec<Child<'a>>) -> T,
    ) -> Processed<'a, T> {
        let mut processed = Processed::with_category(None);
        processed.diagnostics = result.diagnostics;
        if !result.with_secrets.is_empty() {
            self.secrets.add_documents(result.with_secrets);
        }
        let mut children = match result.outcome {
            ParentOutcome::Failed => return processed,
            ParentOutcome::LeftForCluster => {
                processed.category = Some(Category::LeftForCluster);
                if definition.spec.mode == Mode::Build {
                    processed.passed_through.push(definition);
                    if entry.object.is_local_config() && !self.loses_host_annotations(entry) {
                        processed.diagnostics.push(never_applied(entry.object));
                    }
                }
                return processed;
            }
            ParentOutcome::Expanded(children) => children,
            ParentOutcome::Waiting { ready, blocked } => {
                processed.account.waiting = blocked.len();
                ready
            }
        };

        processed.fingerprints = children.iter().map(|child| Identity::fingerprint(&child.value)).collect();
        children.retain(|child| match reason_to_withhold_child(&child.value, self.policy()) {
            Some(reason) => {
                processed.account.consumed.push((Identity::of(&child.value), reason));
                false
            }
            None => true,
        });
        if definition.scope == Scope::Namespaced {
            item.move_back(&mut children);
        }
        if self.enforces_policies() {
            processed.children_to_review = children.iter().map(|child| child.value.clone()).collect();
        }
        processed.account.noted_parents = result.noted_parents;
        processed.account.lookups = result.lookups;
        processed.account.skipped = result.skipped;
        processed.account.made = result.children_made;
        processed.account.nested = result.nested_parents;
        processed.account.emitted = children.len();
        processed.passed_through = result.nested_passed_through;
        processed.category = Some(Category::Expanded);
        processed.children = Some(convert(entry.object, children));
        processed
    }

    fn loses_host_annotations(&self, entry: &Entry<'_>) -> bool {
        let disposition = dispose(entry.object, entry.origin, Category::LeftForCluster, self.policy(), &self.config);
        disposition == Disposition::Emitted(super::Form::WithoutHostAnnotations)
    }

    fn category_of_support(&self, entry: &Entry<'_>) -> Category {
        let object = entry.object;
        if is_definition(object) {
            return Category::Definition;
        }
        if crate::api::library::is_library(object) {
            return Category::Library;
        }
        if crate::api::policy::is_policy(object) {
            return Category::Policy;
        }
        if Modules::is_module(object) {
            return Category::Modules;
        }
        if !is_config(object) {
            return Category::PackageManifest;
        }
        if self.policy() != HostPolicy::Kustomize || entry.origin != Origin::Listed {
            return Category::Config;
        }
        let Some(chosen) = &self.config_object else {
            return if handover::is_used(object) { Category::ConfigOfEarlierCall } else { Category::Config };
        };
        // Of several copies of the config, one is handed over.
        let first_copy = self.items().iter().find(|item| {
            item.origin == Origin::Listed && is_config(&item.object) && is_same_config(&item.object, chosen)
        });
        if first_copy.is_some_and(|item| std::ptr::eq(&item.object, object)) {
            Category::ConfigToHandOver
        } else if handover::is_used(object) && !is_same_config(object, chosen) {
            Category::ConfigOfEarlierCall
        } else {
            Category::Config
        }
    }

    /// A live kro can expand a parent only if it has the parent's ResourceGraphDefinition, and those of the kinds
    /// nested under it. So they go to the cluster too.
    fn pass_definitions_through<T>(
        &self,
        entries: &[Entry<'_>],
        results: &mut [Processed<'_, T>],
        diagnostics: &mut Diagnostics,
    ) {
        let mut needed = BTreeMap::new();
        for definition in results.iter().flat_map(|result| &result.passed_through) {
            if needed.contains_key(&definition.draft.kind_and_version()) {
                continue;
            }
            for member in self.catalog.closure_of(definition) {
                needed.insert(member.draft.kind_and_version(), member);
            }
        }
        for (entry, result) in entries.iter().zip(results) {
            if needed.is_empty() || !is_definition(entry.object) {
                continue;
            }
            let draft = Draft::of(entry.object);
            if draft.dialect != Dialect::Kro || needed.remove(&draft.kind_and_version()).is_none() {
                continue;
            }
            // A definition that is no input to this run, such as one that Flux applies, goes to the cluster anyway.
            if result.category != Some(Category::Definition) {
                continue;
            }
            result.category = Some(Category::LeftForCluster);
            if entry.object.is_local_config() && !self.loses_host_annotations(entry) {
                let warning =
                    Diagnostic::warning("is local configuration, but kro needs it for a parent that passes through")
                        .about(entry.object)
                        .at(Site::name_of(entry.object))
                        .hint("remove its local-config annotation, unless the cluster gets it in another way");
                diagnostics.push(warning);
            }
        }
        for definition in needed.into_values().filter(|definition| definition.draft.dialect == Dialect::Kro) {
            let object = &definition.draft.object;
            let warning =
                Diagnostic::warning("is not in the output, but kro needs it for a parent that passes through")
                    .about(object)
                    .at(Site::name_of(object))
                    .hint("list its file among the objects to apply, unless the cluster gets it in another way");
            diagnostics.push(warning);
        }
    }

    /// Gives each object its disposition. The output and the ledger are written in the same step.
    fn dispose_all<'a, T>(
        &'a self,
        entries: &[Entry<'a>],
        results: Vec<Processed<'a, T>>,
        diagnostics: Diagnostics,
    ) -> Attempt<'a, T> {
        let mut pieces = Vec::with_capacity(entries.len());
        let mut ledger = Ledger {
            title: self.inputs.title.clone(),
            files: self.inputs.files.clone(),
            objects: Vec::with_capacity(entries.len()),
        };
        for (position, (&Entry { object, origin, .. }, result)) in entries.iter().zip(results).enumerate() {
            // A parent that failed gets no entry, so the ledger does not add up.
            let Some(category) = result.category else { continue };
            let disposition = dispose(object, origin, category, self.policy(), &self.config);
            match disposition {
                Disposition::Emitted(form) | Disposition::Expanded { kept_as: Some(form) } => {
                    pieces.push(Piece::Object { object, category, form });
                }
                Disposition::Expanded { kept_as: None } | Disposition::Consumed(_) => {}
            }
            if let Some(children) = result.children {
                pieces.push(Piece::Children { parent: object, children });
            }
            ledger.objects.push(ObjectEntry {
                position,
                object: object.clone(),
                disposition,
                children: result.account,
            });
        }
        let is_complete = ledger.adds_up(self.items().len());
        Attempt { pieces, ledgers: vec![ledger], diagnostics, is_complete }
    }
}

fn never_applied(parent: &Object) -> Diagnostic {
    Diagnostic::error("passes through, but as local configuration it would never be applied")
        .about(parent)
        .at(Site::name_of(parent))
        .hint("remove its local-config annotation")
}
