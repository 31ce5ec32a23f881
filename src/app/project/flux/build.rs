//! The build of one Flux Kustomization: the kustomization that Flux makes for its path, and all that it leads to.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use super::aim;
use super::context::Context;
use super::repository::Repository;
use super::view::View;
use crate::app::io::tree::Mode;
use crate::app::project::file::{File, Files, below};
use crate::app::project::kustomization::{self, FileTree, Plan, Route, Strictness, Top, kustomization_files};
use crate::data::value::{FieldPath, Step, Value, literal};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::host::flux::{FluxKustomization, join, prefix_of};
use crate::host::render::Unit;
use crate::k8s::Object;

/// Flux gives this namespace to a folder that has no file to list.
pub const PLACEHOLDER_NAMESPACE: &str = "_placeholder";

pub struct Build {
    /// Tells the build from every other. It says nothing of their order.
    pub id: usize,
    pub kustomization: FluxKustomization,
    pub view: Arc<View>,
    /// The folder in the Flux source.
    pub folder: String,
    /// The fields of the folder's kustomization before Flux adds its own. The plan's top has them all.
    pub own_fields: Value,
    pub plan: Plan,
    /// The route of each of the plan's resources.
    pub routes: Vec<Route>,
    /// The folders that name a function, and so give way to their output.
    pub replaced_folders: Vec<String>,
    /// The files that those folders were built from.
    pub replaced_inputs: Vec<Arc<File>>,
    /// The builds of those folders.
    pub function_units: Vec<Arc<Unit>>,
    /// The build as it is written, if some of its folders have given way to their output.
    pub before_functions: Option<Box<Build>>,
}

impl Build {
    /// `stand_ins` take the place of the files of `view` at the same paths.
    pub fn read(context: Context<'_>, flux: &FluxKustomization, view: &Arc<View>, stand_ins: &Files) -> Build {
        static NEXT_ID: AtomicUsize = AtomicUsize::new(0);
        let source = Source { flux, repository: context.repository, view, stand_ins };
        let folder = flux.folder();
        let (own_fields, plan) = source
            .read(&folder)
            .unwrap_or_else(|error| (Value::Null, Plan { diagnostics: error.into(), ..Plan::default() }));
        let mut routes = Vec::with_capacity(plan.resources.len());
        for (position, object) in plan.resources.iter().map(|resource| &resource.object).enumerate() {
            routes.push(match context.definitions.definition_of(object) {
                Some(definition) if context.is_build_time_parent(object) => {
                    plan.route_through(position, &object.value, |step| {
                        aim::is_meant_for(step, &object.value, definition)
                    })
                }
                _ => plan.route(position, &object.value),
            });
        }
        Build {
            id: NEXT_ID.fetch_add(1, Ordering::Relaxed),
            kustomization: flux.clone(),
            view: view.clone(),
            folder,
            own_fields,
            routes,
            plan,
            replaced_folders: Vec::new(),
            replaced_inputs: Vec::new(),
            function_units: Vec::new(),
            before_functions: None,
        }
    }

    /// Returns every file that the build's output depends on.
    pub fn files(&self) -> impl Iterator<Item = &Arc<File>> {
        self.plan.files().map(|input| &input.file).chain(&self.replaced_inputs)
    }

    pub fn object(&self, position: usize) -> &Object {
        &self.plan.resources[position].object
    }

    pub fn has_errors(&self) -> bool {
        self.plan.diagnostics.has_errors()
    }

    /// Whether an item of one of the top's lists comes from the Flux Kustomization.
    pub fn is_added_by_flux(&self, field: &str, index: usize) -> bool {
        index >= self.own_fields[field].items().len()
    }
}

/// The files of a Flux source, as one Kustomization reads them.
struct Source<'a> {
    flux: &'a FluxKustomization,
    repository: &'a Repository,
    view: &'a View,
    stand_ins: &'a Files,
}

impl Source<'_> {
    /// Returns the folder's own fields, and the plan.
    fn read(&self, folder: &str) -> Result<(Value, Plan), Diagnostic> {
        self.check_path(folder)?;
        let mut findings = Diagnostics::default();
        let file = kustomization_files(self, folder).into_iter().next();
        let own = match &file {
            Some(input) => {
                let (own, problems) = kustomization::read_file(&input.file, Strictness::Flux)?;
                findings.extend(problems);
                own
            }
            None => Object::made(self.list_plain_folder(folder, &mut findings)),
        };

        let spec = self.flux.spec();
        let may_skip = spec["ignoreMissingComponents"].as_bool() == Some(true);
        let is_missing = |component: &Value| !join(folder, component.text()).is_some_and(|path| self.is_folder(&path));
        let (component_indexes, components): (Vec<usize>, Vec<Value>) = (spec["components"].items().iter().cloned())
            .enumerate()
            .filter(|(_, component)| !(may_skip && is_missing(component)))
            .unzip();
        let mut fields = own.value.clone();
        if file.is_some() && fields["resources"].items().is_empty() {
            // Flux adds this to keep kustomize from calling the file empty, and the objects show it.
            fields.make_map().insert("buildMetadata", literal!(["originAnnotations"]));
        }
        self.flux.merge_into(&mut fields, &components);

        let site_of = |field: &FieldPath| self.site_of(field, &own, &component_indexes);
        let mut plan = kustomization::read(self, Top { folder, file, fields, site_of: &site_of, title: self.flux });
        findings.append(std::mem::take(&mut plan.diagnostics));
        plan.diagnostics = findings;
        Ok((own.value, plan))
    }

    fn check_path(&self, folder: &str) -> Result<(), Diagnostic> {
        if self.is_folder(folder) {
            return Ok(());
        }
        if self.file(folder).is_some() {
            return Err(self.flux.error("path", format!("{folder} is a file, but a path must be a folder")));
        }
        let (message, hint) = self.why_missing(folder);
        let usual_hint = "a path starts at the top of the repository; run commands there, or name it with `--root`";
        Err(self.flux.error("path", message).hint(hint.as_deref().unwrap_or(usual_hint)))
    }

    /// Returns the place at which a field of the top is written: in the folder's own file, or in the Flux Kustomization.
    fn site_of(&self, field: &FieldPath, own: &Object, component_indexes: &[usize]) -> Option<Site> {
        let in_spec = match field.steps() {
            [Step::Key(key), Step::Index(index), rest @ ..] if *index >= own.value[key.as_str()].items().len() => {
                let added = index - own.value[key.as_str()].items().len();
                let index = if key == "components" { *component_indexes.get(added)? } else { added };
                FieldPath::of(&[key]).index(index).join(&rest.iter().cloned().collect())
            }
            [Step::Key(key)] if key == "namespace" && self.flux.target_namespace().is_some() => {
                FieldPath::of(&["targetNamespace"])
            }
            [Step::Key(key)] if key.starts_with("name") && self.flux.spec().get(key).is_some() => field.clone(),
            _ if own.written.is_some() => return Some(Site::field(own, field.clone())),
            _ => FieldPath::of(&["path"]),
        };
        self.flux.site(&in_spec)
    }

    /// Lists a folder that has no kustomization file by Flux's rules: every YAML file, and every folder that has one.
    fn list_plain_folder(&self, folder: &str, findings: &mut Diagnostics) -> Value {
        let is_yaml = |path: &str| path.ends_with(".yaml") || path.ends_with(".yml");
        let prefix = prefix_of(folder);
        let mut listed: Vec<&str> = Vec::new();
        // The folder of the last file that had no kustomization above it.
        let mut plain_folder = "";
        for (path, _) in below(&self.view.files, folder) {
            let inner = &path[prefix.len()..];
            if listed.last().is_some_and(|last| inner.strip_prefix(last).is_some_and(|rest| rest.starts_with('/'))) {
                continue;
            }
            let has_kustomization = |sub: &&str| {
                !plain_folder.strip_prefix(sub).is_some_and(|rest| rest.starts_with('/'))
                    && !kustomization_files(self, &format!("{prefix}{sub}")).is_empty()
            };
            if let Some(sub) = inner.match_indices('/').map(|(end, _)| &inner[..end]).find(has_kustomization) {
                listed.push(sub);
                continue;
            }
            plain_folder = &inner[..inner.rfind('/').map_or(0, |slash| slash + 1)];
            if is_yaml(inner) {
                listed.push(inner);
            }
        }
        if self.view.has_repository_paths {
            for (path, link) in below(&self.repository.files, folder) {
                if link.entry.mode == Mode::Link && is_yaml(path) {
                    let message = format!("{} is a symbolic link, which Flux leaves out of its artifacts", link.name());
                    findings.push(Diagnostic::warning(message));
                }
            }
        }
        if listed.is_empty() {
            return literal!({"namespace": PLACEHOLDER_NAMESPACE});
        }
        let mut fields = Value::Null;
        let entries: Value = listed.into_iter().map(|entry| Value::from(format!("./{entry}"))).collect();
        fields.make_map().insert("resources", entries);
        fields
    }
}

impl FileTree for Source<'_> {
    fn file(&self, path: &str) -> Option<Arc<File>> {
        self.stand_ins.get(path).or_else(|| self.view.files.get(path)).cloned()
    }

    fn is_folder(&self, path: &str) -> bool {
        self.view.is_folder(path)
    }

    fn resolve(&self, folder: &str, entry: &str) -> Option<String> {
        join(folder, entry)
    }

    fn why_missing(&self, path: &str) -> (String, Option<String>) {
        if !self.view.has_repository_paths {
            let hint = "look at the `copy` rules of its ArtifactGenerator".to_owned();
            return (format!("{path} is not in {}", self.flux.source()), Some(hint));
        }
        let name = self.repository.name_of(path);
        if let Some(reason) = self.repository.why_unseen(path) {
            return (format!("Flux will not find {name}"), Some(reason));
        }
        let hint = "only the cluster knows this variable; give it under `substitute` in the ExpandConfig";
        (format!("{name} does not exist, or holds no file"), Some(hint.to_owned()).filter(|_| path.contains("${")))
    }
}
