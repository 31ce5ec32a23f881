//! Expands one parent, and in turn those of its children that are parents themselves.

use std::sync::Arc;

use super::child::{Child, Lineage};
use super::substitute::substitute;
use crate::cel::Budget;
use crate::config::{Config, Unknowns};
use crate::definition::api::Mode;
use crate::definition::{Catalog, Definition, Engine, Match};
use crate::diagnostic::{Diagnostic, Diagnostics, Problem, Site};
use crate::engine::{Cluster, Live, Request};
use crate::object::annotations::{self, without_host_annotations};
use crate::object::{Identity, Object, Scope};
use crate::schema;
use crate::value::{FieldPath, Map, Value};

pub struct Expander<'a, 'c> {
    pub catalog: &'a Catalog,
    pub config: &'a Config,
    pub values: Value,
    pub cluster: &'c dyn Cluster,
    pub live: Option<Live<'c>>,
    /// The hook is asking, so a parent of any mode expands, and what is unknown is waited for.
    pub in_cluster: bool,
}

/// All that came of one parent that the user wrote, its nested parents included.
pub struct Family<'a> {
    pub children: Vec<Child<'a>>,
    pub diagnostics: Diagnostics,
    /// In a cluster, what is being waited for. At build time these are among the diagnostics.
    pub blocked: Vec<Diagnostic>,
    pub status: Value,
    pub unready: Vec<String>,
    pub resync_after: Option<f64>,
    pub holds_finalizer: bool,
    is_expanded: bool,
    /// Ours, shared by the children that have no others.
    annotations: Value,
    budget: Budget,
    /// Bytes and children that the limits still allow.
    room: usize,
    places: usize,
}

impl<'a> Expander<'a, '_> {
    /// `None` if the parent is to stay as it is, or has errors.
    pub fn expand(
        &self,
        object: &Object,
        definition: &'a Definition,
        diagnostics: &mut Diagnostics,
    ) -> Option<Vec<Child<'a>>> {
        let family = self.family(object, definition);
        let is_whole = family.is_expanded && !family.diagnostics.has_errors();
        diagnostics.append(family.diagnostics);
        is_whole.then_some(family.children)
    }

    pub fn family(&self, object: &Object, definition: &'a Definition) -> Family<'a> {
        let limits = &self.config.limits;
        let mut family = Family {
            children: Vec::new(),
            diagnostics: Diagnostics::default(),
            blocked: Vec::new(),
            status: Value::Null,
            unready: Vec::new(),
            resync_after: None,
            holds_finalizer: false,
            is_expanded: false,
            annotations: Map::from_unique(vec![(annotations::PARENT.into(), object.identity().as_parent().into())])
                .into(),
            budget: Budget::new(limits.cel_cost),
            room: limits.output_mib << 20,
            places: limits.children,
        };
        let (mut value, problems) = prepare(&object.value, definition, self.config);
        // A name that breaks the rules hides no other error, and a kept expansion outlives its schema.
        let is_usable = problems
            .iter()
            .all(|problem| problem.field == FieldPath::of(&["metadata", "name"]) && !object.name().is_empty())
            || self.live.is_some_and(|live| live.kept.is_some());
        family.diagnostics.add_problems(problems, object);
        if is_usable && (self.in_cluster || !self.is_left_for_the_cluster(definition)) {
            if let Some(status) = object.value.get("status").filter(|_| self.live.is_some()) {
                value.map_at(&[]).insert("status", status.clone());
            }
            let parent = Object { value, written: object.written.clone() };
            family.is_expanded = self.descend(
                &Arc::new(Lineage { parent, given: object.value.clone(), definition, above: None }),
                &mut family,
            );
        }
        // A spent budget cuts the children short, even if it ran out where a failure is otherwise let pass.
        if let Some(error) = family.budget.charge(0).err().filter(|_| !family.diagnostics.has_errors()) {
            let error = error.at(FieldPath::root()).in_object(object).at(Site::name_of(object));
            family.diagnostics.push(error.also("in a variable, `readyWhen` or the status", definition.draft.site(&[])));
        }
        family
    }

    fn is_left_for_the_cluster(&self, definition: &Definition) -> bool {
        definition.spec.mode == Mode::Live && (self.in_cluster || !self.config.expand_live)
    }

    /// Returns false if the parent needs a cluster and is left for one.
    fn descend(&self, lineage: &Arc<Lineage<'a>>, family: &mut Family<'a>) -> bool {
        let limits = &self.config.limits;
        let request = Request {
            parent: &lineage.parent,
            values: &self.values,
            cluster: self.cluster,
            live: self.live,
            limits,
            budget: &family.budget,
        };
        let mut outcome = match lineage.definition.engine {
            Engine::Action => super::action::expand(self.catalog, lineage, &request),
            _ => lineage.definition.run(&request),
        };
        if self.in_cluster {
            family.blocked.extend(outcome.blocked.drain(..).map(|blocked| attribute(blocked, lineage)));
            family.unready.append(&mut outcome.unready);
            family.holds_finalizer |= outcome.holds_finalizer;
            if lineage.above.is_none() {
                (family.status, family.resync_after) = (outcome.status, outcome.resync_after);
            }
        }
        let is_blocked = !outcome.blocked.is_empty();
        let blocked = outcome
            .blocked
            .into_iter()
            .map(|error| if self.config.unknowns == Unknowns::Fail { error } else { error.into_warning() });
        family
            .diagnostics
            .extend(outcome.diagnostics.into_iter().chain(blocked).map(|diagnostic| attribute(diagnostic, lineage)));
        if is_blocked && self.config.unknowns == Unknowns::PassThrough {
            return false;
        }
        family.children.reserve(outcome.children.len());
        for (value, source) in outcome.children {
            let omitted = outcome.omitted.remove(&source).unwrap_or_default();
            let mut child = Child { value, source, omitted, size: 0, lineage: lineage.clone() };
            if family.room == 0 || family.budget.is_spent() {
                break;
            }
            let mut problems = child.check(&mut family.room, family.children.last());
            if family.places == 0 {
                let problem = Problem::new(
                    FieldPath::root(),
                    format!("the parent has more than the limit of {} children", limits.children),
                );
                problems.push(problem.hint("split the parent, or raise `limits.children` in the ExpandConfig"));
                family.room = 0;
            }
            family.places = family.places.saturating_sub(1);
            if !problems.is_empty() {
                family.diagnostics.extend(problems.into_iter().map(|problem| child.blame(problem)));
            } else if !self.expand_nested(&child, family) {
                child.mark(&family.annotations, self.config.kro_labels);
                if !self.in_cluster && lineage.is_made_once() {
                    child
                        .value
                        .map_at(&["metadata", "annotations"])
                        .insert("kustomize.toolkit.fluxcd.io/ssa", "IfNotPresent");
                }
                family.children.push(child);
            }
        }
        true
    }

    /// Returns whether the child is dealt with, so that it is not to be output itself.
    fn expand_nested(&self, child: &Child<'a>, family: &mut Family<'a>) -> bool {
        let definition = match self.catalog.find(child.value["apiVersion"].text(), child.value["kind"].text()) {
            Match::Defined(definition) => definition,
            Match::Other => return false,
            Match::Doubtful(problem) => {
                family.diagnostics.push(child.blame(problem).into_warning());
                return false;
            }
            Match::Mistake(problem) => {
                family.diagnostics.push(child.blame(problem));
                return true;
            }
        };
        let mut value = child.value.clone();
        let mut problems = admit(&mut value, definition, self.config);
        if problems.is_empty() && self.is_left_for_the_cluster(definition) {
            return false;
        }
        if self.in_cluster && definition.customizer().is_some() {
            let problem =
                Problem::new(FieldPath::of(&["kind"]), "defines `customize`, which is not called for a nested kind");
            problems.push(problem.hint("give it `mode: Live`, so that it has a controller of its own"));
        }
        if let Some(problem) = self.check_nesting(child) {
            problems.push(problem);
            family.room = 0;
        }
        if !problems.is_empty() {
            family.diagnostics.extend(problems.into_iter().map(|problem| child.blame(problem)));
            return true;
        }
        let above = Some((child.source, child.lineage.clone()));
        self.descend(
            &Arc::new(Lineage { parent: Object::made(value), given: child.value.clone(), definition, above }),
            family,
        )
    }

    /// A kind may expand into itself, as long as that ends.
    fn check_nesting(&self, child: &Child<'a>) -> Option<Problem> {
        let identity = Identity::of(&child.value);
        let mut chain: Vec<Identity> = child.lineage.chain().map(|lineage| lineage.parent.identity()).collect();
        let (message, hint) = if chain.contains(&identity) {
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
        Some(Problem::new(FieldPath::of(&["kind"]), format!("{message}: {}", trail.join(" -> "))).hint(hint))
    }
}

/// The user knows only the parent that they wrote, so a nested parent's error becomes that one's.
fn attribute(mut diagnostic: Diagnostic, lineage: &Lineage<'_>) -> Diagnostic {
    let Some((source, above)) = &lineage.above else { return diagnostic };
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
        .also("made here", above.definition.site_of(*source, &field))
}

/// A parent as its definition sees it, and what is wrong with it.
pub fn prepare(written: &Value, definition: &Definition, config: &Config) -> (Value, Vec<Problem>) {
    let mut value = without_host_annotations(written);
    let problems = substitute(&mut value, &definition.schema, &config.substitute);
    let problems = if problems.is_empty() { admit(&mut value, definition, config) } else { problems };
    (value, problems)
}

fn admit(parent: &mut Value, definition: &Definition, config: &Config) -> Vec<Problem> {
    parent.map_at(&[]).remove("sops");
    let has_namespace = !parent["metadata"]["namespace"].text().is_empty();
    match (definition.scope, config.default_namespace.as_str()) {
        (Scope::Namespaced, _) if has_namespace => {}
        // kustomize puts a namespace on every kind that it does not know; the API server ignores it.
        (Scope::Cluster, _) | (_, "") => _ = parent.map_at(&["metadata"]).remove("namespace"),
        (_, namespace) => parent.map_at(&["metadata"]).insert("namespace", namespace),
    }
    schema::admit(&definition.schema, parent)
}
