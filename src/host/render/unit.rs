//! One build. Each kustomization is a unit, as is each kpt package, and all plain paths together are one more.
//! A unit has its own config, definitions and ledger, so no unit changes what another gives.

use std::collections::HashSet;
use std::path::PathBuf;

use crate::data::value::Value;
use crate::expand::definition::Definition;
use crate::expand::{Attempt, Child, Ledger, Session};
use crate::host::flux::Delivery;
use crate::host::function::SourceIndex;
use crate::k8s::Object;

pub struct Unit {
    /// The path on the command line that the unit stands for, if it is built apart.
    pub path: Option<PathBuf>,
    /// For a kustomization this holds what kustomize printed, and expands nothing.
    pub session: Session,
    /// The calls that kustomize made to the function, and their ledgers.
    pub calls: Vec<Session>,
    pub call_ledgers: Vec<Ledger>,
    /// The objects of a kustomization's files, before any patch.
    pub sources: SourceIndex,
    /// The group and kind of each definition whose parents must not come out of this unit.
    pub expanded_kinds: HashSet<(String, String)>,
    /// The folders and files whose change could change the output.
    pub inputs: Vec<PathBuf>,
    /// The files that kustomize has read for it.
    pub files: Vec<PathBuf>,
    /// The folders that hold a definition, a module or a config. Some may be vendored packages.
    pub support_folders: Vec<PathBuf>,
    /// What Flux does with the objects, if the unit is one of a cluster's Kustomizations.
    pub delivery: Option<Delivery>,
}

impl Unit {
    pub fn of(session: Session, mut inputs: Vec<PathBuf>) -> Unit {
        inputs.extend_from_slice(&session.library_paths);
        let mut unit = Unit {
            path: None,
            session,
            calls: Vec::new(),
            call_ledgers: Vec::new(),
            sources: SourceIndex::default(),
            expanded_kinds: HashSet::new(),
            inputs,
            files: Vec::new(),
            support_folders: Vec::new(),
            delivery: None,
        };
        unit.expanded_kinds = expanded_kinds(&unit.session).collect();
        unit.support_folders =
            support_folders(unit.session.objects()).chain(definition_folders(&unit.session)).collect();
        unit
    }

    pub fn sessions(&self) -> impl Iterator<Item = &Session> {
        std::iter::once(&self.session).chain(&self.calls)
    }

    pub fn run<'a, T: Send>(&'a self, convert: impl Fn(Vec<Child<'a>>) -> T + Sync) -> Attempt<'a, T> {
        let mut attempt = self.session.run(|_, children| convert(children));
        attempt.prepend_ledgers(&self.call_ledgers);
        attempt
    }

    /// Whether an object is among those that kustomize has printed for this unit.
    pub fn gives(&self, object: &Object) -> bool {
        self.session.objects().any(|own| own.name() == object.name() && own.value == object.value)
    }

    /// Returns a function that names the file in which an object of the output has its source.
    pub fn files_of_objects(&self) -> impl Fn(&Value) -> Option<String> {
        let plain = SourceIndex::of(self.session.objects().filter(|object| object.file().is_some()).cloned());
        move |object| self.sources.file_of(object).or_else(|| plain.file_of(object))
    }

    pub fn expands_kind_of(&self, object: &Object) -> bool {
        self.expanded_kinds.contains(&(object.group().to_owned(), object.kind().to_owned()))
    }
}

pub fn expanded_kinds(session: &Session) -> impl Iterator<Item = (String, String)> {
    let expanded = session.catalog.definitions().iter().filter(|definition| session.expands(definition));
    expanded.map(|definition| (definition.group().to_owned(), definition.kind().to_owned()))
}

pub fn support_folders<'a>(objects: impl Iterator<Item = &'a Object>) -> impl Iterator<Item = PathBuf> {
    objects
        .filter(|object| crate::expand::is_support(object))
        .filter_map(|object| Some(object.file()?.parent()?.to_owned()))
}

pub fn definition_folders(session: &Session) -> impl Iterator<Item = PathBuf> {
    support_folders(session.catalog.definitions().iter().map(|definition: &Definition| &definition.draft.object))
}
