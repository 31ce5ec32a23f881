//! Changes to several files, of which either all are made or none.

use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};

use crate::app::io::git;

/// The new text of each file. One that has none is deleted.
#[derive(Default)]
pub struct Edits(pub BTreeMap<PathBuf, Option<String>>);

impl Edits {
    /// Refuses a file whose present content is not the one that git has.
    pub fn ensure_restorable(&self) -> Result<()> {
        for path in self.0.keys().filter(|path| path.exists()) {
            let (folder, name) = (git::folder_of(path), path.file_name().unwrap_or_default().to_string_lossy());
            let stored = git::run(folder, &["rev-parse", "--verify", "--quiet", &format!(":./{name}")]).ok();
            let present = git::run(folder, &["hash-object", "--", &name]).ok();
            let path = path.display();
            ensure!(
                stored.is_some() && stored == present,
                "git could not restore {path}, so nothing is written; commit it first"
            );
        }
        Ok(())
    }

    pub fn apply(&self) -> Result<()> {
        let mut done: Vec<(&Path, Option<Vec<u8>>)> = Vec::new();
        for (path, text) in &self.0 {
            let before = fs::read(path).ok();
            // A file that was saved on Windows keeps its line ends.
            let has_returns = before.as_ref().is_some_and(|bytes| bytes.windows(2).any(|pair| pair == b"\r\n"));
            let text = text.as_ref().map(|text| if has_returns { text.replace('\n', "\r\n") } else { text.clone() });
            if let Err(error) = put(path, text.as_ref().map(String::as_bytes)) {
                for (path, before) in done {
                    put(path, before.as_deref()).with_context(|| format!("cannot put back {}", path.display()))?;
                }
                return Err(error).with_context(|| format!("cannot write {}, so nothing is changed", path.display()));
            }
            done.push((path, before));
        }
        Ok(())
    }

    /// Returns what would be done, with each new text under the name of its file.
    pub fn preview(&self) -> String {
        let mut preview = String::new();
        for (path, text) in &self.0 {
            preview += &match text {
                Some(text) => format!("# Would write {}:\n{text}\n", path.display()),
                None => format!("# Would delete {}.\n\n", path.display()),
            };
        }
        preview
    }
}

/// No reader ever sees half of a file.
fn put(path: &Path, content: Option<&[u8]>) -> io::Result<()> {
    let Some(content) = content else { return fs::remove_file(path) };
    let Ok(real_path) = path.canonicalize() else {
        return path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    };
    let mut file = tempfile::NamedTempFile::new_in(git::folder_of(&real_path))?;
    file.write_all(content)?;
    file.as_file().set_permissions(real_path.metadata()?.permissions())?;
    file.persist(real_path).map(|_| ()).map_err(|failure| failure.error)
}
