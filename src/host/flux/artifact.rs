//! Works out which files an ArtifactGenerator copies from a source into an ExternalArtifact.

use std::collections::{BTreeMap, HashMap};

use globset::{GlobBuilder, GlobMatcher};

use super::kustomization::namespace_of;
use super::{SourceRef, folder_of, join, prefix_of};
use crate::data::value::Value;

/// Files by their path. `F` is whatever stands for a file.
pub type Files<F> = BTreeMap<String, F>;

/// One artifact of a generator.
pub struct Artifact {
    /// The source that each copy reads, in order.
    pub sources: Vec<SourceRef>,
    pub copies: Value,
}

/// Returns the artifacts that a generator makes, each with its name as a source.
pub fn artifacts_of(generator: &Value) -> Vec<(SourceRef, Artifact)> {
    let listed = generator["spec"]["sources"].items();
    let by_alias: HashMap<&str, &Value> = listed.iter().map(|source| (source["alias"].text(), source)).collect();
    let mut artifacts = Vec::new();
    for spec in generator["spec"]["artifacts"].items() {
        let mut sources = Vec::new();
        for copy in spec["copy"].items() {
            let (alias, _) = alias_and_pattern(copy);
            sources.push(SourceRef::read(by_alias.get(alias).unwrap_or(&&Value::Null), generator));
        }
        let name = SourceRef::new("ExternalArtifact", namespace_of(generator), spec["name"].text());
        artifacts.push((name, Artifact { sources, copies: spec["copy"].clone() }));
    }
    artifacts
}

impl Artifact {
    /// Returns the files of the artifact, or why they cannot be known. `sources` has the files of each of
    /// [`Artifact::sources`].
    pub fn files<F: Clone>(&self, sources: &[&Files<F>]) -> Result<Files<F>, String> {
        let mut artifact = Files::new();
        for (copy, source) in self.copies.items().iter().zip(sources) {
            let strategy = copy["strategy"].text();
            if strategy == "Extract" {
                return Err("it unpacks an archive".to_owned());
            }
            for (from, to) in copied_paths(copy, source, &artifact)? {
                if artifact.insert(to.clone(), source[from].clone()).is_some() && strategy == "Merge" {
                    return Err(format!("it merges several files into {to}"));
                }
            }
        }
        Ok(artifact)
    }
}

fn alias_and_pattern(copy: &Value) -> (&str, &str) {
    copy["from"].text().trim_start_matches('@').split_once('/').unwrap_or_default()
}

/// Returns each path of `source` that one copy takes, with its path in the artifact.
fn copied_paths<'s, F>(
    copy: &Value,
    source: &'s Files<F>,
    artifact: &Files<F>,
) -> Result<Vec<(&'s str, String)>, String> {
    let leaves = || format!("its copy from {} to {} leaves the source or the artifact", copy["from"], copy["to"]);
    let pattern = join("", alias_and_pattern(copy).1).ok_or_else(leaves)?;
    let to = copy["to"].text();
    let destination = to.strip_prefix("@artifact/").and_then(|path| join("", path)).ok_or_else(leaves)?;
    let into_destination = |path: &str| format!("{}{path}", prefix_of(&destination));

    // `fixed` is the part of the pattern before its first wildcard.
    let is_plain = |part: &&str| !part.contains(['*', '?', '[', ']']);
    let fixed = pattern.split('/').take_while(is_plain).collect::<Vec<_>>().join("/");
    let selects = matcher(&pattern.replace("**", "*"))?;
    let mut excludes = Vec::new();
    for exclude in copy["exclude"].items() {
        excludes.push(matcher(exclude.text())?);
    }
    // A plain pattern copies its last part under that name. `folder/**` copies the folder's content.
    let stripped = match pattern.strip_suffix("/**") {
        Some(folder) => prefix_of(folder),
        None if fixed == pattern => prefix_of(folder_of(&pattern)),
        None => String::new(),
    };
    let names_a_file = !to.ends_with('/') && starting_with(artifact, prefix_of(&destination)).next().is_none();

    let mut copied = Vec::new();
    // Braces are no wildcard to `fixed`, though they are to the matcher.
    for path in starting_with(source, fixed.split(['{', '\\']).next().unwrap_or_default().to_owned()) {
        if !pattern.is_empty() && !with_folders_above(path).any(|part| selects.is_match(part)) {
            continue;
        }
        let inner = path.strip_prefix(&prefix_of(&fixed)).unwrap_or(path);
        let is_excluded = with_folders_above(path).chain(with_folders_above(inner)).any(|part| {
            let name = part.rsplit('/').next().unwrap_or(part);
            excludes.iter().any(|exclude| exclude.is_match(part) || exclude.is_match(name))
        });
        if is_excluded {
            continue;
        }
        if *path == pattern && names_a_file {
            copied.push((path.as_str(), destination.clone()));
        } else {
            copied.push((path.as_str(), into_destination(path.strip_prefix(&stripped).unwrap_or(path))));
        }
    }
    if copied.is_empty() {
        return Err(format!("no file matches {}", copy["from"]));
    }
    Ok(copied)
}

fn starting_with<F>(files: &Files<F>, prefix: String) -> impl Iterator<Item = &String> {
    files.range(prefix.clone()..).map(|(path, _)| path).take_while(move |path| path.starts_with(&prefix))
}

fn with_folders_above(path: &str) -> impl Iterator<Item = &str> {
    path.match_indices('/').map(|(end, _)| &path[..end]).chain([path])
}

fn matcher(pattern: &str) -> Result<GlobMatcher, String> {
    let glob = GlobBuilder::new(pattern).literal_separator(true).build().map_err(|error| error.to_string())?;
    Ok(glob.compile_matcher())
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::data::value::literal;

    fn paths(copy: Value) -> Result<Vec<String>, String> {
        let source: Files<()> = ["apps/base/a.yaml", "apps/base/sub/b.yaml", "apps/base/README.md", "other.yaml"]
            .map(|path| (path.to_owned(), ()))
            .into();
        let artifact = Artifact { sources: Vec::new(), copies: literal!([copy]) };
        Ok(artifact.files(&[&source])?.into_keys().collect())
    }

    #[test]
    fn copies_go_where_the_generator_puts_them() {
        let copy = |from: &str, to: &str| paths(literal!({"from": from, "to": to, "exclude": ["*.md"]})).unwrap();
        assert_eq!(copy("@repo/apps/base/**", "@artifact/x/"), ["x/a.yaml", "x/sub/b.yaml"]);
        assert_eq!(copy("@repo/apps/base/", "@artifact/x/"), ["x/base/a.yaml", "x/base/sub/b.yaml"]);
        assert_eq!(copy("@repo/apps/base/*.yaml", "@artifact/"), ["apps/base/a.yaml"]);
        assert_eq!(copy("@repo/apps/base/a.yaml", "@artifact/x/"), ["x/a.yaml"]);
        assert_eq!(copy("@repo/other.yaml", "@artifact/renamed.yaml"), ["renamed.yaml"]);
        assert_eq!(copy("@repo/**", "@artifact/"), ["apps/base/a.yaml", "apps/base/sub/b.yaml", "other.yaml"]);
    }

    #[test]
    fn a_copy_that_cannot_be_followed_says_why() {
        assert!(paths(literal!({"from": "@repo/nothing/**", "to": "@artifact/"})).unwrap_err().contains("no file"));
        assert!(paths(literal!({"from": "@repo/../x", "to": "@artifact/"})).unwrap_err().contains("leaves"));
    }
}
