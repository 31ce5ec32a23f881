//! Expands every parent among a set of objects. All hosts share this one path.
//!
//! A [`Session`] holds the objects of one run with their config and compiled definitions. Running it gives each
//! object a [`Category`], from which `dispose` decides whether it is emitted. The decision goes into the [`Ledger`], and
//! an [`Output`] exists only if there was no error and the ledger adds up.

pub mod action;
mod child;
mod config_choice;
pub mod definition;
mod dispose;
mod earlier;
mod enforce;
pub mod handover;
mod host_policy;
mod identities;
mod ledger;
mod library;
mod lookup;
mod observations;
pub mod oddities;
mod output;
mod parallel;
mod parent;
mod placement;
mod roles;
mod run;
mod session;
mod settings;
mod sops;
mod steering;
mod substitute;
#[cfg(test)]
mod tests;

pub use child::{Child, Lineage};
pub use config_choice::{conflict, has_settings, is_config, is_same_config, without_definitions};
pub use dispose::{Category, Disposition, Form};
pub use earlier::{CHILDREN_SUFFIX, file_for_children};
pub use host_policy::HostPolicy;
pub use ledger::{FileEntry, Ledger, SkipReason};
pub use lookup::{Lookups, Question, Visible, admitted, children_of};
pub use output::{Attempt, Output, Piece, clashes_between};
pub use parallel::{STACK_BYTES, map_in_parallel, with_large_stack};
pub use parent::{ParentExpander, ParentOutcome, ParentResult, prepare};
pub use placement::Placement;
pub use roles::is_support;
pub use session::{Inputs, Item, Origin, Session};
pub use settings::{Files, NoFiles, Settings, file_of};
