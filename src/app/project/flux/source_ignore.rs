//! Tells which files source-controller puts into the artifact of a repository.

use std::collections::HashMap;

use ignore::gitignore::{Gitignore, GitignoreBuilder};

use super::repository::Files;
use crate::app::io::tree::Mode;
use crate::host::flux::{folder_of, prefix_of};

pub const IGNORE_FILE: &str = ".sourceignore";
const ALWAYS_IGNORED: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Any pattern of the user's replaces these.
const IGNORED_BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml \
    .sops.yaml .flux.yaml";

/// `spec_ignore` is the source's `spec.ignore`.
pub fn visible_files(files: &Files, spec_ignore: &str) -> Files {
    let mut lists = vec![Patterns::new("", ALWAYS_IGNORED.split_whitespace())];
    let mut ignore_files: Vec<_> =
        files.iter().filter(|(path, _)| path.rsplit('/').next() == Some(IGNORE_FILE)).collect();
    ignore_files.sort_by_key(|(path, _)| path.len());
    for (path, file) in ignore_files {
        if let Ok(source) = file.text() {
            lists.push(Patterns::new(folder_of(path), source.text.lines()));
        }
    }
    lists.push(Patterns::new("", spec_ignore.lines()));
    if lists[1..].iter().all(|list| list.matcher.is_empty()) {
        lists.push(Patterns::new("", IGNORED_BY_DEFAULT.split_whitespace()));
    }
    lists.retain(|list| !list.matcher.is_empty());

    let mut visible = Vec::with_capacity(files.len());
    for (path, file) in files {
        let verdict = lists.iter_mut().rev().find_map(|list| list.last_match(path, false));
        if file.entry.mode != Mode::Link && !verdict.is_some_and(|verdict| verdict.is_ignored) {
            visible.push((path.clone(), file.clone()));
        }
    }
    visible.into_iter().collect()
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Verdict {
    line: usize,
    is_ignored: bool,
}

/// The patterns of one file.
struct Patterns {
    prefix: String,
    matcher: Gitignore,
    lines: HashMap<String, usize>,
    folders: HashMap<String, Option<Verdict>>,
}

impl Patterns {
    fn new<'t>(folder: &str, patterns: impl Iterator<Item = &'t str>) -> Patterns {
        let mut builder = GitignoreBuilder::new(".");
        let mut lines = HashMap::new();
        for (line, pattern) in patterns.enumerate() {
            // Flux lets a malformed pattern match nothing.
            _ = builder.add_line(None, pattern);
            lines.insert(pattern.trim_end().to_owned(), line);
        }
        let matcher = builder.build().unwrap_or_else(|_| Gitignore::empty());
        Patterns { prefix: prefix_of(folder), matcher, lines, folders: HashMap::new() }
    }

    /// Unlike git, Flux lets the last pattern decide that matches the path or any folder above it.
    fn last_match(&mut self, path: &str, is_folder: bool) -> Option<Verdict> {
        let inner = path.strip_prefix(&self.prefix).filter(|inner| !inner.is_empty())?;
        let verdict = self.matcher.matched(inner, is_folder).inner().map(|glob| Verdict {
            line: self.lines.get(glob.original()).copied().unwrap_or_default(),
            is_ignored: !glob.is_whitelist(),
        });
        let folder = folder_of(path);
        if !self.folders.contains_key(folder) {
            let of_folder = self.last_match(folder, true);
            self.folders.insert(folder.to_owned(), of_folder);
        }
        verdict.max(self.folders[folder])
    }
}
