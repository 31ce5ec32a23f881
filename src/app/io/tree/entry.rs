//! One file of a tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::Blob;

/// Files by relative path, with `/` between the parts.
pub type Entries = BTreeMap<String, Entry>;

/// All that Git keeps of a file besides its content.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mode {
    File,
    Executable,
    /// The entry is a symbolic link, and its content is the path that it leads to.
    Link,
}

impl Mode {
    pub fn in_git(self) -> &'static str {
        match self {
            Mode::File => "100644",
            Mode::Executable => "100755",
            Mode::Link => "120000",
        }
    }

    pub fn from_git(text: &str) -> Mode {
        [Mode::Executable, Mode::Link].into_iter().find(|mode| mode.in_git() == text).unwrap_or(Mode::File)
    }

    pub fn of(metadata: &fs::Metadata) -> Mode {
        if metadata.is_symlink() {
            Mode::Link
        } else if metadata.permissions().mode() & 0o100 != 0 {
            Mode::Executable
        } else {
            Mode::File
        }
    }
}

/// Whether others than its owner are kept from reading a file, or from entering a folder.
pub fn is_private(metadata: &fs::Metadata) -> bool {
    metadata.permissions().mode() & if metadata.is_dir() { 0o001 } else { 0o004 } == 0
}

#[derive(Clone)]
pub struct Entry {
    pub mode: Mode,
    /// Only its owner may read it, and so it is with each copy.
    pub is_private: bool,
    content: Content,
}

/// Content outside memory is read only when it is needed, so that a large repository need not fit there.
#[derive(Clone)]
enum Content {
    InMemory(Arc<Vec<u8>>),
    OnDisk(PathBuf),
    /// It may have a file in a work tree, which messages name.
    InGit(Blob, Option<PathBuf>),
}

/// Two blobs are compared by their ids, with no need to read them.
impl PartialEq for Entry {
    fn eq(&self, other: &Entry) -> bool {
        self.mode == other.mode
            && match (self.blob(), other.blob()) {
                (Some(first), Some(second)) if first.id.len() == second.id.len() => first.id == second.id,
                _ => self.content().is_ok_and(|first| other.content().is_ok_and(|second| first == second)),
            }
    }
}

impl Entry {
    pub fn new(mode: Mode, content: Arc<Vec<u8>>) -> Entry {
        Entry { mode, is_private: false, content: Content::InMemory(content) }
    }

    pub fn file(content: impl Into<Vec<u8>>) -> Entry {
        Entry::new(Mode::File, Arc::new(content.into()))
    }

    pub fn on_disk(mode: Mode, path: PathBuf) -> Entry {
        Entry { mode, is_private: false, content: Content::OnDisk(path) }
    }

    pub fn in_git(mode: Mode, blob: Blob, checked_out_at: Option<PathBuf>) -> Entry {
        Entry { mode, is_private: false, content: Content::InGit(blob, checked_out_at) }
    }

    pub fn with_content(&self, content: Arc<Vec<u8>>) -> Entry {
        Entry { mode: self.mode, is_private: self.is_private, content: Content::InMemory(content) }
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        match &self.content {
            Content::InMemory(_) => None,
            Content::OnDisk(path) => Some(path),
            Content::InGit(_, path) => path.as_deref(),
        }
    }

    pub fn blob(&self) -> Option<&Blob> {
        if let Content::InGit(blob, _) = &self.content { Some(blob) } else { None }
    }

    pub fn content(&self) -> io::Result<Cow<'_, [u8]>> {
        Ok(match &self.content {
            Content::InMemory(bytes) => Cow::Borrowed(bytes),
            Content::OnDisk(path) if self.mode == Mode::Link => fs::read_link(path)?.into_os_string().into_vec().into(),
            Content::OnDisk(path) => fs::read(path)?.into(),
            Content::InGit(blob, _) => blob.read()?.into(),
        })
    }

    /// Returns the content in a form that can be shared.
    pub fn load(&self) -> io::Result<Arc<Vec<u8>>> {
        match &self.content {
            Content::InMemory(bytes) => Ok(bytes.clone()),
            Content::OnDisk(_) | Content::InGit(..) => Ok(Arc::new(self.content()?.into_owned())),
        }
    }

    /// Makes a new file at `path`.
    pub fn create(&self, path: &Path) -> io::Result<()> {
        let permissions = match self.mode {
            Mode::Link => return std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&self.content()?), path),
            Mode::File => 0o666,
            Mode::Executable => 0o777,
        };
        let permissions = if self.is_private { permissions & 0o700 } else { permissions };
        let mut file = fs::File::options().write(true).create_new(true).mode(permissions).open(path)?;
        match &self.content {
            Content::InMemory(_) | Content::InGit(..) => file.write_all(&self.content()?),
            Content::OnDisk(source) => io::copy(&mut fs::File::open(source)?, &mut file).map(drop),
        }
    }
}
