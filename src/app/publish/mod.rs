//! Hands a render to Flux, as a Git branch or an OCI artifact. Either moves in one last step, so a
//! reader sees the old output or the new.

pub mod git;
mod guards;
pub mod oci;
mod provenance;
mod secrets;

use anyhow::Result;

pub use guards::Permissions;
pub use provenance::Provenance;

use crate::app::io::archive::Files;
use crate::app::io::tree;
use crate::data::value::Value;
use crate::data::yaml::SourceText;
use crate::diagnostic::Diagnostics;
use crate::host::render::{Project, Tree};
use crate::lang::manifest;
use crate::report::diff::Diff;

/// A complete render that is ready to go.
pub struct Release<'a> {
    pub project: &'a Project,
    pub tree: &'a Tree,
    pub provenance: Provenance,
    pub permissions: &'a Permissions,
    pub dry_run: bool,
}

pub struct Published {
    pub diff: Diff,
    /// The commit or digest that now holds the output. `None` in a dry run.
    pub id: Option<String>,
    pub moved: bool,
}

impl Release<'_> {
    /// The tree, with its index.
    fn files(&self) -> Result<Files> {
        let objects = tree::files_of(self.tree)?;
        let index = (tree::INDEX.to_owned(), tree::index_text(objects.keys()).into_bytes());
        Ok(objects.into_iter().map(|(path, text)| (path, text.as_bytes().to_vec())).chain([index]).collect())
    }

    /// What the release, whose tree is `files`, changes in `published`. Fails if a guard objects.
    fn review(&self, published: &Files, files: &Files, goes_to_git: bool) -> Result<Diff> {
        let (mut old, mut unreadable) = (Vec::new(), Vec::new());
        for (name, content) in published.iter().filter(|(name, _)| name.ends_with(".yaml") || name.ends_with(".yml")) {
            let mut faults = Diagnostics::default();
            let objects =
                SourceText::decode(name, None, content.clone()).map(|source| manifest::load(&source, &mut faults));
            if (objects.is_err() || faults.has_errors()) && !files.contains_key(name) {
                unreadable.push(name.as_str());
            }
            old.extend(objects.into_iter().flatten().map(|object| object.value));
        }
        let new: Vec<Value> = self.tree.objects().iter().map(|object| object.value.clone()).collect();
        let diff = Diff::between(&old, &new, &|object| self.project.openapi_of(object));
        let objections = guards::objections(self, &diff, &unreadable, goes_to_git);
        if objections.has_errors() { Err(objections.into()) } else { Ok(diff) }
    }
}
