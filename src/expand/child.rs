//! A child: where it came from, what it must satisfy, and the marks that it gets.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{sops, steering};
use crate::api::definition::{Dialect, Mode, Update};
use crate::data::value::{FieldPath, MAX_DEPTH, Step, Value};
use crate::diagnostic::{Diagnostic, FieldError, Site};
use crate::engine::ChildOrigin;
use crate::expand::definition::{Definition, Engine};
use crate::k8s::{Identity, Object};

#[derive(Clone)]
pub struct Child<'a> {
    pub value: Value,
    pub source: ChildOrigin,
    /// List items of its template that were left out, each as its path in the definition.
    pub omitted: BTreeSet<FieldPath>,
    /// Roughly, in bytes.
    pub size: usize,
    pub lineage: Arc<Lineage<'a>>,
}

/// A parent, as its definition saw it.
pub struct Lineage<'a> {
    pub parent: Object,
    /// The same before defaulting, as it came.
    pub given: Value,
    pub definition: &'a Definition,
    /// For a nested parent, what made it.
    pub above: Option<(ChildOrigin, Arc<Lineage<'a>>)>,
}

impl<'a> Lineage<'a> {
    /// This parent, then each one above it.
    pub fn chain(&self) -> impl Iterator<Item = &Lineage<'a>> {
        std::iter::successors(Some(self), |lineage| lineage.above.as_ref().map(|(_, above)| &**above))
    }

    /// Whether Flux is to create its children and never update them.
    pub(super) fn is_made_once(&self) -> bool {
        self.chain()
            .any(|above| (above.definition.spec.update, above.definition.spec.mode) == (Update::Never, Mode::Build))
    }

    /// The parent that the user wrote.
    pub fn root(&self) -> &Object {
        &self.chain().last().unwrap_or(self).parent
    }
}

impl Child<'_> {
    /// A fault in this child, as an error of the parent that the user wrote.
    pub fn blame(&self, problem: FieldError) -> Diagnostic {
        let (root, identity) = (self.lineage.root(), Identity::of(&self.value));
        let subject = if problem.field.is_root() { String::new() } else { format!(" {}:", problem.field) };
        Diagnostic::error(format!("child {identity}:{subject} {}", problem.message))
            .about(root)
            .at(Site::name_of(root))
            .also("made here", self.lineage.definition.site_of(self.source, &self.in_template(&problem.field)))
            .maybe_hint(problem.hint)
    }

    /// The id of the resource that made it, if that is one of the written parent's own.
    pub fn resource_id(&self) -> Option<&str> {
        match (&self.lineage.definition.engine, self.source, &self.lineage.above) {
            (Engine::Templates(graph), ChildOrigin::Resource { index, .. }, None) => Some(graph.id(index)),
            _ => None,
        }
    }

    /// Where `field` is in the template, whose lists may be longer than the child's.
    pub fn in_template(&self, field: &FieldPath) -> FieldPath {
        let ChildOrigin::Resource { index, .. } = self.source else { return field.clone() };
        let template = self.lineage.definition.template_path(index);
        let mut path = template.clone();
        for step in field.steps() {
            path.push(match step {
                Step::Index(wanted) => Step::Index(
                    (0..).filter(|index| !self.omitted.contains(&path.index(*index))).nth(*wanted).unwrap_or(*wanted),
                ),
                key => key.clone(),
            });
        }
        path.below(&template).unwrap_or_default()
    }

    /// What no host or cluster would accept. Takes the child's size from `room`. `sibling` has passed already.
    pub(super) fn check(&mut self, room: &mut usize, sibling: Option<&Child<'_>>, values: &Value) -> Vec<FieldError> {
        let mut measure = Measure { room: *room, has_ciphertext: false, fault: None };
        measure.add("", &self.value, 0);
        if measure.room == 0 {
            measure.refuse(format_args!("the children are larger than `limits.outputMib` allows"));
        }
        (self.size, *room) = (*room - measure.room, measure.room);
        let mut problems = match measure.fault {
            Some(message) => return vec![FieldError::new(FieldPath::root(), message)],
            None if measure.has_ciphertext => {
                sops::carry_over(&mut self.value, &self.lineage.chain().last().unwrap_or(&self.lineage).given)
            }
            None => Vec::new(),
        };
        let (value, metadata) = (&self.value, &self.value["metadata"]);
        let name = metadata["name"].text();
        let required: [(&Value, &[&str]); 3] = [
            (&value["apiVersion"], &["apiVersion"]),
            (&value["kind"], &["kind"]),
            (&metadata["name"], &["metadata", "name"]),
        ];
        for (found, keys) in
            required.into_iter().chain(metadata.get("namespace").map(|found| (found, &["metadata", "namespace"][..])))
        {
            if found.text().is_empty() {
                problems.push(FieldError::new(
                    FieldPath::of(keys),
                    format!("must be a string that is not empty, but is {found}"),
                ));
            }
        }
        if matches!(name, "." | "..") || name.bytes().any(|byte| matches!(byte, b'/' | b'%')) {
            problems.push(FieldError::new(
                FieldPath::of(&["metadata", "name"]),
                "no object's name can be `.` or `..`, or hold `/` or `%`",
            ));
        }
        if value["kind"].text().ends_with("List") && value.get("items").is_some() {
            problems.push(
                FieldError::new(
                    FieldPath::of(&["items"]),
                    "would be unwrapped by kustomize, since the kind ends in `List`",
                )
                .hint("make each item a child"),
            );
        }
        steering::check(self, values, &mut problems);
        // Siblings tend to have the same labels.
        if sibling.is_none_or(|sibling| sibling.value["metadata"]["labels"] != metadata["labels"]) {
            crate::lang::metadata::check_labels(metadata, &mut problems);
        }
        crate::lang::metadata::check_namespace_and_annotations(metadata, &mut problems);
        ["labels", "annotations"]
            .into_iter()
            .for_each(|section| check_strings(&mut self.value, section, &mut problems));
        problems
    }

    /// Whether the definition that made it names its kind under `childKinds`.
    pub(super) fn is_of_listed_kind(&self) -> bool {
        let (api_version, kind) = (self.value["apiVersion"].text(), self.value["kind"].text());
        self.lineage
            .definition
            .spec
            .child_kinds
            .iter()
            .any(|listed| listed.api_version == api_version && listed.kind == kind)
    }

    pub(super) fn mark(&mut self, annotations: &Value, kro_labels: bool) {
        self.value.map_at(&["metadata"]).slot("annotations").deep_merge(annotations);
        if kro_labels && self.lineage.definition.dialect() == Dialect::Kro {
            self.add_kro_labels();
        }
    }

    fn add_kro_labels(&mut self) {
        let Lineage { parent, definition, .. } = &*self.lineage;
        let (Engine::Templates(graph), ChildOrigin::Resource { index, member }) = (&definition.engine, self.source)
        else {
            return;
        };
        let (identity, labels) = (parent.identity(), self.value.map_at(&["metadata", "labels"]));
        labels.insert("app.kubernetes.io/managed-by", "kro");
        let (position, size) =
            member.map(|(position, size)| (position.to_string(), size.to_string())).unwrap_or_default();
        let entries = [
            ("owned", "true"),
            ("node-id", graph.id(index)),
            ("instance-name", &identity.name),
            ("instance-namespace", &identity.namespace),
            ("instance-group", &identity.group),
            ("instance-version", &definition.spec.schema.api_version),
            ("instance-kind", &identity.kind),
            ("collection-index", &position),
            ("collection-size", &size),
        ];
        for (key, value) in entries.into_iter().filter(|(_, value)| !value.is_empty()) {
            labels.insert(&format!("kro.run/{key}"), value);
        }
    }
}

/// A null value becomes `""`, as in kro and the API server.
fn check_strings(child: &mut Value, section: &str, problems: &mut Vec<FieldError>) {
    if child["metadata"]
        .get(section)
        .is_none_or(|own| own.as_map().is_some() && own.entries().iter().all(|(_, value)| value.as_str().is_some()))
    {
        return;
    }
    let (entries, at) = (child["metadata"][section].clone(), || FieldPath::of(&["metadata", section]));
    if !matches!(entries, Value::Map(_) | Value::Null) {
        problems.push(FieldError::new(at(), format!("must be a map, but is {}", entries.type_name())));
    }
    for (key, value) in entries.entries() {
        match value {
            Value::String(_) => {}
            Value::Null => child.map_at(&["metadata", section]).insert(key, ""),
            other => {
                let problem = FieldError::new(at().key(key), format!("must be a string, but is {}", other.type_name()));
                problems.push(problem.hint("put a constant in quotes, and convert anything else to a string"));
            }
        }
    }
}

/// A walk over a child, which ends when the room is used up.
struct Measure {
    room: usize,
    has_ciphertext: bool,
    fault: Option<String>,
}

impl Measure {
    #[inline(always)]
    fn add(&mut self, key: &str, value: &Value, depth: usize) {
        let text = value.text();
        self.room = self.room.saturating_sub(8 + depth + key.len() + text.len());
        match value {
            // Two levels are left for a ResourceList around the child.
            _ if depth > MAX_DEPTH - 2 => {
                self.refuse(format_args!("lists and maps nest deeper than the limit of {MAX_DEPTH}"))
            }
            Value::Float(number) if !number.is_finite() => {
                self.refuse(format_args!("holds {number}, which JSON cannot"))
            }
            Value::List(_) | Value::Map(_) if self.room > 0 => self.within(value, depth + 1),
            _ => self.has_ciphertext |= text.len() > sops::MARK.len() && text.contains(sops::MARK),
        }
    }

    fn within(&mut self, value: &Value, depth: usize) {
        value.items().iter().for_each(|item| self.add("", item, depth));
        value.entries().iter().for_each(|(key, value)| self.add(key, value, depth));
    }

    #[cold]
    fn refuse(&mut self, message: std::fmt::Arguments<'_>) {
        self.fault.get_or_insert_with(|| message.to_string());
    }
}
