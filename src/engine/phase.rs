//! The occasions on which a parent is expanded, and what an engine can know on each.

use crate::data::value::{Str, Value};
use crate::k8s::Identity;

#[derive(Clone, Copy)]
pub enum Phase<'a> {
    /// There is no cluster. Other objects are known only as the input has them.
    Build,
    /// A trial run finds out which other objects the parent reads. It is given none, and its children are not used.
    Customize,
    /// The children are made once, to be kept. Other objects are real, but the parent's own children are hidden.
    Freeze,
    /// The children and the status follow the current definition and the current state of the cluster.
    Sync(Live<'a>),
    /// The parent keeps its expansion, so only its status is wanted.
    StatusOnly {
        live: Live<'a>,
        /// The kept children, each with the id of the resource that made it.
        kept: &'a [(Str, Identity)],
    },
}

/// What a sync request says about a parent.
#[derive(Clone, Copy)]
pub struct Live<'a> {
    /// The parent's children, as the cluster has them.
    pub children: &'a [Value],
    pub finalizing: bool,
}

impl<'a> Phase<'a> {
    /// Whether the hook is asking. Then a parent of any mode expands, and missing data is waited for.
    pub fn is_in_cluster(self) -> bool {
        !matches!(self, Phase::Build)
    }

    /// Whether the objects that a look-up finds are whole, so that a field which they lack is absent, not unknown.
    pub fn sees_real_objects(self) -> bool {
        match self {
            Phase::Build | Phase::Customize => false,
            Phase::Freeze | Phase::Sync(_) | Phase::StatusOnly { .. } => true,
        }
    }

    /// Returns the sync request's facts, in the phases that see the parent's own children.
    pub fn live(self) -> Option<Live<'a>> {
        match self {
            Phase::Build | Phase::Customize | Phase::Freeze => None,
            Phase::Sync(live) | Phase::StatusOnly { live, .. } => Some(live),
        }
    }

    /// Whether the parent's status and the readiness of its resources are wanted.
    pub fn reports_status(self) -> bool {
        self.live().is_some()
    }

    pub fn is_status_only(self) -> bool {
        matches!(self, Phase::StatusOnly { .. })
    }

    pub fn is_finalizing(self) -> bool {
        self.live().is_some_and(|live| live.finalizing)
    }

    /// Says that `subject` cannot be read in this phase.
    pub fn describe_unknown(self, subject: &str) -> String {
        if self.is_in_cluster() {
            format!("{subject} is not there yet")
        } else {
            format!("{subject} is known only to a cluster")
        }
    }

    /// Says the same of something that a cluster would tell about the parent's own children.
    pub fn describe_unobserved(self, subject: &str) -> String {
        match self {
            Phase::Freeze => format!("{subject} cannot be read; {FREEZE_HIDES_CHILDREN}"),
            _ => self.describe_unknown(subject),
        }
    }
}

pub(super) const FREEZE_HIDES_CHILDREN: &str = "a kept expansion is made whole, so it cannot read its own children";
