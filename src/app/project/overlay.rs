//! A kustomization as a unit: what kustomize made of it, checked against what the function was called with.

use std::collections::HashSet;
use std::path::Path;
use std::sync::Arc;

use super::stale_namespace;
use crate::api::action;
use crate::app::project::kustomize::Built;
use crate::app::project::machine::Disk;
use crate::data::yaml::SourceText;
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Site};
use crate::expand::action::{is_renamed_file, refuse_renaming};
use crate::expand::definition::{Draft, Match, is_definition};
use crate::expand::{HostPolicy, Inputs, Session, Settings, handover, has_settings, is_support, oddities};
use crate::host::function::{self, ResourceList};
use crate::host::render::unit::{self, Unit};
use crate::k8s::annotations::HANDLED;
use crate::k8s::{GROUP, Object, annotations};

pub fn load(folder: &Path, built: anyhow::Result<Built>, settings: &Settings) -> Unit {
    let title = folder.display().to_string();
    let mut unit = Unit::of(
        Session::without_definitions(Inputs::new(&title, HostPolicy::Built, Vec::new()), &settings.secrets),
        Vec::new(),
    );
    let Built { survey, run } = match built {
        Ok(built) => built,
        Err(error) => {
            unit.session.report(Diagnostic::error(format!("{error:#}")).into());
            return unit;
        }
    };

    let mut diagnostics = Diagnostics::default();
    for (number, trace) in run.traces.into_iter().enumerate() {
        let settings = trace.settings(settings);
        let title = format!("{title}, call {}", number + 1);
        let input = SourceText::new("kustomize", trace.input);
        let call = match prepare_call(&title, &input, settings.clone()) {
            Ok(call) => call,
            Err(error) => {
                diagnostics.push(error);
                continue;
            }
        };
        // For Flux, the call has been given the final namespace already.
        if let (Ok(output), None) = (&run.output, &settings.final_namespace) {
            let in_namespace = |namespace: &str| {
                let settings = Settings { final_namespace: Some(namespace.to_owned()), ..settings.clone() };
                prepare_call(&title, &input, settings).ok()
            };
            diagnostics.append(stale_namespace::check(&call, output, in_namespace));
        }
        replay(&mut unit, call, &mut diagnostics);
    }
    let objects = match run.output {
        Ok(objects) => objects,
        // The function's own errors say more than kustomize's report of them.
        Err(_) if diagnostics.has_errors() => Vec::new(),
        Err(errors) => {
            diagnostics.append(errors);
            Vec::new()
        }
    };
    for remark in run.remarks.lines().filter(|line| !line.trim().is_empty()) {
        diagnostics.push(Diagnostic::warning(format!("kustomize: {remark}")));
    }

    let has_work = |call: &Session| {
        !call.catalog.definitions().is_empty()
            || !call.catalog.policies.all().is_empty()
            || call.objects().any(|object| object.is(GROUP, action::KIND))
    };
    if survey.functions.has_stock
        && !unit.calls.is_empty()
        && !unit.calls.iter().any(has_work)
        && !diagnostics.has_errors()
    {
        let error = Diagnostic::error(format!("{title} names the function, but gives it no definition"));
        let hint = "definitions in an image are not used here; list them as resources, under the config's `paths`, \
                    or in KRM_EXPAND_DEFINITIONS";
        diagnostics.push(error.hint(hint));
    }

    unit.expanded_kinds = expanded_kinds(&unit.calls, survey.sources().chain(&objects), settings);
    for object in &objects {
        diagnostics.extend(check_leftover(&unit, object, settings));
        if is_renamed_file(object) {
            diagnostics.push(refuse_renaming(object));
        }
    }
    // kustomize has rewritten such values by the time that the function gets them, so only the files show them.
    for object in survey.sources().filter(|object| unit.expands_kind_of(object) || is_support(object)) {
        diagnostics.extend(oddities::rewritten_values(object));
    }
    // A Flux cluster judges all its builds together.
    if settings.cluster_config.is_none() && !diagnostics.has_errors() {
        diagnostics.append(super::policies::review_kustomization(&survey.plan, &unit.calls, &objects));
    }
    unit.inputs.extend(survey.folders());
    unit.files.extend(survey.plan.files().filter_map(|input| input.file.entry.path_on_disk()).map(Path::to_owned));
    unit.support_folders.extend(unit::support_folders(survey.sources()));
    unit.sources = survey.plan.source_index();
    unit.sources.steps = Some(Arc::new(survey.plan));
    unit.sources.relocate_all(&mut diagnostics);

    let mut inputs = Inputs::new(title, HostPolicy::Built, objects.into_iter().map(without_handled_mark).collect());
    inputs.diagnostics = diagnostics;
    unit.session = Session::without_definitions(inputs, &settings.secrets);
    unit
}

fn prepare_call(title: &str, input: &Arc<SourceText>, settings: Settings) -> Result<Session, Diagnostic> {
    let list = ResourceList::read(input)?;
    let host = function::detect_host(&list)?;
    Ok(function::prepare(title, list, host, settings, &Disk))
}

/// Runs a call again in this process, for its errors and its ledger, and to learn where each child came from.
fn replay(unit: &mut Unit, call: Session, diagnostics: &mut Diagnostics) {
    match call.run(|_, _| ()).finish() {
        Ok(Checked { value, warnings }) => {
            unit.call_ledgers.extend_from_slice(value.ledgers());
            diagnostics.append(warnings);
        }
        Err(errors) => diagnostics.append(errors.into_diagnostics()),
    }
    unit.inputs.extend_from_slice(&call.library_paths);
    unit.support_folders.extend(unit::definition_folders(&call));
    unit.calls.push(call);
}

/// Returns the kinds that the calls expand, and those of the definitions among `objects` that no call has seen.
fn expanded_kinds<'a>(
    calls: &[Session],
    objects: impl Iterator<Item = &'a Object>,
    settings: &Settings,
) -> HashSet<(String, String)> {
    let mut kinds: HashSet<(String, String)> = calls.iter().flat_map(unit::expanded_kinds).collect();
    kinds.insert((GROUP.to_owned(), action::KIND.to_owned()));
    for object in objects {
        if is_definition(object) && object.annotation(annotations::PARENT).is_none() {
            let draft = Draft::of(object);
            if settings.expand_live || draft.spec()["mode"].text() != "Live" {
                kinds.insert((draft.group().to_owned(), draft.kind().to_owned()));
            }
        }
    }
    kinds
}

/// Judges one object that was left at the end of the build, where local configuration is still in sight.
/// kustomize may skip a function in silence, or run it before a parent or a config has joined the build.
fn check_leftover(unit: &Unit, object: &Object, settings: &Settings) -> Option<Diagnostic> {
    let about = |error: Diagnostic| error.about(object).at(Site::name_of(object));
    if has_settings(object) && !handover::is_used(object) {
        let is_given = settings.config.as_ref().is_some_and(|given| given.value["spec"] == object.value["spec"]);
        let hint = "a config and the function must meet in one build: list the function here, or move the config";
        return if is_given { None } else { Some(about(Diagnostic::error("is never used")).hint(hint)) };
    }
    if object.annotation(HANDLED).is_some() {
        return None;
    }
    // Another version of the kind may be expanded, while this one is live.
    let is_live =
        unit.calls.iter().any(|call| call.definition_of(object).is_some_and(|definition| !call.expands(definition)));
    if unit.expands_kind_of(object) && !is_live {
        let hint = "a parent, its definition and the function must meet in one build: \
                    list the function in the overlay, not only in a base";
        return Some(about(Diagnostic::error("is left unexpanded")).hint(hint));
    }
    if object.annotation(annotations::PARENT).is_none() {
        for call in &unit.calls {
            if let Match::Mistake(problem) = call.catalog.find(object.api_version(), object.kind()) {
                return Some(problem.in_object(object));
            }
        }
    }
    None
}

fn without_handled_mark(object: Object) -> Object {
    if object.annotation(HANDLED).is_none() {
        return object;
    }
    let mut value = object.value;
    annotations::remove(&mut value, |key| key == HANDLED);
    Object::made(value)
}
