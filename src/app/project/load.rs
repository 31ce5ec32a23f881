//! Loads what some paths stand for, as separate units: kustomizations, kpt packages, and plain files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use indicatif::{ProgressBar, ProgressStyle};

use super::unit::Unit;
use super::{component, kpt_package, kustomization};
use crate::api::config::Unknowns;
use crate::app::io::files::{self, Purpose};
use crate::app::package::Lock;
use crate::app::project::kustomize::{self, Built};
use crate::app::project::machine::{self, Disk};
use crate::data::value::Value;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Site};
use crate::expand::definition::{Catalog, Definition};
use crate::expand::{
    Attempt, Child, HostPolicy, Inputs, Session, Settings, clashes_between, is_support, map_in_parallel, prepare,
};
use crate::k8s::{Identity, Object};

pub struct Project {
    /// All the plain paths together. It has no objects if there are none.
    plain: Unit,
    /// The kpt packages and the kustomizations.
    others: Vec<Unit>,
    /// The locks of the vendored packages among the inputs.
    pub locks: Vec<Lock>,
    /// Whether two units may give the same object, as two overlays do that are only being checked.
    pub allows_clashes_between_units: bool,
}

/// The paths of a command, by the way in which each is read.
#[derive(Default)]
struct SortedPaths {
    plain: Vec<PathBuf>,
    /// Each folder with its Kptfile.
    packages: Vec<(PathBuf, Object)>,
    kustomizations: Vec<PathBuf>,
}

impl Project {
    /// Makes a project of objects that have been read already.
    pub fn of(objects: Vec<Object>, settings: &Settings, diagnostics: Diagnostics) -> Project {
        let inputs = Inputs { diagnostics, ..Inputs::new("the input", HostPolicy::Files, objects) };
        Project::of_unit(Unit::of(Session::prepare(inputs, settings, &Disk), Vec::new()))
    }

    fn of_unit(plain: Unit) -> Project {
        Project { plain, others: Vec::new(), locks: Vec::new(), allows_clashes_between_units: false }
    }

    /// Errors are kept in the units, and come out with those of the expansion.
    pub fn load(paths: &[PathBuf], purpose: Purpose, settings: &Settings, options: &kustomize::Options) -> Project {
        let mut diagnostics = Diagnostics::default();
        let paths = sort_paths(paths, purpose, &mut diagnostics);
        let mut project = Project::of_unit(load_plain(&paths.plain, purpose, settings, diagnostics));
        if !paths.packages.is_empty() || !paths.kustomizations.is_empty() {
            let settings = project.settings_for_other_units(&paths.plain, settings);
            // The other units would report each error in the shared definitions once more.
            if project.plain.session.check_definitions().is_ok() {
                project.load_others(&paths, &settings, options);
            }
        }
        project.verify_locks();
        project
    }

    fn load_others(&mut self, paths: &SortedPaths, settings: &Settings, options: &kustomize::Options) {
        for (folder, kptfile) in &paths.packages {
            self.others.push(kpt_package::load(folder, kptfile, settings));
        }
        for (folder, built) in paths.kustomizations.iter().zip(build_all(&paths.kustomizations, settings, options)) {
            self.others.push(kustomization::load(folder, built, settings));
        }
        self.report_parents_defined_elsewhere();
    }

    /// The definitions among the plain paths serve the other units too. A config does so only where it can be meant
    /// for nothing else: its file is named by itself, and the plain paths have no parent.
    fn settings_for_other_units(&mut self, plain_paths: &[PathBuf], settings: &Settings) -> Settings {
        let session = &self.plain.session;
        let mut settings = settings.clone();
        for object in session.objects() {
            if let Some(file) = object.file()
                && (is_support(object) || object.kind() == "CustomResourceDefinition")
                && settings.shared_files.last().is_none_or(|last| last != file)
            {
                settings.shared_files.push(file.to_owned());
            }
        }
        let (None, Some(config)) = (&settings.config, &session.config_object) else { return settings };
        let is_named = config.file().is_none_or(|file| plain_paths.iter().any(|path| path == file));
        let has_parents = session.objects().any(|object| session.definition_of(object).is_some());
        match (is_named, has_parents) {
            (true, false) => settings.config = Some(config.clone()),
            (false, true) => {}
            (true, true) | (false, false) => {
                let error = Diagnostic::error("may or may not be meant for the other paths, which are built apart")
                    .about(config)
                    .at(Site::name_of(config))
                    .hint("to apply it to every path, pass it with `--config`; or else take the paths one at a time");
                self.plain.session.report(error.into());
            }
        }
        settings
    }

    /// A parent whose definition is in another unit is not expanded. Among plain paths that is an error, since they
    /// have no wiring of their own. Any other unit gives what it gives alone, with a warning.
    fn report_parents_defined_elsewhere(&mut self) {
        let units: Vec<&Unit> = self.units().collect();
        let kinds: BTreeSet<(&str, &str)> =
            units.iter().flat_map(|unit| &unit.expanded_kinds).map(|(group, kind)| (&**group, &**kind)).collect();
        let mut findings = Diagnostics::default();
        for unit in units {
            for object in unit.session.objects() {
                let is_known_here = || unit.sessions().any(|session| session.definition_of(object).is_some());
                if !kinds.contains(&(object.group(), object.kind())) || unit.expands_kind_of(object) || is_known_here()
                {
                    continue;
                }
                let object = unit.sources.source_of(object).unwrap_or_else(|| object.clone());
                let error = Diagnostic::error("is left unexpanded")
                    .about(&object)
                    .at(Site::name_of(&object))
                    .hint("its definition is in another path, which is built apart; list the two together");
                findings.push(if std::ptr::eq(unit, &self.plain) { error } else { error.into_warning() });
            }
        }
        self.plain.session.report(findings);
    }

    fn verify_locks(&mut self) {
        let folders: BTreeSet<PathBuf> =
            self.units().flat_map(|unit| &unit.support_folders).map(|folder| files::tidy(folder)).collect();
        for folder in folders {
            let folder = Path::new(".").join(folder);
            let verified = Lock::read(&folder).and_then(|lock| match lock {
                Some(lock) => lock.verify(&folder).map(|()| Some(lock)),
                None => Ok(None),
            });
            match verified {
                Ok(lock) => self.locks.extend(lock),
                Err(error) => self.plain.session.report(Diagnostic::error(format!("{error:#}")).into()),
            }
        }
    }

    pub(super) fn units(&self) -> impl Iterator<Item = &Unit> {
        std::iter::once(&self.plain).chain(&self.others)
    }

    /// Returns the session of the plain paths.
    pub fn plain(&self) -> &Session {
        &self.plain.session
    }

    fn sessions(&self) -> impl Iterator<Item = &Session> {
        self.units().flat_map(Unit::sessions)
    }

    /// Expands every unit. `convert` gets the children of each parent.
    pub fn run<'a, T: Send>(&'a self, convert: impl Fn(Vec<Child<'a>>) -> T + Sync) -> Attempt<'a, T> {
        if self.others.is_empty() || self.allows_clashes_between_units {
            return Attempt::join(self.units().map(|unit| unit.run(&convert)));
        }
        let with_identities = |children: Vec<Child<'a>>| {
            let identities: Vec<Identity> = children.iter().map(|child| Identity::of(&child.value)).collect();
            (identities, convert(children))
        };
        let attempts: Vec<_> = self.units().map(|unit| unit.run(with_identities)).collect();
        let mut clashes = clashes_between(&attempts, |(identities, _)| identities);
        clashes.relocate(|object| self.source_of(object));
        let mut attempt = Attempt::join(attempts).map_children(|(_, children)| children);
        attempt.report(clashes);
        attempt
    }

    /// The verdict on all that was loaded, for commands that expand no parent.
    pub fn check_definitions(&self) -> Result<Checked<()>, Errors> {
        let mut diagnostics = Diagnostics::default();
        for unit in self.units() {
            match unit.session.check_definitions() {
                Ok(checked) => diagnostics.append(checked.warnings),
                Err(errors) => diagnostics.append(errors.into_diagnostics()),
            }
        }
        diagnostics.into_result(())
    }

    /// Returns the folders and files whose change could change the output.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.units().flat_map(|unit| &unit.inputs)
    }

    pub fn may_be_partial(&self) -> bool {
        self.sessions().any(|session| session.config.unknowns == Unknowns::Partial)
    }

    pub fn catalogs(&self) -> impl Iterator<Item = &Catalog> {
        self.sessions().map(|session| &session.catalog)
    }

    /// Returns one definition for each kind and version, in order.
    pub fn definitions(&self) -> Vec<&Definition> {
        let mut definitions: Vec<&Definition> = self.catalogs().flat_map(Catalog::definitions).collect();
        definitions.sort_by_key(|definition| (definition.group(), definition.kind(), &definition.api_version));
        definitions.dedup_by_key(|definition| (definition.kind(), &definition.api_version));
        definitions
    }

    pub fn defaulted_parents(&self) -> Vec<Value> {
        let mut parents = Vec::new();
        for session in self.sessions().filter(|session| session.policy() != HostPolicy::Built) {
            for object in session.objects() {
                if let Some(definition) = session.definition_of(object) {
                    parents.push(prepare(&object.value, definition, &session.config).0);
                }
            }
        }
        parents
    }

    /// Returns the session that compiled a definition.
    pub fn session_of(&self, definition: &Definition) -> &Session {
        let has_it = |session: &&Session| session.catalog.definitions().iter().any(|own| std::ptr::eq(own, definition));
        self.sessions().find(has_it).unwrap_or(self.plain())
    }

    /// Returns the schema of an object's kind, if a definition or a CRD gives it.
    pub fn openapi_of(&self, object: &Value) -> Option<Value> {
        let (api_version, kind) = (object["apiVersion"].text(), object["kind"].text());
        let (group, version) = api_version.split_once('/')?;
        for catalog in self.catalogs() {
            if let Some(definition) = catalog.get(api_version, kind) {
                return Some(definition.openapi.clone());
            }
            if let Some((_, openapi, _)) = catalog.crds.schema(group, version, kind) {
                return Some(openapi.clone());
            }
        }
        None
    }

    /// Returns the object as it stands in the user's own file, if kustomize read it from exactly one.
    pub fn source_of(&self, object: &Object) -> Option<Object> {
        let mut sources = self.others.iter().filter_map(|unit| unit.sources.source_of(object));
        let first = sources.next()?;
        if sources.all(|other| other.file() == first.file()) { Some(first) } else { None }
    }
}

fn sort_paths(paths: &[PathBuf], purpose: Purpose, diagnostics: &mut Diagnostics) -> SortedPaths {
    let mut sorted = SortedPaths::default();
    for path in paths {
        let names_folder = files::is_kustomization_file(path) || path.ends_with(files::KPTFILE);
        let folder = match path.parent() {
            Some(parent) if names_folder && parent.as_os_str().is_empty() => Path::new("."),
            Some(parent) if names_folder => parent,
            _ => path,
        };
        if kustomize::is_buildable(folder) && !path.ends_with(files::KPTFILE) {
            sorted.kustomizations.push(folder.to_owned());
        } else if purpose == Purpose::Objects
            && path.is_dir()
            && let Some(kptfile) = kpt_package::kptfile_with_pipeline(path, diagnostics)
        {
            sorted.packages.push((path.clone(), kptfile));
        } else {
            sorted.plain.push(path.clone());
        }
    }
    sorted
}

fn load_plain(paths: &[PathBuf], purpose: Purpose, settings: &Settings, mut diagnostics: Diagnostics) -> Unit {
    let mut read_errors = Diagnostics::default();
    let mut loaded = files::load_all(paths, purpose, &mut read_errors);
    let misfits: Vec<Diagnostic> =
        loaded.folders.iter().filter_map(|folder| check_plain_folder(folder, purpose)).collect();
    if misfits.is_empty() {
        diagnostics.append(read_errors);
        diagnostics.extend(loaded.objects.iter().filter_map(kpt_package::check_stray_kptfile));
    } else {
        // Their files are patches and the like, so whatever else seems wrong with them would only mislead.
        diagnostics.extend(misfits);
        loaded.objects.clear();
    }

    let title = paths.iter().map(|path| path.display().to_string()).collect::<Vec<_>>().join(" ");
    let inputs = Inputs { files: loaded.files, diagnostics, ..Inputs::new(title, HostPolicy::Files, loaded.objects) };
    let mut watched = paths.to_vec();
    if let Some(file) = settings.config.as_ref().and_then(Object::file) {
        watched.push(file.to_owned());
    }
    Unit::of(Session::prepare(inputs, settings, &Disk), watched)
}

/// Returns an error if a host would make something else of the folder than the sum of its files.
fn check_plain_folder(folder: &Path, purpose: Purpose) -> Option<Diagnostic> {
    let nested = |what: &str| {
        Diagnostic::error(format!("{} is a {what} inside a plain folder", files::tidy(folder).display()))
            .hint(format!("name each {what} as a path of its own, or list it in `.krmignore`"))
    };
    if kustomize::is_buildable(folder) {
        return Some(nested("kustomization"));
    }
    if purpose == Purpose::Definitions {
        return None;
    }
    let mut errors = Diagnostics::default();
    if kpt_package::kptfile_with_pipeline(folder, &mut errors).is_some() {
        return Some(nested("kpt package"));
    }
    errors.into_iter().next().or_else(|| component::check(folder))
}

/// kustomize takes quadratic time, so each path gets a build of its own.
fn build_all(folders: &[PathBuf], settings: &Settings, options: &kustomize::Options) -> Vec<anyhow::Result<Built>> {
    let style = ProgressStyle::with_template("{spinner} kustomize {wide_bar} {pos}/{len}")
        .unwrap_or_else(|_| ProgressStyle::default_bar());
    let progress = ProgressBar::new(folders.len() as u64).with_style(style);
    if !progress.is_hidden() && !folders.is_empty() {
        progress.enable_steady_tick(std::time::Duration::from_millis(100));
    }
    let built = map_in_parallel(folders.len(), 1, machine::threads(), |index| {
        let built = kustomize::build(&folders[index], settings, options);
        progress.inc(1);
        built
    });
    progress.finish_and_clear();
    built
}
