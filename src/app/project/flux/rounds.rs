//! Walks the graph and expands its parents in turn, until a round has the same input as the one before it.
//!
//! A child may be a Kustomization, a ConfigMap of variables or the source of a replacement, and a look-up may ask for
//! something that has not been worked out. So an early round can fail for what it lacks, and only the last one counts.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::children::{Children, Findings, Outcome};
use super::context::Context;
use super::function;
use super::graph::Graph;
use super::items::{self, Items, Source};
use super::probe::Probe;
use super::search::{self, VariableSources};
use super::walk::Walker;
use crate::api::action;
use crate::app::project::machine::Disk;
use crate::app::project::progress;
use crate::diagnostic::{Checked, Diagnostic, Errors};
use crate::expand::{Disposition, FileEntry, HostPolicy, Inputs, Item, Ledger, Output, Question, Session, Settings};
use crate::k8s::{GROUP, Object};

const MAX_ROUNDS: usize = 64;
/// From this round on, a look-up by name is answered for its whole kind, since each answer may lead to a further name.
const ROUNDS_WITH_NAMES: usize = 4;

/// What has become of every written object of a cluster. Only an [`Output`] can make one that is to be delivered.
pub struct Expansion {
    pub fates: Vec<(Source, Disposition, Option<Arc<Children>>)>,
    pub ledgers: Vec<Ledger>,
}

impl Expansion {
    fn of(mut output: Output<'_, Arc<Children>>, sources: &[Source]) -> Expansion {
        let fates = output.fates().into_iter();
        let fates = fates.map(|fate| (sources[fate.position], fate.disposition, fate.children.cloned())).collect();
        Expansion { fates, ledgers: output.take_ledgers() }
    }

    /// Returns what a run that has failed makes of its other items. A parent that has failed stays as it is written.
    pub fn salvage(session: &Session, sources: &[Source]) -> Expansion {
        let attempt = session.run(|_, children| Children::of(children));
        let fates = attempt.fates_so_far().into_iter();
        let fates = fates.map(|fate| (sources[fate.position], fate.disposition, fate.children.cloned())).collect();
        Expansion { fates, ledgers: Vec::new() }
    }
}

/// The last round.
pub struct Settled {
    pub graph: Graph,
    pub session: Session,
    /// Where each of the session's items comes from.
    pub sources: Vec<Source>,
    pub findings: Findings,
    /// The graph's own diagnostics are not among these.
    pub result: Result<Checked<Expansion>, Errors>,
}

struct Round {
    session: Session,
    sources: Vec<Source>,
    result: Result<Checked<Expansion>, Errors>,
}

/// Returns the graph of a repository that has no parents.
pub fn read_graph(context: Context<'_>, settings: &Settings) -> Graph {
    walk_with_variables(context, &Walker::new(context, settings), &mut Findings::default(), &mut VariableSources::new())
}

pub fn settle(context: Context<'_>, settings: &Settings) -> Settled {
    let walker = &Walker::new(context, settings);
    let mut findings = Findings::default();
    let mut questions = BTreeSet::new();
    let mut variable_sources = VariableSources::new();
    let mut last: Option<(Round, Graph)> = None;
    for number in 0..MAX_ROUNDS {
        let mut graph = walk_with_variables(context, walker, &mut findings, &mut variable_sources);
        let mut items = items_of(context, &graph, &findings);
        let others = if questions.is_empty() { Vec::new() } else { function::parents(&graph) };
        let lookups = search::lookups(context, &graph, &findings, &mut items, others, &questions);
        graph.diagnostics.append(items.diagnostics);
        let mut inputs =
            Inputs::new(context.repository.name_of(context.cluster_folder), HostPolicy::Hydrate, Vec::new());
        (inputs.items, inputs.lookups) = (items.items, Some(lookups));

        let earlier = match last {
            Some((round, earlier)) if round.has_input(&inputs, &items.sources) && is_same_graph(&earlier, &graph) => {
                return round.into_settled(graph, findings);
            }
            Some((round, _)) => Some(round.session),
            None => None,
        };
        inputs.files = file_entries(context, &graph);
        let session = prepare(inputs, earlier.as_ref().unwrap_or(context.definitions), settings);
        drop(earlier);
        let round = Round::run(context, session, items.sources, &graph, &mut findings);

        for question in round.session.lookups().map(|lookups| lookups.questions()).unwrap_or_default() {
            let name = question.name.clone().filter(|_| number < ROUNDS_WITH_NAMES);
            questions.insert(Question { name, ..question });
        }
        let has_variables =
            graph.nodes.iter().any(|node| node.flux().spec()["postBuild"].get("substituteFrom").is_some());
        let leads_further = !findings.kinds_that_shape_the_graph.is_empty() || has_variables && context.expands;
        if !leads_further && questions.is_empty() && !context.kustomize.has_been_asked() {
            return round.into_settled(graph, findings);
        }
        last = Some((round, graph));
    }

    let (mut round, graph) = last.expect("there is at least one round");
    let error = Diagnostic::error("the Kustomizations that parents expand into never settle")
        .hint("a definition makes a child depend on an object that the child itself leads to, or changes");
    round.result = round.result.and_then(|_| Err(error.into()));
    round.into_settled(graph, findings)
}

/// A variable may say which folder is built, and that folder may have further variables.
fn walk_with_variables(
    context: Context<'_>,
    walker: &Walker<'_>,
    findings: &mut Findings,
    variable_sources: &mut VariableSources,
) -> Graph {
    let mut walks = 0;
    loop {
        let mut graph = walker.walk(findings, variable_sources);
        let found = search::variable_sources(context, &mut graph, findings);
        walks += 1;
        if walks == MAX_ROUNDS {
            let hint = "a ConfigMap of `substituteFrom` depends on its own variables";
            graph.diagnostics.push(Diagnostic::error("the variables of postBuild never settle").hint(hint));
        }
        if found == *variable_sources || walks == MAX_ROUNDS {
            return graph;
        }
        *variable_sources = found;
    }
}

fn items_of(context: Context<'_>, graph: &Graph, findings: &Findings) -> Items {
    let needed = items::needed_by_kustomize(context, graph.builds());
    let numbers: Vec<usize> = (0..graph.nodes.len()).collect();
    let of_nodes = progress::map("patches", &numbers, |number| {
        let node = &graph.nodes[*number];
        let positions: Vec<usize> = node.build.plan.written().map(|(position, _)| position).collect();
        Items::of(
            &Probe::new(context, &node.build, findings.of_build(node.build.id)),
            node,
            *number,
            &positions,
            &needed,
        )
    });
    let mut all = Items::default();
    of_nodes.into_iter().for_each(|items| all.append(items));
    all
}

/// The definitions are compiled again only for other CRDs or Actions, which they depend on, or to report their errors.
fn prepare(inputs: Inputs, earlier: &Session, settings: &Settings) -> Session {
    fn compiled(items: &[Item]) -> impl Iterator<Item = &crate::data::value::Value> {
        let is_compiled =
            |object: &&Object| object.kind() == "CustomResourceDefinition" || object.is(GROUP, action::KIND);
        items.iter().map(|item| &item.object).filter(is_compiled).map(|object| &object.value)
    }
    let is_flawless = earlier.check_definitions().is_ok_and(|checked| checked.warnings.is_empty());
    if is_flawless && compiled(&inputs.items).eq(compiled(earlier.items())) {
        earlier.for_inputs(inputs, &earlier.secrets)
    } else {
        Session::prepare(inputs, settings, &Disk)
    }
}

impl Round {
    fn run(
        context: Context<'_>,
        session: Session,
        sources: Vec<Source>,
        graph: &Graph,
        findings: &mut Findings,
    ) -> Round {
        let attempt = session.run(|_, children| Children::of(children));
        let outcomes = items::outcomes_so_far(&attempt, sources.len());
        for ((source, item), outcome) in sources.iter().zip(session.items()).zip(outcomes) {
            let id = graph.nodes[source.node].build.id;
            let is_parent = context.is_parent(&item.object);
            let is_tried = is_parent && item.origin != crate::expand::Origin::LeftAlone;
            let is_recorded = !is_parent && findings.of_build(id).contains_key(&source.position);
            if is_tried || is_recorded || !matches!(outcome, Outcome::Stays) {
                findings.record(id, source.position, item.object.kind(), outcome);
            }
        }
        let result = attempt.finish().map(|checked| checked.map(|output| Expansion::of(output, &sources)));
        Round { session, sources, result }
    }

    fn into_settled(self, graph: Graph, findings: Findings) -> Settled {
        Settled { graph, session: self.session, sources: self.sources, findings, result: self.result }
    }

    fn has_input(&self, inputs: &Inputs, sources: &[Source]) -> bool {
        let is_same = |(first, second): (&Item, &Item)| {
            first.origin == second.origin
                && first.placement == second.placement
                && first.object.value == second.object.value
        };
        let has_same_lookups = (self.session.lookups().zip(inputs.lookups.as_ref()))
            .is_some_and(|(first, second)| first.kinds == second.kinds && first.objects == second.objects);
        self.sources == sources && has_same_lookups && self.session.items().iter().zip(&inputs.items).all(is_same)
    }
}

fn is_same_graph(first: &Graph, second: &Graph) -> bool {
    first.builds().map(|build| build.id).eq(second.builds().map(|build| build.id))
}

fn file_entries(context: Context<'_>, graph: &Graph) -> Vec<FileEntry> {
    let read: BTreeSet<&str> = graph.builds().flat_map(|build| build.files()).map(|file| &*file.path).collect();
    let mut entries = context.repository.skipped.clone();
    entries.sort_by(|first, second| first.path.cmp(&second.path));
    entries.extend(read.into_iter().map(|path| FileEntry { path: path.into(), skipped: None }));
    entries
}
