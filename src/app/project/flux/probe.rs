//! Asks kustomize what a build makes of some of its objects.
//!
//! The whole build cannot be run yet, since its patches may need children that do not exist so far. It would also take
//! quadratic time. So kustomize gets a reduced build: those objects, the steps that may reach them, and what those need.

use std::borrow::Cow;
use std::cell::OnceCell;
use std::collections::{BTreeSet, HashMap};

use super::build::Build;
use super::children::{Outcome, Outcomes, all_children, children_at};
use super::context::Context;
use super::reduced_build::{Member, ReducedBuild};
use crate::app::project::kustomization::{Action, Route};
use crate::data::value::Value;
use crate::diagnostic::Diagnostic;
use crate::k8s::{Object, Scope, builtin_scope};

/// kustomize's time grows with the square of the objects, so it gets no more than these and what they need.
const OBJECTS_PER_RUN: usize = 64;

/// An object that kustomize has printed. It is no member if a remote base made it, or a patch replaced it whole.
pub type Answer = (Option<Member>, Value);

/// For each step that fails unless it finds an object, the members that may be that object.
type Needs = HashMap<usize, Vec<Member>>;

pub struct Probe<'a> {
    pub context: Context<'a>,
    pub build: &'a Build,
    pub outcomes: &'a Outcomes,
    needed_resources: OnceCell<Needs>,
    needed_children: OnceCell<Needs>,
    has_unsettled_parent: OnceCell<bool>,
}

impl<'a> Probe<'a> {
    pub fn new(context: Context<'a>, build: &'a Build, outcomes: &'a Outcomes) -> Probe<'a> {
        let (needed_resources, needed_children, has_unsettled_parent) = Default::default();
        Probe { context, build, outcomes, needed_resources, needed_children, has_unsettled_parent }
    }

    pub fn object(&self, member: Member) -> &'a Object {
        match (member.child, children_at(self.outcomes, member.position)) {
            (Some(index), Some(children)) => children.get(index),
            _ => self.build.object(member.position),
        }
    }

    pub fn route(&self, member: Member) -> Cow<'a, Route> {
        match member.child {
            Some(_) => Cow::Owned(self.build.plan.route(member.position, &self.object(member).value)),
            None => Cow::Borrowed(&self.build.routes[member.position]),
        }
    }

    /// Whether a resource is missing from the hydrated build, or is there only as local configuration.
    pub fn is_gone(&self, position: usize) -> bool {
        match self.outcomes.get(&position) {
            Some(Outcome::Stays) => false,
            Some(Outcome::Expanded(_) | Outcome::Consumed) => true,
            Some(Outcome::Failed) | None => self.context.is_build_time_parent(self.build.object(position)),
        }
    }

    /// Returns members as Flux's own run of kustomize will give them. One that a patch deletes is left out.
    pub fn as_built(&self, wanted: &[Member], sees_remote_bases: bool) -> Result<Vec<Answer>, Diagnostic> {
        let plan = &self.build.plan;
        let mut answers = Vec::new();
        let mut asked = Vec::new();
        let mut needs_all = false;
        for &member in wanted {
            let (object, route) = (self.object(member), self.route(member));
            if plan.resources[member.position].written_in.is_some() && plan.leaves_alone(object, &route) {
                answers.push((Some(member), in_namespace_of(&route, &object.value)));
            } else {
                needs_all |= plan.may_mend_references_in(&object.value);
                asked.push(member);
            }
        }
        let sees_remote_bases = sees_remote_bases && plan.has_remote_part();
        answers.extend(self.ask(&asked, &|member| self.object(member).clone(), needs_all, sees_remote_bases)?);
        answers.sort_by_key(|(member, _)| (member.is_none(), *member));
        Ok(answers)
    }

    /// Returns what kustomize makes of members. `as_given` returns the form in which it gets one of those.
    pub fn ask(
        &self,
        wanted: &[Member],
        as_given: &dyn Fn(Member) -> Object,
        needs_all: bool,
        sees_remote_bases: bool,
    ) -> Result<Vec<Answer>, Diagnostic> {
        let steps = &self.build.plan.steps;
        let is_unknown = |step: &usize| matches!(steps[*step].action, Action::Unknown);
        let meets_unknown = wanted.iter().any(|member| self.route(*member).edited_by.iter().any(is_unknown));
        let needs_all = needs_all || meets_unknown || sees_remote_bases;
        let mut answers = Vec::new();
        for chunk in wanted.chunks(if needs_all { usize::MAX } else { OBJECTS_PER_RUN }) {
            let chunk: BTreeSet<Member> = chunk.iter().copied().collect();
            let mut pending: Vec<Member> = chunk.iter().copied().collect();
            if needs_all {
                let resources = (0..self.build.routes.len()).filter(|position| !self.is_gone(*position));
                pending.extend(resources.map(Member::resource).chain(self.children()));
            }
            let mut reduced = ReducedBuild::default();
            reduced.keeps_remote_bases = sees_remote_bases;
            while let Some(member) = pending.pop() {
                if !reduced.contains(member) {
                    let object = if chunk.contains(&member) { as_given(member) } else { self.object(member).clone() };
                    reduced.add(member, &object);
                    self.keep_steps_of(member, &mut reduced, &mut pending);
                }
            }
            let is_wanted = |(member, _): &Answer| member.is_none_or(|member| chunk.contains(&member));
            answers.extend(self.run(&reduced)?.into_iter().filter(is_wanted));
        }
        Ok(answers)
    }

    /// Returns what the steps that treat all objects alike make of resources, apart from their names.
    pub fn only_decorated(&self, wanted: &[Member]) -> Result<Vec<Answer>, Diagnostic> {
        let mut answers = Vec::new();
        for chunk in wanted.chunks(OBJECTS_PER_RUN) {
            let mut reduced = ReducedBuild::default();
            for member in chunk {
                // Two objects may have one name until a patch tells them apart.
                let mut value = self.object(*member).value.clone();
                value.map_at(&["metadata"]).insert("name", format!("object-{}", member.position));
                reduced.plain_kinds.push(value["kind"].clone());
                reduced.add(*member, &Object::made(value));
            }
            answers.extend(self.run(&reduced)?);
        }
        Ok(answers)
    }

    fn run(&self, reduced: &ReducedBuild) -> Result<Vec<Answer>, Diagnostic> {
        let scratch = reduced.write(&self.build.plan)?;
        let objects =
            self.context.kustomize.build(&scratch).map_err(|why| self.build.kustomization.error("path", why))?;
        Ok(objects.into_iter().map(|object| Member::unmark(object.value)).collect())
    }

    /// Keeps the steps that may reach a member, and adds the objects that they need to `pending`.
    fn keep_steps_of(&self, member: Member, reduced: &mut ReducedBuild, pending: &mut Vec<Member>) {
        let (plan, route) = (&self.build.plan, self.route(member));
        let is_for_its_source = |step: &&usize| {
            matches!(plan.steps[**step].action, Action::Replicas(_) | Action::Variable(_))
                && self.may_serve(member, **step)
        };
        for &number in route.edited_by.iter().chain(route.needed_by.iter().filter(is_for_its_source)) {
            if reduced.steps.contains(&number) {
                continue;
            }
            let action = &plan.steps[number].action;
            let mut needed = self.needs(&self.needed_resources, number, || self.resources()).to_vec();
            match action {
                Action::Patch(patch) if patch.is_illegible() => continue,
                Action::Patch(_) => {}
                Action::Unknown => reduced.keeps_remote_bases = true,
                _ => needed.extend(self.needs(&self.needed_children, number, || self.children().collect())),
            }
            if needed.is_empty() && matches!(action, Action::Replacement(replacement) if replacement.source.is_some()) {
                // The source may be a child that a later round will have.
                if self.has_unsettled_parent() && !plan.has_remote_part() {
                    continue;
                }
                reduced.keeps_remote_bases = true;
            }
            reduced.steps.insert(number);
            pending.extend(needed);
        }
    }

    fn needs<'n>(&self, cell: &'n OnceCell<Needs>, step: usize, members: impl Fn() -> Vec<Member>) -> &'n [Member] {
        let needs = cell.get_or_init(|| {
            let mut needs = Needs::new();
            for member in members() {
                for &step in self.route(member).needed_by.iter().filter(|step| self.may_serve(member, **step)) {
                    needs.entry(step).or_default().push(member);
                }
            }
            needs
        });
        needs.get(&step).map_or(&[], Vec::as_slice)
    }

    /// Whether the hydrated build will have a member for a step to find.
    fn may_serve(&self, member: Member, step: usize) -> bool {
        member.child.is_some()
            || !self.is_gone(member.position)
            || self.context.is_parent(self.object(member)) && self.build.plan.steps[step].may_need_parent()
    }

    fn resources(&self) -> Vec<Member> {
        (0..self.build.routes.len()).map(Member::resource).collect()
    }

    pub fn children(&self) -> impl Iterator<Item = Member> {
        all_children(self.outcomes).flat_map(|(position, children)| {
            (0..children.objects().len()).map(move |index| Member { position, child: Some(index) })
        })
    }

    fn has_unsettled_parent(&self) -> bool {
        let is_unsettled = |(position, object): (usize, &Object)| {
            self.context.is_build_time_parent(object)
                && matches!(self.outcomes.get(&position), None | Some(Outcome::Failed))
        };
        *self.has_unsettled_parent.get_or_init(|| self.build.plan.written().any(is_unsettled))
    }
}

/// Returns an object in the namespace that the `namespace` fields on its route give it.
pub fn in_namespace_of(route: &Route, object: &Value) -> Value {
    let mut object = object.clone();
    let scope = builtin_scope(crate::k8s::group_of(object["apiVersion"].text()), object["kind"].text());
    if let Some(namespace) = route.namespace.as_ref().filter(|_| scope != Some(Scope::Cluster)) {
        object.map_at(&["metadata"]).insert("namespace", namespace.clone());
    }
    object
}
