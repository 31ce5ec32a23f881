//! All that the paths of one command stand for, as separate units.

use std::path::PathBuf;

use super::{Builds, Unit};
use crate::diagnostic::{Checked, Diagnostics, Errors};
use crate::expand::{Attempt, Child, Session, clashes_between};
use crate::host::function::SourceIndex;
use crate::k8s::Identity;

pub struct Project {
    /// All the plain paths together. It has no objects if there are none.
    pub plain: Unit,
    /// The kpt packages and the kustomizations.
    pub others: Vec<Unit>,
    /// The name, version and digest of each vendored package among the inputs.
    pub packages: Vec<String>,
}

impl Project {
    pub fn of(plain: Unit) -> Project {
        Project { plain, others: Vec::new(), packages: Vec::new() }
    }

    /// Returns the session of the plain paths.
    pub fn plain(&self) -> &Session {
        &self.plain.session
    }

    /// Expands every unit. `convert` gets the children of each parent.
    pub fn run<'a, T: Send>(&'a self, convert: impl Fn(Vec<Child<'a>>) -> T + Sync) -> Attempt<'a, T> {
        if self.others.is_empty() {
            return self.plain.run(convert);
        }
        let with_identities = |children: Vec<Child<'a>>| {
            let identities: Vec<Identity> = children.iter().map(|child| Identity::of(&child.value)).collect();
            (identities, convert(children))
        };
        let attempts: Vec<_> = self.units().into_iter().map(|unit| unit.run(with_identities)).collect();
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
            diagnostics.take_in(unit.session.check_definitions());
        }
        diagnostics.into_result(())
    }

    /// Returns the folders and files whose change could change the output.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.units().into_iter().flat_map(|unit| &unit.inputs)
    }
}

impl Builds for Project {
    fn units(&self) -> Vec<&Unit> {
        std::iter::once(&self.plain).chain(&self.others).collect()
    }

    fn sessions(&self) -> Vec<&Session> {
        self.units().into_iter().flat_map(Unit::sessions).collect()
    }

    fn shared_runs(&self) -> Vec<&Session> {
        Vec::new()
    }

    fn source_indexes(&self) -> Vec<&SourceIndex> {
        self.units().into_iter().map(|unit| &unit.sources).collect()
    }

    fn run_for_children(&self) -> Attempt<'_, Vec<Child<'_>>> {
        self.run(|children| children)
    }
}
