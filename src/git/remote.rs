//! Reads and writes a remote branch through a scratch repository, with no work tree, so that no
//! file of the user's is touched and no attribute or hook rewrites ours.

use std::collections::BTreeSet;
use std::io::{Seek, Write};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, anyhow, ensure};

use super::{command, output, run, without_credentials};
use crate::archive::Files;

/// What a CI checkout or a user may have set for the current repository alone.
const INHERITED: &str = r"^(http\.|credential\.|url\.|user\.|gpg\.|core\.sshcommand|commit\.gpgsign)";

pub struct Remote {
    url: String,
    scratch: tempfile::TempDir,
    settings: Vec<(String, String)>,
}

impl Remote {
    /// `repository` is a URL, a path, or a remote of the current repository.
    pub fn open(repository: &str) -> Result<Remote> {
        ensure!(!repository.starts_with('-'), "`{repository}` is not a repository");
        let here = Path::new(".");
        let url = run(here, &["remote", "get-url", repository]).unwrap_or_else(|_| repository.to_owned());
        let url = Path::new(&url).canonicalize().map_or(url, |path| path.to_string_lossy().into_owned());
        let listed =
            run(here, &["config", "--local", "--includes", "--null", "--get-regexp", INHERITED]).unwrap_or_default();
        let settings = listed
            .split('\0')
            .filter_map(|entry| entry.split_once('\n'))
            .map(|(key, value)| (key.to_owned(), value.to_owned()))
            .collect();
        let remote = Remote { url, scratch: tempfile::Builder::new().prefix("krm-expand").tempdir()?, settings };
        remote.run(&["init", "--quiet", "--bare", "--template="])?;
        Ok(remote)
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
        output(&mut self.command(arguments))
            .map_err(|error| anyhow!(error.to_string().replace(&self.url, &without_credentials(&self.url))))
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
        self.run(&["fetch", "--quiet", "--depth=1", "--no-tags", &self.url, &name])?;
        self.run(&["rev-parse", "FETCH_HEAD"]).map(Some)
    }

    pub fn paths(&self, commit: &str) -> Result<BTreeSet<String>> {
        Ok(self
            .run(&["ls-tree", "-r", "-z", "--name-only", commit])?
            .split_terminator('\0')
            .map(str::to_owned)
            .collect())
    }

    /// Those of `names` under `prefix` that are files.
    pub fn read<'a>(&self, commit: &str, prefix: &str, names: impl IntoIterator<Item = &'a str>) -> Result<Files> {
        let names: Vec<&str> = names.into_iter().collect();
        let request: String = names.iter().map(|name| format!("{commit}:{prefix}{name}\n")).collect();
        let reply = self.fed(&["cat-file", "--batch=%(objecttype) %(objectsize)"], request.as_bytes())?.output()?;
        let (mut rest, mut files) = (&reply.stdout[..], Files::new());
        for name in names {
            let end = rest.iter().position(|byte| *byte == b'\n').context("git cat-file stopped early")?;
            let header = String::from_utf8_lossy(&rest[..end]);
            rest = &rest[end + 1..];
            if let Some((kind, size)) =
                header.split_once(' ').and_then(|(kind, size)| Some((kind, size.parse::<usize>().ok()?)))
            {
                let (content, after) = rest.split_at_checked(size + 1).context("git cat-file stopped early")?;
                files.extend((kind == "blob").then(|| (name.to_owned(), content[..size].to_vec())));
                rest = after;
            }
        }
        Ok(files)
    }

    /// Makes the commit locally. It has the user's identity, and is signed if the user signs commits.
    pub fn commit(&self, parent: Option<&str>, changes: &[(String, Option<&[u8]>)], message: &str) -> Result<String> {
        let from = parent.map(|parent| format!("from {parent}\n")).unwrap_or_default();
        let mut stream =
            format!("reset refs/draft\ncommit refs/draft\ncommitter draft <> 0 +0000\ndata 0\n{from}").into_bytes();
        for (path, content) in changes {
            match content {
                Some(content) => stream.extend(
                    [format!("M 644 inline {path}\ndata {}\n", content.len()).as_bytes(), content, b"\n"].concat(),
                ),
                None => writeln!(stream, "D {path}")?,
            }
        }
        output(&mut self.fed(&["fast-import", "--quiet", "--force"], &stream)?)?;
        let mut commit = self.fed(&["commit-tree", "refs/draft^{tree}"], message.as_bytes())?;
        commit.args(parent.into_iter().flat_map(|parent| ["-p", parent]));
        commit.args(
            self.run(&["config", "--bool", "commit.gpgsign"]).is_ok_and(|wanted| wanted == "true").then_some("-S"),
        );
        for role in
            ["AUTHOR", "COMMITTER"].into_iter().filter(|role| self.run(&["var", &format!("GIT_{role}_IDENT")]).is_err())
        {
            commit
                .env(format!("GIT_{role}_NAME"), "krm-expand")
                .env(format!("GIT_{role}_EMAIL"), "krm-expand@localhost");
        }
        output(&mut commit)
    }

    /// Never forced: it fails if the branch has moved.
    pub fn push(&self, commit: &str, branch: &str) -> Result<()> {
        self.run(&["push", "--quiet", &self.url, &format!("{commit}:refs/heads/{branch}")]).map(drop)
    }
}
