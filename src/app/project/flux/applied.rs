//! What Flux will apply from a hydrated tree, Kustomization by Kustomization.

use std::cell::LazyCell;
use std::collections::HashMap;
use std::sync::Arc;

use super::build::Build;
use super::cluster::Cluster;
use super::graph::Node;
use crate::api::config::Unknowns;
use crate::app::project::kustomization::{Layer, Plan, is_read_as_written};
use crate::app::project::kustomize::ScratchBuild;
use crate::app::project::progress;
use crate::data::value::{FieldPath, Value};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, FieldError, Site};
use crate::expand::{Attempt, Child, HostPolicy, Inputs, Item, Origin, Output, Session};
use crate::host::flux::{Delivery, post_build};
use crate::host::function::{SourceIndex, Steps};
use crate::host::render::{Builds, Unit};
use crate::k8s::{Identity, Object, secret};
use crate::lang::{envsubst, manifest};

/// All that Flux will apply from a cluster. The objects are no parents any more, but they can be traced to those.
pub struct Applied<'c> {
    cluster: &'c Cluster,
    units: Vec<&'c Unit>,
    function_units: Vec<&'c Unit>,
}

impl Applied<'_> {
    pub fn render_text(&self) -> Result<Checked<Output<'_, String>>, Errors> {
        self.run_for_children().map_children(|_| String::new()).finish()
    }
}

impl Builds for Applied<'_> {
    fn units(&self) -> Vec<&Unit> {
        self.units.clone()
    }

    fn sessions(&self) -> Vec<&Session> {
        self.shared_runs()
    }

    fn shared_runs(&self) -> Vec<&Session> {
        self.cluster.sessions()
    }

    fn source_indexes(&self) -> Vec<&SourceIndex> {
        self.function_units.iter().chain(&self.units).map(|unit| &unit.sources).collect()
    }

    fn run_for_children(&self) -> Attempt<'_, Vec<Child<'_>>> {
        Attempt::join(self.units.iter().map(|unit| unit.run(|children| children)))
    }
}

impl Steps for Build {
    fn site_of(&self, source: Option<&Object>, built: &Value, field: &FieldPath) -> Option<Site> {
        self.plan.site_of(source, built, field)
    }
}

impl Cluster {
    /// The warnings are those that are about two Kustomizations. Each unit has its own errors.
    pub fn applied(&self) -> Result<Checked<Applied<'_>>, Errors> {
        let numbers: Vec<usize> = (0..self.units.len()).collect();
        let (units, mut warnings) = self.units_of(&numbers);
        warnings.extend(self.parents_that_read_secrets());
        warnings.into_result(Applied { cluster: self, units, function_units: self.function_units() })
    }

    /// Returns a Kustomization as Flux will find it in the hydrated tree.
    pub(super) fn node(&self, number: usize) -> &Node {
        &self.tree.graph.as_ref().unwrap_or(&self.graph).nodes[number]
    }

    pub(super) fn units_of(&self, numbers: &[usize]) -> (Vec<&Unit>, Diagnostics) {
        let units =
            progress::map("kustomize", numbers, |number| self.units[*number].get_or_init(|| self.unit_of(*number)));
        let nodes: Vec<&Node> = numbers.iter().map(|number| self.node(*number)).collect();
        let warnings = applied_twice(&nodes, &units);
        (units, warnings)
    }

    fn unit_of(&self, number: usize) -> Unit {
        let node = self.node(number);
        let mut inputs = Inputs::new(node.flux().to_string(), HostPolicy::Built, Vec::new());
        let (diagnostics, secrets) = (&mut inputs.diagnostics, &self.session().secrets);
        diagnostics.extend(illegible_patches(&node.build));
        let original = &self.graph.nodes[number].build;
        let mut sources = original.plan.source_index();
        sources.steps = Some(original.clone());
        sources.build = original.kustomization.site(&FieldPath::of(&["path"]));
        let mut delivery = Delivery::of(node.flux(), &node.variables);
        for mut object in self.objects_of(&node.build).map_err(|error| diagnostics.push(error)).unwrap_or_default() {
            // Flux passes over a kustomization file that has got among the resources.
            if object.is("kustomize.config.k8s.io", "Kustomization") {
                continue;
            }
            if !object.is_local_config() {
                if secret::is_secret(&object.value) {
                    for (_, text) in secret::scalars_at(&object.value, &secret::data_fields(&object.value)) {
                        let names = envsubst::variables_in(text.text());
                        names.iter().filter_map(|name| node.variables.known.get(name)).for_each(|it| secrets.add(it));
                    }
                }
                let built = object.clone();
                post_build::apply(node.flux().spec(), &node.variables, &mut object, diagnostics);
                if node.flux().spec().get("postBuild").is_some() && object.value != built.value {
                    if let Some(source) = sources.source_of(&built) {
                        sources.add_alias(&source, object.namespace(), object.name().to_owned());
                    }
                    delivery.before_post_build.insert(object.identity(), built.value);
                }
                labels_as_text(&mut object, diagnostics);
                diagnostics.extend(self.left_unexpanded(&object));
            }
            inputs.items.push(Item::new(object, Origin::LeftAlone));
        }
        sources.relocate_all(&mut inputs.diagnostics);
        let unit = Unit::of(Session::without_definitions(inputs, secrets), Vec::new());
        Unit { sources, delivery: Some(delivery), ..unit }
    }

    /// Returns the objects of a build as kustomize prints them, though local configuration may be among them.
    fn objects_of(&self, build: &Build) -> Result<Vec<Object>, Diagnostic> {
        if build.plan.only_gathers() {
            let mut objects = Vec::new();
            for (input, _) in build.plan.listed_files() {
                match self.tree.changed.get(&*input.file.path) {
                    None => objects.extend_from_slice(&input.file.manifest().objects),
                    Some(hydrated) => {
                        // Its lines are not those of the user's file.
                        let source = SourceText::new(input.file.name(), hydrated.text()?.text.as_str());
                        objects.extend(manifest::load_from_host(&source, &mut Diagnostics::default()));
                    }
                }
            }
            if objects.iter().all(|object| is_read_as_written(object) && !object.name().is_empty()) {
                return Ok(objects);
            }
        }
        self.kustomize.build(&self.scratch_build(build)?).map_err(|why| build.kustomization.error("path", why))
    }

    pub(super) fn scratch_build(&self, build: &Build) -> Result<ScratchBuild, Diagnostic> {
        let plan = &build.plan;
        let mut scratch = ScratchBuild {
            folder: build.folder.clone(),
            top: without_illegible_patches(plan, 0).unwrap_or_else(|| plan.top().clone()),
            has_remote_part: plan.has_remote_part(),
            needs_builtin_openapi: plan.needs_builtin_openapi(),
            ..ScratchBuild::default()
        };
        for (input, _) in plan.listed_files() {
            scratch.files.insert(input.path.clone(), self.tree.file(&input.file).content()?.clone());
        }
        for (number, Layer { file, inputs, .. }) in plan.layers.iter().enumerate() {
            // Flux writes the outermost kustomization itself.
            for input in inputs.iter().chain(file.iter().filter(|_| number > 0)) {
                scratch.files.insert(input.path.clone(), input.file.content()?.clone());
            }
        }
        for (step, _) in plan.patches().filter(|(step, patch)| step.layer > 0 && patch.is_illegible()) {
            if let (Some(input), Some(fields)) =
                (&plan.layers[step.layer].file, without_illegible_patches(plan, step.layer))
            {
                scratch.files.insert(input.path.clone(), Arc::new(yaml::to_string(&fields).into_bytes()));
            }
        }
        Ok(scratch)
    }

    /// Flux fills in a variable wherever it stands, so the author of a parent could have a Secret's value put in sight.
    fn parents_that_read_secrets(&self) -> Vec<Diagnostic> {
        let mut warnings = Vec::new();
        for (source, _, children) in &self.expansion.fates {
            let node = &self.graph.nodes[source.node];
            let Some(children) = children.as_ref().filter(|_| node.flux().spec().get("postBuild").is_some()) else {
                continue;
            };
            let parent = node.build.object(source.position);
            let is_in_sight = |name: &String| {
                let mut exposed = children
                    .parse()
                    .into_iter()
                    .filter(|it| !secret::is_secret(&it.value) && !envsubst::is_disabled(&it.value));
                exposed.any(|child| {
                    secret::scalars(&child.value, FieldPath::root())
                        .iter()
                        .any(|(_, text)| envsubst::variables_in(text.text()).contains(name))
                })
            };
            // Few parents have such a variable, so most are never searched for secret fields.
            let secrets = LazyCell::new(|| self.session().secrets.of_document(&parent.value));
            for (field, text) in secret::scalars(&parent.value, FieldPath::root()) {
                let mut names =
                    envsubst::variables_in(text.text()).into_iter().filter(|name| node.variables.may_be_secret(name));
                if let Some(name) = names.find(is_in_sight)
                    && !secrets.is_at(&field)
                {
                    let problem = FieldError::new(
                        field,
                        format!("has Flux put `{name}`, which may come from a Secret, into a child that is no Secret"),
                    );
                    let hint = "if that is meant, mark the field `secret=true`, or give the variable in a ConfigMap";
                    warnings.push(problem.hint(hint).in_object(parent).into_warning());
                }
            }
        }
        warnings
    }

    /// A remote base, or a patch that replaces an object whole, may give a parent that no file has.
    fn left_unexpanded(&self, object: &Object) -> Option<Diagnostic> {
        let session = self.session();
        let may_pass = session.config.unknowns == Unknowns::PassThrough || session.config_object.is_none();
        if may_pass || !self.purpose.is_delivered() || !session.expands_kind_of(object) {
            return None;
        }
        let error = Diagnostic::error(
            "would reach the cluster unexpanded, since no file of this repository has it as a parent",
        );
        Some(
            error.about(object).at(Site::name_of(object)).hint("if it is in a remote base, commit a copy of that base"),
        )
    }
}

/// Returns the fields of a layer without the patches that only Flux can read, if it has any.
fn without_illegible_patches(plan: &Plan, layer: usize) -> Option<Value> {
    let illegible = plan.patches().filter(|(step, patch)| step.layer == layer && patch.is_illegible());
    let mut slots: Vec<(&str, usize)> =
        illegible.filter_map(|(step, _)| step.listing.as_ref().map(|(field, index, _)| (*field, *index))).collect();
    slots.dedup();
    let mut fields = None;
    for (field, index) in slots.into_iter().rev() {
        if let Value::List(items) =
            fields.get_or_insert_with(|| plan.layers[layer].fields.clone()).make_map().slot(field)
        {
            Arc::make_mut(items).remove(index);
        }
    }
    fields
}

fn illegible_patches(build: &Build) -> impl Iterator<Item = Diagnostic> {
    build.plan.patches().filter(|(_, patch)| patch.is_illegible()).map(|(step, _)| {
        let message = "this patch is encrypted with SOPS, its target too, so the objects are shown without it";
        let mut warning = Diagnostic::warning(format!("{}: {message}", build.kustomization));
        warning.site = step.site.clone();
        warning.hint("encrypt only its data, with `encrypted_regex`")
    })
}

/// Flux turns a label that is a number or a boolean into text, when it adds its own labels.
fn labels_as_text(object: &mut Object, diagnostics: &mut Diagnostics) {
    let labels = object.value["metadata"]["labels"].clone();
    for (key, value) in labels.entries() {
        if matches!(value, Value::Bool(_) | Value::Int(_) | Value::Float(_)) {
            let problem = FieldError::new(
                FieldPath::of(&["metadata", "labels", key]),
                format!("must be text, but is {}", value.type_name()),
            );
            diagnostics.push(problem.hint("put it in quotes").in_object(object).into_warning());
            object.value.map_at(&["metadata", "labels"]).insert(key, value.to_string());
        }
    }
}

/// Two Kustomizations that apply one object take it from each other, and either may prune it.
fn applied_twice(nodes: &[&Node], units: &[&Unit]) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    let mut first_seen: HashMap<(Identity, &str), &Node> = HashMap::new();
    for (node, unit) in nodes.iter().zip(units) {
        for object in unit.session.objects().filter(|object| !object.is_local_config()) {
            let first = *first_seen.entry((object.identity(), &node.cluster)).or_insert(node);
            // A variable that only the cluster knows may tell the two apart.
            if std::ptr::eq(first, *node) || object.name().contains('$') || object.namespace().contains('$') {
                continue;
            }
            let message = format!("is applied by both {} and {}", first.flux(), node.flux());
            let mut site = Site::name_of(object);
            unit.sources.relocate(&mut site);
            let warning = Diagnostic::warning(message).about(object).at(site);
            warnings.push(warning.hint("they will take it from each other; leave it to one of them"));
        }
    }
    warnings
}
