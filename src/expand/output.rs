//! The result of one or more runs. Whatever prints, writes or publishes takes an [`Output`], and the only way to
//! one is [`Attempt::finish`].

use std::collections::HashMap;

use super::{Category, Disposition, Form, Ledger};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Site};
use crate::k8s::{Identity, Object};

/// One part of the output. `T` is the form in which the caller keeps the children of one parent.
pub enum Piece<'a, T> {
    Object { object: &'a Object, category: Category, form: Form },
    Children { parent: &'a Object, children: T },
}

/// What runs have made so far. After an error it is incomplete, so it can be inspected but not taken apart.
pub struct Attempt<'a, T> {
    pub(super) pieces: Vec<Piece<'a, T>>,
    pub(super) ledgers: Vec<Ledger>,
    pub(super) diagnostics: Diagnostics,
    /// This is false if a parent failed or a ledger does not add up.
    pub(super) is_complete: bool,
}

/// The whole result of runs that had no error.
pub struct Output<'a, T> {
    pieces: Vec<Piece<'a, T>>,
    ledgers: Vec<Ledger>,
}

impl<'a, T> Attempt<'a, T> {
    /// Puts the results of separate runs one after another.
    pub fn join(attempts: impl IntoIterator<Item = Attempt<'a, T>>) -> Attempt<'a, T> {
        let mut joined =
            Attempt { pieces: Vec::new(), ledgers: Vec::new(), diagnostics: Diagnostics::default(), is_complete: true };
        for attempt in attempts {
            joined.pieces.extend(attempt.pieces);
            joined.ledgers.extend(attempt.ledgers);
            joined.diagnostics.append(attempt.diagnostics);
            joined.is_complete &= attempt.is_complete;
        }
        joined
    }

    /// Returns the pieces so far, so that a caller can look for further errors.
    pub fn pieces(&self) -> &[Piece<'a, T>] {
        &self.pieces
    }

    pub fn noted_parents(&self) -> impl Iterator<Item = (usize, &[crate::data::value::Value])> {
        self.ledgers.iter().flat_map(Ledger::noted_parents)
    }

    /// Returns the fates of the items that have not failed, so that a caller can look for further objects and errors.
    pub fn fates_so_far(&self) -> Vec<Fate<'_, T>> {
        fates(&self.ledgers, &self.pieces)
    }

    pub fn map_children<U>(self, change: impl Fn(T) -> U) -> Attempt<'a, U> {
        let change_piece = |piece| match piece {
            Piece::Object { object, category, form } => Piece::Object { object, category, form },
            Piece::Children { parent, children } => Piece::Children { parent, children: change(children) },
        };
        let pieces = self.pieces.into_iter().map(change_piece).collect();
        Attempt { pieces, ledgers: self.ledgers, diagnostics: self.diagnostics, is_complete: self.is_complete }
    }

    pub fn report(&mut self, diagnostics: Diagnostics) {
        self.diagnostics.append(diagnostics);
    }

    /// Puts the ledgers of the calls that kustomize made in front of the ledger of this run.
    pub fn prepend_ledgers(&mut self, ledgers: &[Ledger]) {
        self.ledgers.splice(0..0, ledgers.iter().cloned());
    }

    pub fn finish(mut self) -> Result<Checked<Output<'a, T>>, Errors> {
        if !self.is_complete && !self.diagnostics.has_errors() {
            let error = Diagnostic::error("the run cannot account for all of its objects, so it has no output");
            self.diagnostics.push(error.hint("this is a fault in krm-expand; please report it"));
        }
        self.diagnostics.into_result(Output { pieces: self.pieces, ledgers: self.ledgers })
    }
}

/// What has become of one item of a run.
pub struct Fate<'o, T> {
    /// The item's position among those of the run.
    pub position: usize,
    pub disposition: Disposition,
    pub children: Option<&'o T>,
}

/// Pairs the ledger's entries with the children. Both are in the order of the items.
fn fates<'o, T>(ledgers: &[Ledger], pieces: &'o [Piece<'_, T>]) -> Vec<Fate<'o, T>> {
    let mut all_children = pieces.iter().filter_map(|piece| match piece {
        Piece::Children { children, .. } => Some(children),
        Piece::Object { .. } => None,
    });
    let mut fates = Vec::new();
    for entry in ledgers.iter().flat_map(|ledger| &ledger.objects) {
        let children =
            if matches!(entry.disposition, Disposition::Expanded { .. }) { all_children.next() } else { None };
        fates.push(Fate { position: entry.position, disposition: entry.disposition, children });
    }
    fates
}

impl<'a, T> Output<'a, T> {
    /// Returns the fate of every item, for the output of a single run.
    pub fn fates(&self) -> Vec<Fate<'_, T>> {
        fates(&self.ledgers, &self.pieces)
    }

    pub fn take_ledgers(&mut self) -> Vec<Ledger> {
        std::mem::take(&mut self.ledgers)
    }

    pub fn ledgers(&self) -> &[Ledger] {
        &self.ledgers
    }

    pub fn pieces(&self) -> &[Piece<'a, T>] {
        &self.pieces
    }

    pub fn into_pieces(self) -> Vec<Piece<'a, T>> {
        self.pieces
    }
}

/// Reports objects that come out of two runs. Each run has checked its own output already.
/// `identities_of` lists the children of one parent.
pub fn clashes_between<T>(attempts: &[Attempt<'_, T>], identities_of: impl Fn(&T) -> &[Identity]) -> Diagnostics {
    let mut errors = Diagnostics::default();
    let mut first_seen: HashMap<Identity, (usize, &Object)> = HashMap::new();
    for (run, attempt) in attempts.iter().enumerate() {
        for piece in &attempt.pieces {
            let (source, identities) = match piece {
                Piece::Object { object, .. } => (*object, &[object.identity()][..]),
                Piece::Children { parent, children } => (*parent, identities_of(children)),
            };
            for identity in identities.iter().filter(|identity| !identity.name.is_empty()) {
                let [namespace, ..] = identity.key();
                let key = Identity { namespace: namespace.into(), ..identity.clone() };
                let (first_run, first_source) = *first_seen.entry(key).or_insert((run, source));
                if first_run != run {
                    let titles = [first_run, run].map(|run| attempts[run].title());
                    let error =
                        Diagnostic::error(format!("{identity} appears twice: from {}", titles.join(" and from ")))
                            .about(source)
                            .at(Site::name_of(source))
                            .also("the other source", Site::name_of(first_source))
                            .hint(
                                "rename or remove one of them; if two overlays both give it, take them one at a time",
                            );
                    errors.push(error);
                }
            }
        }
    }
    errors
}

impl<T> Attempt<'_, T> {
    fn title(&self) -> &str {
        self.ledgers.last().map_or("", |ledger| &ledger.title)
    }
}
