//! All that the paths of one command stand for, as separate units.

use std::path::PathBuf;

use super::Unit;
use crate::api::config::Unknowns;
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostics, Errors};
use crate::expand::definition::{Catalog, Definition};
use crate::expand::{Attempt, Child, HostPolicy, Session, clashes_between, prepare};
use crate::k8s::{Identity, Object};

pub struct Project {
    /// All the plain paths together. It has no objects if there are none.
    pub plain: Unit,
    /// The kpt packages and the kustomizations.
    pub others: Vec<Unit>,
    /// The name, version and digest of each vendored package among the inputs.
    pub packages: Vec<String>,
    /// Whether the units are the Kustomizations of a cluster, which Flux will build again from their files.
    pub is_flux_cluster: bool,
}

impl Project {
    pub fn of(plain: Unit) -> Project {
        Project { plain, others: Vec::new(), packages: Vec::new(), is_flux_cluster: false }
    }

    pub fn units(&self) -> impl Iterator<Item = &Unit> {
        std::iter::once(&self.plain).chain(&self.others)
    }

    /// Returns the session of the plain paths.
    pub fn plain(&self) -> &Session {
        &self.plain.session
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.units().flat_map(Unit::sessions)
    }

    /// Expands every unit. `convert` gets the children of each parent.
    pub fn run<'a, T: Send>(&'a self, convert: impl Fn(Vec<Child<'a>>) -> T + Sync) -> Attempt<'a, T> {
        // Two Kustomizations may apply one object, which has been warned of.
        if self.others.is_empty() || self.is_flux_cluster {
            return Attempt::join(self.units().map(|unit| unit.run(&convert)));
        }
        let with_identities = |children: Vec<Child<'a>>| {
            let identities: Vec<Identity> = children.iter().map(|child| Identity::of(&child.value)).collect();
            (identities, convert(children))
        };
        let attempts: Vec<_> = self.units().map(|unit| unit.run(with_identities)).collect();
        let mut clashes = clashes_between(&attempts, |(identities, _)| identities);
        clashes.relocate(|object| self.source_of(object));
        let mut attempt = Attempt::join(attempts).map_children(|(_, children)| children);
        attempt.report(clashes);
        attempt
    }

    /// The verdict on all that was loaded, for commands that expand no parent.
    pub fn check_definitions(&self) -> Result<Checked<()>, Errors> {
        let mut diagnostics = Diagnostics::default();
        for unit in self.units() {
            match unit.session.check_definitions() {
                Ok(checked) => diagnostics.append(checked.warnings),
                Err(errors) => diagnostics.append(errors.into_diagnostics()),
            }
        }
        diagnostics.into_result(())
    }

    /// Returns the folders and files whose change could change the output.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.units().flat_map(|unit| &unit.inputs)
    }

    pub fn may_be_partial(&self) -> bool {
        self.sessions().any(|session| session.config.unknowns == Unknowns::Partial)
    }

    pub fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        self.sessions().map(|session| session.catalog.as_ref())
    }

    /// Returns one definition for each kind and version, in order.
    pub fn definitions(&self) -> Vec<&Definition> {
        let mut definitions: Vec<&Definition> = self.catalogs().flat_map(Catalog::definitions).collect();
        definitions.sort_by_key(|definition| (definition.group(), definition.kind(), &definition.api_version));
        definitions.dedup_by_key(|definition| (definition.kind(), &definition.api_version));
        definitions
    }

    pub fn defaulted_parents(&self) -> Vec<Value> {
        let mut parents = Vec::new();
        for session in self.sessions().filter(|session| session.policy() != HostPolicy::Built) {
            for object in session.objects() {
                if let Some(definition) = session.definition_of(object) {
                    parents.push(prepare(&object.value, definition, &session.config).0);
                }
            }
        }
        parents
    }

    /// Returns the session that compiled a definition.
    pub fn session_of(&self, definition: &Definition) -> &Session {
        let has_it =
            |session: &&Session| session.catalog.definitions().iter().any(|known| std::ptr::eq(known, definition));
        self.sessions().find(has_it).unwrap_or(self.plain())
    }

    /// Returns the schema of an object's kind, if a definition or a CRD gives it.
    pub fn openapi_of(&self, object: &Value) -> Option<Value> {
        openapi_of(self.catalogs(), object)
    }

    /// Returns the object as it stands in the user's own file, if kustomize read it from exactly one.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        let mut sources = self.units().filter_map(|unit| unit.sources.source_of(object));
        let first = sources.next()?;
        if sources.all(|other| other.file() == first.file()) { Some(first) } else { None }
    }
}

pub fn openapi_of<'c>(catalogs: impl Iterator<Item = &'c Catalog>, object: &Value) -> Option<Value> {
    let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
    let (group, version) = api_version.split_once('/')?;
    for catalog in catalogs {
        if let Some(definition) = catalog.get(api_version, kind) {
            return Some(definition.openapi.clone());
        }
        if let Some((_, openapi, _)) = catalog.crds.schema(group, version, kind) {
            return Some(openapi.clone());
        }
    }
    None
}
