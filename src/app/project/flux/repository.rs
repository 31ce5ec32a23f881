//! The files of a repository.

use std::collections::HashSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail};

use crate::app::io::files::{has_manifest_extension, tidy};
use crate::app::io::git;
use crate::app::io::tree::{Entries, Entry, INDEX, Mode, STAGING, is_hydrated_tree, is_private};
use crate::app::project::file::{File, Files, below};
use crate::app::project::kustomize::CACHE_FOLDER;
use crate::expand::{FileEntry, SkipReason};
use crate::host::flux::SourceRef;

/// These would start pipelines in the branch that is published. They count only at the top of the repository.
const CI_CONFIGURATION: [&str; 19] = [
    ".buildkite",
    ".circleci",
    ".drone.yml",
    ".forgejo",
    ".gitea",
    ".github",
    ".gitlab",
    ".gitlab-ci.yml",
    ".travis.yml",
    ".woodpecker",
    ".woodpecker.yaml",
    ".woodpecker.yml",
    "Jenkinsfile",
    "appveyor.yml",
    "azure-pipelines.yml",
    "bitbucket-pipelines.yml",
    "cloudbuild.yaml",
    "codeship-services.yml",
    "codeship-steps.yml",
];

#[derive(Default)]
pub struct Repository {
    /// It is `None` for a tree that was read from a branch or an artifact.
    pub root: Option<PathBuf>,
    pub files: Files,
    /// The files and folders that are not part of it, by their path from the root.
    pub skipped: Vec<FileEntry>,
    /// The Flux sources that the caller knows to hold it, whatever its own files say.
    pub known_as: Vec<SourceRef>,
}

impl Repository {
    /// Lists the files under `root`. `output` is a folder that is about to be written, and so is no input.
    pub fn scan(root: &Path, output: Option<&Path>) -> Result<Repository> {
        let real_root = root.canonicalize().with_context(|| format!("cannot read {}", root.display()))?;
        let mut scan = Scan { root, repository: Repository::default(), ignored: HashSet::new(), output: None };
        if let Some(Ok(output)) = output.map(Path::canonicalize) {
            scan.output = output.strip_prefix(&real_root).ok().map(|inner| inner.display().to_string());
        }
        if real_root.ancestors().any(|folder| folder.join(".git").exists()) {
            scan.ask_git("")?;
        }
        scan.folder("", false)?;
        Ok(Repository { root: Some(root.to_owned()), ..scan.repository })
    }

    /// Lists a folder that was unpacked from an archive, and so has nothing to do with any Git repository around it.
    pub fn scan_without_git(root: &Path) -> Result<Repository> {
        let mut scan = Scan { root, repository: Repository::default(), ignored: HashSet::new(), output: None };
        scan.folder("", false)?;
        Ok(Repository { root: Some(root.to_owned()), ..scan.repository })
    }

    /// Gives each tracked file the bytes that git stores for it.
    pub fn take_content_from(&mut self, checkout: &git::Checkout) {
        for (path, entry) in &checkout.files {
            if let Some(file) = self.files.get_mut(path) {
                *file = File::new(path, entry.clone());
            }
        }
    }

    pub fn of(entries: &Entries) -> Repository {
        let files = entries.iter().map(|(path, entry)| (path.clone(), File::new(path, entry.clone())));
        Repository { files: files.collect(), ..Repository::default() }
    }

    /// Returns what messages call a path of the repository.
    pub fn name_of(&self, path: &str) -> String {
        let name = tidy(&self.root.clone().unwrap_or_default().join(path)).display().to_string();
        if name.is_empty() { ".".to_owned() } else { name }
    }

    /// Returns why Flux does not see a file or folder that is there.
    pub fn why_unseen(&self, path: &str) -> Option<String> {
        for skipped in self.skipped.iter().filter(|skipped| Path::new(path).starts_with(&skipped.path)) {
            if let Some(reason) = skipped.skipped {
                return Some(format!("it is not part of the hydrated tree, since {}", reason.text()));
            }
        }
        let is_link = |part: &str| self.files.get(part).is_some_and(|file| file.entry.mode == Mode::Link);
        if is_link(path) || path.match_indices('/').any(|(end, _)| is_link(&path[..end])) {
            return Some("Flux leaves symbolic links out of its artifacts; name the real path".to_owned());
        }
        if self.files.contains_key(path) || below(&self.files, path).next().is_some() {
            let places = "`.sourceignore`, and the source's `ignore` and `sparseCheckout`";
            return Some(format!("Flux ignores it; look at {places}"));
        }
        None
    }
}

struct Scan<'a> {
    root: &'a Path,
    repository: Repository,
    /// The paths that git ignores. They may be credentials, so they must never be published.
    ignored: HashSet<String>,
    output: Option<String>,
}

impl Scan<'_> {
    /// `prefix` is the path of the root or of a submodule. A file that is tracked is never ignored.
    fn ask_git(&mut self, prefix: &str) -> Result<()> {
        let folder = self.root.join(prefix);
        // A folder that git ignores as a whole is a repository of its own, such as an unpacked archive.
        if !folder.join(".git").exists() && git::run(&folder, &["check-ignore", "--quiet", "."]).is_ok() {
            return Ok(());
        }
        let listed =
            git::run(&folder, &["ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"])
                .context("cannot tell which files git ignores")?;
        for path in listed.split_terminator('\0') {
            self.ignored.insert(format!("{prefix}{}", path.trim_end_matches('/')));
        }
        Ok(())
    }

    fn folder(&mut self, prefix: &str, is_in_private_folder: bool) -> Result<()> {
        let folder = self.root.join(prefix);
        let unreadable = || format!("cannot read {}", folder.display());
        let entries = fs::read_dir(&folder).and_then(Iterator::collect::<std::io::Result<Vec<_>>>);
        let entries = entries.with_context(unreadable)?;
        if !prefix.is_empty() {
            let has = |name: &str| entries.iter().any(|entry| entry.file_name() == name);
            if has(INDEX) && is_hydrated_tree(&folder) {
                self.skip(prefix.trim_end_matches('/'), SkipReason::RenderedTree);
                return Ok(());
            }
            if has(".git") {
                self.ask_git(prefix)?;
            }
        }
        for entry in entries {
            let name = entry.file_name();
            let path = format!("{prefix}{}", name.display());
            if let Some(reason) = self.reason_to_skip(&path, &path[prefix.len()..]) {
                self.skip(&path, reason);
                continue;
            }
            let file_type = entry.file_type().with_context(unreadable)?;
            if name.to_str().is_none_or(|name| name.contains(['\n', '\r', '\\'])) {
                // A plain folder would lose the objects of such a file in silence.
                if file_type.is_dir() || has_manifest_extension(name.as_ref()) {
                    bail!("{:?} cannot be published under that name; rename it, or have git ignore it", entry.path());
                }
                self.skip(&path, SkipReason::OddName);
                continue;
            }
            let metadata = entry.metadata().with_context(unreadable)?;
            let is_private = is_in_private_folder || is_private(&metadata);
            if file_type.is_dir() {
                self.folder(&format!("{path}/"), is_private)?;
            } else if file_type.is_file() || file_type.is_symlink() {
                let mut on_disk = Entry::on_disk(Mode::of(&metadata), entry.path());
                on_disk.is_private = is_private;
                self.repository.files.insert(path.clone(), File::new(&path, on_disk));
            } else {
                self.skip(&path, SkipReason::SystemFile);
            }
        }
        Ok(())
    }

    fn reason_to_skip(&self, path: &str, name: &str) -> Option<SkipReason> {
        if name == ".git" {
            Some(SkipReason::SystemFile)
        } else if path == INDEX || name.ends_with(STAGING) || self.output.as_deref() == Some(path) {
            Some(SkipReason::RenderedTree)
        } else if name == CACHE_FOLDER {
            Some(SkipReason::Cache)
        } else if CI_CONFIGURATION.contains(&path) {
            Some(SkipReason::CiConfiguration)
        } else if self.ignored.contains(path) {
            Some(SkipReason::IgnoredByGit)
        } else {
            None
        }
    }

    fn skip(&mut self, path: &str, reason: SkipReason) {
        self.repository.skipped.push(FileEntry { path: path.into(), skipped: Some(reason) });
    }
}
