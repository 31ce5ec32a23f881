//! Finds the step of a build that has given a field its value. That serves messages only, and decides nothing.

use super::patch::Patch;
use super::plan::{Action, Plan, Step};
use super::route::Route;
use crate::data::value::{self, FieldPath, Value};
use crate::diagnostic::Site;
use crate::host::function::Steps;
use crate::k8s::{Object, secret};

/// How sure it is that a step has set a field: whether it is seen to give the very value, and whether it must apply.
type Certainty = (bool, bool);

impl Steps for Plan {
    fn site_of(&self, source: Option<&Object>, built: &Value, field: &FieldPath) -> Option<Site> {
        let (position, generator) = match source {
            Some(source) => (self.position_of(source)?, None),
            None => self.generator_of(built).map(|(position, step)| (position, Some(step)))?,
        };
        let routes: Vec<Route> =
            self.earlier_forms(position, built).iter().map(|it| self.route(position, it)).collect();
        let mut steps = Vec::new();
        for (number, step) in self.steps.iter().enumerate().filter(|(_, step)| step.reach.contains(&position)) {
            let is_for_all = matches!(
                step.action,
                Action::Namespace(_) | Action::Affixes { .. } | Action::Decoration | Action::Images
            );
            if is_for_all || routes.iter().any(|it| it.edited_by.contains(&number) || it.needed_by.contains(&number)) {
                steps.push(step);
            }
        }
        let is_generated_name = generator.is_some() && *field == FieldPath::of(&["metadata", "name"]);
        let of_steps = step_that_sets(steps.into_iter(), built, field).filter(|_| !is_generated_name);
        of_steps.or_else(|| generator?.site.clone())
    }
}

impl Plan {
    /// Returns an object as the first step may have met it. A child had its parent's namespace then, or the one it has now.
    fn earlier_forms(&self, position: usize, built: &Value) -> Vec<Value> {
        let written = &self.resources[position].object.value;
        if written["kind"] == built["kind"] {
            return vec![written.clone()];
        }
        let (prefix, suffix) = self.route(position, written).whole_affixes();
        let name = built["metadata"]["name"].text();
        let name = name.strip_prefix(&prefix).and_then(|rest| rest.strip_suffix(&suffix)).unwrap_or(name);
        let in_namespace_of = |object: &Value| {
            let mut child = built.clone();
            child.map_at(&["metadata"]).insert("name", name);
            child.map_at(&["metadata"]).insert("namespace", object["metadata"]["namespace"].text());
            child
        };
        vec![in_namespace_of(written), in_namespace_of(built)]
    }

    fn position_of(&self, source: &Object) -> Option<usize> {
        let is_it = |object: &Object| object.value == source.value && object.file() == source.file();
        self.written().find(|(_, object)| is_it(object)).map(|(position, _)| position)
    }

    /// A prefix, a suffix and a hash only add to a name, so the longest that fits is the one.
    fn generator_of(&self, built: &Value) -> Option<(usize, &Step)> {
        let mut candidates = Vec::new();
        for step in &self.steps {
            let Action::Generate(position) = step.action else { continue };
            let object = &self.resources[position].object;
            if object.kind() == built["kind"].text() && built["metadata"]["name"].text().contains(object.name()) {
                let route = self.route(position, &object.value);
                let namespace = route.namespace.as_deref().unwrap_or(object.namespace());
                let score = (namespace == built["metadata"]["namespace"].text(), object.name().len());
                candidates.push((score, (position, step)));
            }
        }
        candidates.into_iter().max_by_key(|(score, _)| *score).map(|(_, found)| found)
    }
}

/// The last step that is sure to give the very value wins, or else the last one that touches the field.
pub fn step_that_sets<'s>(steps: impl Iterator<Item = &'s Step>, built: &Value, field: &FieldPath) -> Option<Site> {
    let candidates = steps.flat_map(|step| mentions(step, built, field));
    candidates.max_by_key(|(certainty, _)| *certainty).map(|(_, site)| site)
}

fn mentions(step: &Step, built: &Value, field: &FieldPath) -> Vec<(Certainty, Site)> {
    let is = |keys: &[&str]| *field == FieldPath::of(keys);
    let overlaps = |other: &FieldPath| field.below(other).is_some() || other.below(field).is_some();
    let last_key = match field.steps().last() {
        Some(value::Step::Key(key)) => key.as_str(),
        Some(value::Step::Index(_)) | None => "",
    };
    let text = built.at(field).map_or("", Value::text);
    let site = match &step.action {
        Action::Patch(patch) => return mentions_in_patch(step, patch, built, field),
        Action::Replacement(replacement) if replacement.targets.iter().flat_map(|(_, fields)| fields).any(overlaps) => {
            step.site.clone()
        }
        Action::Namespace(_) if is(&["metadata", "namespace"]) => step.site.clone(),
        Action::Replicas(_) if is(&["spec", "replicas"]) => step.site.clone(),
        Action::Images if last_key == "image" => scalar_in(step, |path, given| {
            !path.steps().ends_with(&[value::Step::Key("name".into())]) && text.contains(given.text())
        }),
        Action::Decoration => {
            scalar_in(step, |path, given| path.steps().last() == field.steps().last() && Some(given) == built.at(field))
        }
        Action::Affixes { .. } if is(&["metadata", "name"]) => return unsure(step),
        Action::Merge(_) if field.below(&FieldPath::of(&["data"])).is_some() => return unsure(step),
        Action::Unknown => return unsure(step),
        _ => None,
    };
    Vec::from_iter(site.map(|site| ((true, true), site)))
}

fn unsure(step: &Step) -> Vec<(Certainty, Site)> {
    Vec::from_iter(step.site.clone().map(|site| ((false, false), site)))
}

/// Returns the last scalar in the text of a step for which `is_wanted` holds.
fn scalar_in(step: &Step, is_wanted: impl Fn(&FieldPath, &Value) -> bool) -> Option<Site> {
    let Some(Site::Field { object, field, .. }) = &step.site else { return None };
    let scalars = secret::scalars(object.value.at(field)?, field.clone());
    let (path, _) = scalars.into_iter().rfind(|(path, given)| is_wanted(path, given))?;
    Some(Site::field(object, path))
}

fn mentions_in_patch(step: &Step, patch: &Patch, built: &Value, field: &FieldPath) -> Vec<(Certainty, Site)> {
    let mut places = Vec::new();
    for (document, in_patch, given) in patch.mentions(built, field) {
        // A null removes a field, and postBuild may have filled in a variable.
        let fits = given.filter(|given| !given.is_null()) == built.at(field)
            || given.is_some_and(|given| given.text().contains("${"));
        let site = match &patch.body.file {
            Some(_) => Some(Site::field(document, in_patch)),
            None => in_inline_patch(step, document, &in_patch).or_else(|| step.site.clone()),
        };
        places.extend(site.map(|site| ((fits, !patch.target.has_selector), site)));
    }
    places
}

/// Returns a line inside a patch that is written as a literal block.
fn in_inline_patch(step: &Step, document: &Object, in_patch: &FieldPath) -> Option<Site> {
    let Some(outer @ Site::Field { object, field, .. }) = &step.site else { return None };
    let written = document.written.as_ref()?;
    let (source, span) = (written.source.clone(), written.span_of(in_patch, false));
    let site = Site::Embedded { object: object.clone(), field: field.clone(), source, span };
    (site.locate().file == outer.locate().file).then_some(site)
}
