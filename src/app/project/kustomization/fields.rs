//! The fields of a kustomization file.

use self::Shape::{Any, Fields, List, Text, TextMap};
use crate::app::project::file::File;
use crate::data::value::{FieldPath, Map, Step, Value};
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Site, did_you_mean};
use crate::k8s::Object;

enum Shape {
    Any,
    Text,
    TextMap,
    List(&'static Shape),
    Fields(&'static [(&'static str, Shape)]),
}

const TEXTS: Shape = List(&Text);
const SELECTOR: Shape = Fields(&[
    ("group", Text),
    ("version", Text),
    ("kind", Text),
    ("name", Text),
    ("namespace", Text),
    ("labelSelector", Text),
    ("annotationSelector", Text),
]);
const PATCH: Shape = Fields(&[
    ("path", Text),
    ("patch", Text),
    ("target", SELECTOR),
    ("options", Fields(&[("allowNameChange", Any), ("allowKindChange", Any)])),
]);
const SOURCE: Shape = Fields(&[
    ("group", Text),
    ("version", Text),
    ("kind", Text),
    ("name", Text),
    ("namespace", Text),
    ("fieldPath", Text),
    ("options", Any),
]);
const TARGET: Shape =
    Fields(&[("select", SELECTOR), ("reject", List(&SELECTOR)), ("fieldPaths", TEXTS), ("options", Any)]);
const REPLACEMENT: Shape =
    Fields(&[("path", Text), ("source", SOURCE), ("sourceValue", Text), ("targets", List(&TARGET))]);
const IMAGE: Shape =
    Fields(&[("name", Text), ("newName", Text), ("newTag", Text), ("tagSuffix", Text), ("digest", Text)]);
const LABELS: Shape =
    Fields(&[("pairs", TextMap), ("includeSelectors", Any), ("includeTemplates", Any), ("fields", Any)]);
const GENERATOR_OPTIONS: Shape =
    Fields(&[("labels", TextMap), ("annotations", TextMap), ("disableNameSuffixHash", Any), ("immutable", Any)]);
const GENERATOR: Shape = Fields(&[
    ("name", Any),
    ("namespace", Any),
    ("behavior", Any),
    ("type", Any),
    ("literals", List(&Any)),
    ("files", List(&Any)),
    ("envs", List(&Any)),
    ("env", Any),
    ("options", Any),
]);
const METADATA: Shape = Fields(&[("name", Text), ("namespace", Text), ("labels", TextMap), ("annotations", TextMap)]);

const KUSTOMIZATION: Shape = Fields(&[
    ("apiVersion", Text),
    ("kind", Text),
    ("metadata", METADATA),
    ("resources", TEXTS),
    ("bases", TEXTS),
    ("components", TEXTS),
    ("sortOptions", Any),
    ("buildMetadata", TEXTS),
    ("namespace", Text),
    ("namePrefix", Text),
    ("nameSuffix", Text),
    ("commonLabels", TextMap),
    ("labels", List(&LABELS)),
    ("commonAnnotations", TextMap),
    ("images", List(&IMAGE)),
    ("imageTags", List(&IMAGE)),
    ("replicas", List(&Fields(&[("name", Text), ("count", Any)]))),
    ("patches", List(&PATCH)),
    ("patchesStrategicMerge", TEXTS),
    ("patchesJson6902", List(&PATCH)),
    ("replacements", List(&REPLACEMENT)),
    ("configMapGenerator", List(&GENERATOR)),
    ("secretGenerator", List(&GENERATOR)),
    ("generatorOptions", GENERATOR_OPTIONS),
    ("vars", List(&Fields(&[("name", Text), ("objref", Any), ("fieldref", Any)]))),
    ("crds", TEXTS),
    ("openapi", TextMap),
    ("configurations", TEXTS),
    ("generators", TEXTS),
    ("transformers", TEXTS),
    ("validators", TEXTS),
    ("helmCharts", List(&Any)),
    ("helmGlobals", Any),
    ("helmChartInflationGenerator", List(&Any)),
]);

#[derive(Clone, Copy, PartialEq)]
pub enum Strictness {
    /// kustomize refuses an unknown field, and a number or a boolean where it wants text.
    Kustomize,
    /// Flux reads the outermost file itself. It drops an unknown field, and turns such a value into text.
    Flux,
}

/// Reads a kustomization file, and also returns what is wrong with it. The fields get their usual spelling, since
/// kustomize ignores case, and unknown ones are left out.
pub fn read(file: &File, strictness: Strictness) -> Result<(Object, Vec<Diagnostic>), Diagnostic> {
    let source = file.text()?;
    let documents = yaml::read(&source.text).map_err(|error| Diagnostic::syntax(&source, error))?;
    let Some(document) = documents.into_iter().next() else { return Ok((Object::made(Map::new().into()), Vec::new())) };
    let written = Object::read(document.root, &source, false);
    if written.value.as_map().is_none() {
        let message = format!("a kustomization must be a map, but this is {}", written.value.type_name());
        return Err(Diagnostic::error(message).at(Site::field(&written, FieldPath::root())));
    }

    let mut reading = Reading { written: &written, strictness, field: FieldPath::root(), findings: Vec::new() };
    let value = reading.value(&written.value, &KUSTOMIZATION);
    reading.check_type(&value);
    let findings = reading.findings;
    Ok((Object { value, written: written.written }, findings))
}

/// Gives the fields of a replacement that has a file of its own their usual spelling.
pub fn tidy_replacement(replacement: &Object) -> Value {
    let (field, findings) = Default::default();
    Reading { written: replacement, strictness: Strictness::Flux, field, findings }
        .value(&replacement.value, &REPLACEMENT)
}

struct Reading<'a> {
    written: &'a Object,
    strictness: Strictness,
    /// The field that is being read.
    field: FieldPath,
    findings: Vec<Diagnostic>,
}

impl Reading<'_> {
    fn error(&self, message: String, in_key: bool) -> Diagnostic {
        Diagnostic::error(message).at(Site::Field { object: self.written.clone(), field: self.field.clone(), in_key })
    }

    fn value(&mut self, value: &Value, shape: &Shape) -> Value {
        match (shape, value) {
            (Any, _) | (Text, Value::String(_)) | (_, Value::Null) => value.clone(),
            (Text, Value::Bool(_) | Value::Int(_) | Value::Float(_)) => {
                if self.strictness == Strictness::Kustomize {
                    let error =
                        self.error(format!("`{}` must be text, but is {}", self.field, value.type_name()), false);
                    self.findings.push(error.hint("put it in quotes"));
                }
                value.to_string().into()
            }
            (TextMap, Value::Map(map)) => {
                let mut texts = Map::new();
                for (key, text) in map.entries() {
                    texts.insert(key, self.below(Step::Key(key.clone()), text, &Text));
                }
                texts.into()
            }
            (List(item_shape), Value::List(items)) => {
                let mut read = Vec::with_capacity(items.len());
                for (index, item) in items.iter().enumerate() {
                    read.push(self.below(Step::Index(index), item, item_shape));
                }
                read.into()
            }
            (Fields(known), Value::Map(map)) => self.fields(map, known),
            _ => {
                let wanted = match shape {
                    Any | Text => "text",
                    List(_) => "a list",
                    TextMap | Fields(_) => "a map",
                };
                let message = format!("`{}` must be {wanted}, but is {}", self.field, value.type_name());
                self.findings.push(self.error(message, true));
                Value::Null
            }
        }
    }

    fn below(&mut self, step: Step, value: &Value, shape: &Shape) -> Value {
        self.field.push(step);
        let read = self.value(value, shape);
        self.field.pop();
        read
    }

    fn fields(&mut self, map: &Map, known: &[(&str, Shape)]) -> Value {
        let mut fields = Map::new();
        for (key, value) in map.entries() {
            self.field.push(Step::Key(key.clone()));
            match known.iter().find(|(name, _)| name.eq_ignore_ascii_case(key)) {
                Some(_) if value.is_null() => {}
                Some((name, shape)) => {
                    let mut read = self.value(value, shape);
                    if let Some(other) = fields.get(name) {
                        self.findings.push(self.error(format!("`{name}` is there twice, in two spellings"), true));
                        // Both lists count, so that a second spelling cannot hide a function.
                        read = other.items().iter().chain(read.items()).cloned().collect();
                    }
                    fields.insert(name, read);
                }
                None => {
                    let error = self.error(format!("a kustomization has no field `{}`", self.field), true);
                    let error = error.maybe_hint(did_you_mean(key, known.iter().map(|(name, _)| *name)));
                    self.findings.push(if self.strictness == Strictness::Flux { error.into_warning() } else { error });
                }
            }
            self.field.pop();
        }
        fields.into()
    }

    fn check_type(&mut self, kustomization: &Value) {
        let kind = kustomization["kind"].text();
        let api_version = match kind {
            "Component" => "kustomize.config.k8s.io/v1alpha1",
            "Kustomization" | "" => "kustomize.config.k8s.io/v1beta1",
            _ => {
                self.field = FieldPath::of(&["kind"]);
                let error = self.error("a kustomization's kind must be Kustomization or Component".to_owned(), false);
                return self.findings.push(error);
            }
        };
        if !["", api_version].contains(&kustomization["apiVersion"].text()) {
            self.field = FieldPath::of(&["apiVersion"]);
            self.findings.push(self.error(format!("this kustomization's apiVersion must be {api_version}"), false));
        }
    }
}
