//! Reads the parts of a kustomization that make or change objects: generators, patches, replacements and plugins.

use super::fields::tidy_replacement;
use super::patch::{Body, Patch, Replacement};
use super::plan::{Action, Input, Plan, Resource, Step};
use super::target::Target;
use crate::data::value::{FieldPath, Str, Value, literal};
use crate::data::yaml::{Layout, SourceText};
use crate::diagnostic::{Diagnostics, Site};
use crate::k8s::Object;
use crate::lang::manifest;

/// A field of a kustomization, or of the config of a built-in plugin.
#[derive(Clone)]
pub struct Place<'p> {
    /// The folder that paths start from.
    pub folder: &'p str,
    pub document: &'p Value,
    pub site_of: &'p dyn Fn(&FieldPath) -> Option<Site>,
    pub field: FieldPath,
}

impl<'p> Place<'p> {
    fn key(&self, key: &str) -> Place<'p> {
        Place { field: self.field.key(key), ..*self }
    }

    pub fn value(&self) -> &'p Value {
        self.document.at(&self.field).unwrap_or(&Value::Null)
    }

    /// Returns the place of each item of the list at `key`.
    pub fn items(&self, key: &str) -> impl Iterator<Item = Place<'p>> + use<'p> {
        let count = self.value()[key].items().len();
        let (place, key) = (self.clone(), Str::from(key));
        (0..count).map(move |index| Place { field: place.field.key(&key).index(index), ..place })
    }

    pub fn site(&self) -> Option<Site> {
        (self.site_of)(&self.field)
    }
}

/// How the steps of a layer get at their files.
pub trait Inputs {
    fn plan(&mut self) -> &mut Plan;

    /// Adds the file that `entry` names to the layer's inputs, or reports that it is missing.
    fn input(&mut self, layer: usize, place: &Place<'_>, entry: &str) -> Option<Input>;

    /// Reads the kustomization at `place`, whose output is the configs of plugins. Returns `None` if it is no folder.
    fn folder_of_configs(&mut self, layer: usize, place: &Place<'_>) -> Option<Plan>;
}

pub struct LayerSteps<'r> {
    pub inputs: &'r mut dyn Inputs,
    pub layer: usize,
    /// The first resource that the steps reach.
    pub first: usize,
}

/// The list of the kustomization that holds a step, and the index there.
type Slot = (&'static str, usize);

impl LayerSteps<'_> {
    fn add(&mut self, action: Action, listing: Option<(Slot, Value)>, inputs: Vec<Input>, site: Option<Site>) {
        let plan = self.inputs.plan();
        let listing = listing.map(|((field, index), item)| (field, index, item));
        let mut named_kinds = Vec::new();
        match (&action, &listing) {
            (Action::Decoration, Some((_, _, config))) => add_kinds(&config["fieldSpecs"], &mut named_kinds),
            (Action::Decoration, None) => add_kinds(&plan.layers[self.layer].fields["labels"], &mut named_kinds),
            (Action::Configuration, _) => {
                for input in &inputs {
                    let body = Body::of_file(input.file.clone());
                    body.documents().iter().for_each(|document| add_kinds(&document.value, &mut named_kinds));
                }
            }
            _ => {}
        }
        let reach = self.first..plan.resources.len();
        plan.steps.push(Step { layer: self.layer, reach, action, listing, inputs, named_kinds, site });
    }

    fn input(&mut self, place: &Place<'_>) -> Option<Input> {
        self.inputs.input(self.layer, place, place.value().as_str()?)
    }

    /// Reads what runs before the layer's Components.
    pub fn generators(&mut self, kustomization: &Place<'_>) {
        let schema = kustomization.key("openapi").key("path");
        let files = kustomization.items("crds").chain(kustomization.items("configurations")).chain([schema]);
        let inputs: Vec<Input> = files.filter_map(|place| self.input(&place)).collect();
        if ["crds", "configurations", "openapi"].iter().any(|field| is_set(&kustomization.value()[field])) {
            self.add(Action::Configuration, None, inputs, None);
        }
        for (field, kind) in [("configMapGenerator", "ConfigMap"), ("secretGenerator", "Secret")] {
            for (index, place) in kustomization.items(field).enumerate() {
                self.generator(&place, kind, place.value(), (field, index));
            }
        }
        for field in ["helmCharts", "helmChartInflationGenerator"] {
            for chart in kustomization.items(field) {
                let files = chart.items("additionalValuesFiles").chain([chart.key("valuesFile")]);
                let inputs = files.filter_map(|place| self.input(&place)).collect();
                self.add(Action::Unknown, None, inputs, chart.site());
            }
        }
        self.plugins(kustomization, "generators");
    }

    /// Reads what runs after the layer's Components.
    pub fn transformers(&mut self, kustomization: &Place<'_>) {
        let fields = kustomization.value();
        for (index, place) in kustomization.items("patchesStrategicMerge").enumerate() {
            self.merge_patch(&place, ("patchesStrategicMerge", index));
        }
        for (index, place) in kustomization.items("patches").enumerate() {
            self.patch(&place, ("patches", index));
        }
        if is_set(&fields["namespace"]) {
            let site = kustomization.key("namespace").site();
            self.add(Action::Namespace(fields["namespace"].text().to_owned()), None, Vec::new(), site);
        }
        if is_set(&fields["namePrefix"]) || is_set(&fields["nameSuffix"]) {
            let [prefix, suffix] = ["namePrefix", "nameSuffix"].map(|field| fields[field].text().to_owned());
            let site = kustomization.key(if prefix.is_empty() { "nameSuffix" } else { "namePrefix" }).site();
            self.add(Action::Affixes { prefix, suffix, is_certain: true }, None, Vec::new(), site);
        }
        for field in ["labels", "commonLabels", "commonAnnotations"].into_iter().filter(|it| is_set(&fields[*it])) {
            self.add(Action::Decoration, None, Vec::new(), kustomization.key(field).site());
        }
        for (index, place) in kustomization.items("patchesJson6902").enumerate() {
            self.patch(&place, ("patchesJson6902", index));
        }
        for (index, place) in kustomization.items("replicas").enumerate() {
            let kinds = "Deployment|ReplicationController|ReplicaSet|StatefulSet";
            let target = Target::read(&literal!({"kind": kinds, "name": place.value()["name"]}));
            let listing = Some((("replicas", index), place.value().clone()));
            self.add(Action::Replicas(target), listing, Vec::new(), place.site());
        }
        if is_set(&fields["images"]) || is_set(&fields["imageTags"]) {
            self.add(Action::Images, None, Vec::new(), kustomization.key("images").site());
        }
        for (index, place) in kustomization.items("replacements").enumerate() {
            self.replacement(&place, ("replacements", index));
        }
        self.plugins(kustomization, "transformers");
        self.plugins(kustomization, "validators");
        for (index, place) in kustomization.items("vars").enumerate() {
            let reference = &place.value()["objref"];
            let source = Target::read_exact(&literal!({"kind": reference["kind"], "name": reference["name"]}));
            let listing = Some((("vars", index), place.value().clone()));
            self.add(Action::Variable(source), listing, Vec::new(), place.site());
        }
    }

    /// `metadata` has the name and the namespace of the object that is generated.
    fn generator(&mut self, generator: &Place<'_>, kind: &str, metadata: &Value, slot: Slot) {
        let mut inputs = Vec::new();
        for place in generator.items("files") {
            // A file may be written as `key=path`.
            let entry = place.value().text();
            inputs.extend(self.inputs.input(self.layer, &place, entry.split_once('=').map_or(entry, |(_, path)| path)));
        }
        for place in generator.items("envs").chain([generator.key("env")]) {
            inputs.extend(self.input(&place));
        }
        let metadata = literal!({"name": metadata["name"], "namespace": metadata["namespace"].text()});
        let object = literal!({"apiVersion": "v1", "kind": kind, "metadata": metadata});
        let action = if matches!(generator.value()["behavior"].text(), "merge" | "replace") {
            Action::Merge(Target::named_by(&object))
        } else {
            let resources = &mut self.inputs.plan().resources;
            resources.push(Resource { object: Object::made(object), written_in: None });
            Action::Generate(resources.len() - 1)
        };
        self.add(action, Some((slot, generator.value().clone())), inputs, generator.site());
    }

    fn patch(&mut self, place: &Place<'_>, slot: Slot) {
        let written = place.value();
        let mut inputs = Vec::new();
        let (body, site) = if is_set(&written["path"]) {
            let Some(input) = self.input(&place.key("path")) else {
                return self.add(Action::Unknown, Some((slot, written.clone())), Vec::new(), place.site());
            };
            inputs.push(input.clone());
            (Body::of_file(input.file), place.key("path").site())
        } else {
            // The built-in plugin for JSON patches has another name for the text.
            let text = place.key(if written["jsonOp"].is_null() { "patch" } else { "jsonOp" });
            (Body::inline(text.value().text()), text.site())
        };
        let options = written["options"].clone();
        if written["target"].is_null() {
            return self.named_patches(&body, &options, slot, site);
        }
        let patch = Patch { target: Target::read(&written["target"]), is_named: false, body, options };
        self.add(Action::Patch(patch), Some((slot, written.clone())), inputs, site);
    }

    /// An entry of `patchesStrategicMerge` is either a patch or the path of one.
    fn merge_patch(&mut self, place: &Place<'_>, slot: Slot) {
        let mut body = Body::inline(place.value().text());
        if body.documents().iter().all(|document| document.value.as_map().is_none()) {
            let Some(input) = self.input(place) else {
                return self.add(Action::Unknown, Some((slot, place.value().clone())), Vec::new(), place.site());
            };
            body = Body::of_file(input.file);
        }
        self.named_patches(&body, &Value::Null, slot, place.site());
    }

    /// Each document is a step of its own, since one may find its object where another does not.
    fn named_patches(&mut self, body: &Body, options: &Value, slot: Slot, site: Option<Site>) {
        if let Err(error) = body.parse() {
            let mut error = error.clone();
            if body.file.is_none() {
                error.site = site.clone();
            }
            self.inputs.plan().diagnostics.push(error);
        }
        for document in body.documents().iter().flat_map(unwrap_list) {
            let mut text = String::new();
            document.write(Layout::Document, &mut text);
            let mut item = Value::from(text);
            if slot.0 != "patchesStrategicMerge" {
                item = literal!({"patch": item, "options": options});
            }
            if slot.0 == "transformers" {
                item = as_plugin("PatchTransformer", item);
            }
            let target = Target::named_by(&document.value);
            let patch = Patch { target, is_named: true, body: body.narrowed_to(&document), options: options.clone() };
            self.add(Action::Patch(patch), Some((slot, item)), Vec::new(), site.clone());
        }
    }

    fn replacement(&mut self, place: &Place<'_>, slot: Slot) {
        let mut replacements = Vec::new();
        if !is_set(&place.value()["path"]) {
            replacements.push((tidy_replacement(&Object::made(place.value().clone())), place.site()));
        } else if let Some(input) = self.input(&place.key("path")) {
            let body = Body::of_file(input.file);
            self.inputs.plan().diagnostics.extend(body.parse().clone().err());
            // The file holds one replacement, or a list of them.
            for document in body.documents().iter().take(1) {
                if document.value.as_map().is_some() {
                    replacements.push((tidy_replacement(document), Some(Site::field(document, FieldPath::root()))));
                }
                for (index, item) in document.value.items().iter().enumerate() {
                    let site = Site::field(document, FieldPath::root().index(index));
                    replacements.push((tidy_replacement(&Object::made(item.clone())), Some(site)));
                }
            }
        } else {
            self.add(Action::Unknown, Some((slot, place.value().clone())), Vec::new(), place.site());
        }
        for (mut item, site) in replacements {
            let action = Action::Replacement(Replacement::read(&item));
            if slot.0 == "transformers" {
                item = as_plugin("ReplacementTransformer", literal!({"replacements": [item]}));
            }
            self.add(action, Some((slot, item)), Vec::new(), site);
        }
    }

    /// An entry is a config, a file of them, or a kustomization whose output they are. kustomize runs those of the
    /// first sort first.
    fn plugins(&mut self, kustomization: &Place<'_>, field: &'static str) {
        let mut paths = Vec::new();
        for (index, listed) in kustomization.items(field).enumerate() {
            let inline = SourceText::new(format!("an inline config in {}", listed.folder), listed.value().text());
            let configs = manifest::load(&inline, &mut Diagnostics::default());
            for config in &configs {
                self.plugin(config, listed.folder, &|_| listed.site(), (field, index));
            }
            if configs.is_empty() {
                paths.push((index, listed));
            }
        }
        for (index, listed) in paths {
            for config in self.configs_at(&listed, (field, index)) {
                self.plugin(&config, listed.folder, &|path| Some(Site::field(&config, path.clone())), (field, index));
            }
        }
    }

    fn configs_at(&mut self, listed: &Place<'_>, slot: Slot) -> Vec<Object> {
        let Some(inner) = self.inputs.folder_of_configs(self.layer, listed) else {
            let Some(Input { file, .. }) = self.input(listed) else { return Vec::new() };
            let plan = self.inputs.plan();
            if file.errors().has_errors() {
                plan.hidden_parts.push(format!("the config {}", file.name()));
            }
            plan.diagnostics.append(file.errors().clone());
            return file.manifest().objects.clone();
        };
        let configs: Vec<Object> = inner.written().map(|(_, config)| config.clone()).collect();
        if inner.only_gathers() && inner.hidden_parts.is_empty() {
            return configs;
        }
        // Only kustomize knows what the configs say once they have been edited. As they are written, they still tell
        // which files and functions they are likely to use.
        let (layer, steps_before) = (self.layer, self.inputs.plan().steps.len());
        for config in &configs {
            self.plugin(config, listed.folder, &|path| Some(Site::field(config, path.clone())), slot);
        }
        let plan = self.inputs.plan();
        let folder = inner.layers.first().map_or(listed.value().text(), |layer| &layer.folder);
        plan.hidden_parts.push(format!("the kustomization in {folder}"));
        plan.plugins.extend(inner.plugins.into_iter().map(|(_, config)| (layer, config)));
        plan.steps.truncate(steps_before);
        let inputs = plan.layers[layer].inputs.clone();
        self.add(Action::Unknown, Some((slot, listed.value().clone())), inputs, listed.site());
        Vec::new()
    }

    fn plugin(&mut self, config: &Object, folder: &str, site_of: &dyn Fn(&FieldPath) -> Option<Site>, slot: Slot) {
        let layer = self.layer;
        self.inputs.plan().plugins.push((layer, config.clone()));
        let value = &config.value;
        let place = Place { folder, document: value, site_of, field: FieldPath::root() };
        let mut inputs = Vec::new();
        let action = match if config.api_version() == "builtin" { config.kind() } else { "" } {
            "ConfigMapGenerator" => return self.generator(&place, "ConfigMap", &value["metadata"], slot),
            "SecretGenerator" => return self.generator(&place, "Secret", &value["metadata"], slot),
            "PatchTransformer" | "PatchJson6902Transformer" => return self.patch(&place, slot),
            "PatchStrategicMergeTransformer" => {
                place.items("paths").for_each(|patch| self.merge_patch(&patch, slot));
                let site = place.key("patches").site();
                return self.named_patches(&Body::inline(value["patches"].text()), &Value::Null, slot, site);
            }
            "ReplacementTransformer" => {
                return place.items("replacements").for_each(|replacement| self.replacement(&replacement, slot));
            }
            "ReplicaCountTransformer" => {
                Action::Replicas(Target::read_exact(&literal!({"name": value["replica"]["name"]})))
            }
            "NamespaceTransformer" => Action::NamespacePlugin(config.namespace().to_owned()),
            "PrefixSuffixTransformer" | "PrefixTransformer" | "SuffixTransformer" => {
                let [prefix, suffix] = ["prefix", "suffix"].map(|field| value[field].text().to_owned());
                Action::Affixes { prefix, suffix, is_certain: false }
            }
            "LabelTransformer" | "AnnotationsTransformer" | "ImageTagTransformer" => Action::Decoration,
            "ValueAddTransformer" => {
                inputs.extend(self.input(&place.key("targetFilePath")));
                Action::Unknown
            }
            _ => Action::Unknown,
        };
        self.add(action, Some((slot, value.clone())), inputs, place.site());
    }
}

/// Adds the kind of each field spec in a value.
fn add_kinds(value: &Value, kinds: &mut Vec<Value>) {
    if value.get("path").is_some() {
        kinds.extend(value.get("kind").cloned());
    }
    for inner in value.items().iter().chain(value.entries().iter().map(|(_, inner)| inner)) {
        add_kinds(inner, kinds);
    }
}

fn is_set(value: &Value) -> bool {
    !value.text().is_empty() || !value.items().is_empty() || !value.entries().is_empty()
}

/// kustomize unwraps a list of patches as it does one of objects, and passes over an empty document.
fn unwrap_list(document: &Object) -> Vec<Object> {
    match document.value.get("items") {
        Some(items) if document.kind().ends_with("List") => items.items().iter().cloned().map(Object::made).collect(),
        _ if is_set(&document.value) => vec![document.clone()],
        _ => Vec::new(),
    }
}

fn as_plugin(kind: &str, mut config: Value) -> Value {
    config.deep_merge(&literal!({"apiVersion": "builtin", "kind": kind, "metadata": {"name": "step"}}));
    config
}
