//! The old side of a diff. It may be broken, as it is before the commit that repairs it.

use std::path::Path;

use anyhow::Result;

use crate::app::commands::output;
use crate::app::io::git::Snapshot;
use crate::app::project::flux::{Cluster, Hydration};
use crate::app::project::machine::secrets;
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, Severity, counted};
use crate::expand::Session;
use crate::host::render::{Unit, values_so_far};
use crate::k8s::Object;
use crate::report::diff::{Changed, Notice, Topic};

pub struct OldSide {
    name: String,
    /// What the paths of its files start with, if it is a temporary copy.
    prefix: Option<String>,
    diagnostics: Diagnostics,
}

impl OldSide {
    pub fn at(path: &Path) -> OldSide {
        OldSide { name: path.display().to_string(), prefix: None, diagnostics: Diagnostics::default() }
    }

    pub fn in_snapshot(revision: &str, snapshot: &Snapshot) -> Result<OldSide> {
        Ok(OldSide { prefix: Some(snapshot.prefix()?), ..OldSide::at(revision.as_ref()) })
    }

    /// Names each file of the temporary copy as git does, as in `main:apps/web.yaml`.
    pub fn without_snapshot(&self, text: &str) -> String {
        match &self.prefix {
            Some(prefix) => text.replace(prefix, &format!("{}:", self.name)),
            None => text.to_owned(),
        }
    }

    /// `newer` are the sessions of the new side.
    pub fn objects_of(&mut self, unit: &Unit, newer: &[&Session]) -> Vec<Value> {
        let attempt = unit.run(|children| children.into_iter().map(|child| child.value).collect());
        let mut objects = values_so_far(&attempt);
        if self.diagnostics.take_in(attempt.finish()).is_none() {
            drop_parents(&mut objects, &unit.sessions().chain(newer.iter().copied()).collect::<Vec<_>>());
        }
        objects
    }

    pub fn take_cluster(&mut self, hydration: Hydration) -> Option<Cluster> {
        let cluster = self.diagnostics.take_in(hydration.result)?;
        self.diagnostics.append(cluster.errors.clone());
        Some(cluster)
    }

    pub fn changed_in(&mut self, old: &Cluster, new: &Cluster) -> Changed {
        let (mut changed, diagnostics) = old.salvage_changed_from(Some(new));
        // A build fails again for the reasons that the cluster has given.
        if old.errors.is_empty() {
            self.diagnostics.append(diagnostics);
            return changed;
        }
        let sessions = [old.sessions(), new.sessions()].concat();
        changed.kustomizations.iter_mut().for_each(|applied| drop_parents(&mut applied.objects, &sessions));
        changed
    }

    /// Shows its errors, which are no fault of the change. Its warnings are of no interest.
    pub fn report(&self) -> Option<Notice> {
        let mut warnings = Diagnostics::default();
        for error in self.diagnostics.masked(secrets()).iter().filter(|it| it.severity == Severity::Error) {
            warnings
                .push(Diagnostic::warning(format!("on the old side: {}", self.without_snapshot(&error.one_line()))));
        }
        output::report(&warnings);
        let errors = Some(warnings.iter().len()).filter(|count| *count > 0)?;
        let message = format!(
            "the old side, {}, has {}, so what it could not render counts as added, and a deletion there is not seen",
            self.name,
            counted(errors, "error", "errors")
        );
        Some(Notice { topic: Topic::OldSide, message: secrets().mask(&message), objects: Vec::new() })
    }
}

/// A parent that has failed has reached no cluster, so it is not deleted from one.
fn drop_parents(objects: &mut Vec<Value>, sessions: &[&Session]) {
    objects.retain(|object| !sessions.iter().any(|session| session.expands_kind_of(&Object::made(object.clone()))));
}
