//! Makes the files of the hydrated tree from the fates of their objects.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::sync::Arc;

use super::context::Context;
use super::graph::Graph;
use super::kept;
use super::repository::Repository;
use super::rounds::{self, Expansion};
use super::split::{self, Copies};
use super::uses::{self, Conflict, Replacement, Replacements, Use};
use crate::app::project::file::{File, Files};
use crate::data::value::Value;
use crate::data::yaml::{self, Layout};
use crate::diagnostic::{Diagnostic, Diagnostics};
use crate::expand::{Disposition, Form, Settings};

pub struct HydratedTree {
    /// The files that are not as in the repository, by their paths there.
    pub changed: Files,
    /// The graph that Flux will follow, if some routes have copies of their own. Its nodes are in the original's order.
    pub graph: Option<Graph>,
    /// The files with a parent that no route reaches. They are made unbuildable.
    pub unreached: BTreeSet<String>,
}

impl HydratedTree {
    pub fn of(
        context: Context<'_>,
        settings: &Settings,
        graph: &Graph,
        expansion: &Expansion,
    ) -> Result<HydratedTree, Diagnostics> {
        let own = replacements_of(graph, expansion);
        let mut redirects = BTreeMap::new();
        // To redirect a Flux Kustomization is to change its file, which may have several routes too.
        let (uses, conflicts, copies) = loop {
            let uses = uses::all(graph, &with_redirects(graph, &own, &redirects)?)?;
            let conflicts = uses::conflicts(graph, &uses);
            let copies =
                if conflicts.is_empty() { Copies::default() } else { split::copies(graph, &uses, &conflicts)? };
            if copies.redirects == redirects {
                break (uses, conflicts, copies);
            }
            redirects = copies.redirects;
        };
        let mut changed = files_in_place(&uses, &conflicts)?;
        changed.extend(copies.files);
        if conflicts.is_empty() {
            return Ok(HydratedTree { changed, graph: None, unreached: BTreeSet::new() });
        }

        let mut files = context.repository.files.clone();
        files.extend(changed.clone());
        let (root, skipped, known_as) = (None, context.repository.skipped.clone(), context.repository.known_as.clone());
        let repository = Repository { root, files, skipped, known_as };
        let hydrated = rounds::read_graph(Context { repository: &repository, expands: false, ..context }, settings);
        verify(graph, &hydrated, &uses, &conflicts)?;
        Ok(HydratedTree { changed, graph: Some(hydrated), unreached: BTreeSet::new() })
    }

    /// Flux may build a folder that we do not know of, as it builds a Kustomization's old path once more after a change.
    /// If the files were removed, that build would succeed and prune.
    pub fn disarm(&mut self, unreached: Vec<Arc<File>>) {
        for file in unreached {
            let reason = "no Flux Kustomization of this cluster reaches this file, so its parents are not expanded";
            let entry = file.entry.with_content(Arc::new(file.manifest().unbuildable(reason)));
            if !self.changed.contains_key(&*file.path) {
                self.changed.insert(file.path.to_string(), File::new(&file.path, entry));
                self.unreached.insert(file.path.to_string());
            }
        }
    }

    /// Returns a file of a build as it is in this tree.
    pub fn file<'f>(&'f self, file: &'f Arc<File>) -> &'f Arc<File> {
        self.changed.get(&*file.path).unwrap_or(file)
    }
}

#[deny(clippy::wildcard_enum_match_arm)]
fn replacements_of(graph: &Graph, expansion: &Expansion) -> Replacements {
    let mut replacements = Replacements::new();
    for (source, disposition, children) in &expansion.fates {
        let kept_as = match *disposition {
            Disposition::Emitted(Form::AsWritten) => continue,
            Disposition::Emitted(form) => Some(form),
            Disposition::Expanded { kept_as } => kept_as,
            Disposition::Consumed(_) => None,
        };
        let parent = kept_as.map(|_| kept::marked(&graph.nodes[source.node].build.object(source.position).value));
        let text = yaml::emit_all(parent.into_iter(), Layout::Document);
        replacements.insert((source.node, source.position), Replacement { text, children: children.clone() });
    }
    replacements
}

/// `redirects` has new fields for the `spec` of the Flux Kustomizations of some nodes.
fn with_redirects(
    graph: &Graph,
    own: &Replacements,
    redirects: &BTreeMap<usize, Value>,
) -> Result<Replacements, Diagnostic> {
    let mut edited: BTreeMap<(usize, usize), Vec<Value>> = BTreeMap::new();
    for (number, spec) in redirects {
        let node = &graph.nodes[*number];
        let is_hydrated = |applier: &usize| graph.unhydrated.iter().all(|(unhydrated, _)| unhydrated != applier);
        let (Some(applier), Some(member)) = (node.applier.filter(is_hydrated), node.member) else {
            return Err(cannot_split(graph, *number, "Flux does not take this Kustomization from the hydrated tree"));
        };
        let key = (applier, member.position);
        let documents =
            edited.entry(key).or_insert_with(|| match own.get(&key).and_then(|new| new.children.as_ref()) {
                Some(children) => children.objects().iter().map(|child| child.value.clone()).collect(),
                None => vec![graph.nodes[applier].build.object(member.position).value.clone()],
            });
        documents[member.child.unwrap_or(0)].make_map().slot("spec").deep_merge(spec);
    }
    let mut replacements = own.clone();
    for (key, documents) in edited {
        let replacement = replacements.entry(key).or_default();
        replacement.text += &yaml::emit_all(documents.into_iter(), Layout::Document);
        replacement.children = None;
    }
    Ok(replacements)
}

/// Returns the files that change where they are.
fn files_in_place(uses: &[Use], conflicts: &HashMap<Arc<str>, Conflict>) -> Result<Files, Diagnostics> {
    let mut changed = Files::new();
    let mut errors = Diagnostics::default();
    for Use { file, content, stub, .. } in uses {
        changed.extend(stub.iter().map(|stub| (stub.path.to_string(), stub.clone())));
        if content.is_none() {
            errors.extend(file.manifest().why_misread(file.content()?));
        }
        let content = match (conflicts.get(&file.path), content) {
            (Some(Conflict::WithInput), _) | (None, None) => continue,
            (None, Some(content)) => content.clone(),
            (Some(Conflict::BetweenRoutes), _) => {
                Arc::new(file.manifest().unbuildable("each route to this file has a copy of its own"))
            }
        };
        changed.insert(file.path.to_string(), File::new(&file.path, file.entry.with_content(content)));
    }
    if errors.has_errors() { Err(errors) } else { Ok(changed) }
}

/// Makes sure that Flux will find the copies. A patch may undo a redirection, and a source may leave the copies out.
fn verify(
    graph: &Graph,
    hydrated: &Graph,
    uses: &[Use],
    conflicts: &HashMap<Arc<str>, Conflict>,
) -> Result<(), Diagnostic> {
    for (number, node) in graph.nodes.iter().enumerate() {
        let Some(after) =
            hydrated.nodes.get(number).filter(|after| after.flux().to_string() == node.flux().to_string())
        else {
            return Err(cannot_split(graph, number, "Flux would no longer reach it"));
        };
        let plan = &after.build.plan;
        if let Some((input, _)) = plan.listed_files().find(|(input, _)| conflicts.contains_key(&input.file.path)) {
            let reason = format!("Flux would still read {}, as when a patch sets this path", input.file.path);
            return Err(cannot_split(graph, number, &reason));
        }
        if after.build.has_errors() || plan.steps.len() != node.build.plan.steps.len() {
            let is_copied = uses.iter().any(|this| this.node == number && conflicts.contains_key(&this.file.path));
            let reason = if is_copied {
                "its source would lack the copies in `krm-expand.routes`, by its ignore or copy rules"
            } else {
                "it would not build beside the copies"
            };
            return Err(cannot_split(graph, number, reason));
        }
    }
    Ok(())
}

fn cannot_split(graph: &Graph, node: usize, reason: &str) -> Diagnostic {
    let message = format!("it shares a parent with another route and needs other children, but {reason}");
    graph.nodes[node]
        .flux()
        .error("path", message)
        .hint("give each route an overlay of its own, or its own copy of the parent")
}
