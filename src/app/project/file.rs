//! A file that a build may read. It is read and parsed at most once, and only if something needs it.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, OnceLock};

use crate::app::io::files::tidy;
use crate::app::io::tree::Entry;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::host::flux::Manifest;

/// Files by their path in the repository, or in a Flux source that is made from it.
pub type Files = BTreeMap<String, Arc<File>>;

pub struct File {
    /// The path in the repository.
    pub path: Arc<str>,
    pub entry: Entry,
    /// The file is not in the repository as it is, but is to be written into the hydrated tree.
    pub is_made: bool,
    content: OnceLock<Result<Arc<Vec<u8>>, Diagnostic>>,
    manifest: OnceLock<(Manifest, Diagnostics)>,
}

impl File {
    pub fn new(path: &str, entry: Entry) -> Arc<File> {
        let (content, manifest) = Default::default();
        Arc::new(File { path: path.into(), entry, is_made: false, content, manifest })
    }

    pub fn made(path: &str, text: String) -> Arc<File> {
        let (content, manifest) = Default::default();
        Arc::new(File { path: path.into(), entry: Entry::file(text), is_made: true, content, manifest })
    }

    /// Returns what messages call the file.
    pub fn name(&self) -> String {
        self.entry.path_on_disk().map_or_else(|| self.path.to_string(), |path| tidy(path).display().to_string())
    }

    pub fn content(&self) -> Result<&Arc<Vec<u8>>, Diagnostic> {
        let read = || self.entry.load().map_err(|error| self.unreadable(error));
        self.content.get_or_init(read).as_ref().map_err(Diagnostic::clone)
    }

    /// Returns the file for a tree. If it has been read, the tree gets the very bytes that were checked.
    pub fn to_entry(&self) -> Entry {
        match self.content.get() {
            Some(Ok(content)) if self.entry.blob().is_none() => self.entry.with_content(content.clone()),
            Some(_) | None => self.entry.clone(),
        }
    }

    pub fn text(&self) -> Result<Arc<SourceText>, Diagnostic> {
        let path = self.entry.path_on_disk().map(Path::to_owned);
        SourceText::decode(self.name(), path.map(crate::app::io::files::locate), self.content()?.to_vec())
            .map_err(|reason| self.unreadable(reason))
    }

    fn unreadable(&self, reason: impl std::fmt::Display) -> Diagnostic {
        Diagnostic::error(format!("cannot read {}: {reason}", self.name()))
    }

    pub fn manifest(&self) -> &Manifest {
        &self.parse().0
    }

    /// Returns what keeps the file from being read as Kubernetes objects.
    pub fn errors(&self) -> &Diagnostics {
        &self.parse().1
    }

    fn parse(&self) -> &(Manifest, Diagnostics) {
        self.manifest.get_or_init(|| {
            let mut errors = Diagnostics::default();
            let source = self.text().unwrap_or_else(|error| {
                errors.push(error);
                SourceText::new(self.name(), "")
            });
            (Manifest::read(source, &mut errors), errors)
        })
    }
}

/// Returns the files in a folder and all the folders below it, in order.
pub fn below<'f>(files: &'f Files, folder: &str) -> impl Iterator<Item = (&'f String, &'f Arc<File>)> + use<'f> {
    let prefix = crate::host::flux::prefix_of(folder);
    files.range(prefix.clone()..).take_while(move |(path, _)| path.starts_with(&prefix))
}
