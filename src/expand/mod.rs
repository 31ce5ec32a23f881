//! Expands every parent among a set of objects: the one path that all hosts share.

mod action;
mod child;
mod identities;
mod input;
mod parallel;
mod parent;
mod roles;
mod sops;
mod substitute;

pub use child::{Child, Lineage};
pub use parallel::{STACK_BYTES, map_in_parallel};
pub use parent::{Expander, Family, prepare};
pub use roles::{CHILDREN_SUFFIX, Role, assign_roles, file_for_children, is_support, replace_earlier_children};

use crate::config::Config;
use crate::definition::Catalog;
use crate::definition::api::Mode;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::object::{Identity, Object, annotations};
use input::Input;

/// What one input object came to.
pub enum Fate<T> {
    /// Not ours, or a parent that expands in the cluster.
    Untouched,
    /// A definition, module or config: input to the run, and never applied.
    Support,
    /// It tells what a cluster holds for one of the children.
    Observed,
    /// A child of an earlier run.
    Removed,
    Expanded(T),
}

impl<T> Fate<T> {
    pub fn map<U>(self, change: impl FnOnce(T) -> U) -> Fate<U> {
        match self {
            Fate::Untouched => Fate::Untouched,
            Fate::Support => Fate::Support,
            Fate::Observed => Fate::Observed,
            Fate::Removed => Fate::Removed,
            Fate::Expanded(children) => Fate::Expanded(change(children)),
        }
    }
}

pub struct Expansion<'a, 'r> {
    pub objects: &'a [Object],
    pub roles: &'r [Role<'a>],
    pub catalog: &'a Catalog,
    pub config: &'a Config,
    pub threads: usize,
    /// Whether two objects that are not ours may share an identity, as they may in a kpt package.
    pub allows_twins: bool,
    /// Whether a child takes the place of its own copy from an earlier run. Under kustomize that copy
    /// may have been patched since, so there the two clash.
    pub replaces_copies: bool,
}

impl<'a> Expansion<'a, '_> {
    /// One fate for each object. `finish` gets the children of each parent as soon as they exist, so
    /// that a caller can keep text rather than trees. After an error the fates are incomplete.
    pub fn run<T: Send>(
        &self,
        finish: impl Fn(&Object, Vec<Child<'a>>) -> T + Sync,
        diagnostics: &mut Diagnostics,
    ) -> Vec<Fate<T>> {
        let input = Input::new(self.objects, self.roles, self.catalog);
        let expander = Expander {
            catalog: self.catalog,
            config: self.config,
            values: self.config.values(),
            cluster: &input,
            live: None,
            in_cluster: false,
        };
        let results = map_in_parallel(self.objects.len(), 64, self.threads, |index| {
            let (object, mut diagnostics) = (&self.objects[index], Diagnostics::default());
            let (fate, fingerprints) = match self.roles[index] {
                Role::Other => (Fate::Untouched, Vec::new()),
                Role::Support => (Fate::Support, Vec::new()),
                Role::Replaced => (Fate::Removed, Vec::new()),
                Role::Parent(definition) => match expander.expand(object, definition, &mut diagnostics) {
                    Some(children) => {
                        let fingerprints = children.iter().map(|child| Identity::fingerprint(&child.value)).collect();
                        (Fate::Expanded(finish(object, children)), fingerprints)
                    }
                    None => {
                        let passes_through = definition.spec.mode == Mode::Build && !diagnostics.has_errors();
                        diagnostics.extend(self.check_passing(object).filter(|_| passes_through));
                        (Fate::Untouched, Vec::new())
                    }
                },
            };
            (fate, fingerprints, diagnostics)
        });
        let (mut fates, mut fingerprints) = (Vec::with_capacity(results.len()), Vec::with_capacity(results.len()));
        for (fate, own_fingerprints, own_diagnostics) in results {
            fates.push(fate);
            fingerprints.push(own_fingerprints);
            diagnostics.append(own_diagnostics);
        }
        let expand_again = |index: usize| match self.roles[index] {
            Role::Parent(definition) => expander.family(&self.objects[index], definition).children,
            _ => Vec::new(),
        };
        for index in identities::check(self, &fingerprints, expand_again, diagnostics) {
            fates[index] = if input::is_observation(&self.objects[index]) { Fate::Observed } else { Fate::Removed };
        }
        fates
    }

    fn check_passing(&self, parent: &Object) -> Option<Diagnostic> {
        // kustomize puts that mark on a function's config itself, and the function takes it off again.
        let is_hosts_mark = !self.replaces_copies && parent.annotation(annotations::FUNCTION).is_some();
        (parent.is_local_config() && !is_hosts_mark).then(|| {
            let error = Diagnostic::error("passes through, but as local configuration it would never be applied");
            error.about(parent).at(Site::name_of(parent)).hint("remove its local-config annotation")
        })
    }
}
