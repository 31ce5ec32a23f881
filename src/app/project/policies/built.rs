//! Judges the output of a build in which a function has run.
//!
//! No mark survives such a build, so an object is traced to its file by its kind and its name. Where that leaves a doubt,
//! it must meet the rules of every folder that it may come from.

use std::collections::HashMap;

use super::Owners;
use crate::app::project::kustomization::{Plan, Route};
use crate::data::value::{Str, Value};
use crate::diagnostic::Diagnostics;
use crate::expand::definition::policies::{Anchor, Claims, Review, Subject, merge_claims};
use crate::expand::{Piece, Session};
use crate::host::render::Origins;
use crate::k8s::Object;

struct Tracer<'a, 'r> {
    owners: &'r Owners<'a>,
    routes: &'r [Route],
    /// The positions of the resources, by their kind and each name that they may have.
    by_name: HashMap<(&'r str, &'r str), Vec<usize>>,
    /// The resources that may have any name.
    nameless: Vec<usize>,
    /// The rules of the folders that may change the kind or the namespace of something.
    movers: Claims<'a>,
}

/// Judges a kustomization by the policies that the function has met in it.
pub fn review_kustomization(plan: &Plan, calls: &[Session], objects: &[Object]) -> Diagnostics {
    let calls: Vec<&Session> = calls.iter().collect();
    let mut diagnostics = Diagnostics::default();
    let mut enforced: Vec<&Value> = Vec::new();
    for call in &calls {
        let policies = &call.catalog.policies;
        let specs = policies.all().iter().map(|policy| &policy.object.value["spec"]);
        if specs.clone().all(|spec| enforced.contains(&spec)) {
            continue;
        }
        enforced.extend(specs);
        let resources = plan.resources.iter().enumerate();
        let routes: Vec<Route> =
            resources.map(|(position, resource)| plan.route(position, &resource.object.value)).collect();
        let owners = Owners::of(plan, policies, Anchor::Anywhere, &Vec::new());
        let mut review = Review::new(&call.catalog);
        review_built((&owners, &routes), &calls, objects, &Str::default(), &mut review);
        review.run_checks(&call.config);
        diagnostics.append(review.diagnostics);
    }
    diagnostics
}

/// Hands the parents of the calls, and the objects of the output, to the review. Returns the rules for each of `objects`.
pub fn review_built<'a>(
    (owners, routes): (&Owners<'a>, &[Route]),
    calls: &[&Session],
    objects: &[Object],
    cluster: &Str,
    review: &mut Review<'_>,
) -> Vec<Claims<'a>> {
    owners.review_sources(routes, review);
    let tracer = Tracer::new(owners, routes);
    let mut origins = Origins::default();
    for call in calls {
        let attempt = call.run(|_, children| children);
        for (position, noted) in attempt.noted_parents() {
            let parent = &call.items()[position].object;
            let (source, claims) = tracer.trace(parent);
            // A patch may have made it a parent, and its namespace may still change.
            if source.is_none() {
                review.written(parent, &claims);
            }
            review.parent(source.unwrap_or(parent), noted, cluster, &[]);
        }
        for piece in attempt.pieces() {
            if let Piece::Children { children, .. } = piece {
                origins.add(children);
            }
        }
    }

    let mut all_claims = Vec::new();
    for object in objects {
        let child = origins.origin_of(object);
        let author = child.as_ref().map_or(object, |child| child.lineage.root());
        let (source, mut claims) = tracer.trace(author);
        let before = match &child {
            Some(child) => &child.value,
            None => source.map_or(&Value::Null, |source| &source.value),
        };
        if child.is_some() && before["metadata"]["namespace"] != object.value["metadata"]["namespace"] {
            merge_claims(&mut claims, &tracer.movers_among(author));
        }
        let subject = Subject::new(object.value.clone(), source.unwrap_or(author), child.is_some());
        review.applied(Subject { cluster: cluster.clone(), ..subject }, before, &claims);
        all_claims.push(claims);
    }
    all_claims
}

impl<'a, 'r> Tracer<'a, 'r> {
    fn new(owners: &'r Owners<'a>, routes: &'r [Route]) -> Tracer<'a, 'r> {
        let mut tracer = Tracer { owners, routes, by_name: HashMap::new(), nameless: Vec::new(), movers: Vec::new() };
        for (position, (resource, route)) in owners.plan.resources.iter().zip(routes).enumerate() {
            match route.possible_names(&resource.object.value) {
                Some(names) => {
                    for name in names.into_iter().chain([resource.object.name()]) {
                        tracer.by_name.entry((resource.object.kind(), name)).or_default().push(position);
                    }
                }
                None => tracer.nameless.push(position),
            }
        }
        tracer.movers = owners.movers();
        tracer
    }

    fn source(&self, position: usize) -> &'r Object {
        &self.owners.plan.resources[position].object
    }

    fn namesakes(&self, object: &Object) -> Vec<usize> {
        let without_hash = object.name().rsplit_once('-').map_or("", |(name, _)| name);
        let named = |name| self.by_name.get(&(object.kind(), name)).into_iter().flatten().copied();
        let generated =
            named(without_hash).filter(|position| self.owners.plan.resources[*position].written_in.is_none());
        let renamed = self.nameless.iter().copied().filter(|position| self.source(*position).kind() == object.kind());
        let mut positions: Vec<usize> = named(object.name()).chain(generated).chain(renamed).collect();
        positions.dedup();
        positions
    }

    fn claims_of(&self, positions: &[usize]) -> Claims<'a> {
        let mut claims = Vec::new();
        for &position in positions {
            merge_claims(&mut claims, &self.owners.claims(position, &self.routes[position]));
        }
        claims
    }

    fn movers_among(&self, object: &Object) -> Claims<'a> {
        let mut claims = self.claims_of(&self.namesakes(object));
        claims.retain(|claim| self.movers.contains(claim));
        claims
    }

    /// Returns the resource that an object most likely was, and the rules of all that it may have been.
    fn trace(&self, object: &Object) -> (Option<&'r Object>, Claims<'a>) {
        let namesakes = self.namesakes(object);
        let is_in_place = |position: &usize| {
            let written = self.source(*position).namespace();
            self.routes[*position].namespace.as_deref().unwrap_or(written) == object.namespace()
        };
        let in_place: Vec<usize> = namesakes.iter().copied().filter(is_in_place).collect();
        let likely = if in_place.is_empty() { &namesakes } else { &in_place };
        match likely.first() {
            Some(position) => (Some(self.source(*position)), self.claims_of(likely)),
            None => (None, self.movers.clone()),
        }
    }
}
