//! Finds what is in the output without having been expanded or checked, so that the page does not call it valid.

use std::collections::HashSet;

use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Severity};
use crate::expand::definition::Match;
use crate::expand::{Ledger, Session};
use crate::host::render::Traced;
use crate::report::check::Summary;

#[derive(Default)]
pub struct Notes {
    /// There is at most one for each kind.
    pub messages: Diagnostics,
    expanded_parents: usize,
    waiting_parents: usize,
    undefined_kinds: Vec<String>,
    live_kinds: Vec<String>,
    unchecked_kinds: Vec<String>,
}

impl Notes {
    pub fn of(session: &Session, ledgers: &[Ledger], output: &[Traced<'_>], summary: &Summary) -> Notes {
        let mut notes = Notes::default();
        for ledger in ledgers {
            notes.expanded_parents += ledger.parents().count();
            notes.waiting_parents += ledger.waiting_parents();
        }
        let mut seen = HashSet::new();
        for traced in output {
            if seen.insert((traced.object.api_version(), traced.object.kind(), traced.child.is_some())) {
                notes.add(session, traced, summary);
            }
        }
        notes
    }

    pub fn coverage(&self) -> Value {
        literal!({
            "expandedParents": self.expanded_parents,
            "waitingParents": self.waiting_parents,
            "undefinedKinds": self.undefined_kinds,
            "liveKinds": self.live_kinds,
            "uncheckedKinds": self.unchecked_kinds
        })
    }

    fn add(&mut self, session: &Session, traced: &Traced<'_>, summary: &Summary) {
        let (api_version, kind) = (traced.object.api_version(), traced.object.kind());
        let found = session.catalog.find(api_version, kind);
        let is_unchecked =
            summary.first_unchecked.iter().any(|first| first.api_version() == api_version && first.kind() == kind);

        if session.expands_kind_of(&traced.object) {
            self.waiting_parents += 1;
            let message = format!("this {kind} needs data that only a cluster has, so it is shown as it is written");
            self.messages.push(at_kind(traced, Severity::Info, message, None));
        } else if matches!(found, Match::Defined(_)) {
            self.live_kinds.push(kind.into());
            let message = format!("{kind} is a live kind, which expands in a cluster, so it is shown as it is written");
            let hint =
                "to see what a cluster would first get, set `expandLive: true` and `unknowns: Partial` in the config";
            self.messages.push(at_kind(traced, Severity::Info, message, Some(hint)));
        } else if is_unchecked && traced.child.is_some() {
            self.unchecked_kinds.push(kind.into());
            let message = format!("no schema is known for {kind} of {api_version}, so only its metadata was checked");
            self.messages.push(at_kind(traced, Severity::Info, message, Some("add its CRD as a file")));
        } else if is_unchecked {
            self.undefined_kinds.push(kind.into());
            // The run itself warns of a kind whose group has other definitions.
            if !matches!(found, Match::Doubtful(_)) {
                let message = format!("no definition matches {kind} of {api_version}, so it is shown as it is written");
                let hint = "write the apiVersion and the kind of a definition, or add a definition or a CRD for it";
                self.messages.push(at_kind(traced, Severity::Warning, message, Some(hint)));
            }
        } else if traced.child.is_none() {
            let message = format!("{kind} is no kind that is defined here, so it is shown as it is written");
            self.messages.push(at_kind(traced, Severity::Info, message, None));
        }
    }
}

fn at_kind(traced: &Traced<'_>, severity: Severity, message: String, hint: Option<&str>) -> Diagnostic {
    let problem = FieldError::new(FieldPath::of(&["kind"]), message).maybe_hint(hint.map(str::to_owned));
    let mut note = match &traced.child {
        Some(child) => child.blame(problem),
        None => problem.in_object(&traced.object),
    };
    note.severity = severity;
    note
}
