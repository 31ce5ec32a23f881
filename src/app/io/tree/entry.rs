//! One file of a tree.

use std::borrow::Cow;
use std::collections::BTreeMap;
use std::fs;
use std::io::{self, Write};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::sync::Arc;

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

#[derive(Clone, Debug, PartialEq)]
pub struct Entry {
    pub mode: Mode,
    content: Content,
}

#[derive(Clone, Debug, PartialEq)]
enum Content {
    InMemory(Arc<Vec<u8>>),
    /// The content is read only when it is needed, so that a large repository need not fit in memory.
    OnDisk(PathBuf),
}

impl Entry {
    pub fn new(mode: Mode, content: Arc<Vec<u8>>) -> Entry {
        Entry { mode, content: Content::InMemory(content) }
    }

    pub fn file(content: impl Into<Vec<u8>>) -> Entry {
        Entry::new(Mode::File, Arc::new(content.into()))
    }

    pub fn on_disk(mode: Mode, path: PathBuf) -> Entry {
        Entry { mode, content: Content::OnDisk(path) }
    }

    pub fn path_on_disk(&self) -> Option<&Path> {
        match &self.content {
            Content::InMemory(_) => None,
            Content::OnDisk(path) => Some(path),
        }
    }

    pub fn content(&self) -> io::Result<Cow<'_, [u8]>> {
        Ok(match &self.content {
            Content::InMemory(bytes) => Cow::Borrowed(bytes),
            Content::OnDisk(path) if self.mode == Mode::Link => fs::read_link(path)?.into_os_string().into_vec().into(),
            Content::OnDisk(path) => fs::read(path)?.into(),
        })
    }

    /// Returns the content in a form that can be shared.
    pub fn load(&self) -> io::Result<Arc<Vec<u8>>> {
        match &self.content {
            Content::InMemory(bytes) => Ok(bytes.clone()),
            Content::OnDisk(_) => Ok(Arc::new(self.content()?.into_owned())),
        }
    }

    /// Makes a new file at `path`.
    pub fn create(&self, path: &Path) -> io::Result<()> {
        let permissions = match self.mode {
            Mode::Link => return std::os::unix::fs::symlink(std::ffi::OsStr::from_bytes(&self.content()?), path),
            Mode::File => 0o666,
            Mode::Executable => 0o777,
        };
        let mut file = fs::File::options().write(true).create_new(true).mode(permissions).open(path)?;
        match &self.content {
            Content::InMemory(bytes) => file.write_all(bytes),
            Content::OnDisk(source) => io::copy(&mut fs::File::open(source)?, &mut file).map(drop),
        }
    }
}
