//! Tells where an object, or one field of it, came from.

use std::sync::Arc;

use crate::api::config;
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::secrets::MASK;
use crate::diagnostic::{Masked, Site};
use crate::engine::template::{Input, Reading};
use crate::engine::{ChildOrigin, Skip};
use crate::expand::definition::Engine;
use crate::expand::{Child, Lineage};
use crate::host::render::{Builds, Traced};
use crate::k8s::{API_VERSION, Object, annotations};

const NOT_SET: &str = "(not set)";

/// An indented text that is being written. Each level of indentation is one step back towards an input.
pub struct Explanation<'a> {
    project: &'a dyn Builds,
    text: String,
    /// The field that is explained holds the data of a Secret, so nothing that it is made from is shown.
    is_secret: bool,
}

impl<'a> Explanation<'a> {
    /// Explains an object of the output, and one of its fields if `field` is given.
    pub fn of(project: &'a dyn Builds, traced: &Traced<'_>, field: Option<&FieldPath>) -> Masked {
        let object = &traced.object;
        let field = field.map(|field| object.value.resolve_names(field));
        let holds_secret =
            |field: &FieldPath| project.secrets().fields_of(&object.value).iter().any(|data| overlaps(data, field));
        let is_secret = field.as_ref().is_some_and(holds_secret);
        let mut explanation = Explanation { project, text: String::new(), is_secret };
        explanation.add_line(0, &object.identity().to_string());
        match &traced.child {
            None => {
                let location = explanation.locate(Site::field(object, field.unwrap_or_default()));
                explanation.add_line(1, &format!("is not a child; it is written at {location}"));
            }
            Some(child) => {
                explanation.add_ancestors(child);
                if let Some(field) = &field {
                    explanation.add_output_field(object, child, field);
                }
            }
        }
        project.secrets().made_of_masked(explanation.text)
    }

    /// Lists the resources that were skipped for a parent.
    pub fn of_skipped(project: &'a dyn Builds, parent: &Object, skipped: &[Arc<Skip>]) -> Masked {
        let mut explanation = Explanation { project, text: String::new(), is_secret: false };
        explanation.add_line(0, &parent.identity().to_string());
        for skip in skipped {
            let location = explanation.locate(skip.site.clone());
            explanation.add_line(
                1,
                &format!(
                    "resource `{}` is skipped, because {} at {location}",
                    skip.id,
                    *project.secrets().mask(&skip.reason)
                ),
            );
        }
        project.secrets().made_of_masked(explanation.text)
    }

    fn add_line(&mut self, depth: usize, line: &str) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    /// Returns `FILE:LINE`, or the object and field if no line is known.
    fn locate(&self, mut site: Site) -> String {
        self.project.relocate(&mut site);
        let location = site.locate();
        match (&location.file, location.position) {
            (Some(file), Some((line, _column))) => format!("{file}:{line}"),
            _ => location.to_string(),
        }
    }

    /// Adds a line for the child's parent, and one for each parent above that.
    fn add_ancestors(&mut self, child: &Child<'_>) {
        let mut origin = child.source;
        for lineage in child.lineage.chain() {
            let maker = match (&lineage.definition.engine, origin) {
                (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) => {
                    format!("resource `{}`", graph.id(index))
                }
                (Engine::Action, _) => "the built-in logic".to_owned(),
                _ => "Starlark".to_owned(),
            };
            let maker_location = self.locate(lineage.site_of(origin, &FieldPath::root()));
            let mut parent = lineage.parent.identity().to_string();
            match &lineage.above {
                Some((origin_of_parent, _)) => origin = *origin_of_parent,
                // Only the topmost parent is written in a file.
                None => parent += &format!(" at {}", self.locate(Site::name_of(&lineage.parent))),
            }
            self.add_line(1, &format!("child of {parent}, by {maker} at {maker_location}"));
            // Starlark does not tell which fields it reads, so each that a patch has set is listed.
            if matches!(lineage.definition.engine, Engine::Starlark(_)) {
                self.add_patched_fields(&lineage.parent);
            }
        }
    }

    fn add_patched_fields(&mut self, parent: &Object) {
        let mut previous: Option<&FieldPath> = None;
        for patched in parent.patched_fields() {
            // A field comes after those that it holds, which say more.
            if previous.is_none_or(|previous| previous.below(&patched.field).is_none()) {
                let location = self.locate(Site::field(parent, patched.field.clone()));
                self.add_line(2, &format!("schema.{} is set by the patch at {location}", patched.field));
            }
            previous = Some(&patched.field);
        }
    }

    /// Adds the field's value in the output, and where that came from. `child` is `object` before any patch.
    fn add_output_field(&mut self, object: &Object, child: &Child<'_>, field: &FieldPath) {
        let in_output = object.value.at(field);
        let from_definition = child.value.at(field);
        let secrets = self.project.secrets();
        let shown = |value: Option<&Value>| show(value.map(|value| secrets.mask_at(&object.value, field, value)));
        self.add_line(0, &format!("{field} = {}", shown(in_output)));
        if from_definition != in_output {
            let (location, given) = (self.locate(Site::field(object, field.clone())), shown(from_definition));
            self.add_line(1, &format!("changed by kustomize, at {location}; the definition gave {given}"));
        }
        let is_added_by_kustomize = from_definition.is_none() && in_output.is_some();
        if !is_added_by_kustomize {
            self.add_child_field(&child.lineage, child.source, &child.in_template(field), 1);
        }
    }

    /// Adds how the definition computed a field of the child that came from `origin`.
    fn add_child_field(&mut self, lineage: &Lineage<'_>, origin: ChildOrigin, field: &FieldPath, depth: usize) {
        let definition = lineage.definition;
        if definition.is_built_in() {
            self.add_line(depth, "computed by krm-expand from the Action");
            return;
        }
        let location = self.locate(lineage.site_of(origin, field));
        let (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) = (&definition.engine, origin) else {
            self.add_line(depth, &format!("computed in Starlark at {location}"));
            return;
        };
        let readings = graph.explain(index, field);
        if !readings.is_empty() {
            self.add_readings(lineage, readings, depth);
            return;
        }

        let is_in_template = definition.draft.object.value.at(&definition.template_path(index).join(field)).is_some();
        let line = if is_in_template {
            format!("a constant at {location}")
        } else if *field == FieldPath::of(&["metadata", "namespace"]) {
            "inherited from the parent".to_owned()
        } else if *field == FieldPath::of(&["metadata", "annotations", annotations::PARENT]) {
            "added to every child".to_owned()
        } else {
            format!("not in the template as such; the nearest part is at {location}")
        };
        self.add_line(depth, &line);
    }

    /// Adds each expression, and below it everything that the expression reads.
    fn add_readings(&mut self, lineage: &Lineage<'_>, readings: Vec<Reading<'_>>, depth: usize) {
        let in_definition = |path: &FieldPath| lineage.definition.site_at(path);
        for Reading { leaf, inputs } in readings {
            let location = self.locate(in_definition(&leaf.path));
            self.add_line(
                depth,
                &format!("${{{}}} at {location}", *self.project.secrets().mask(leaf.expression.source())),
            );
            for input in inputs {
                match input {
                    Input::Parent(field) => self.add_parent_field(lineage, &field, depth + 1),
                    Input::Value(field) => self.add_config_value(lineage, &field, depth + 1),
                    Input::Written { name, path, readings } => {
                        self.add_line(depth + 1, &format!("{name}, at {}", self.locate(in_definition(&path))));
                        self.add_readings(lineage, readings, depth + 2);
                    }
                }
            }
        }
    }

    fn add_parent_field(&mut self, lineage: &Lineage<'_>, field: &FieldPath, depth: usize) {
        let parent = &lineage.parent;
        let value = parent.value.at(field);
        let given = lineage.given.at(field);
        let is_given = given.is_some_and(|given| !given.is_null());
        let is_patched = self.project.source_of(parent).is_some_and(|source| source.value.at(field) != given);
        let provenance = if value.is_none() {
            String::new()
        } else if !is_given {
            format!(", the default at {}", self.locate(lineage.definition.site_of_field(field)))
        } else if lineage.above.is_some() {
            format!(", from {}", parent.identity())
        } else if let Some(patches) = self.patches_that_set(parent, field) {
            format!(", set by the patch at {patches}")
        } else if is_patched {
            ", set by kustomize before the expansion".to_owned()
        } else {
            format!(", from the parent at {}", self.locate(Site::field(parent, field.clone())))
        };
        let shown = self.show_input(&parent.value, field, value);
        self.add_line(depth, &format!("schema.{field} = {shown}{provenance}"));

        // A nested parent is itself a child, so its field can be followed further.
        if is_given && let Some((origin, above)) = &lineage.above {
            self.add_child_field(above, *origin, field, depth + 1);
        }
    }

    /// Returns the places of the patches that set a field of a parent, or parts of it.
    fn patches_that_set(&self, parent: &Object, field: &FieldPath) -> Option<String> {
        let mut places = Vec::new();
        if parent.patch_of(field).is_some() {
            places.push(self.locate(Site::field(parent, field.clone())));
        } else {
            for part in parent.patched_fields().iter().filter(|patched| patched.field.below(field).is_some()) {
                places.push(self.locate(Site::field(parent, part.field.clone())));
            }
        }
        places.dedup();
        if places.is_empty() { None } else { Some(places.join(" and ")) }
    }

    fn add_config_value(&mut self, lineage: &Lineage<'_>, field: &FieldPath, depth: usize) {
        let session = self.project.session_of(lineage.definition);
        let Some(value) = session.config.values.at(field) else {
            self.add_line(depth, &format!("values.{field} = {NOT_SET}"));
            return;
        };
        let path = FieldPath::of(&["spec", "values"]).join(field);
        let provenance = match &session.config_object {
            Some(config) if config.value.at(&path) == Some(value) => {
                format!("at {}", self.locate(Site::field(config, path)))
            }
            _ => "from --set or a ConfigMap".to_owned(),
        };
        let config =
            literal!({"apiVersion": API_VERSION, "kind": config::KIND, "spec": {"values": session.config.values}});
        let shown = self.show_input(&config, &FieldPath::of(&["spec", "values"]).join(field), Some(value));
        self.add_line(depth, &format!("values.{field} = {shown}, a value {provenance}"));
    }

    /// Returns the value of an input as it may be shown.
    fn show_input(&self, holder: &Value, field: &FieldPath, value: Option<&Value>) -> String {
        if self.is_secret && value.is_some() {
            return MASK.to_owned();
        }
        show(value.map(|value| self.project.secrets().mask_at(holder, field, value)))
    }
}

fn show(value: Option<Masked<Value>>) -> String {
    match value {
        Some(value) if value.text() == MASK => MASK.to_owned(),
        Some(value) => value.to_string(),
        None => NOT_SET.to_owned(),
    }
}

/// Whether one field is the other, or contains it.
fn overlaps(first: &FieldPath, second: &FieldPath) -> bool {
    first.below(second).is_some() || second.below(first).is_some()
}
