//! In a Flux repository, look-ups see what Flux will apply, which is not what the files say.
//!
//! Working that out may take kustomize. So a run records what was asked, and its caller runs it again with the answers.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use crate::data::value::{Str, Value};

/// The objects that look-ups can find.
#[derive(Default)]
pub struct Lookups {
    /// The groups and kinds that `objects` is complete for. A look-up of another kind has no answer.
    pub kinds: BTreeSet<(Str, Str)>,
    pub objects: Vec<Visible>,
    asked: Mutex<BTreeSet<Question>>,
}

/// What a look-up has asked for.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Question {
    pub group: Str,
    pub kind: Str,
    /// It is `None` for a list.
    pub name: Option<Str>,
}

#[derive(Clone, Default, PartialEq)]
pub struct Visible {
    /// An object as Flux will apply it, or a parent as its definition gets it.
    pub value: Value,
    /// The name in its file or its generator, by which the parents of its own builds find it too.
    pub written_name: Str,
    /// The numbers of the Flux Kustomizations that build it, in ascending order.
    pub builds: Vec<usize>,
    /// These two are as in a [`Placement`](crate::expand::Placement).
    pub cluster: Str,
    pub name_scope: Str,
    /// For a parent, the prefix and the suffix that its children will get. A look-up from outside sees it with them.
    pub affixes: (String, String),
    /// The object is a parent that another run has defaulted and validated.
    pub is_admitted: bool,
    /// Why its content cannot be known, if it cannot.
    pub obstacle: Option<String>,
}

impl Lookups {
    pub fn new(kinds: BTreeSet<(Str, Str)>, objects: Vec<Visible>) -> Lookups {
        Lookups { kinds, objects, asked: Mutex::default() }
    }

    pub(super) fn record(&self, question: Question) {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).insert(question);
    }

    /// Returns all that the run's look-ups have asked for.
    pub fn questions(&self) -> BTreeSet<Question> {
        self.asked.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }
}
