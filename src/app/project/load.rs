//! Loads what some paths stand for, as separate units: kustomizations, kpt packages, and plain files.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use super::kustomization::is_buildable;
use super::lock;
use super::machine::Disk;
use super::{component, kpt_package, kustomize, overlay, progress};
use crate::app::io::files::{self, Purpose};
use crate::diagnostic::{Diagnostic, Diagnostics, Site};
use crate::expand::{HostPolicy, Inputs, Session, Settings, is_support};
use crate::host::render::{Builds, Project, Unit};
use crate::k8s::Object;

/// The paths of a command, by the way in which each is read.
#[derive(Default)]
struct SortedPaths {
    plain: Vec<PathBuf>,
    /// Each folder with its Kptfile.
    packages: Vec<(PathBuf, Object)>,
    /// Each folder with the path that named it, which may be its kustomization file.
    kustomizations: Vec<(PathBuf, PathBuf)>,
}

/// Makes a project of objects that have been read already.
pub fn of_objects(objects: Vec<Object>, settings: &Settings, diagnostics: Diagnostics) -> Project {
    let inputs = Inputs { diagnostics, ..Inputs::new("the input", HostPolicy::Files, objects) };
    Project::of(Unit::of(Session::prepare(inputs, settings, &Disk), Vec::new()))
}

/// Errors are kept in the units, and come out with those of the expansion.
pub fn load(paths: &[PathBuf], purpose: Purpose, settings: &Settings, options: &kustomize::Options) -> Project {
    let mut diagnostics = Diagnostics::default();
    let paths = sort_paths(paths, purpose, &mut diagnostics);
    let mut project = Project::of(load_plain(&paths.plain, purpose, settings, diagnostics));
    if !paths.packages.is_empty() || !paths.kustomizations.is_empty() {
        let settings = settings_for_other_units(&mut project, &paths.plain, settings);
        // The other units would report each error in the shared definitions once more.
        if project.plain.session.check_definitions().is_ok() {
            load_others(&mut project, &paths, &settings, options);
        }
    }
    let mut lock_errors = Diagnostics::default();
    project.packages = lock::verify_folders(
        project.units().into_iter().flat_map(|unit| unit.support_folders.clone()),
        &mut lock_errors,
    );
    project.plain.session.report(lock_errors);
    project
}

fn load_others(project: &mut Project, paths: &SortedPaths, settings: &Settings, options: &kustomize::Options) {
    for (folder, kptfile) in &paths.packages {
        project.others.push(Unit { path: Some(folder.clone()), ..kpt_package::load(folder, kptfile, settings) });
    }
    // kustomize takes quadratic time, so each path gets a build of its own.
    let builds = progress::map("kustomize", &paths.kustomizations, |(folder, _)| {
        kustomize::build(folder, None, settings, options)
    });
    for ((folder, path), built) in paths.kustomizations.iter().zip(builds) {
        project.others.push(Unit { path: Some(path.clone()), ..overlay::load(folder, built, settings) });
    }
    report_parents_defined_elsewhere(project);
}

/// The definitions among the plain paths serve the other units too. A config does so only where it can be meant
/// for nothing else: its file is named by itself, and the plain paths have no parent.
fn settings_for_other_units(project: &mut Project, plain_paths: &[PathBuf], settings: &Settings) -> Settings {
    let session = &project.plain.session;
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
            project.plain.session.report(error.into());
        }
    }
    settings
}

/// A parent whose definition is in another unit is not expanded. Among plain paths that is an error, since they
/// have no wiring of their own. Any other unit gives what it gives alone, with a warning.
fn report_parents_defined_elsewhere(project: &mut Project) {
    let units: Vec<&Unit> = project.units();
    let kinds: BTreeSet<(&str, &str)> =
        units.iter().flat_map(|unit| &unit.expanded_kinds).map(|(group, kind)| (&**group, &**kind)).collect();
    let mut findings = Diagnostics::default();
    for unit in units {
        for object in unit.session.objects() {
            let is_known_here = || unit.sessions().any(|session| session.definition_of(object).is_some());
            if !kinds.contains(&(object.group(), object.kind())) || unit.expands_kind_of(object) || is_known_here() {
                continue;
            }
            let object = unit.sources.source_of(object).unwrap_or_else(|| object.clone());
            let error = Diagnostic::error("is left unexpanded")
                .about(&object)
                .at(Site::name_of(&object))
                .hint("its definition is in another path, which is built apart; list the two together");
            findings.push(if std::ptr::eq(unit, &project.plain) { error } else { error.into_warning() });
        }
    }
    project.plain.session.report(findings);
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
        if is_buildable(folder) && !path.ends_with(files::KPTFILE) {
            sorted.kustomizations.push((folder.to_owned(), path.clone()));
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
    if is_buildable(folder) {
        let hint = "name each kustomization as a path of its own, or list it in `.krmignore`; to read a folder as \
                    Flux does, name it with --cluster";
        return Some(nested("kustomization").hint(hint));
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
