//! Loads what some paths stand for: files as they are, and kustomizations as kustomize builds them.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use crate::build::{self, Build, Settings};
use crate::config::Unknowns;
use crate::definition::api::{DEFAULT_GROUP, Mode};
use crate::definition::{Catalog, Definition, Draft, is_definition};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{is_support, map_in_parallel, prepare};
use crate::files;
use crate::function::{Call, Host, ResourceList, origins, same_object};
use crate::kustomize::{self, Built};
use crate::object::{self, Object};
use crate::package::Lock;
use crate::value::Value;
use crate::yaml::Source;

#[derive(Default)]
pub struct Project {
    /// The objects of the plain paths, then the finished output of each kustomization.
    pub objects: Vec<Object>,
    pub(super) is_built: Vec<bool>,
    pub build: Build,
    /// The calls that kustomize made to the function, and the files that it read.
    pub(super) calls: Vec<Call>,
    sources: Vec<Object>,
    /// Local configuration that the function never saw, and that kustomize drops all the same.
    dropped: Vec<Object>,
    /// The folders and files whose change could change the output.
    pub inputs: Vec<PathBuf>,
    /// Those of the vendored packages among the inputs.
    pub locks: Vec<Lock>,
    /// Whether two paths may give the same object, as two overlays do that are only being checked.
    pub allows_twins: bool,
}

/// The folder to build, if `path` is a kustomization or its file.
fn kustomization_at(path: &Path) -> Option<PathBuf> {
    let folder = if files::is_kustomization_file(path) { path.parent()? } else { path };
    let folder = if folder.as_os_str().is_empty() { Path::new(".") } else { folder };
    kustomize::is_buildable(folder).then(|| folder.to_owned())
}

impl Project {
    pub fn of(objects: Vec<Object>, settings: &Settings, diagnostics: &mut Diagnostics) -> Project {
        let build = Build::prepare(&objects.iter().collect::<Vec<_>>(), settings, diagnostics);
        Project {
            is_built: vec![false; objects.len()],
            inputs: build.library.clone(),
            objects,
            build,
            ..Project::default()
        }
    }

    pub fn load(
        paths: &[PathBuf],
        settings: &Settings,
        options: &kustomize::Options,
        diagnostics: &mut Diagnostics,
    ) -> Project {
        let kustomizations: Vec<PathBuf> = paths.iter().filter_map(|path| kustomization_at(path)).collect();
        let plain: Vec<PathBuf> = paths.iter().filter(|path| kustomization_at(path).is_none()).cloned().collect();
        if let Some(nested) =
            plain.iter().flat_map(|path| files::folders(path)).find(|folder| kustomize::is_buildable(folder))
        {
            let error = Diagnostic::error(format!("{} is a kustomization inside a plain folder", nested.display()));
            diagnostics.push(error.hint("name each kustomization as a path of its own, or list it in `.krmignore`"));
            return Project::default();
        }
        let mut project = Project::of(files::load_all(&plain, diagnostics), settings, diagnostics);
        project.inputs.extend(
            plain.into_iter().chain(settings.config.iter().filter_map(|config| config.file().map(Path::to_owned))),
        );
        if !kustomizations.is_empty() && !diagnostics.has_errors() {
            let settings = project.settings_for_kustomize(settings);
            for built in build_all(&kustomizations, &settings, options) {
                match built {
                    Ok(built) => project.add(built, &settings, diagnostics),
                    Err(error) => diagnostics.push(Diagnostic::error(format!("{error:#}"))),
                }
            }
            diagnostics.extend(project.unexpanded());
        }
        project.verify_locks(diagnostics);
        project
    }

    fn verify_locks(&mut self, diagnostics: &mut Diagnostics) {
        let objects = self
            .objects
            .iter()
            .chain(&self.sources)
            .chain(self.definitions().into_iter().map(|definition| &definition.draft.object));
        let files = objects.filter(|object| is_support(object)).filter_map(|object| object.file()?.parent());
        let folders: BTreeSet<PathBuf> = files.map(|folder| files::tidy(&Path::new(".").join(folder))).collect();
        for folder in folders.iter().map(|folder| Path::new(".").join(folder)) {
            match Lock::read(&folder).and_then(|lock| lock.map(|lock| lock.verify(&folder).map(|()| lock)).transpose())
            {
                Ok(lock) => self.locks.extend(lock),
                Err(error) => diagnostics.push(Diagnostic::error(format!("{error:#}"))),
            }
        }
    }

    pub fn may_be_partial(&self) -> bool {
        self.runs().any(|(build, _)| build.config.unknowns == Unknowns::Partial)
    }

    /// Definitions and a config among the plain paths serve the kustomizations too.
    fn settings_for_kustomize(&self, settings: &Settings) -> Settings {
        let lends = |object: &&Object| is_support(object) || object.kind() == "CustomResourceDefinition";
        let mut library: Vec<PathBuf> =
            self.objects.iter().filter(lends).filter_map(|object| object.file().map(Path::to_owned)).collect();
        library.dedup();
        Settings {
            library,
            config: settings
                .config
                .clone()
                .or_else(|| self.objects.iter().find(|object| build::is_config(object)).cloned()),
            ..settings.clone()
        }
    }

    fn add(&mut self, built: Built, settings: &Settings, diagnostics: &mut Diagnostics) {
        let (mut found, mut seen) = (Diagnostics::default(), BTreeSet::new());
        for trace in built.traces {
            let settings =
                Settings { directory: trace.directory, installed: Some(trace.installed), ..settings.clone() };
            let Ok(list) =
                ResourceList::read(&Source::new("kustomize", trace.input)).map_err(|error| found.push(error))
            else {
                continue;
            };
            let call = Call::prepare(list, Host::Kustomize, settings, &mut found);
            call.expand(|_, _| (), &mut found);
            self.inputs.extend(call.build.library.iter().cloned());
            seen.extend(
                call.objects.iter().flat_map(|object| origins(&built.scan.sources, object)).map(std::ptr::from_ref),
            );
            self.calls.push(call);
        }
        let is_dropped = |source: &&Object| source.is_local_config() && !seen.contains(&std::ptr::from_ref(*source));
        self.dropped.extend(built.scan.sources.iter().filter(is_dropped).cloned());
        self.inputs.extend(built.scan.folders);
        match built.output.and_then(|output| Source::decode("kustomize", None, output)) {
            Ok(output) => {
                let mut objects = object::load_from_host(&output, &mut found);
                objects.retain(|object| !is_support(object));
                self.is_built.resize(self.objects.len() + objects.len(), true);
                self.objects.extend(objects);
            }
            Err(_) if found.has_errors() => {}
            Err(reason) => found.push(Diagnostic::error(reason)),
        }
        found.extend(
            built
                .remarks
                .lines()
                .filter(|line| !line.trim().is_empty())
                .map(|line| Diagnostic::warning(format!("kustomize: {line}"))),
        );
        found.relocate(|object| same_object(&built.scan.sources, object).filter(|_| object.file().is_none()));
        self.sources.extend(built.scan.sources);
        diagnostics.append(found);
    }

    /// kustomize may skip a function in silence, or run it before a parent has joined the build.
    fn unexpanded(&self) -> Vec<Diagnostic> {
        let builds = || self.calls.iter().map(|call| &call.build).chain([&self.build]);
        if builds().any(|build| build.config.unknowns == Unknowns::PassThrough) {
            return Vec::new();
        }
        let compiled = builds()
            .flat_map(|build| build.catalog.definitions())
            .filter(|definition| definition.spec.mode == Mode::Build);
        let mut kinds: Vec<(String, String)> =
            compiled.map(|definition| (definition.group().to_owned(), definition.kind().to_owned())).collect();
        for spec in
            self.sources.iter().filter(|object| is_definition(object)).map(|object| Draft::of(object).spec().clone())
        {
            let (group, kind) =
                (spec["schema"]["group"].as_str().unwrap_or(DEFAULT_GROUP), spec["schema"]["kind"].text());
            let is_compiled = builds()
                .flat_map(|build| build.catalog.definitions())
                .any(|known| known.group() == group && known.kind() == kind);
            kinds.extend((!is_compiled && spec["mode"].text() != "Live").then(|| (group.to_owned(), kind.to_owned())));
        }
        let is_ours_to_expand = |object: &Object| self.build.catalog.get(object.api_version(), object.kind()).is_some();
        let output = self
            .objects
            .iter()
            .zip(&self.is_built)
            .filter(|(object, is_built)| **is_built || !is_ours_to_expand(object))
            .map(|(object, _)| object);
        let left = output
            .chain(&self.dropped)
            .filter(|object| kinds.iter().any(|(group, kind)| object.is(group, kind)))
            .map(|object| self.source_of(object).unwrap_or_else(|| object.clone()));
        let hint = "a parent, its definition and the function must meet in one build: list the function in the overlay, not only in a base";
        left.map(|object| Diagnostic::error("is left unexpanded").about(&object).at(Site::name_of(&object)).hint(hint))
            .collect()
    }

    pub fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        [&self.build].into_iter().chain(self.calls.iter().map(|call| &call.build)).map(|build| &build.catalog)
    }

    /// One for each kind and version, in order.
    pub fn definitions(&self) -> Vec<&Definition> {
        let mut definitions: Vec<&Definition> = self.catalogs().flat_map(Catalog::definitions).collect();
        definitions.sort_by_key(|definition| (definition.group(), definition.kind(), &definition.api_version));
        definitions.dedup_by_key(|definition| (definition.kind(), &definition.api_version));
        definitions
    }

    pub fn has_several_builds(&self) -> bool {
        self.is_built.contains(&true) && (self.calls.len() > 1 || self.is_built.contains(&false))
    }

    /// Each run of the function, with the objects that it was given.
    fn runs(&self) -> impl Iterator<Item = (&Build, Vec<&Object>)> {
        let own = self.objects.iter().zip(&self.is_built).filter(|(_, is_built)| !**is_built).map(|(object, _)| object);
        [(&self.build, own.collect())]
            .into_iter()
            .chain(self.calls.iter().map(|call| (&call.build, call.objects.iter().collect())))
    }

    pub fn defaulted_parents(&self) -> Vec<Value> {
        let defaulted = |build: &Build, object: &Object| {
            Some(prepare(&object.value, build.catalog.get(object.api_version(), object.kind())?, &build.config).0)
        };
        self.runs()
            .flat_map(|(build, objects)| objects.into_iter().filter_map(move |object| defaulted(build, object)))
            .collect()
    }

    pub fn build_of(&self, definition: &Definition) -> &Build {
        let mut builds = self.calls.iter().map(|call| &call.build);
        builds
            .find(|build| build.catalog.definitions().iter().any(|own| std::ptr::eq(own, definition)))
            .unwrap_or(&self.build)
    }

    /// The schema of an object's kind, if a definition or a CRD gives it.
    pub fn openapi_of(&self, object: &Value) -> Option<Value> {
        let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
        let (group, version) = api_version.split_once('/')?;
        self.catalogs()
            .find_map(|catalog| {
                catalog
                    .get(api_version, kind)
                    .map(|own| &own.openapi)
                    .or_else(|| Some(catalog.crds.schema(group, version, kind)?.1))
            })
            .cloned()
    }

    /// The object as it stands in the user's own file, if kustomize read it from one.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        same_object(&self.sources, object).filter(|_| object.file().is_none())
    }
}

/// kustomize takes quadratic time, so each path gets a build of its own.
fn build_all(folders: &[PathBuf], settings: &Settings, options: &kustomize::Options) -> Vec<anyhow::Result<Built>> {
    let style = ProgressStyle::with_template("{spinner} kustomize {wide_bar} {pos}/{len}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let progress = ProgressBar::new(folders.len() as u64).with_style(style);
    if !progress.is_hidden() {
        progress.enable_steady_tick(std::time::Duration::from_millis(100));
    }
    let built = map_in_parallel(folders.len(), 1, build::threads(), |index| {
        let built = kustomize::build(&folders[index], settings, options);
        progress.inc(1);
        built
    });
    progress.finish_and_clear();
    built
}
