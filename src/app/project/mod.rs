//! From paths to the objects that are to be applied.

mod component;
mod kpt_package;
mod kustomization;
pub mod kustomize;
mod layout;
mod load;
pub mod machine;
mod shapes;
mod trace;
mod tree;
mod unit;

pub use layout::{Rendered, unreadable_by_flux};
pub use load::Project;
pub use shapes::{Tree, to_stream, to_values};
pub use trace::{Traced, traced_objects};
pub use tree::{INDEX, files_of, index_text, is_rendered_tree, parse_index, write_tree};
