//! Reads blobs from a git repository, each when it is first needed.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::{Arc, Mutex, PoisonError};

use tempfile::TempDir;

pub struct Store {
    /// The folders of its objects, for another repository to borrow from.
    pub object_folders: Vec<PathBuf>,
    reader: Mutex<Child>,
    /// It holds objects, and must last as long as they may be read.
    _scratch: Arc<TempDir>,
}

#[derive(Clone)]
pub struct Blob {
    pub id: String,
    pub store: Arc<Store>,
}

impl Store {
    /// `git` is a command with no arguments, which finds the repository.
    pub fn open(mut git: Command, object_folders: Vec<PathBuf>, scratch: Arc<TempDir>) -> io::Result<Arc<Store>> {
        let reader =
            git.args(["cat-file", "--batch=%(objectsize)"]).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
        Ok(Arc::new(Store { object_folders, reader: Mutex::new(reader), _scratch: scratch }))
    }
}

impl Drop for Store {
    fn drop(&mut self) {
        // git ends once its input is closed, which `wait` does.
        _ = self.reader.get_mut().unwrap_or_else(PoisonError::into_inner).wait();
    }
}

impl Blob {
    /// git answers with the size on a line, the content, and a newline.
    pub fn read(&self) -> io::Result<Vec<u8>> {
        let mut git = self.store.reader.lock().unwrap_or_else(PoisonError::into_inner);
        let Child { stdin: Some(input), stdout: Some(output), .. } = &mut *git else {
            return Err(io::ErrorKind::BrokenPipe.into());
        };
        input.write_all(format!("{}\n", self.id).as_bytes())?;
        let mut reply = BufReader::new(output);
        let mut header = String::new();
        reply.read_line(&mut header)?;
        let size: usize = header.trim().parse().map_err(|_| io::Error::other("git does not have its content"))?;
        let mut content = vec![0; size + 1];
        reply.read_exact(&mut content)?;
        content.pop();
        Ok(content)
    }
}
