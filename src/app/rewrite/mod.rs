//! Rewrites a user's own files, for `import` and `migrate`.

mod documents;
mod edits;
pub mod instances;
mod listing;
mod surroundings;

pub use documents::Documents;
pub use edits::Edits;
