//! A tree of files that we write into a folder, a branch or an artifact, beside other people's files.

mod blob;
mod entry;
mod index;
mod write;

use anyhow::{Result, ensure};

pub use blob::{Blob, Store};
pub use entry::{Entries, Entry, Mode, is_private};
pub use index::{Format, INDEX, Index, is_hydrated_tree, is_rendered_tree};
pub use write::{STAGING, write_tree};

use crate::host::render::Tree;

/// Returns a file for each object of a render.
pub fn entries_of(tree: &Tree) -> Result<Entries> {
    let mut entries = Entries::new();
    for object in tree.objects() {
        let path = object.path();
        let entry = Entry::file(object.text.clone());
        ensure!(entries.insert(path.clone(), entry).is_none(), "two objects would be written to {path}");
    }
    Ok(entries)
}
