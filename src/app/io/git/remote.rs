//! Reads and writes a remote branch through a scratch repository, with no work tree, so that no
//! file of the user's is touched and no attribute or hook rewrites ours.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, ensure};

use super::{command, output, run, settings, without_credentials};
use crate::app::io::tree::{Blob, Entries, Entry, Mode, Store};
use crate::diagnostic::Masked;

/// The last publish is looked for among this many commits, since others may commit to the branch too.
const FETCH_DEPTH: &str = "--depth=10";
/// A larger file is compared by its id, and is fetched only if it must be read. A server may ignore this.
const FETCH_FILTER: &str = "--filter=blob:limit=1m";

/// Every path in a commit that is no folder, with its mode and the id of its blob. A submodule has no blob.
pub type Tree = BTreeMap<String, Option<(Mode, String)>>;

/// A path to write, or with no entry, to delete.
pub struct Change<'a> {
    pub path: String,
    pub entry: Option<&'a Entry>,
}

pub enum PushFailure {
    /// The server has said no. Unless it did so because another push was under way, it would say so again.
    Refused(anyhow::Error),
    /// The branch has moved, or the connection broke.
    MayPass(anyhow::Error),
}

pub struct Remote {
    /// The first URL that a push goes to. It is read too, since a URL for fetching may be a mirror that lags.
    url: String,
    further_urls: Vec<String>,
    scratch: Arc<tempfile::TempDir>,
    /// The number of hex digits in one of its ids.
    id_length: usize,
    settings: Vec<(String, String)>,
}

impl Remote {
    /// `repository` is a URL, a path, or a remote of the current repository.
    pub fn open(repository: &str) -> Result<Remote> {
        ensure!(!repository.starts_with('-'), "`{repository}` is not a repository");
        let mut further_urls = settings::push_urls(repository);
        ensure!(!further_urls.is_empty(), "the remote {repository} has no URL");
        let scratch = Arc::new(tempfile::Builder::new().prefix("krm-expand").tempdir()?);
        let mut remote =
            Remote { url: further_urls.remove(0), further_urls, scratch, id_length: 0, settings: Vec::new() };
        remote.settings = settings::missing_in(remote.command(&[]));
        let format = remote.object_format()?;
        remote.id_length = if format == "sha256" { 64 } else { 40 };
        remote.run(&["init", "--quiet", "--bare", "--template=", &format!("--object-format={format}")])?;
        // Otherwise git would compress each object of a small fetch once more.
        remote.settings.push(("fetch.unpackLimit".into(), "1".into()));
        Ok(remote)
    }

    /// Lets the scratch repository use the blobs of these files where they are, so that they need no copy.
    pub fn borrow_blobs_of(&self, entries: &Entries) -> Result<()> {
        let blobs = entries.values().filter_map(|entry| self.usable_blob(entry));
        let folders: BTreeSet<&PathBuf> = blobs.flat_map(|blob| &blob.store.object_folders).collect();
        let lines: String = folders.iter().map(|folder| format!("{}\n", folder.display())).collect();
        Ok(std::fs::write(self.scratch.path().join("objects/info/alternates"), lines)?)
    }

    fn usable_blob<'e>(&self, entry: &'e Entry) -> Option<&'e Blob> {
        entry.blob().filter(|blob| blob.id.len() == self.id_length)
    }

    /// Returns the hash algorithm of the remote repository. An empty one on a server does not show it, and is taken to
    /// have that of the current repository.
    fn object_format(&self) -> Result<String> {
        if let Some((id, _)) = self.run(&["ls-remote", "--heads", &self.url])?.split_once('\t') {
            return Ok(if id.len() == 64 { "sha256" } else { "sha1" }.to_owned());
        }
        let on_disk = Path::new(self.url.strip_prefix("file://").unwrap_or(&self.url));
        let repository = if on_disk.is_dir() { on_disk } else { Path::new(".") };
        Ok(run(repository, &["rev-parse", "--show-object-format"]).unwrap_or_else(|_| "sha1".to_owned()))
    }

    fn command(&self, arguments: &[&str]) -> Command {
        let mut git = command(self.scratch.path());
        git.args(arguments).env("GIT_DIR", self.scratch.path());
        for name in ["GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"] {
            git.env_remove(name);
        }
        let given: usize = std::env::var("GIT_CONFIG_COUNT").ok().and_then(|count| count.parse().ok()).unwrap_or(0);
        for ((key, value), number) in self.settings.iter().zip(given..) {
            git.env(format!("GIT_CONFIG_KEY_{number}"), key).env(format!("GIT_CONFIG_VALUE_{number}"), value);
        }
        git.env("GIT_CONFIG_COUNT", (given + self.settings.len()).to_string());
        git
    }

    fn run(&self, arguments: &[&str]) -> Result<String> {
        output(&mut self.command(arguments)).map_err(|error| self.error(error.to_string()))
    }

    /// Makes an error of git's words, without the credentials that a URL may hold.
    fn error(&self, mut message: String) -> anyhow::Error {
        for url in self.further_urls.iter().chain([&self.url]) {
            message = message.replace(url, &without_credentials(url));
        }
        anyhow!(message)
    }

    fn fed(&self, arguments: &[&str], input: &[u8]) -> Result<Command> {
        let mut file = tempfile::tempfile()?;
        file.write_all(input).and_then(|()| file.rewind())?;
        let mut git = self.command(arguments);
        git.stdin(file);
        Ok(git)
    }

    /// The branch's commit, or `None` if there is no such branch.
    pub fn fetch(&self, branch: &str) -> Result<Option<String>> {
        let name = format!("refs/heads/{branch}");
        self.run(&["check-ref-format", &name])
            .ok()
            .with_context(|| format!("`{branch}` is not a valid branch name"))?;
        if !self.run(&["ls-remote", &self.url, &name])?.lines().any(|line| line.split('\t').nth(1) == Some(&name)) {
            return Ok(None);
        }
        // A further repository may lack the branch's history.
        let limits: &[&str] = if self.further_urls.is_empty() { &[FETCH_DEPTH, FETCH_FILTER] } else { &[] };
        self.run(&[&["fetch", "--quiet", "--no-tags"], limits, &[&self.url, &name]].concat())?;
        self.run(&["rev-parse", "FETCH_HEAD"]).map(Some)
    }

    /// Returns the trailers of each fetched commit that has changed something under `prefix`, the newest first.
    pub fn trailers(&self, commit: &str, prefix: &str) -> Result<Vec<BTreeMap<String, String>>> {
        let path = format!(":(top,literal){prefix}");
        let log =
            self.run(&["log", "-z", "--no-show-signature", "--format=%(trailers:only,unfold)", commit, "--", &path])?;
        let pair = |line: &str| line.split_once(": ").map(|(key, value)| (key.to_owned(), value.to_owned()));
        Ok(log.split('\0').map(|trailers| trailers.lines().filter_map(pair).collect()).collect())
    }

    pub fn tree(&self, commit: &str) -> Result<Tree> {
        let mut tree = Tree::new();
        for entry in self.run(&["ls-tree", "-r", "-z", commit])?.split_terminator('\0') {
            let (header, path) = entry.split_once('\t').context("git ls-tree listed an entry without a path")?;
            let blob = header.split_once(" blob ").map(|(mode, id)| (Mode::from_git(mode), id.to_owned()));
            tree.insert(path.to_owned(), blob);
        }
        Ok(tree)
    }

    /// Returns those of `names` under `prefix` that are files.
    pub fn read<'a>(&self, tree: &Tree, prefix: &str, names: impl IntoIterator<Item = &'a str>) -> Result<Entries> {
        let store = Store::open(self.command(&[]), Vec::new(), self.scratch.clone())?;
        let mut files = Entries::new();
        for name in names {
            if let Some(Some((mode, id))) = tree.get(&format!("{prefix}{name}")) {
                files
                    .insert(name.to_owned(), Entry::in_git(*mode, Blob { id: id.clone(), store: store.clone() }, None));
            }
        }
        Ok(files)
    }

    /// Makes the commit locally. It has the user's identity, and is signed if the user signs commits.
    pub fn commit(&self, parent: Option<&str>, changes: &[Change<'_>], message: &Masked) -> Result<String> {
        let tree = self.write_tree(parent, changes)?;
        let mut commit = self.fed(&["commit-tree", &tree], message.as_bytes())?;
        if let Some(parent) = parent {
            commit.args(["-p", parent]);
        }
        if self.run(&["config", "--bool", "commit.gpgsign"]).is_ok_and(|wanted| wanted == "true") {
            commit.arg("-S");
        }
        for role in ["AUTHOR", "COMMITTER"] {
            if self.run(&["var", &format!("GIT_{role}_IDENT")]).is_err() {
                commit.env(format!("GIT_{role}_NAME"), "krm-expand");
                commit.env(format!("GIT_{role}_EMAIL"), "krm-expand@localhost");
            }
        }
        output(&mut commit)
    }

    /// Returns the id of the tree of `parent` with `changes` made. They go through the scratch index, because
    /// fast-import searches a whole folder for each file that it adds.
    fn write_tree(&self, parent: Option<&str>, changes: &[Change<'_>]) -> Result<String> {
        let blobs = self.write_blobs(changes)?;
        let mut entries = Vec::new();
        for Change { path, entry } in changes {
            match (entry, parent) {
                (Some(entry), _) => write!(entries, "{} {}\t{path}\0", entry.mode.in_git(), blobs[path.as_str()])?,
                // Mode 0 removes the path. The id is ignored, but must be well formed.
                (None, Some(any_id)) => write!(entries, "0 {any_id}\t{path}\0")?,
                (None, None) => {}
            }
        }
        self.run(&["read-tree", parent.unwrap_or("--empty")])?;
        output(&mut self.fed(&["update-index", "-z", "--index-info"], &entries)?)?;
        let id = self.run(&["write-tree", "--missing-ok"])?;
        // Git skips a name that it could not check out safely, such as `git~1`, and still succeeds.
        let written = self.tree(&id)?;
        for path in blobs.keys() {
            ensure!(written.contains_key(*path), "git does not allow the path {path}");
        }
        Ok(id)
    }

    /// Stores the content of each path that has one, and returns its id by path.
    fn write_blobs<'a>(&self, changes: &'a [Change<'_>]) -> Result<BTreeMap<&'a str, String>> {
        let mut ids = BTreeMap::new();
        let mut paths = Vec::new();
        let mut stream = Vec::new();
        for Change { path, entry } in changes {
            let Some(entry) = entry else { continue };
            if let Some(blob) = self.usable_blob(entry) {
                ids.insert(path.as_str(), blob.id.clone());
                continue;
            }
            let content = entry.content()?;
            paths.push(path.as_str());
            writeln!(stream, "blob\nmark :1\ndata {}", content.len())?;
            stream.extend_from_slice(&content);
            writeln!(stream, "\nget-mark :1")?;
        }
        let stored = output(&mut self.fed(&["fast-import", "--quiet"], &stream)?)?;
        ensure!(stored.lines().count() == paths.len(), "git fast-import did not store every file");
        ids.extend(paths.into_iter().zip(stored.lines().map(str::to_owned)));
        Ok(ids)
    }

    /// The push is never forced, so it fails if the branch has moved.
    pub fn push(&self, commit: &str, branch: &str) -> Result<(), PushFailure> {
        self.push_to(&self.url, commit, branch)
    }

    /// Pushes to the remote's other URLs, as git does for a remote that has several.
    pub fn push_to_further_urls(&self, commit: &str, branch: &str) -> Result<()> {
        for url in &self.further_urls {
            if let Err(PushFailure::Refused(error) | PushFailure::MayPass(error)) = self.push_to(url, commit, branch) {
                let [first, further] = [&self.url, url].map(|url| without_credentials(url));
                return Err(error.context(format!("{first} has the commit, but {further} does not")));
            }
        }
        Ok(())
    }

    fn push_to(&self, url: &str, commit: &str, branch: &str) -> Result<(), PushFailure> {
        let mut git = self.command(&["push", "--porcelain", url, &format!("{commit}:refs/heads/{branch}")]);
        let pushed = git.output().context("cannot run git").map_err(PushFailure::Refused)?;
        if pushed.status.success() {
            return Ok(());
        }
        // The porcelain has a line `!<tab>REFS<tab>SUMMARY (REASON)` for a branch that was not updated.
        let (stdout, stderr) = (String::from_utf8_lossy(&pushed.stdout), String::from_utf8_lossy(&pushed.stderr));
        let summary = stdout.lines().find_map(|line| line.strip_prefix("!\t")?.split('\t').nth(1)).unwrap_or_default();
        let error = self.error(format!("git push failed: {}", format!("{summary}\n{stderr}").trim()));
        let is_refused = summary.starts_with("[remote rejected]");
        Err(if is_refused { PushFailure::Refused(error) } else { PushFailure::MayPass(error) })
    }
}
