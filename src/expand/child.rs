//! A child: where it came from, what it must satisfy, and the marks that it gets.

use std::collections::BTreeSet;
use std::sync::{Arc, OnceLock};

use super::{sops, steering};
use crate::api::definition::{Dialect, Mode, Update};
use crate::data::value::{FieldPath, MAX_DEPTH, Step, Value};
use crate::diagnostic::{Diagnostic, FieldError, Site};
use crate::engine::ChildOrigin;
use crate::engine::starlark::Replay;
use crate::expand::definition::{Definition, Engine};
use crate::k8s::{Identity, Object};
use crate::lang::metadata::{check_labels, check_namespace_and_annotations};

#[derive(Clone)]
pub struct Child<'a> {
    pub value: Value,
    /// The part of the definition that made the child.
    pub source: ChildOrigin,
    /// The list items of its template that were left out, each as its path in the definition.
    pub omitted: BTreeSet<FieldPath>,
    /// The child's rough size in bytes.
    pub size: usize,
    pub lineage: Arc<Lineage<'a>>,
}

/// A parent as its definition saw it, with the parents that it is nested under.
pub struct Lineage<'a> {
    pub parent: Object,
    /// The same parent before it was defaulted.
    pub given: Value,
    pub definition: &'a Definition,
    /// For a nested parent, the parent that made it and the part of that definition.
    pub above: Option<(ChildOrigin, Arc<Lineage<'a>>)>,
    /// The call of a script that has made the children.
    pub(super) replay: OnceLock<Replay>,
}

impl<'a> Lineage<'a> {
    pub(super) fn new(
        parent: Object,
        given: Value,
        definition: &'a Definition,
        above: Option<(ChildOrigin, Arc<Lineage<'a>>)>,
    ) -> Lineage<'a> {
        Lineage { parent, given, definition, above, replay: OnceLock::new() }
    }

    /// Returns the part of the definition that made `field` of a child.
    pub fn site_of(&self, origin: ChildOrigin, field: &FieldPath) -> Site {
        if let (Engine::Starlark(program), ChildOrigin::Script(position)) = (&self.definition.engine, origin)
            && let Some(site) = self.replay.get().and_then(|replay| replay.site_of(program, position, field))
        {
            return site;
        }
        self.definition.site_of(origin, field)
    }

    /// Returns this parent, and then each one above it.
    pub fn chain(&self) -> impl Iterator<Item = &Lineage<'a>> {
        std::iter::successors(Some(self), |lineage| lineage.above.as_ref().map(|(_, above)| &**above))
    }

    /// Whether Flux is to create its children and never update them.
    pub(super) fn is_made_once(&self) -> bool {
        self.chain().any(|lineage| {
            let spec = &lineage.definition.spec;
            spec.update == Update::Never && spec.mode == Mode::Build
        })
    }

    fn outermost(&self) -> &Lineage<'a> {
        self.chain().last().unwrap_or(self)
    }

    /// Returns the parent that the user wrote.
    pub fn root(&self) -> &Object {
        &self.outermost().parent
    }
}

impl Child<'_> {
    /// Turns a problem in this child into an error of the parent that the user wrote.
    pub fn blame(&self, problem: FieldError) -> Diagnostic {
        let root = self.lineage.root();
        let identity = Identity::of(&self.value);
        let subject = if problem.field.is_root() { String::new() } else { format!(" {}:", problem.field) };
        let mut error = Diagnostic::error(format!("child {identity}:{subject} {}", problem.message))
            .about(root)
            .at(Site::name_of(root))
            .also("made here", self.lineage.site_of(self.source, &self.in_template(&problem.field)))
            .maybe_hint(problem.hint);
        error.hint_in_browser = problem.hint_in_browser;
        error
    }

    /// Returns the id of the resource that made the child, unless a nested parent or Starlark made it.
    pub fn resource_id(&self) -> Option<&str> {
        match (&self.lineage.definition.engine, self.source) {
            (Engine::Templates(graph), ChildOrigin::Resource { index, .. }) if self.lineage.above.is_none() => {
                Some(graph.id(index))
            }
            _ => None,
        }
    }

    /// Returns the path of `field` in the template, whose lists may be longer than the child's.
    pub fn in_template(&self, field: &FieldPath) -> FieldPath {
        let ChildOrigin::Resource { index, .. } = self.source else { return field.clone() };
        let template = self.lineage.definition.template_path(index);
        let mut path = template.clone();
        for step in field.steps() {
            if let Step::Index(in_child) = *step {
                let mut kept_items = (0..).filter(|item| !self.omitted.contains(&path.index(*item)));
                let in_template = kept_items.nth(in_child).unwrap_or(in_child);
                path.push(Step::Index(in_template));
            } else {
                path.push(step.clone());
            }
        }
        path.below(&template).unwrap_or_default()
    }

    /// Returns what no host or cluster would accept, and takes the child's size from `bytes_left`.
    /// `sibling` is a child that has passed already.
    pub(super) fn check(
        &mut self,
        bytes_left: &mut usize,
        sibling: Option<&Child<'_>>,
        values: &Value,
    ) -> Vec<FieldError> {
        let mut measure = Measure { bytes_left: *bytes_left, has_ciphertext: false, error: None };
        measure.add("", &self.value, 0);
        if measure.bytes_left == 0 {
            measure.refuse(format_args!("the children are larger than `limits.outputMib` allows"));
        }
        self.size = *bytes_left - measure.bytes_left;
        *bytes_left = measure.bytes_left;
        if let Some(message) = measure.error {
            return vec![FieldError::new(FieldPath::root(), message)];
        }

        let mut problems = Vec::new();
        if measure.has_ciphertext {
            problems = sops::carry_over(&mut self.value, &self.lineage.outermost().given);
        }
        check_identity(&self.value, &mut problems);
        steering::check(self, values, &mut problems);
        let metadata = &self.value["metadata"];
        // Siblings tend to have the same labels, which then need no second check.
        if sibling.is_none_or(|sibling| sibling.value["metadata"]["labels"] != metadata["labels"]) {
            check_labels(metadata, &mut problems);
        }
        check_namespace_and_annotations(metadata, &mut problems);
        for section in ["labels", "annotations"] {
            check_strings(&mut self.value, section, &mut problems);
        }
        problems
    }

    /// Whether the definition that made the child names its kind under `childKinds`.
    pub(super) fn is_of_listed_kind(&self) -> bool {
        let api_version = self.value["apiVersion"].text();
        let kind = self.value["kind"].text();
        let child_kinds = &self.lineage.definition.spec.child_kinds;
        child_kinds.iter().any(|listed| listed.api_version == api_version && listed.kind == kind)
    }

    /// Adds our annotations, and kro's labels if they are wanted.
    pub(super) fn mark(&mut self, annotations: &Value, kro_labels: bool) {
        self.value.map_at(&["metadata"]).slot("annotations").deep_merge(annotations);
        if kro_labels && self.lineage.definition.dialect() == Dialect::Kro {
            self.add_kro_labels();
        }
    }

    fn add_kro_labels(&mut self) {
        let definition = self.lineage.definition;
        let Engine::Templates(graph) = &definition.engine else { return };
        let ChildOrigin::Resource { index, member } = self.source else { return };
        let parent = self.lineage.parent.identity();
        let labels = self.value.map_at(&["metadata", "labels"]);
        labels.insert("app.kubernetes.io/managed-by", "kro");
        for (key, value) in [
            ("kro.run/owned", "true"),
            ("kro.run/node-id", graph.id(index)),
            ("kro.run/instance-name", &parent.name),
            ("kro.run/instance-namespace", &parent.namespace),
            ("kro.run/instance-group", &parent.group),
            ("kro.run/instance-version", &definition.spec.schema.api_version),
            ("kro.run/instance-kind", &parent.kind),
        ] {
            if !value.is_empty() {
                labels.insert(key, value);
            }
        }
        if let Some((position, size)) = member {
            labels.insert("kro.run/collection-index", position.to_string());
            labels.insert("kro.run/collection-size", size.to_string());
        }
    }
}

/// Checks the fields by which hosts and clusters know an object.
fn check_identity(child: &Value, problems: &mut Vec<FieldError>) {
    let metadata = &child["metadata"];
    let mut require_text = |keys: &[&str], found: &Value| {
        if found.text().is_empty() {
            let message = format!("must be a string that is not empty, but is {found}");
            problems.push(FieldError::new(FieldPath::of(keys), message));
        }
    };
    require_text(&["apiVersion"], &child["apiVersion"]);
    require_text(&["kind"], &child["kind"]);
    require_text(&["metadata", "name"], &metadata["name"]);
    if let Some(namespace) = metadata.get("namespace") {
        require_text(&["metadata", "namespace"], namespace);
    }

    let name = metadata["name"].text();
    if matches!(name, "." | "..") || name.contains(['/', '%']) {
        let message = "no object's name can be `.` or `..`, or hold `/` or `%`";
        problems.push(FieldError::new(FieldPath::of(&["metadata", "name"]), message));
    }
    if child["kind"].text().ends_with("List") && child.get("items").is_some() {
        let message = "would be unwrapped by kustomize, since the kind ends in `List`";
        problems.push(FieldError::new(FieldPath::of(&["items"]), message).hint("make each item a child"));
    }
}

/// Checks that the labels or annotations are strings. A null value becomes `""`, as in kro and the API server.
fn check_strings(child: &mut Value, section: &str, problems: &mut Vec<FieldError>) {
    let Some(entries) = child["metadata"].get(section) else { return };
    if entries.as_map().is_some() && entries.entries().iter().all(|(_, value)| value.as_str().is_some()) {
        return;
    }
    let entries = entries.clone();
    let path = FieldPath::of(&["metadata", section]);
    if !matches!(entries, Value::Map(_) | Value::Null) {
        problems.push(FieldError::new(path.clone(), format!("must be a map, but is {}", entries.type_name())));
    }
    for (key, value) in entries.entries() {
        match value {
            Value::String(_) => {}
            Value::Null => child.map_at(&["metadata", section]).insert(key, ""),
            other => {
                let problem = FieldError::new(path.key(key), format!("must be a string, but is {}", other.type_name()));
                problems.push(problem.hint("put a constant in quotes, and convert anything else to a string"));
            }
        }
    }
}

/// A walk over a child that estimates its size, and ends early when no bytes are left.
struct Measure {
    bytes_left: usize,
    has_ciphertext: bool,
    /// The first reason to refuse the child.
    error: Option<String>,
}

impl Measure {
    #[inline(always)]
    fn add(&mut self, key: &str, value: &Value, depth: usize) {
        let text = value.text();
        // The depth stands for the indentation, and the constant for punctuation or a number.
        self.bytes_left = self.bytes_left.saturating_sub(8 + depth + key.len() + text.len());
        match value {
            // Two levels are left for a ResourceList around the child.
            _ if depth > MAX_DEPTH - 2 => {
                self.refuse(format_args!("lists and maps nest deeper than the limit of {MAX_DEPTH}"))
            }
            Value::Float(number) if !number.is_finite() => {
                self.refuse(format_args!("holds {number}, which JSON cannot"))
            }
            Value::List(_) | Value::Map(_) if self.bytes_left > 0 => self.add_contents(value, depth + 1),
            _ => self.has_ciphertext |= crate::k8s::sops::holds_ciphertext(text),
        }
    }

    fn add_contents(&mut self, value: &Value, depth: usize) {
        for item in value.items() {
            self.add("", item, depth);
        }
        for (key, value) in value.entries() {
            self.add(key, value, depth);
        }
    }

    #[cold]
    fn refuse(&mut self, message: std::fmt::Arguments<'_>) {
        self.error.get_or_insert_with(|| message.to_string());
    }
}
