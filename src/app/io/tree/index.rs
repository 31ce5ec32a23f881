//! The index of a tree. It gives the tree's format, and lists the files that are ours to replace or remove.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use anyhow::{Context, Result, bail, ensure};

pub const INDEX: &str = ".krm-expand-index";
const RENDERED_HEADER: &str = "# krm-expand tree, format 1. These files are replaced or removed by the next render.";
const HYDRATED_HEADER: &str =
    "# krm-expand hydrated tree, format 1. These files are replaced or removed by the next run.";
const CLUSTER_LINE: &str = "# cluster: ";

#[derive(Clone, Debug, PartialEq)]
pub enum Format {
    /// Each object has a file of its own, in the folder of its namespace.
    Rendered,
    /// The tree is a copy of a repository, in which the parents of this cluster folder have been expanded.
    Hydrated { cluster: String },
}

pub struct Index {
    pub format: Format,
    pub paths: BTreeSet<String>,
}

pub fn is_rendered_tree(directory: &Path) -> bool {
    directory.join(INDEX).is_file()
}

pub fn is_hydrated_tree(directory: &Path) -> bool {
    matches!(Index::read(directory), Ok(Some(Index { format: Format::Hydrated { .. }, .. })))
}

impl Format {
    pub fn index_text<'a>(&self, paths: impl IntoIterator<Item = &'a String>) -> String {
        let mut text = match self {
            Format::Rendered => format!("{RENDERED_HEADER}\n"),
            Format::Hydrated { cluster } => format!("{HYDRATED_HEADER}\n{CLUSTER_LINE}./{cluster}\n"),
        };
        for path in paths {
            text.push_str(path);
            text.push('\n');
        }
        text
    }

    fn may_list(&self, path: &str) -> bool {
        let is_plain = |part: &str| !matches!(part, "" | "." | "..") && !part.eq_ignore_ascii_case(".git");
        path.split('/').all(is_plain) && (*self != Format::Rendered || path.ends_with(".yaml"))
    }
}

impl Index {
    /// Returns `None` if `directory` has no index.
    pub fn read(directory: &Path) -> Result<Option<Index>> {
        let file = directory.join(INDEX);
        let text = match fs::read_to_string(&file) {
            Err(error) if error.kind() == ErrorKind::NotFound => return Ok(None),
            read => read.with_context(|| format!("cannot read {}", file.display()))?,
        };
        Index::parse(&text, &file).map(Some)
    }

    /// `file` is for messages.
    pub fn parse(text: &str, file: &Path) -> Result<Index> {
        let mut lines = text.lines();
        let format = match lines.next() {
            Some(RENDERED_HEADER) => Some(Format::Rendered),
            Some(HYDRATED_HEADER) => {
                let cluster = lines.next().and_then(|line| line.strip_prefix(CLUSTER_LINE)?.strip_prefix("./"));
                cluster.map(|cluster| Format::Hydrated { cluster: cluster.to_owned() })
            }
            _ => None,
        };
        let Some(format) = format else {
            bail!("{} is damaged, or of a newer format than this release knows", file.display());
        };
        let mut paths = BTreeSet::new();
        for path in lines.filter(|line| !line.is_empty()) {
            ensure!(format.may_list(path), "{} lists `{path}`, which is no file of a rendered tree", file.display());
            paths.insert(path.to_owned());
        }
        Ok(Index { format, paths })
    }
}
