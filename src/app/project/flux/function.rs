//! Flux cannot build a folder that names a function. So the folder is built here, and gives way to its output.
//!
//! Flux then applies the Flux Kustomization's settings to that output. Those that would have replaced a setting of the
//! folder, or reached one of its parents, are seen to here.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use super::build::Build;
use super::context::Context;
use super::graph::Graph;
use super::kept;
use crate::app::project::file::{File, Files};
use crate::app::project::kustomization::{Action, Listed, Patch, Step};
use crate::app::project::kustomize::{self, EditedTop};
use crate::app::project::overlay;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{Settings, Visible, prepare};
use crate::host::flux::prefix_of;
use crate::host::render::{Project, Unit, to_stream};
use crate::k8s::sops;

pub const OUTPUT_FILE: &str = "krm-expand.hydrated.yaml";
const NOTE: &str = "# krm-expand built this folder, since it names a function, which Flux cannot run.";

/// Builds each folder once for each way in which Flux Kustomizations change it.
pub struct FunctionBuilds<'a> {
    context: Context<'a>,
    settings: Settings,
    built: Mutex<HashMap<String, Arc<Built>>>,
}

struct Built {
    unit: Arc<Unit>,
    output: String,
    diagnostics: Diagnostics,
}

impl<'a> FunctionBuilds<'a> {
    pub fn new(context: Context<'a>, cluster: &Settings) -> FunctionBuilds<'a> {
        let settings = Settings { config: None, cluster_config: cluster.config.clone(), ..cluster.clone() };
        FunctionBuilds { context, settings, built: Mutex::default() }
    }

    /// Returns the build as it is once the folders that name a function have been replaced.
    pub fn replace(&self, mut written: Build) -> Build {
        let functions = written.plan.plugins.iter().filter(|(_, config)| config.api_version() != "builtin");
        let functions: Vec<(Option<usize>, Site)> =
            functions.map(|(layer, config)| (outermost_folder(&written, *layer), Site::name_of(config))).collect();
        if functions.is_empty() {
            return written;
        }
        let layers: BTreeSet<usize> = functions.iter().filter_map(|(layer, _)| *layer).collect();
        let mut diagnostics = std::mem::take(&mut written.plan.diagnostics);
        diagnostics.extend(obstacles(&written, &functions, &layers));
        if let Err(refusal) = self.context.kustomize.options.confinement.permit(written.plan.has_remote_part()) {
            diagnostics.push(written.kustomization.error("path", refusal.to_string()));
        }
        let mut stand_ins = Files::new();
        let mut units = Vec::new();
        for &layer in &layers {
            if !diagnostics.has_errors() {
                units.push(self.replace_folder(&written, layer, &mut stand_ins, &mut diagnostics));
            }
        }

        let replaced_inputs = written.files().cloned().collect();
        let mut build = Build::read(self.context, &written.kustomization, &written.view, &stand_ins);
        if diagnostics.has_errors() {
            // These objects are the function's to expand, so their errors would only mislead.
            (build.plan, build.routes) = Default::default();
        } else {
            diagnostics.extend(lost_targets(&written, &build, &units));
        }
        build.plan.diagnostics.append(diagnostics);
        build.replaced_inputs = replaced_inputs;
        build.replaced_folders = layers.iter().map(|layer| written.plan.layers[*layer].folder.clone()).collect();
        build.function_units = units;
        build.before_functions = Some(Box::new(written));
        build
    }

    /// Adds the two files that stand in for the folder of a layer.
    fn replace_folder(
        &self,
        build: &Build,
        layer: usize,
        stand_ins: &mut Files,
        diagnostics: &mut Diagnostics,
    ) -> Arc<Unit> {
        let original = if layer == 0 { &build.own_fields } else { &build.plan.layers[layer].fields };
        let mut fields = original.clone();
        let mut stub = literal!({"apiVersion": "kustomize.config.k8s.io/v1beta1", "kind": "Kustomization"});
        stub.make_map().insert("resources", literal!([OUTPUT_FILE]));
        if layer == 0 {
            leave_overridden_to_flux(build.kustomization.spec(), &mut fields, &mut stub);
        }
        // Only a build tells which kinds the folder expands, since it may have definitions of its own.
        let mut built = self.build(build, layer, Some(&fields).filter(|fields| *fields != original));
        let mut placeholders = Vec::new();
        let patches = patches_for_parents(build, layer, &built.unit, &mut placeholders, diagnostics);
        if !patches.is_empty() {
            let all = fields["patches"].items().iter().cloned().chain(patches).collect::<Value>();
            fields.make_map().insert("patches", all);
            built = self.build(build, layer, Some(&fields));
        }
        diagnostics.append(built.diagnostics.clone());

        let layer = &build.plan.layers[layer];
        let output = built.output.clone() + &yaml::emit_all(placeholders.into_iter(), yaml::Layout::Document);
        let output_path = format!("{}{OUTPUT_FILE}", prefix_of(&layer.folder));
        stand_ins.insert(output_path.clone(), File::made(&output_path, output));
        if let Some(own) = &layer.file {
            stand_ins.insert(own.path.clone(), File::made(&own.path, format!("{NOTE}\n{}", yaml::to_string(&stub))));
        }
        built.unit.clone()
    }

    fn build(&self, build: &Build, layer: usize, edited_fields: Option<&Value>) -> Arc<Built> {
        let (folder, final_namespace) = (&build.plan.layers[layer].folder, final_namespace(build, layer));
        let key = literal!([folder, final_namespace, edited_fields]).to_string();
        let lock = || self.built.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(built) = lock().get(&key) {
            return built.clone();
        }

        let repository = self.context.repository;
        let directory = PathBuf::from(repository.name_of(folder));
        let settings = Settings { final_namespace, ..self.settings.clone() };
        // The reader has made sure that every file is inside the repository, which is all that Flux asks.
        let mut options = self.context.kustomize.options.clone();
        options.flags.insert(0, kustomize::NO_LOAD_RESTRICTOR.to_owned());
        let depth = folder.split_terminator('/').count();
        let edited_top = edited_fields.map(|fields| EditedTop { fields: fields.clone(), depth });
        let output = match repository.root {
            Some(_) => kustomize::build(&directory, edited_top.as_ref(), &settings, &options),
            None => Err(anyhow::anyhow!("{folder} names a function, which Flux cannot run")),
        };
        let project = Project::of(overlay::load(&directory, output, &settings));
        let (output, diagnostics) = match project.render_text() {
            Ok(checked) => (to_stream(checked.value).concat(), checked.warnings),
            Err(errors) => (String::new(), errors.into_diagnostics()),
        };
        lock().entry(key).or_insert(Arc::new(Built { unit: Arc::new(project.plain), output, diagnostics })).clone()
    }
}

/// Returns the parents that the folders of a graph have expanded, for look-ups to find.
pub fn parents(graph: &Graph) -> Vec<Visible> {
    let mut parents = Vec::new();
    for (number, node) in graph.nodes.iter().enumerate() {
        let spec = node.flux().spec();
        let affixes = (spec["namePrefix"].text().to_owned(), spec["nameSuffix"].text().to_owned());
        for call in node.build.function_units.iter().flat_map(|unit| &unit.calls) {
            for object in call.objects().filter(|object| call.expands_kind_of(object)) {
                parents.extend(call.definition_of(object).map(|definition| Visible {
                    value: prepare(&object.value, definition, &call.config).0,
                    written_name: object.name().into(),
                    builds: vec![number],
                    cluster: node.cluster.clone(),
                    name_scope: format!("{} {affixes:?}", node.cluster).into(),
                    affixes: affixes.clone(),
                    is_admitted: true,
                    obstacle: None,
                }));
            }
        }
    }
    parents
}

/// Returns the outermost layer with a kustomization file that leads to a layer, or `None` if `spec.components` does.
fn outermost_folder(build: &Build, layer: usize) -> Option<usize> {
    let top = &build.plan.layers[0];
    let Some(below_top) = build.plan.chain(layer).take_while(|layer| *layer != 0).last() else {
        return top.file.as_ref().map(|_| 0);
    };
    let entry =
        top.entries.iter().find(|entry| matches!(entry.listed, Listed::Layer(listed) if listed == below_top))?;
    if build.is_added_by_flux(entry.field, entry.index) {
        return None;
    }
    Some(if top.file.is_some() { 0 } else { below_top })
}

/// Whether the Flux Kustomization brings a step, as a patch or through a Component.
fn comes_from_flux(build: &Build, step: &Step) -> bool {
    match &step.listing {
        Some((field, index, _)) if step.layer == 0 => build.is_added_by_flux(field, *index),
        _ => step.layer != 0 && outermost_folder(build, step.layer).is_none(),
    }
}

/// Returns the namespace that the folder of a layer, or Flux, gives to all its objects in the end.
fn final_namespace(build: &Build, layer: usize) -> Option<String> {
    build.plan.steps.iter().rev().find_map(|step| match &step.action {
        Action::Namespace(namespace) if [0, layer].contains(&step.layer) || comes_from_flux(build, step) => {
            Some(namespace.clone())
        }
        _ => None,
    })
}

/// Flux replaces the folder's prefix and suffix with its own, and merges the entries for one image.
fn leave_overridden_to_flux(spec: &Value, fields: &mut Value, stub: &mut Value) {
    for field in ["namePrefix", "nameSuffix"] {
        if !spec[field].text().is_empty() {
            fields.make_map().remove(field);
        }
    }
    let is_overridden = |image: &Value| spec["images"].items().iter().any(|other| other["name"] == image["name"]);
    let (overridden, others): (Vec<Value>, Vec<Value>) =
        fields["images"].items().iter().cloned().partition(is_overridden);
    if !overridden.is_empty() {
        fields.make_map().insert("images", others);
        stub.make_map().insert("images", overridden);
    }
}

/// Returns Flux's patches that may be aimed at the parents of a layer, each narrowed to those parents' kinds. Flux will
/// run them again, and one with no target then needs a placeholder to find.
fn patches_for_parents(
    build: &Build,
    layer: usize,
    unit: &Unit,
    placeholders: &mut Vec<Value>,
    diagnostics: &mut Diagnostics,
) -> Vec<Value> {
    let plan = &build.plan;
    let mut parents_by_step: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    for position in plan.layers[layer].reach.clone().filter(|position| unit.expands_kind_of(build.object(*position))) {
        for &number in
            build.routes[position].edited_by.iter().filter(|step| comes_from_flux(build, &plan.steps[**step]))
        {
            parents_by_step.entry(number).or_default().push(position);
        }
    }
    let mut patches = Vec::new();
    for (number, parents) in parents_by_step {
        let step = &plan.steps[number];
        let is_earlier_function =
            |other: &usize| plan.steps[*other].layer != layer && matches!(plan.steps[*other].action, Action::Unknown);
        let is_too_late =
            parents.iter().any(|position| build.routes[*position].edited_by.iter().any(is_earlier_function));
        match (&step.action, &step.listing) {
            (Action::Patch(patch), Some((_, _, item))) if !is_too_late => {
                let mut narrowed = literal!({"patch": patch.body.text(), "options": patch.options});
                if patch.is_named {
                    placeholders.extend(patch.body.documents().iter().map(|document| placeholder(&document.value)));
                } else {
                    let kinds: BTreeSet<&str> = parents.iter().map(|position| build.object(*position).kind()).collect();
                    narrowed.make_map().insert("target", item["target"].clone());
                    narrowed.map_at(&["target"]).insert("kind", Vec::from_iter(kinds).join("|"));
                }
                patches.push(narrowed);
            }
            (Action::Patch(Patch { target, .. }), _) if !target.names_kinds() => {}
            (Action::Replacement(replacement), _)
                if !replacement.targets.iter().any(|(target, _)| target.names_kinds()) => {}
            _ => {
                let message = "this is aimed at a parent, which the folder's function has expanded before it could run";
                let mut error = Diagnostic::error(format!("{}: {message}", build.kustomization));
                error.site = step.site.clone();
                let error = error.also("the parent", Site::name_of(build.object(parents[0])));
                diagnostics.push(error.hint("move it into the folder, ahead of the function; or remove the function"));
            }
        }
    }
    patches
}

fn placeholder(patch: &Value) -> Value {
    let mut metadata = literal!({"name": patch["metadata"]["name"]});
    if let Some(namespace) = patch["metadata"].get("namespace") {
        metadata.make_map().insert("namespace", namespace.clone());
    }
    kept::marked(&literal!({"apiVersion": patch["apiVersion"], "kind": patch["kind"], "metadata": metadata}))
}

/// Returns what would break if the folders of `layers` were replaced by their output.
fn obstacles(build: &Build, functions: &[(Option<usize>, Site)], layers: &BTreeSet<usize>) -> Vec<Diagnostic> {
    let flux = &build.kustomization;
    let mut errors = Vec::new();
    let named_at = |error: Diagnostic, site: &Site| error.also("the function", site.clone());
    let (_, first) = &functions[0];
    for (_, site) in functions.iter().filter(|(layer, _)| layer.is_none()) {
        let error = flux.error("components", "one of these names a function, which Flux cannot run");
        errors.push(named_at(error, site).hint("list the Component in the path's kustomization file instead"));
    }
    if !build.view.has_repository_paths {
        let error = flux.error("sourceRef", "its build names a function, so it must read the repository as it is");
        errors.push(named_at(error, first).hint("use the repository as its source, or remove the function"));
    }
    for (number, layer) in build.plan.layers.iter().enumerate() {
        if !outermost_folder(build, number).is_some_and(|outermost| layers.contains(&outermost)) {
            continue;
        }
        for input in layer
            .inputs
            .iter()
            .filter(|input| input.file.text().is_ok_and(|source| sops::is_encrypted_file(&source.text)))
        {
            let name = input.file.name();
            let message =
                format!("{name} is encrypted with SOPS, and Flux could not decrypt it once the build has run here");
            let hint = "move the generator or patch to a path that names no function, or remove the function";
            errors.push(named_at(flux.error("path", message), first).hint(hint));
        }
    }
    errors
}

/// Flux's patches now meet the output, where earlier names and namespaces are gone.
fn lost_targets(written: &Build, replaced: &Build, units: &[Arc<Unit>]) -> Vec<Diagnostic> {
    let flux_patches = |build: &Build| -> Vec<usize> {
        let is_flux_patch = |step: &Step| matches!(step.action, Action::Patch(_)) && comes_from_flux(build, step);
        (0..build.plan.steps.len()).filter(|number| is_flux_patch(&build.plan.steps[*number])).collect()
    };
    let finds_any = |build: &Build, step: usize| {
        build.routes.iter().enumerate().any(|(position, route)| {
            let object = build.object(position);
            route.edited_by.contains(&step)
                && !object.is_local_config()
                && !units.iter().any(|unit| unit.expands_kind_of(object))
        })
    };
    let mut errors = Vec::new();
    for (before, after) in flux_patches(written).into_iter().zip(flux_patches(replaced)) {
        if finds_any(written, before) && !finds_any(replaced, after) {
            let message = "this patch finds nothing once the build has run here, since its object is renamed or moved";
            let mut error = Diagnostic::error(format!("{}: {message}", written.kustomization));
            error.site = written.plan.steps[before].site.clone();
            errors.push(error.hint("move it into the path's kustomization file"));
        }
    }
    errors
}
