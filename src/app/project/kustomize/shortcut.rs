//! The quick way to build a kustomization that names no function.
//!
//! One pass of any function makes kustomize about three times slower. So kustomize builds without one, and its output
//! goes through the function in this process. That gives the same objects unless the last steps of kustomize, such as
//! mending references, could change a child. Where they could, or if anything fails, the caller builds again with the
//! function inside kustomize.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use anyhow::Result;

use super::order::sort_as_kustomize;
use super::program::{NO_LOAD_RESTRICTOR, Options};
use super::run::{self, Run};
use super::stand_in::{Trace, absolute};
use super::survey::Survey;
use super::wrapper::{self, Steps};
use crate::app::project::machine::Disk;
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::expand::{HostPolicy, Inputs, Session, Settings, is_support};
use crate::host::function::{self, ResourceList};
use crate::k8s::annotations::{self, HANDLED, KUSTOMIZE_ID, LOCAL_CONFIG};
use crate::k8s::{Identity, Object};

/// Returns `None` if the function must run inside kustomize.
pub fn try_build(directory: &Path, survey: &Survey, settings: &Settings, options: &Options) -> Result<Option<Run>> {
    if survey.functions.has_stock || !survey.functions.others.is_empty() {
        return Ok(None);
    }
    // Any other flag may change the order or add labels.
    let has_default_order =
        survey.plan.top()["sortOptions"].is_null() && options.flags.iter().all(|flag| flag == NO_LOAD_RESTRICTOR);
    let may_expand = has_default_order && !survey.has_late_steps();
    if !may_expand && has_work_for_function(survey, settings) {
        return Ok(None);
    }

    let steps = Steps { adds_function: false, skips_sorting: has_default_order, edited_top: None };
    let mut run = run::run(directory, survey, steps, settings, options)?;
    let Ok(printed) = &run.output else { return Ok(None) };
    let trace = Trace {
        directory: directory.canonicalize()?,
        installed: absolute(&settings.installed)?,
        input: resource_list_of(printed),
    };
    let Some(returned) = call_function(&trace, settings) else { return Ok(None) };

    let (mut objects, made) = split_off_made(printed, returned);
    if objects.len() < printed.len() || !made.is_empty() {
        if !may_expand || any_is_renamed(printed, survey) || any_needs_kustomize(&made, printed) {
            return Ok(None);
        }
        objects.extend(made);
    }
    if has_default_order {
        sort_as_kustomize(&mut objects);
    }
    run.traces.push(trace);
    run.output = Ok(objects);
    Ok(Some(run))
}

/// Tells from the files whether there is a parent, a definition, a policy or a config. It only saves an attempt in vain.
fn has_work_for_function(survey: &Survey, settings: &Settings) -> bool {
    if survey.sources().any(is_support) {
        return true;
    }
    let session = Session::prepare(Inputs::new("", HostPolicy::Files, Vec::new()), settings, &Disk);
    !session.catalog.policies.all().is_empty() || survey.sources().any(|object| session.definition_of(object).is_some())
}

/// Returns what kustomize would send to the function, with the mark by which the function knows its host.
fn resource_list_of(objects: &[Object]) -> String {
    let mut items = Vec::new();
    for object in objects {
        let mut item = object.value.clone();
        item.map_at(&["metadata", "annotations"]).insert(KUSTOMIZE_ID, object.identity().to_string());
        items.push(item);
    }
    yaml::to_string(&literal!({
        "apiVersion": "config.kubernetes.io/v1",
        "kind": "ResourceList",
        "items": items,
        "functionConfig": wrapper::function_config(),
    }))
}

/// Returns the items of the function's reply, or `None` after an error.
fn call_function(trace: &Trace, settings: &Settings) -> Option<Vec<Object>> {
    let input = SourceText::new("kustomize", trace.input.clone());
    let options = function::Options { strict: false, marks_parents: true };
    let reply = function::run(Ok(input), trace.settings(settings), &Disk, options);
    if reply.diagnostics.has_errors() {
        return None;
    }
    let list = ResourceList::read(&SourceText::new("kustomize", reply.output.concat())).ok()?;
    Some(list.items)
}

/// Returns the printed objects that came back unchanged, and the objects that the function made or changed.
fn split_off_made(printed: &[Object], returned: Vec<Object>) -> (Vec<Object>, Vec<Object>) {
    let by_identity: HashMap<Identity, &Object> = printed.iter().map(|object| (object.identity(), object)).collect();
    let mut unchanged = Vec::new();
    let mut made = Vec::new();
    for item in returned {
        let mut value = item.value;
        annotations::remove(&mut value, |key| key == KUSTOMIZE_ID);
        match by_identity.get(&Identity::of(&value)) {
            Some(&object) if object.value == value => unchanged.push(object.clone()),
            // kustomize prints the keys of a map in order.
            _ => made.push(Object::made(value.sorted())),
        }
    }
    (unchanged, made)
}

/// A patch can rename an object, and kustomize then mends the references to it.
fn any_is_renamed(printed: &[Object], survey: &Survey) -> bool {
    let written: HashSet<(&str, &str)> = survey.sources().map(|object| (object.kind(), object.name())).collect();
    printed.iter().any(|object| !written.contains(&(object.kind(), object.name())))
}

/// Whether kustomize would do more with one of the objects that the function `made` than print it.
fn any_needs_kustomize(made: &[Object], printed: &[Object]) -> bool {
    // kustomize mends the namespace too in a reference to one of these two kinds.
    let referents: HashSet<(&str, &str)> = printed.iter().map(|object| (object.kind(), object.name())).collect();
    let refers_to = |kind: &str, reference: &Value| referents.contains(&(kind, reference["name"].text()));
    let is_for_kustomize = |key: &str| annotations::belongs_to_host(key) && key != LOCAL_CONFIG && key != HANDLED;

    for object in made {
        let value = &object.value;
        // kustomize refuses an object with no name, and unwraps a list.
        if object.name().is_empty()
            || object.kind().ends_with("List")
            || value["metadata"]["annotations"].entries().iter().any(|(key, _)| is_for_kustomize(key))
            || value["subjects"].items().iter().any(|subject| refers_to("ServiceAccount", subject))
            || value["webhooks"].items().iter().any(|webhook| refers_to("Service", &webhook["clientConfig"]["service"]))
        {
            return true;
        }
    }
    false
}
