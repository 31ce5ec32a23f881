//! Works out which teams' folders have a hand in each object of a build.
//!
//! A folder has a hand in an object if the object's file is there, if a kustomization there leads to the object, or if
//! a step that comes from there may reach it.

use crate::app::project::kustomization::{Action, Input, Listed, Plan, Route, Step};
use crate::diagnostic::{Diagnostic, Site};
use crate::expand::definition::policies::{Anchor, Claims, Policies, Review, merge_claims};
use crate::expand::{has_settings, is_config};

pub struct Owners<'a> {
    pub plan: &'a Plan,
    of_layer: Vec<Claims<'a>>,
    /// The folders that gather each resource.
    of_resource: Vec<Claims<'a>>,
    /// The number of each step that comes from a team's folder.
    of_step: Vec<(usize, Claims<'a>)>,
}

impl<'a> Owners<'a> {
    /// `inherited` are the rules of the folder that has the build's Flux Kustomization.
    pub fn of(plan: &'a Plan, policies: &'a Policies, anchor: Anchor, inherited: &Claims<'a>) -> Owners<'a> {
        let with_file = |claims: &Claims<'a>, input: &Input| {
            let mut claims = claims.clone();
            merge_claims(&mut claims, &policies.claims_on(&input.file.path, anchor));
            claims
        };
        let mut owners = Owners {
            plan,
            of_layer: Vec::new(),
            of_resource: vec![Vec::new(); plan.resources.len()],
            of_step: Vec::new(),
        };
        for layer in &plan.layers {
            let outer = layer.outer.map_or(inherited, |outer| &owners.of_layer[outer]);
            let claims = layer.file.as_ref().map_or_else(|| outer.clone(), |input| with_file(outer, input));
            for entry in &layer.entries {
                if let Listed::File(input, positions) = &entry.listed {
                    owners.of_resource[positions.clone()].fill(with_file(&claims, input));
                }
            }
            owners.of_layer.push(claims);
        }
        for (number, step) in plan.steps.iter().enumerate() {
            let claims =
                step.inputs.iter().fold(owners.of_layer[step.layer].clone(), |all, input| with_file(&all, input));
            if let Action::Generate(position) = step.action {
                owners.of_resource[position] = claims;
            } else if !claims.is_empty() {
                owners.of_step.push((number, claims));
            }
        }
        owners
    }

    /// Returns the rules of every folder that has a hand in the build.
    pub fn all(&self) -> Claims<'a> {
        let mut all = Vec::new();
        for claims in self.of_layer.iter().chain(&self.of_resource).chain(self.of_step.iter().map(|(_, claims)| claims))
        {
            merge_claims(&mut all, claims);
        }
        all
    }

    /// Returns the rules for a resource, or for one of its children, that takes this route.
    pub fn claims(&self, position: usize, route: &Route) -> Claims<'a> {
        let mut claims = self.of_resource[position].clone();
        for (number, of_step) in &self.of_step {
            if reaches(&self.plan.steps[*number], *number, position, route) {
                merge_claims(&mut claims, of_step);
            }
        }
        claims
    }

    /// Whether only kustomize can tell the kind and the namespace of an object on this route.
    pub fn may_move(&self, position: usize, route: &Route) -> bool {
        let mut steps = self.plan.steps.iter().enumerate();
        steps.any(|(number, step)| reaches(step, number, position, route) && self.step_may_move(step))
    }

    /// Returns the rules of the folders that may change the kind, the name or the namespace of something.
    pub fn movers(&self) -> Claims<'a> {
        let mut movers = Vec::new();
        for (_, claims) in self.of_step.iter().filter(|(number, _)| self.step_may_move(&self.plan.steps[*number])) {
            merge_claims(&mut movers, claims);
        }
        movers
    }

    fn step_may_move(&self, step: &Step) -> bool {
        match &step.action {
            Action::Namespace(_) | Action::Generate(_) | Action::Merge(_) | Action::Replicas(_) => false,
            Action::Patch(patch) => !patch.renaming().changes_nothing(),
            // A plugin, or a label with `fields`, may write to any field.
            Action::Affixes { .. } | Action::Decoration | Action::Images => {
                let labels = self.plan.layers[step.layer].fields["labels"].items();
                step.listing.is_some() || labels.iter().any(|label| label.get("fields").is_some())
            }
            Action::NamespacePlugin(_) | Action::Variable(_) | Action::Replacement(_) => true,
            Action::Configuration | Action::Unknown => true,
        }
    }

    /// Returns the place of the last step on a route that is aimed at its object.
    pub fn last_patch(&self, route: &Route) -> Option<Site> {
        self.plan.steps[*route.edited_by.last()?].site.clone()
    }

    /// Judges what the folders write and generate, and refuses what they bring in from where we cannot see it.
    pub fn review_sources(&self, routes: &[Route], review: &mut Review<'_>) {
        for (position, (resource, route)) in self.plan.resources.iter().zip(routes).enumerate() {
            review.written(&resource.object, &self.claims(position, route));
        }
        for (layer, config) in &self.plan.plugins {
            if config.api_version() != "builtin" && (has_settings(config) || !is_config(config)) {
                review.written(config, &self.of_layer[*layer]);
            }
        }
        for remote in &self.plan.remote_parts {
            if let Some(claim) = self.of_layer[remote.layer].first() {
                let message = format!(
                    "{} may not bring in anything remote, since no rule can see what that will hold",
                    claim.folder
                );
                let mut error = Diagnostic::error(message).hint("commit a copy of it");
                error.site = remote.site.clone();
                review.diagnostics.push(claim.cite(error, "path"));
            }
        }
    }
}

fn reaches(step: &Step, number: usize, position: usize, route: &Route) -> bool {
    match step.action {
        Action::Configuration => true,
        Action::Namespace(_) | Action::NamespacePlugin(_) | Action::Affixes { .. } => step.reach.contains(&position),
        Action::Decoration | Action::Images | Action::Unknown => step.reach.contains(&position),
        _ => route.edited_by.contains(&number),
    }
}
