//! Enforces a cluster's policies. kustomize is asked only about the objects that a check reads, and those of a team
//! whose kind or namespace it may change.

use std::collections::BTreeMap;

use super::build::Build;
use super::children::all_children;
use super::cluster::Cluster;
use super::context::Context;
use super::function::OUTPUT_FILE;
use super::graph::Node;
use super::probe::{Answer, Probe, in_namespace_of};
use super::reduced_build::Member;
use super::rounds::{Expansion, Settled};
use crate::app::project::kustomization::Route;
use crate::app::project::policies::{Owners, review_built};
use crate::data::value::Value;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::Session;
use crate::expand::definition::policies::{Anchor, Claims, Review, Subject};
use crate::host::flux::{is_flux_kustomization, post_build};
use crate::k8s::{Identity, Object};

/// A parent that has expanded, as its definition was given it.
struct Parent<'a> {
    position: usize,
    object: &'a Object,
    noted: &'a [Value],
}

/// The review of one Flux Kustomization.
struct NodeReview<'a, 'r, 'c> {
    session: &'a Session,
    node: &'a Node,
    probe: Probe<'a>,
    review: &'r mut Review<'c>,
    /// The Flux Kustomizations that a team brings in, each with what the team has written, and with the team's rules.
    delegated: BTreeMap<Identity, (Object, Claims<'a>)>,
}

/// Judges a cluster whose parents have all expanded. The checks run here only if the review `keeps_applied`.
pub fn enforce<'a>(context: Context<'a>, settled: &'a Settled, expansion: &'a Expansion, review: &mut Review<'_>) {
    let Settled { graph, session, sources, findings, .. } = settled;
    let policies = &session.catalog.policies;
    if policies.all().is_empty() {
        return;
    }
    review.knows_namespaces = true;
    review.diagnostics.extend(policies.unused_folders(context.repository.files.keys().map(String::as_str)));
    review_definitions(context, session, review);

    let mut parents: Vec<Vec<Parent<'_>>> = graph.nodes.iter().map(|_| Vec::new()).collect();
    for (item, noted) in expansion.ledgers.iter().flat_map(|ledger| ledger.noted_parents()) {
        let (source, object) = (sources[item], &session.items()[item].object);
        parents[source.node].push(Parent { position: source.position, object, noted });
    }
    let mut delegated: Vec<BTreeMap<Identity, (Object, Claims<'_>)>> = Vec::new();
    let mut is_whole = true;
    for (node, parents) in graph.nodes.iter().zip(parents) {
        let entry = node.applier.and_then(|applier| delegated[applier].remove(&Identity::of(&node.flux().value)));
        let inherited = entry.map(|(_, claims)| claims).unwrap_or_default();
        let probe = Probe::new(context, &node.build, findings.of_build(node.build.id));
        let mut of_node = NodeReview { session, node, probe, review, delegated: BTreeMap::new() };
        let result = of_node.run(&parents, &inherited);
        delegated.push(of_node.delegated);
        is_whole &= result.is_ok();
        review.diagnostics.extend(result.err());
    }
    for (kustomization, (author, claims)) in delegated.into_iter().flatten() {
        let message =
            format!("{} may not bring in {kustomization}, since no rule can see what that applies", claims[0].folder);
        let error = Diagnostic::error(message).about(&author).at(Site::name_of(&author));
        review.diagnostics.push(claims[0].cite(error, "path").hint("let it read a folder of this repository"));
    }
    if is_whole && review.keeps_applied {
        review.run_checks(&session.config);
    }
}

impl Cluster {
    /// Runs the checks on the builds that the command needs anyway. `review` has the parents already.
    pub(super) fn run_checks_on_builds(&self, mut review: Review<'_>) -> Diagnostics {
        let numbers: Vec<usize> = (0..self.units.len()).collect();
        let (units, _) = self.units_of(&numbers);
        // The command reports a build that has failed.
        if units.iter().any(|unit| unit.session.check_definitions().is_err()) {
            return Diagnostics::default();
        }
        review.keeps_applied = true;
        for (number, unit) in units.into_iter().enumerate() {
            for object in unit.session.objects().filter(|object| self.session().catalog.policies.read(&object.value)) {
                let parent = unit.sources.parent_of(object);
                let author = parent.clone().or_else(|| unit.sources.source_of(object));
                let subject = Subject::new(object.value.clone(), author.as_ref().unwrap_or(object), parent.is_some());
                review.applied(Subject { cluster: self.node(number).cluster.clone(), ..subject }, &object.value, &[]);
            }
        }
        review.run_checks(&self.session().config);
        review.diagnostics
    }
}

/// The config's `paths` may lead into a team's folder.
fn review_definitions(context: Context<'_>, session: &Session, review: &mut Review<'_>) {
    let Some(top) = std::path::absolute(context.repository.name_of(".")).ok() else { return };
    let top = crate::data::file_path::tidy(&top);
    let catalog = &session.catalog;
    let mut objects: Vec<&Object> = catalog.policies.all().iter().map(|policy| &policy.object).collect();
    for definition in catalog.definitions() {
        objects.push(&definition.draft.object);
        objects.extend(definition.imports.0.iter().map(|library| &library.object));
    }
    for object in objects {
        if let Some(file) = object.written.as_ref().and_then(|written| written.source.absolute_path.as_deref())
            && let Ok(path) = crate::data::file_path::tidy(file).strip_prefix(&top)
        {
            review.written(object, &catalog.policies.claims_on(&path.to_string_lossy(), Anchor::Top));
        }
    }
}

impl<'a> NodeReview<'a, '_, '_> {
    fn run(&mut self, parents: &[Parent<'_>], inherited: &Claims<'a>) -> Result<(), Diagnostic> {
        let (build, policies) = (&*self.node.build, &self.session.catalog.policies);
        let owners = Owners::of(&build.plan, policies, Anchor::Top, inherited);
        let (has_owners, has_checks) = (!owners.all().is_empty(), self.review.keeps_applied && policies.has_checks());
        for parent in parents {
            let claims = owners.claims(parent.position, &build.routes[parent.position]);
            if parent.object.kind() != build.object(parent.position).kind() {
                self.review.written(parent.object, &claims);
            }
            self.review.parent(parent.object, parent.noted, &self.node.cluster, &claims);
        }
        let is_from_function = |position: &usize| {
            let file = build.plan.resources[*position].written_in.as_ref();
            build.before_functions.is_some() && file.is_some_and(|(file, _)| file.path.ends_with(OUTPUT_FILE))
        };
        let remaining = (0..build.routes.len()).filter(|position| !self.probe.is_gone(*position));
        let (from_functions, others): (Vec<usize>, Vec<usize>) = remaining.partition(is_from_function);
        match &build.before_functions {
            Some(written) => self.review_function_output(written, &from_functions, inherited)?,
            None => owners.review_sources(&build.routes, self.review),
        }

        let mut read = Vec::new();
        let mut moved = Vec::new();
        let mut take = |this: &mut Self, member: Member, object: &Value, route: &Route| {
            let claims = owners.claims(member.position, route);
            let is_read = has_checks && (policies.read(object) || route.may_change_kind());
            // A step may take away the mark that keeps an object from being applied.
            let may_appear = crate::k8s::is_local_config(object) && (route.is_decorated || !route.edited_by.is_empty());
            if !claims.is_empty() && (may_appear || owners.may_move(member.position, route)) {
                moved.push(member);
            } else if !claims.is_empty() && is_flux_kustomization(object)
                || is_read && !this.is_left_alone(member, object, route)
            {
                read.push(member);
            } else if is_read || !claims.is_empty() {
                this.applied(member, in_namespace_of(route, object), object, claims, None);
            }
        };
        for position in others {
            take(self, Member::resource(position), &build.object(position).value, &build.routes[position]);
        }
        for (position, children) in all_children(self.probe.outcomes) {
            for (index, child) in children.parse().iter().enumerate() {
                if has_owners || has_checks && (policies.read(&child.value) || !build.plan.steps.is_empty()) {
                    let route = build.plan.route(position, &child.value);
                    take(self, Member { position, child: Some(index) }, &child.value, &route);
                }
            }
        }

        let mut answers = self.probe.as_built(&read, has_checks)?;
        answers.extend(self.probe.ask(&moved, &|member| self.probe.object(member).clone(), false, false)?);
        for answer in answers {
            self.review_answer(answer, &owners);
        }
        Ok(())
    }

    fn is_left_alone(&self, member: Member, object: &Value, route: &Route) -> bool {
        let plan = &self.node.build.plan;
        plan.resources[member.position].written_in.is_some() && plan.leaves_alone(&Object::made(object.clone()), route)
    }

    fn review_answer(&mut self, (member, value): Answer, owners: &Owners<'a>) {
        if let Some(member) = member {
            let (route, before) = (self.probe.route(member), self.probe.object(member));
            let claims = owners.claims(member.position, &route);
            return self.applied(member, value, &before.value, claims, owners.last_patch(&route));
        }
        // A remote base has made it, or a patch has replaced an object whole.
        let object = Object::made(value);
        self.hand_over(Subject::new(object.value.clone(), &object, false), &Value::Null, owners.movers());
    }

    fn applied(&mut self, member: Member, value: Value, before: &Value, claims: Claims<'a>, patch: Option<Site>) {
        let subject = Subject::new(value, self.node.build.object(member.position), member.child.is_some());
        self.hand_over(Subject { patch, ..subject }, before, claims);
    }

    fn hand_over(&mut self, subject: Subject, before: &Value, claims: Claims<'a>) {
        let value = self.after_post_build(subject.value).value;
        self.note_kustomization(&value, &subject.author, &claims);
        self.review.applied(Subject { value, cluster: self.node.cluster.clone(), ..subject }, before, &claims);
    }

    fn after_post_build(&self, value: Value) -> Object {
        let mut object = Object::made(value);
        post_build::apply(self.node.flux().spec(), &self.node.variables, &mut object, &mut Diagnostics::default());
        object
    }

    fn note_kustomization(&mut self, object: &Value, author: &Object, claims: &Claims<'a>) {
        if !claims.is_empty() && is_flux_kustomization(object) && !crate::k8s::is_local_config(object) {
            self.delegated.insert(Identity::of(object), (author.clone(), claims.clone()));
        }
    }

    /// `written` is the build before its folders have given way to the objects at `positions`.
    fn review_function_output(
        &mut self,
        written: &'a Build,
        positions: &[usize],
        inherited: &Claims<'a>,
    ) -> Result<(), Diagnostic> {
        let build = &self.node.build;
        let owners = Owners::of(&written.plan, &self.session.catalog.policies, Anchor::Top, inherited);
        let members: Vec<Member> = positions.iter().copied().map(Member::resource).collect();
        let answers = self.probe.as_built(&members, false)?;
        let objects: Vec<Object> = answers.into_iter().map(|(_, value)| self.after_post_build(value)).collect();
        let calls: Vec<&Session> = build.function_units.iter().flat_map(|unit| &unit.calls).collect();
        let all_claims = review_built((&owners, &written.routes), &calls, &objects, &self.node.cluster, self.review);
        for (object, claims) in objects.iter().zip(&all_claims) {
            self.note_kustomization(&object.value, object, claims);
        }
        Ok(())
    }
}
