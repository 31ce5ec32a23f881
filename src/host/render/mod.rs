//! The commands as a host: separate builds whose output is what will be applied.

mod builds;
mod layout;
mod project;
mod schemas;
mod shapes;
mod trace;
pub mod unit;

pub use builds::Builds;
pub use layout::{Rendered, unreadable_by_flux};
pub use project::Project;
pub use schemas::{SchemaFolders, Schemas};
pub use shapes::{Tree, to_stream, to_stream_with_titles, to_values, values_so_far};
pub use trace::{Origins, Traced};
pub use unit::Unit;
