//! Expands one parent, and in turn those of its children that are parents themselves.

use std::sync::Arc;

use super::child::{Child, Lineage};
use super::lookup::Recording;
use super::substitute::substitute;
use crate::api::config::{Config, Unknowns};
use crate::api::definition::Mode;
use crate::data::value::{FieldPath, Map, Value};
use crate::diagnostic::{Diagnostic, Diagnostics, FieldError, Severity, Site};
use crate::engine::meter::mib_to_bytes;
use crate::engine::{Cluster, Outcome, Phase, ReadSite, Request, Skip};
use crate::expand::definition::{Catalog, Definition, Engine, Match};
use crate::k8s::annotations::{self, without_host_annotations};
use crate::k8s::{Identity, Object, Scope, secret};
use crate::lang::cel::Budget;
use crate::lang::schema::deprecated_fields;
use crate::lang::{envsubst, validate};

/// The fields by which a finished Job or Workflow is deleted.
const TIME_TO_LIVE: [&str; 2] = ["ttlSecondsAfterFinished", "ttlStrategy"];

pub struct ParentExpander<'a, 'c> {
    pub catalog: &'a Catalog,
    pub config: &'a Config,
    pub values: Value,
    cluster: Recording<'c>,
    pub phase: Phase<'c>,
}

/// How the expansion of one parent ended. Only the outcomes that may be used have children.
pub enum ParentOutcome<'a> {
    Expanded(Vec<Child<'a>>),
    /// The parent is valid and expands in a cluster: its kind is live, or it needs data that only a cluster has.
    LeftForCluster,
    /// Some children need data that is not there yet. `blocked` has one entry for each such field.
    Waiting {
        ready: Vec<Child<'a>>,
        blocked: Vec<Diagnostic>,
    },
    /// The parent or its definition has errors.
    Failed,
}

impl<'a> ParentOutcome<'a> {
    pub fn into_children(self) -> Option<Vec<Child<'a>>> {
        match self {
            ParentOutcome::Expanded(children) | ParentOutcome::Waiting { ready: children, .. } => Some(children),
            ParentOutcome::LeftForCluster | ParentOutcome::Failed => None,
        }
    }
}

/// All that came of one parent that the user wrote, its nested parents included.
pub struct ParentResult<'a> {
    pub outcome: ParentOutcome<'a>,
    pub diagnostics: Diagnostics,
    /// How many children the definitions made, and how many of those were expanded in turn.
    pub children_made: usize,
    pub nested_parents: usize,
    /// The definitions of nested parents that stay unexpanded for lack of cluster data.
    pub nested_passed_through: Vec<&'a Definition>,
    /// The resources that were skipped, those of nested parents included.
    pub skipped: Vec<Arc<Skip>>,
    /// What each look-up at build time asked for, and how many objects it found.
    pub lookups: Vec<(String, usize)>,
    /// The objects with secrets that it has met: parents as their definitions saw them, children, and what it looked up.
    pub with_secrets: Vec<Value>,
    /// The parents that a policy reads, as their definitions saw them.
    pub noted_parents: Vec<Value>,
    pub live: LiveReport,
}

/// What an expansion in a cluster says besides its children.
#[derive(Default)]
pub struct LiveReport {
    pub status: Value,
    /// The resources that do not yet meet their `readyWhen`.
    pub unready: Vec<String>,
    pub resync_after: Option<f64>,
    pub holds_finalizer: bool,
    /// Whether some field waits for data, even if another field has failed.
    pub is_blocked: bool,
    /// After a trial run, the look-ups of the parent's own definition that it could not get to.
    pub missed_reads: Vec<ReadSite>,
}

/// The state of one parent's expansion while it runs.
struct Progress<'a> {
    children: Vec<Child<'a>>,
    diagnostics: Diagnostics,
    blocked: Vec<Diagnostic>,
    children_made: usize,
    nested_parents: usize,
    nested_passed_through: Vec<&'a Definition>,
    skipped: Vec<Arc<Skip>>,
    with_secrets: Vec<Value>,
    noted_parents: Vec<Value>,
    live: LiveReport,
    /// Every child gets these annotations. Children that have no others share this one map.
    annotations: Value,
    budget: Budget,
    bytes_left: usize,
    children_left: usize,
    /// A limit was passed or a definition is broken, so the parent has failed and no more is done for it.
    is_aborted: bool,
}

impl Progress<'_> {
    fn note_parent(&mut self, parent: &Value, definition: &Definition) {
        if !definition.secret_inputs.of_parent.is_empty() {
            self.with_secrets.push(parent.clone());
        }
    }
}

/// Whether a parent gave way to its children.
#[derive(PartialEq)]
enum Descent {
    Expanded,
    LeftForCluster,
}

impl<'a, 'c> ParentExpander<'a, 'c> {
    pub fn new(catalog: &'a Catalog, config: &'a Config, cluster: &'c dyn Cluster, phase: Phase<'c>) -> Self {
        ParentExpander { catalog, config, values: config.values(), cluster: Recording::of(cluster), phase }
    }

    pub fn at_build_time(catalog: &'a Catalog, config: &'a Config, cluster: &'c dyn Cluster) -> Self {
        ParentExpander::new(catalog, config, cluster, Phase::Build)
    }

    pub fn expand(&self, object: &Object, definition: &'a Definition) -> ParentResult<'a> {
        let limits = &self.config.limits;
        let parent_annotation = (annotations::PARENT.into(), object.identity().as_parent().into());
        let mut progress = Progress {
            children: Vec::new(),
            diagnostics: Diagnostics::default(),
            blocked: Vec::new(),
            children_made: 0,
            nested_parents: 0,
            nested_passed_through: Vec::new(),
            skipped: Vec::new(),
            with_secrets: Vec::new(),
            noted_parents: Vec::new(),
            live: LiveReport::default(),
            annotations: Map::from_unique(vec![parent_annotation]).into(),
            budget: Budget::new(limits.cel_cost),
            bytes_left: mib_to_bytes(limits.output_mib),
            children_left: limits.children,
            is_aborted: false,
        };

        let (mut value, problems) = prepare(&object.value, definition, self.config);
        progress.note_parent(&value, definition);
        // A name that breaks the rules hides no other error, and a kept expansion outlives its schema.
        let is_bad_name =
            |problem: &FieldError| problem.field == FieldPath::of(&["metadata", "name"]) && !object.name().is_empty();
        let is_usable = problems.iter().all(is_bad_name) || self.phase.is_status_only();
        progress.diagnostics.add_problems(problems, object);
        warn_of_deprecations(object, definition, &mut progress.diagnostics);

        let mut descent = Descent::LeftForCluster;
        if is_usable && !self.phase.is_in_cluster() && self.is_left_for_the_cluster(definition) {
            let parent = Object { value, written: object.written.clone() };
            progress.diagnostics.append(self.check_live_parent(&parent, definition, &progress.budget));
        } else if is_usable {
            if self.phase.reports_status()
                && let Some(status) = object.value.get("status")
            {
                value.make_map().insert("status", status.clone());
            }
            let parent = Object { value, written: object.written.clone() };
            let lineage = Lineage::new(parent, object.value.clone(), definition, None);
            descent = self.descend(&Arc::new(lineage), &mut progress);
        }
        // A spent budget cuts the children short, even if it ran out in an expression whose errors are ignored.
        if let Err(error) = progress.budget.charge(0)
            && !progress.diagnostics.has_errors()
        {
            let error = error.at(FieldPath::root()).in_object(object).at(Site::name_of(object));
            progress
                .diagnostics
                .push(error.also("in a variable, `readyWhen` or the status", definition.draft.site(&[])));
        }

        progress.live.is_blocked = !progress.blocked.is_empty();
        let outcome = if progress.is_aborted || progress.diagnostics.has_errors() {
            ParentOutcome::Failed
        } else if descent == Descent::LeftForCluster {
            ParentOutcome::LeftForCluster
        } else if progress.blocked.is_empty() {
            ParentOutcome::Expanded(progress.children)
        } else {
            ParentOutcome::Waiting { ready: progress.children, blocked: progress.blocked }
        };
        progress.with_secrets.extend(self.cluster.secrets());
        ParentResult {
            outcome,
            diagnostics: progress.diagnostics,
            children_made: progress.children_made,
            nested_parents: progress.nested_parents,
            nested_passed_through: progress.nested_passed_through,
            skipped: progress.skipped,
            lookups: Vec::new(),
            with_secrets: progress.with_secrets,
            noted_parents: progress.noted_parents,
            live: progress.live,
        }
    }

    fn is_left_for_the_cluster(&self, definition: &Definition) -> bool {
        definition.spec.mode == Mode::Live && (self.phase.is_in_cluster() || !self.config.expand_live)
    }

    fn request<'r>(&'r self, parent: &'r Object, budget: &'r Budget) -> Request<'r> {
        let limits = &self.config.limits;
        Request { parent, values: &self.values, cluster: &self.cluster, phase: self.phase, limits, budget }
    }

    /// Runs the definition's `checks`, so that the hook is not the first to refuse the parent.
    fn check_live_parent(&self, parent: &Object, definition: &Definition, budget: &Budget) -> Diagnostics {
        match &definition.engine {
            // The hook will see the parent only after Flux has filled in its variables.
            Engine::Templates(graph) if !definition.spec.checks.is_empty() && !has_flux_variables(&parent.value) => {
                graph.check(definition, &self.request(parent, budget))
            }
            _ => Diagnostics::default(),
        }
    }

    /// Returns `None` if the definition is broken.
    pub(super) fn run_engine(&self, lineage: &Lineage<'a>, budget: &Budget) -> Option<Outcome> {
        let request = self.request(&lineage.parent, budget);
        match &lineage.definition.engine {
            Engine::Templates(graph) => Some(graph.run(lineage.definition, &request)),
            Engine::Starlark(program) => Some(program.run(lineage.definition, &request)),
            Engine::Action => Some(super::action::expand(self.catalog, lineage, &request)),
            Engine::Broken => None,
        }
    }

    /// Runs the definition's engine on one parent, and adds the children to `progress`.
    fn descend(&self, lineage: &Arc<Lineage<'a>>, progress: &mut Progress<'a>) -> Descent {
        let Some(mut outcome) = self.run_engine(lineage, &progress.budget) else {
            progress.is_aborted = true;
            return Descent::Expanded;
        };
        if let Some(replay) = outcome.replay.take() {
            _ = lineage.replay.set(replay);
        }
        if self.record_findings(&mut outcome, lineage, progress) == Descent::LeftForCluster {
            return Descent::LeftForCluster;
        }

        if self.catalog.notes_all_parents || self.catalog.policies.read(&lineage.parent.value) {
            // A parent that is handed on to another version of its kind counts once, as that version.
            if progress.noted_parents.last().is_some_and(|last| Identity::of(last) == lineage.parent.identity()) {
                progress.noted_parents.pop();
            }
            progress.noted_parents.push(lineage.parent.value.clone());
        }
        progress.skipped.append(&mut outcome.skipped);
        progress.children_made += outcome.children.len();
        progress.children.reserve(outcome.children.len());
        for (value, source) in outcome.children {
            if progress.is_aborted || progress.budget.is_spent() {
                break;
            }
            let omitted = outcome.omitted.remove(&source).unwrap_or_default();
            self.add_child(Child { value, source, omitted, size: 0, lineage: lineage.clone() }, progress);
        }
        Descent::Expanded
    }

    /// Takes everything but the children from an engine's outcome, and applies `unknowns` to what is blocked.
    fn record_findings(&self, outcome: &mut Outcome, lineage: &Lineage<'a>, progress: &mut Progress<'a>) -> Descent {
        for diagnostic in std::mem::take(&mut outcome.diagnostics) {
            progress.diagnostics.push(attribute(diagnostic, lineage));
        }
        let blocked: Vec<Diagnostic> = outcome.blocked.drain(..).map(|field| attribute(field, lineage)).collect();
        if self.phase.is_in_cluster() {
            progress.blocked.extend(blocked);
            progress.live.unready.append(&mut outcome.unready);
            progress.live.holds_finalizer |= outcome.holds_finalizer;
            if lineage.above.is_none() {
                progress.live.status = std::mem::take(&mut outcome.status);
                progress.live.resync_after = outcome.resync_after;
                progress.live.missed_reads = std::mem::take(&mut outcome.missed_reads);
            }
            return Descent::Expanded;
        }
        if blocked.is_empty() {
            return Descent::Expanded;
        }
        match self.config.unknowns {
            Unknowns::Fail => progress.diagnostics.extend(blocked),
            Unknowns::Partial => {
                progress.diagnostics.extend(blocked.iter().cloned().map(Diagnostic::into_warning));
                progress.blocked.extend(blocked);
            }
            Unknowns::PassThrough => {
                progress.diagnostics.extend(blocked.into_iter().map(Diagnostic::into_warning));
                return Descent::LeftForCluster;
            }
        }
        Descent::Expanded
    }

    fn add_child(&self, mut child: Child<'a>, progress: &mut Progress<'a>) {
        if secret::is_secret(&child.value) {
            progress.with_secrets.push(child.value.clone());
        }
        let mut problems = child.check(&mut progress.bytes_left, progress.children.last(), &self.values);
        progress.is_aborted = progress.bytes_left == 0;
        if progress.children_left == 0 {
            let message = format!("the parent has more than the limit of {} children", self.config.limits.children);
            let problem = FieldError::new(FieldPath::root(), message);
            problems.push(problem.hint("split the parent, or raise `limits.children` in the ExpandConfig"));
            progress.is_aborted = true;
        }
        progress.children_left = progress.children_left.saturating_sub(1);
        if !problems.is_empty() {
            progress.diagnostics.extend(problems.into_iter().map(|problem| child.blame(problem)));
            return;
        }

        match self.catalog.find(child.value["apiVersion"].text(), child.value["kind"].text()) {
            Match::Other => {}
            Match::Defined(definition) => {
                if self.expand_nested(&child, definition, progress) == Descent::Expanded {
                    progress.nested_parents += 1;
                    return;
                }
            }
            // A definition that lists the kind has not misspelt it.
            Match::Doubtful(_) | Match::Mistake(_) if child.is_of_listed_kind() => {}
            Match::Doubtful(problem) => progress.diagnostics.push(child.blame(problem).into_warning()),
            Match::Mistake(problem) => {
                progress.diagnostics.push(child.blame(problem));
                return;
            }
        }
        child.mark(&progress.annotations, self.config.kro_labels);
        if !self.phase.is_in_cluster() && child.lineage.is_made_once() {
            for field in TIME_TO_LIVE.map(|name| FieldPath::of(&["spec", name])) {
                if child.value.at(&field).is_some() {
                    let problem =
                        FieldError::new(field, "would have this run deleted, and Flux would then create it again");
                    progress.diagnostics.push(child.blame(problem.hint("remove it, or make the kind `mode: Live`")));
                }
            }
            child.value.map_at(&["metadata", "annotations"]).insert("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
        }
        progress.children.push(child);
    }

    /// Expands a child that is a parent itself. One that has errors counts as expanded, since the run fails anyway.
    fn expand_nested(&self, child: &Child<'a>, definition: &'a Definition, progress: &mut Progress<'a>) -> Descent {
        let mut value = child.value.clone();
        let mut problems = admit(&mut value, definition, self.config);
        progress.note_parent(&value, definition);
        if definition.is_built_in() {
            problems.extend(super::action::secret_in_input(child, self.cluster.secrets()));
        }
        if problems.is_empty() && self.is_left_for_the_cluster(definition) {
            if !self.phase.is_in_cluster() {
                let above = Some((child.source, child.lineage.clone()));
                let lineage = Lineage::new(Object::made(value), child.value.clone(), definition, above);
                for diagnostic in self.check_live_parent(&lineage.parent, definition, &progress.budget) {
                    progress.diagnostics.push(attribute(diagnostic, &lineage));
                }
            }
            return Descent::LeftForCluster;
        }
        if self.phase.is_in_cluster() && definition.customizer().is_some() {
            let problem =
                FieldError::new(FieldPath::of(&["kind"]), "defines `customize`, which is not called for a nested kind");
            problems.push(problem.hint("give it `mode: Live`, so that it has a controller of its own"));
        }
        if let Some(problem) = self.check_nesting(child) {
            problems.push(problem);
            progress.is_aborted = true;
        }
        if !problems.is_empty() {
            progress.diagnostics.extend(problems.into_iter().map(|problem| child.blame(problem)));
            return Descent::Expanded;
        }
        let above = Some((child.source, child.lineage.clone()));
        let lineage = Lineage::new(Object::made(value), child.value.clone(), definition, above);
        let descent = self.descend(&Arc::new(lineage), progress);
        if descent == Descent::LeftForCluster {
            progress.nested_passed_through.push(definition);
        }
        descent
    }

    /// Refuses a cycle, or nesting past the limit. A kind may expand into itself, as long as that ends.
    fn check_nesting(&self, child: &Child<'a>) -> Option<FieldError> {
        let identity = Identity::of(&child.value);
        let mut chain: Vec<Identity> = child.lineage.chain().map(|lineage| lineage.parent.identity()).collect();
        // An older version of a kind may expand into the same name at a newer one.
        let is_repeated = |lineage: &Lineage<'_>| {
            lineage.parent.api_version() == child.value["apiVersion"].text() && lineage.parent.identity() == identity
        };
        let (message, hint) = if child.lineage.chain().any(is_repeated) {
            ("expands into itself in a cycle".to_owned(), "break the cycle in one of these definitions")
        } else if chain.len() >= self.config.limits.depth {
            (
                format!("nests deeper than the limit of {}", self.config.limits.depth),
                "look for a cycle, or raise `limits.depth` in the ExpandConfig",
            )
        } else {
            return None;
        };
        chain.reverse();
        let trail: Vec<String> = chain.iter().chain([&identity]).map(Identity::to_string).collect();
        Some(FieldError::new(FieldPath::of(&["kind"]), format!("{message}: {}", trail.join(" -> "))).hint(hint))
    }
}

fn has_flux_variables(parent: &Value) -> bool {
    !envsubst::is_disabled(parent) && !envsubst::variables_in(&parent.to_string()).is_empty()
}

/// Only a parent that the user wrote gets these warnings, since a nested one is the definition's own business.
fn warn_of_deprecations(parent: &Object, definition: &Definition, diagnostics: &mut Diagnostics) {
    if let Some(advice) = &definition.spec.schema.deprecated {
        let message = format!("{} is deprecated: {advice}", definition.api_version);
        diagnostics.push(FieldError::new(FieldPath::of(&["apiVersion"]), message).in_object(parent).into_warning());
    }
    for field in deprecated_fields(&definition.schema, &parent.value) {
        diagnostics.push(field.in_object(parent).into_warning());
    }
}

/// Turns a nested parent's error into an error of the outermost parent, which is the only one that the user wrote.
fn attribute(mut diagnostic: Diagnostic, lineage: &Lineage<'_>) -> Diagnostic {
    let Some((source, above)) = &lineage.above else { return diagnostic };
    if diagnostic.severity == Severity::Info {
        return diagnostic;
    }
    let field = match &diagnostic.site {
        Some(Site::Field { field, .. }) => field.clone(),
        _ => FieldPath::root(),
    };
    diagnostic.message = format!("child {}", diagnostic.headline());
    let root = lineage.root();
    diagnostic
        .about(root)
        .field(&FieldPath::root())
        .at(Site::name_of(root))
        .also("made here", above.site_of(*source, &field))
}

/// Returns a parent as its definition sees it, and what is wrong with it.
pub fn prepare(written: &Value, definition: &Definition, config: &Config) -> (Value, Vec<FieldError>) {
    let mut value = without_host_annotations(written);
    let mut problems = substitute(&mut value, &definition.schema, &config.substitute);
    if problems.is_empty() {
        problems = admit(&mut value, definition, config);
    }
    for problem in &mut problems {
        if problem.field.below(&FieldPath::of(&["metadata"])).is_some()
            && let Some(name) = value.at(&problem.field).and_then(|text| envsubst::variables_in(text.text()).pop())
        {
            problem.hint = Some(format!("give `{name}` under `substitute` in the ExpandConfig"));
        }
    }
    (value, problems)
}

/// Sets the parent's namespace, and then defaults and validates it as an API server would.
pub(super) fn admit(parent: &mut Value, definition: &Definition, config: &Config) -> Vec<FieldError> {
    parent.make_map().remove("sops");
    if definition.scope == Scope::Cluster {
        // kustomize puts a namespace on every kind that it does not know. The API server ignores it.
        parent.map_at(&["metadata"]).remove("namespace");
    } else if parent["metadata"]["namespace"].is_null() || parent["metadata"]["namespace"].as_str() == Some("") {
        let metadata = parent.map_at(&["metadata"]);
        if config.default_namespace.is_empty() {
            metadata.remove("namespace");
        } else {
            metadata.insert("namespace", config.default_namespace.as_str());
        }
    }
    validate::admit(&definition.schema, parent)
}
