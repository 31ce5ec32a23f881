//! What `check` and `explain` look at: the builds that some paths stand for, or those of a Flux cluster.

use super::{SchemaFolders, Schemas, Unit};
use crate::data::value::Value;
use crate::diagnostic::{Secrets, Site};
use crate::expand::definition::policies::Policy;
use crate::expand::definition::{Catalog, Definition};
use crate::expand::{Attempt, Child, HostPolicy, Session, prepare};
use crate::host::function::SourceIndex;
use crate::k8s::Object;

pub trait Builds {
    fn units(&self) -> Vec<&Unit>;

    /// Returns every session that may have definitions.
    fn sessions(&self) -> Vec<&Session>;

    /// Returns the runs that have made children for all the units, as the one run over a Flux cluster does.
    fn shared_runs(&self) -> Vec<&Session>;

    fn source_indexes(&self) -> Vec<&SourceIndex>;

    fn run_for_children(&self) -> Attempt<'_, Vec<Child<'_>>>;

    /// All the sessions of a command share one set.
    fn secrets(&self) -> &Secrets {
        &self.sessions()[0].secrets
    }

    fn catalogs(&self) -> Vec<&Catalog> {
        self.sessions().into_iter().map(|session| session.catalog.as_ref()).collect()
    }

    fn schemas<'a>(&'a self, folders: Option<&'a SchemaFolders>) -> Schemas<'a> {
        Schemas { catalogs: self.catalogs(), folders }
    }

    /// Returns one definition for each kind and version, in order.
    fn definitions(&self) -> Vec<&Definition> {
        let mut definitions: Vec<&Definition> = self.catalogs().into_iter().flat_map(Catalog::definitions).collect();
        definitions.sort_by_key(|definition| (definition.group(), definition.kind(), &definition.api_version));
        definitions.dedup_by_key(|definition| (definition.kind(), &definition.api_version));
        definitions
    }

    /// Returns each policy once.
    fn policies(&self) -> Vec<&Policy> {
        let mut policies: Vec<&Policy> = Vec::new();
        for policy in self.catalogs().into_iter().flat_map(|catalog| catalog.policies.all()) {
            if policies.iter().all(|known| known.object.value["spec"] != policy.object.value["spec"]) {
                policies.push(policy);
            }
        }
        policies
    }

    fn defaulted_parents(&self) -> Vec<Value> {
        let mut parents = Vec::new();
        for session in self.sessions().into_iter().filter(|session| session.policy() != HostPolicy::Built) {
            for item in session.items().iter().filter(|item| !item.placement.is_deleted) {
                if let Some(definition) = session.definition_of(&item.object) {
                    parents.push(prepare(&item.object.value, definition, &session.config).0);
                }
            }
        }
        parents
    }

    /// Returns the session that compiled a definition.
    fn session_of(&self, definition: &Definition) -> &Session {
        let sessions = self.sessions();
        let has_it =
            |session: &&Session| session.catalog.definitions().iter().any(|known| std::ptr::eq(known, definition));
        sessions.iter().copied().find(has_it).unwrap_or(sessions[0])
    }

    /// Moves a site from an object that was built to the line that is to blame.
    fn relocate(&self, site: &mut Site) {
        if let Site::Field { object, .. } = &*site
            && let Some(unit) = self.units().into_iter().find(|unit| unit.gives(object))
        {
            unit.sources.relocate(site);
        }
        site.relocate(&mut |object| self.source_of(object));
    }

    /// Returns the object as it stands in the user's own file, if kustomize read it from exactly one.
    fn source_of(&self, object: &Object) -> Option<Object> {
        let mut sources = self.source_indexes().into_iter().filter_map(|index| index.source_of(object));
        let first = sources.next()?;
        if sources.all(|other| other.file() == first.file()) { Some(first) } else { None }
    }
}
