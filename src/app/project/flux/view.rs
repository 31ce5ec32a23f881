//! The files that source-controller puts into the artifact of a repository.

use std::collections::{BTreeSet, HashMap};

use crate::app::io::tree::Mode;
use crate::app::project::file::{Files, below};
use crate::data::value::Value;
use crate::host::flux::folder_of;
use crate::host::flux::ignore::Pattern;

pub const IGNORE_FILE: &str = ".sourceignore";
const ALWAYS_IGNORED: &str = ".git/ .gitignore .gitmodules .gitattributes";
/// Any pattern of the user's replaces these.
const IGNORED_BY_DEFAULT: &str = "*.jpg *.jpeg *.gif *.png *.wmv *.flv *.tar.gz *.zip .github/ .circleci/ .travis.yml \
    .gitlab-ci.yml appveyor.yml .drone.yml cloudbuild.yaml codeship-services.yml codeship-steps.yml .goreleaser.yml \
    .sops.yaml .flux.yaml";

/// The files of a Flux source.
#[derive(Default)]
pub struct View {
    /// Tells this view from any other of the repository.
    pub key: String,
    pub files: Files,
    /// The folders that are in the artifact though some of their files are not, so that they may be empty.
    thinned_folders: BTreeSet<String>,
    /// Is false if an ArtifactGenerator has moved the files to other paths.
    pub has_repository_paths: bool,
}

impl View {
    /// `spec` is that of the source. Fails if source-controller would make no artifact.
    pub fn of_repository(key: String, files: &Files, spec: &Value) -> Result<View, String> {
        let sparse: Vec<&str> = spec["sparseCheckout"].items().iter().map(|folder| folder.text()).collect();
        let sparse: Vec<&str> = sparse.iter().map(|folder| folder.trim_start_matches("./")).collect();
        if let Some(missing) = sparse.iter().find(|folder| below(files, folder.trim_end_matches('/')).next().is_none())
        {
            return Err(format!("its sparseCheckout lists {missing}, which is no folder"));
        }
        // go-git compares the text, so `app` checks out `apps` too.
        let is_checked_out = |path: &str| sparse.is_empty() || sparse.iter().any(|folder| path.starts_with(folder));
        let checked_out = || files.iter().filter(|(path, _)| is_checked_out(path));

        let mut patterns = Patterns::default();
        for (path, file) in checked_out().filter(|(path, _)| path.rsplit('/').next() == Some(IGNORE_FILE)) {
            // Flux takes the bytes as they are, so a byte order mark is a part of the first pattern.
            let content = file.content().map_err(|error| error.message.clone())?;
            patterns.add(folder_of(path), String::from_utf8_lossy(content).lines());
        }
        patterns.last = spec["ignore"].text().lines().filter_map(Pattern::parse).collect();
        if patterns.by_folder.is_empty() && patterns.last.is_empty() {
            patterns.last = IGNORED_BY_DEFAULT.split_whitespace().filter_map(Pattern::parse).collect();
        }
        patterns.first = ALWAYS_IGNORED.split_whitespace().filter_map(Pattern::parse).collect();

        let mut visible = Vec::with_capacity(files.len());
        let mut thinned_folders = BTreeSet::new();
        for (path, file) in checked_out() {
            if file.entry.mode != Mode::Link && !patterns.ignores(path, false) {
                visible.push((path.clone(), file.clone()));
                continue;
            }
            for (end, _) in path.match_indices('/') {
                if !thinned_folders.contains(&path[..end]) && !patterns.ignores(&path[..end], true) {
                    thinned_folders.insert(path[..end].to_owned());
                }
            }
        }
        Ok(View { key, files: visible.into_iter().collect(), thinned_folders, has_repository_paths: true })
    }

    pub fn as_given(key: String, files: &Files) -> View {
        View { key, files: files.clone(), has_repository_paths: true, ..View::default() }
    }

    pub fn of_artifact(key: String, files: Files) -> View {
        View { key, files, ..View::default() }
    }

    pub fn is_folder(&self, path: &str) -> bool {
        self.thinned_folders.contains(path) || below(&self.files, path).next().is_some()
    }
}

/// The last pattern that matches decides. Those of the ignore files come between `first` and `last`, from the top down.
#[derive(Default)]
struct Patterns<'f> {
    first: Vec<Pattern>,
    by_folder: HashMap<&'f str, Vec<Pattern>>,
    last: Vec<Pattern>,
}

impl<'f> Patterns<'f> {
    fn add<'t>(&mut self, folder: &'f str, lines: impl Iterator<Item = &'t str>) {
        for pattern in lines.filter_map(Pattern::parse) {
            self.by_folder.entry(folder).or_default().push(pattern);
        }
    }

    fn ignores(&self, path: &str, is_folder: bool) -> bool {
        let parts: Vec<&str> = path.split('/').collect();
        let mut lists = vec![(&self.last, 0)];
        let mut folder = path;
        for depth in (0..parts.len()).rev() {
            folder = folder_of(folder);
            lists.extend(self.by_folder.get(folder).map(|patterns| (patterns, depth)));
        }
        lists.push((&self.first, 0));
        for (patterns, depth) in lists {
            if let Some(pattern) = patterns.iter().rev().find(|pattern| pattern.matches(&parts[depth..], is_folder)) {
                return !pattern.is_negated;
            }
        }
        false
    }
}
