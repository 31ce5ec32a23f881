//! The account of one run: what became of every file, object and child. `--verbose` prints it.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use super::dispose::{Disposition, Reason};
use crate::data::encoding::on_one_line;
use crate::data::value::Value;
use crate::diagnostic::counted;
use crate::engine::Skip;
use crate::k8s::{Identity, Object};

#[derive(Clone, Debug)]
pub struct FileEntry {
    pub path: PathBuf,
    /// The reason is `None` for a file that was read.
    pub skipped: Option<SkipReason>,
}

/// Every reason for which a file or folder under a path may be passed over.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum SkipReason {
    Ignored,
    NotAManifest,
    HiddenWithoutObjects,
    SystemFile,
    PackageTests,
    RenderedTree,
    Kustomization,
    SymbolicLink,
    AlreadyRead,
    IgnoredByGit,
    CiConfiguration,
    Cache,
    OddName,
}

impl SkipReason {
    pub fn text(self) -> &'static str {
        match self {
            SkipReason::Ignored => "`.krmignore` matches it",
            SkipReason::NotAManifest => "it is no .yaml, .yml or .json file",
            SkipReason::HiddenWithoutObjects => "it is hidden and holds no Kubernetes object",
            SkipReason::SystemFile => "git, an editor or the system keeps it for itself",
            SkipReason::PackageTests => "it holds a package's tests",
            SkipReason::RenderedTree => "an earlier render wrote it",
            SkipReason::Kustomization => "it is a kustomization file",
            SkipReason::SymbolicLink => "it is a symbolic link, which kpt does not follow",
            SkipReason::AlreadyRead => "it was read already under another name",
            SkipReason::IgnoredByGit => "git ignores it",
            SkipReason::CiConfiguration => "it is CI configuration",
            SkipReason::OddName => "an artifact cannot hold a file of that name",
            SkipReason::Cache => "it is a cache of kustomize's output",
        }
    }
}

/// What became of the children of one parent, those of its nested parents included.
#[derive(Clone, Debug, Default)]
pub struct ChildAccount {
    /// How many children the definitions made.
    pub made: usize,
    pub emitted: usize,
    /// How many were parents themselves, and gave way to their own children.
    pub nested: usize,
    pub consumed: Vec<(Identity, Reason)>,
    /// How many fields wait for a cluster, so that their children were not made.
    pub waiting: usize,
    pub skipped: Vec<Arc<Skip>>,
    /// What each look-up asked for, and how many objects it found.
    pub lookups: Vec<(String, usize)>,
    /// The parent and its nested parents as their definitions saw them, as far as a policy reads their kinds.
    pub noted_parents: Vec<Value>,
}

#[derive(Clone, Debug)]
pub(super) struct ObjectEntry {
    /// The object's position among the items of the run.
    pub position: usize,
    pub object: Object,
    pub disposition: Disposition,
    pub children: ChildAccount,
}

#[derive(Clone, Debug)]
pub struct Ledger {
    pub(super) title: String,
    pub(super) files: Vec<FileEntry>,
    pub(super) objects: Vec<ObjectEntry>,
}

impl Ledger {
    /// Returns the position of each parent that has expanded, with what was noted of it for the policies.
    pub fn noted_parents(&self) -> impl Iterator<Item = (usize, &[Value])> {
        let expanded = self.objects.iter().filter(|entry| matches!(entry.disposition, Disposition::Expanded { .. }));
        expanded.map(|entry| (entry.position, &entry.children.noted_parents[..]))
    }

    pub fn title(&self) -> &str {
        &self.title
    }

    /// Returns each parent that was expanded, with the resources that were skipped for it.
    pub fn parents(&self) -> impl Iterator<Item = (&Object, &[Arc<Skip>])> {
        let expanded = self.objects.iter().filter(|entry| matches!(entry.disposition, Disposition::Expanded { .. }));
        expanded.map(|entry| (&entry.object, entry.children.skipped.as_slice()))
    }

    /// Returns how many parents lack children that wait for a cluster.
    #[cfg(feature = "playground")]
    pub fn waiting_parents(&self) -> usize {
        self.objects.iter().filter(|entry| entry.children.waiting > 0).count()
    }

    /// Returns how many of the input objects have come out as themselves.
    pub fn emitted_objects(&self) -> usize {
        self.objects.iter().filter(|entry| matches!(entry.disposition, Disposition::Emitted(_))).count()
    }

    /// Whether each of the run's `inputs` has an entry, and each child that was made went somewhere.
    pub(super) fn adds_up(&self, inputs: usize) -> bool {
        let is_accounted_for = |entry: &ObjectEntry| {
            let ChildAccount { made, emitted, nested, consumed, .. } = &entry.children;
            *made == emitted + nested + consumed.len()
        };
        self.objects.len() == inputs && self.objects.iter().all(is_accounted_for)
    }

    fn write_entry(entry: &ObjectEntry, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let identity = entry.object.identity();
        let file = match &entry.object.written {
            Some(written) if !written.on_wire => format!(" ({})", written.source.name),
            _ => String::new(),
        };
        match entry.disposition {
            Disposition::Emitted(_) => {}
            Disposition::Consumed(reason) => writeln!(out, "  consumed {identity}{file}: {}", reason.text())?,
            Disposition::Expanded { .. } => {
                let children = entry.children.emitted + entry.children.consumed.len();
                write!(out, "  expanded {identity}{file} into {}", counted(children, "child", "children"))?;
                if entry.children.waiting > 0 {
                    write!(out, ", without those that wait for a cluster")?;
                }
                writeln!(out)?;
            }
        }
        for (wanted, found) in &entry.children.lookups {
            writeln!(out, "  looked up {} for {identity}, and found {found}", on_one_line(wanted))?;
        }
        for skip in &entry.children.skipped {
            writeln!(out, "  skipped the resource `{}` of {identity}: {}", skip.id, skip.reason)?;
        }
        for (child, reason) in &entry.children.consumed {
            writeln!(out, "  consumed {child}, a child of {identity}: {}", reason.text())?;
        }
        Ok(())
    }

    fn write_totals(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if !self.files.is_empty() {
            let skipped = self.files.iter().filter(|file| file.skipped.is_some()).count();
            writeln!(out, "  files: {} read, {skipped} skipped", self.files.len() - skipped)?;
        }
        let mut emitted = 0;
        let mut expanded = 0;
        let mut consumed = 0;
        let mut children = ChildAccount::default();
        for entry in &self.objects {
            match entry.disposition {
                Disposition::Emitted(_) => emitted += 1,
                Disposition::Expanded { .. } => expanded += 1,
                Disposition::Consumed(_) => consumed += 1,
            }
            children.made += entry.children.made;
            children.emitted += entry.children.emitted;
            children.nested += entry.children.nested;
            children.consumed.extend_from_slice(&entry.children.consumed);
        }
        writeln!(
            out,
            "  objects: {} = {emitted} emitted + {expanded} expanded + {consumed} consumed",
            self.objects.len()
        )?;
        if expanded > 0 {
            let ChildAccount { made, emitted, nested, consumed, .. } = children;
            writeln!(out, "  children: {made} = {emitted} emitted + {nested} expanded + {} consumed", consumed.len())?;
        }
        Ok(())
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.files.is_empty() && self.objects.is_empty() {
            return Ok(());
        }
        writeln!(out, "{}:", self.title)?;
        for FileEntry { path, skipped } in &self.files {
            if let Some(reason) = skipped {
                writeln!(out, "  skipped {}: {}", path.display(), reason.text())?;
            }
        }
        for entry in &self.objects {
            Ledger::write_entry(entry, out)?;
        }
        self.write_totals(out)
    }
}
