//! Tells where an object, or one field of it, came from.

use crate::data::value::{FieldPath, Value};
use crate::diagnostic::Site;
use crate::engine::ChildOrigin;
use crate::engine::template::{Input, Reading};
use crate::expand::definition::Engine;
use crate::expand::{Child, Lineage};
use crate::host::render::{Project, Traced};
use crate::k8s::Object;

pub struct Explanation<'a> {
    project: &'a Project,
    text: String,
}

impl<'a> Explanation<'a> {
    pub fn of(project: &'a Project, item: &Traced<'_>, field: Option<&FieldPath>) -> String {
        let field = field.map(|field| item.object.value.resolve_names(field));
        let field = field.as_ref();
        let mut this = Explanation { project, text: String::new() };
        this.line(0, item.object.identity().to_string());
        let Some(child) = &item.child else {
            let place = this.place(Site::field(&item.object, field.cloned().unwrap_or_default()));
            this.line(1, format!("is not a child; it is written at {place}"));
            return this.text;
        };
        this.chain(child);
        if let Some(field) = field {
            this.line(0, format!("{field} = {}", shown(item.object.value.at(field), &item.object)));
            if child.value.at(field) != item.object.value.at(field) {
                this.line(
                    1,
                    format!("changed by kustomize; the definition gave {}", shown(child.value.at(field), &item.object)),
                );
            }
            if child.value.at(field).is_some() || item.object.value.at(field).is_none() {
                this.field(&child.lineage, child.source, &child.in_template(field), 1);
            }
        }
        this.text
    }

    fn line(&mut self, depth: usize, line: String) {
        self.text += &format!("{}{line}\n", "  ".repeat(depth));
    }

    fn place(&self, mut site: Site) -> String {
        site.relocate(&mut |object| self.project.source_of(object));
        let location = site.locate();
        location
            .file
            .as_ref()
            .zip(location.position)
            .map_or_else(|| location.to_string(), |(file, (line, _))| format!("{file}:{line}"))
    }

    fn chain(&mut self, child: &Child<'_>) {
        let mut source = child.source;
        for lineage in child.lineage.chain() {
            let maker = match (&lineage.definition.engine, source) {
                (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) => {
                    format!("resource `{}`", graph.id(index))
                }
                (Engine::Action, _) => "the built-in logic".to_owned(),
                _ => "Starlark".to_owned(),
            };
            let written = if lineage.above.is_none() {
                format!(" at {}", self.place(Site::name_of(&lineage.parent)))
            } else {
                String::new()
            };
            let made = self.place(lineage.definition.site_of(source, &FieldPath::root()));
            self.line(1, format!("child of {}{written}, by {maker} at {made}", lineage.parent.identity()));
            source = lineage.above.as_ref().map_or(source, |(above, _)| *above);
        }
    }

    fn field(&mut self, lineage: &Lineage<'_>, source: ChildOrigin, field: &FieldPath, depth: usize) {
        if lineage.definition.is_built_in() {
            return self.line(depth, "computed by krm-expand from the Action".to_owned());
        }
        let (definition, place) = (lineage.definition, self.place(lineage.definition.site_of(source, field)));
        let (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) = (&definition.engine, source) else {
            return self.line(depth, format!("computed in Starlark, by the function at {place}"));
        };
        let readings = graph.explain(index, field);
        if readings.is_empty() {
            self.line(
                depth,
                match (
                    definition.draft.object.value.at(&definition.template_path(index).join(field)),
                    field.to_string().as_str(),
                ) {
                    (Some(_), _) => format!("a constant at {place}"),
                    (None, "metadata.namespace") => "inherited from the parent".to_owned(),
                    (None, path) if path.contains(crate::k8s::annotations::PARENT) => "added to every child".to_owned(),
                    (None, _) => format!("not in the template as such; the nearest part is at {place}"),
                },
            );
        }
        self.readings(lineage, readings, depth);
    }

    fn readings(&mut self, lineage: &Lineage<'_>, readings: Vec<Reading<'_>>, depth: usize) {
        let site = |path: &FieldPath| Site::field(&lineage.definition.draft.object, path.clone());
        for Reading { leaf, inputs } in readings {
            self.line(depth, format!("${{{}}} at {}", leaf.expression.source(), self.place(site(&leaf.path))));
            for input in inputs {
                match input {
                    Input::Parent(field) => self.parent_field(lineage, &field, depth + 1),
                    Input::Value(field) => self.value(lineage, &field, depth + 1),
                    Input::Written { name, path, readings } => {
                        self.line(depth + 1, format!("{name}, at {}", self.place(site(&path))));
                        self.readings(lineage, readings, depth + 2);
                    }
                }
            }
        }
    }

    fn parent_field(&mut self, lineage: &Lineage<'_>, field: &FieldPath, depth: usize) {
        let (value, given) = (lineage.parent.value.at(field), lineage.given.at(field).filter(|given| !given.is_null()));
        let is_patched = self
            .project
            .source_of(&lineage.parent)
            .is_some_and(|source| source.value.at(field) != lineage.given.at(field));
        let origin = match (value, given, &lineage.above) {
            (None, ..) => String::new(),
            (_, None, _) => format!(", the default at {}", self.place(lineage.definition.site_of_field(field))),
            (_, _, Some(_)) => format!(", from {}", lineage.parent.identity()),
            _ if is_patched => ", set by kustomize before the expansion".to_owned(),
            _ => format!(", from the parent at {}", self.place(Site::field(&lineage.parent, field.clone()))),
        };
        self.line(depth, format!("schema.{field} = {}{origin}", shown(value, &lineage.parent)));
        if let Some((source, above)) = lineage.above.as_ref().filter(|_| given.is_some()) {
            self.field(above, *source, field, depth + 1);
        }
    }

    fn value(&mut self, lineage: &Lineage<'_>, field: &FieldPath, depth: usize) {
        let session = self.project.session_of(lineage.definition);
        let (value, path) = (session.config.values.at(field), FieldPath::of(&["spec", "values"]).join(field));
        let origin = match session.config_object.as_ref().filter(|holder| holder.value.at(&path) == value) {
            _ if value.is_none() => String::new(),
            Some(holder) => format!(", a value at {}", self.place(Site::field(holder, path))),
            None => ", a value from --set or a ConfigMap".to_owned(),
        };
        self.line(
            depth,
            format!("values.{field} = {}{origin}", value.map_or("(not set)".to_owned(), Value::to_string)),
        );
    }
}

fn shown(value: Option<&Value>, owner: &Object) -> String {
    match value {
        None => "(not set)".to_owned(),
        Some(_) if owner.is("", "Secret") => "(secret)".to_owned(),
        Some(value) => value.to_string(),
    }
}
