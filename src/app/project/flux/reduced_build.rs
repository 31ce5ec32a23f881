//! Writes a build again with only some of its objects and steps, so that kustomize can be asked about those.
//!
//! Each use of a kustomization gets a top folder of its own, since two uses of one base may keep different parts.
//! Each object carries a mark, by which it is known in the output whatever has become of its name.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use crate::app::project::kustomization::{Action, Listed, Plan, Step};
use crate::app::project::kustomize::{COPY_PREFIX, ScratchBuild, restore_local_config, show_local_config};
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, Layout};
use crate::diagnostic::Diagnostic;
use crate::host::flux::{prefix_of, relative};
use crate::k8s::{Object, annotations};

const MARK: &str = "krm-expand.dev/member";

/// These fields of a kustomization give something to all objects alike, or configure the build. They are kept whole.
const KEPT_FIELDS: [&str; 14] = [
    "apiVersion",
    "kind",
    "namespace",
    "namePrefix",
    "nameSuffix",
    "commonLabels",
    "labels",
    "commonAnnotations",
    "images",
    "imageTags",
    "generatorOptions",
    "crds",
    "openapi",
    "configurations",
];

/// One object of a build: the resource at a position, or one of the children that take its place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Member {
    pub position: usize,
    pub child: Option<usize>,
}

impl Member {
    pub fn resource(position: usize) -> Member {
        Member { position, child: None }
    }

    fn mark(self) -> String {
        match self.child {
            Some(index) => format!("at {} {index}", self.position),
            None => format!("at {}", self.position),
        }
    }

    /// Takes the mark off an object that kustomize has printed.
    pub fn unmark(mut object: Value) -> (Option<Member>, Value) {
        restore_local_config(&mut object);
        let annotated = object["metadata"]["annotations"].get(MARK).cloned();
        annotations::remove(&mut object, |key| key == MARK);
        let mark = object.make_map().remove(MARK).or(annotated).unwrap_or_default();
        let mut numbers = mark.text().split(' ').filter_map(|word| word.parse().ok());
        (numbers.next().map(|position| Member { position, child: numbers.next() }), object)
    }
}

#[derive(Default)]
pub struct ReducedBuild {
    /// The text of each object. A generated one has none.
    members: BTreeMap<Member, String>,
    /// The numbers of the steps that are kept, besides those that treat all objects alike.
    pub steps: BTreeSet<usize>,
    pub keeps_remote_bases: bool,
    /// These kinds lose the field specs that are given for them, and so get only what all objects get.
    pub plain_kinds: Vec<Value>,
}

impl ReducedBuild {
    pub fn contains(&self, member: Member) -> bool {
        self.members.contains_key(&member)
    }

    /// An object that kustomize reads in its own way is given in its own text, if it has any.
    pub fn add(&mut self, member: Member, object: &Object) {
        let mut text = yaml::SEPARATOR.to_owned();
        if object.written.as_ref().is_some_and(|written| !written.oddities.is_empty()) {
            object.write_annotated((MARK, &member.mark()), Layout::Document, &mut text);
        } else {
            // A patch may replace all annotations, and a generator that merges keeps nothing but those.
            let mut marked = object.value.clone();
            marked.make_map().insert(MARK, member.mark());
            if matches!(object.kind(), "ConfigMap" | "Secret") {
                marked.map_at(&["metadata", "annotations"]).insert(MARK, member.mark());
            }
            yaml::emit(&marked, Layout::Document, &mut text);
        }
        self.members.insert(member, text);
    }

    fn members_in(&self, positions: &std::ops::Range<usize>) -> impl Iterator<Item = &String> {
        self.members.range(Member::resource(positions.start)..Member::resource(positions.end)).map(|(_, text)| text)
    }

    fn keeps(&self, number: usize, step: &Step) -> bool {
        match &step.action {
            _ if step.named_kinds.iter().any(|kind| self.plain_kinds.contains(kind)) => false,
            Action::Generate(position) => self.contains(Member::resource(*position)),
            Action::Namespace(_) | Action::NamespacePlugin(_) | Action::Affixes { .. } => true,
            Action::Decoration | Action::Images | Action::Configuration => true,
            Action::Replicas(_) | Action::Variable(_) | Action::Merge(_) => self.steps.contains(&number),
            Action::Patch(_) | Action::Replacement(_) | Action::Unknown => self.steps.contains(&number),
        }
    }

    /// Returns the fields of each layer that is still needed, without its lists.
    fn layers(&self, plan: &Plan) -> BTreeMap<usize, Value> {
        let mut needed = vec![0];
        for (number, layer) in plan.layers.iter().enumerate() {
            let has_remote = || layer.entries.iter().any(|entry| matches!(entry.listed, Listed::Remote));
            if self.members_in(&layer.reach).next().is_some() || self.keeps_remote_bases && has_remote() {
                needed.push(number);
            }
        }
        let configures = |step: &&Step| matches!(step.action, Action::Configuration);
        needed.extend(plan.steps.iter().filter(configures).map(|step| step.layer));

        let mut layers = BTreeMap::new();
        for number in needed.into_iter().flat_map(|layer| plan.chain(layer)) {
            layers.entry(number).or_insert_with(|| {
                let mut fields = literal!({"resources": []});
                for (key, value) in plan.layers[number].fields.entries() {
                    if KEPT_FIELDS.contains(&key.as_str()) {
                        fields.make_map().insert(key, value.clone());
                    }
                }
                fields
            });
        }
        for (_, step) in plan.steps.iter().enumerate().filter(|(number, step)| !self.keeps(*number, step)) {
            match (&step.action, layers.get_mut(&step.layer)) {
                (Action::Configuration, Some(fields)) => remove_fields(fields, &["configurations", "crds", "openapi"]),
                (Action::Decoration, Some(fields)) if step.listing.is_none() => {
                    if let Some(Value::List(labels)) = fields.get_mut("labels") {
                        Arc::make_mut(labels).iter_mut().for_each(|entry| remove_fields(entry, &["fields"]));
                    }
                }
                _ => {}
            }
        }
        layers
    }

    pub fn write(&self, plan: &Plan) -> Result<ScratchBuild, Diagnostic> {
        let mut writer = Writer { plan, layers: self.layers(plan), scratch: ScratchBuild::default() };
        for number in writer.layers.keys().copied().collect::<Vec<_>>() {
            writer.add_entries(number, self);
        }
        let mut merges = false;
        for (number, step) in plan.steps.iter().enumerate() {
            if writer.layers.contains_key(&step.layer) && self.keeps(number, step) {
                merges |= matches!(&step.action, Action::Patch(patch) if patch.is_strategic_merge());
                writer.add_step(number, step)?;
            }
        }
        let show = writer.add_file(0, "krm-expand.show.yaml", yaml::to_string(&show_local_config()));
        writer.list(0, "transformers", show);

        let mut scratch = writer.finish();
        scratch.needs_builtin_openapi = merges && !scratch.has_remote_part && !plan.sets_openapi();
        Ok(scratch)
    }
}

fn remove_fields(map: &mut Value, keys: &[&str]) {
    map.make_map().entries_mut().retain(|(key, _)| !keys.contains(&key.as_str()));
}

struct Writer<'a> {
    plan: &'a Plan,
    layers: BTreeMap<usize, Value>,
    scratch: ScratchBuild,
}

impl Writer<'_> {
    fn folder(&self, layer: usize) -> String {
        format!("{COPY_PREFIX}{layer}/{}", self.plan.layers[layer].folder).trim_end_matches('/').to_owned()
    }

    /// Returns the entry by which the layer lists the file.
    fn add_file(&mut self, layer: usize, name: &str, text: String) -> Value {
        self.scratch.files.insert(format!("{}{name}", prefix_of(&self.folder(layer))), Arc::new(text.into_bytes()));
        name.into()
    }

    fn list(&mut self, layer: usize, field: &str, item: Value) {
        let Some(fields) = self.layers.get_mut(&layer) else { return };
        match fields.make_map().slot(field) {
            Value::List(items) => Arc::make_mut(items).push(item),
            slot => *slot = vec![item].into(),
        }
    }

    fn add_entries(&mut self, layer: usize, reduced: &ReducedBuild) {
        let plan = self.plan;
        for entry in &plan.layers[layer].entries {
            let item = match &entry.listed {
                Listed::File(_, positions) if reduced.members_in(positions).next().is_some() => {
                    let text = reduced.members_in(positions).map(String::as_str).collect();
                    self.add_file(layer, &format!("krm-expand.objects-{}.yaml", positions.start), text)
                }
                Listed::Layer(inner) if self.layers.contains_key(inner) => {
                    relative(&self.folder(layer), &self.folder(*inner)).into()
                }
                Listed::Remote if reduced.keeps_remote_bases => {
                    self.scratch.has_remote_part = true;
                    plan.layers[layer].fields[entry.field].items()[entry.index].clone()
                }
                Listed::File(..) | Listed::Layer(_) | Listed::Remote => continue,
            };
            self.list(layer, if entry.field == "components" { "components" } else { "resources" }, item);
        }
    }

    fn add_step(&mut self, number: usize, step: &Step) -> Result<(), Diagnostic> {
        for input in &step.inputs {
            let path = format!("{COPY_PREFIX}{}/{}", step.layer, input.path);
            self.scratch.files.insert(path, input.file.content()?.clone());
        }
        let may_read_files = matches!(step.action, Action::Generate(_) | Action::Merge(_) | Action::Unknown);
        self.scratch.has_remote_part |= may_read_files && self.plan.remote_parts.iter().any(|part| part.is_input);
        let Some((field, _, item)) = &step.listing else { return Ok(()) };
        let mut item = item.clone();
        if let Action::Generate(position) = step.action {
            item.map_at(&["options", "annotations"]).insert(MARK, Member::resource(position).mark());
        }
        if matches!(*field, "generators" | "transformers" | "validators") && item.as_map().is_some() {
            if *field != "generators" {
                item.map_at(&["metadata"]).insert("name", format!("step-{number}"));
            }
            item = self.add_file(step.layer, &format!("krm-expand.step-{number}.yaml"), yaml::to_string(&item));
        }
        self.list(step.layer, field, item);
        Ok(())
    }

    fn finish(mut self) -> ScratchBuild {
        self.scratch.folder = self.folder(0);
        for (number, fields) in std::mem::take(&mut self.layers) {
            if number == 0 {
                self.scratch.top = fields;
            } else {
                self.add_file(number, "kustomization.yaml", yaml::to_string(&fields));
            }
        }
        self.scratch
    }
}
