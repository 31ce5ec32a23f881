//! What is generated from definitions: CRDs, editor schemas and reference pages.

mod blame;
mod crd;
mod editor;
mod page;
mod policy;
mod versions;

pub use crd::crds;
pub use editor::{combined_schema, editor_schema};
pub use page::page;
pub use policy::policy_page;
