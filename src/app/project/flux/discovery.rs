//! Finds the objects of a build that shape the graph: Flux Kustomizations, sources, and the makers of those.

use std::sync::Arc;

use super::children::all_children;
use super::context::Context;
use super::probe::{Probe, in_namespace_of};
use super::reduced_build::Member;
use crate::app::project::kustomization::Target;
use crate::app::project::kustomize::ScratchBuild;
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::diagnostic::Diagnostics;
use crate::host::flux::{Variables, instance, is_flux_kustomization, post_build, shapes_the_graph};
use crate::k8s::Object;

pub struct FluxObject {
    pub value: Value,
    /// It is `None` if a remote base or Flux Operator makes the object.
    pub member: Option<Member>,
    /// The object in a file that is it, or that makes it.
    pub written: Option<Object>,
    pub is_made_by_operator: bool,
}

/// Returns the objects as Flux will apply them.
pub fn as_applied(probe: &Probe<'_>, variables: &Variables) -> Result<Vec<FluxObject>, Diagnostics> {
    let mut members = candidates(probe);
    if probe.build.has_errors() {
        members.retain(|member| probe.build.plan.leaves_alone(probe.object(*member), &probe.route(*member)));
    }
    let needs_kustomize = members.iter().any(|member| !probe.route(*member).edited_by.is_empty());
    let mut objects = Vec::new();
    let mut errors = Diagnostics::default();
    for (member, value) in probe.as_built(&members, needs_kustomize)? {
        if !shapes_the_graph(&value) {
            continue;
        }
        let written = member.map(|member| probe.build.object(member.position).clone());
        let mut object = Object::made(value);
        let mut findings = Diagnostics::default();
        post_build::apply(probe.build.kustomization.spec(), variables, &mut object, &mut findings);
        if findings.has_errors() {
            findings.relocate(|_| written.clone());
            errors.append(findings);
        }
        let value = with_configured_variables(probe.context, object.value);
        add(probe, FluxObject { value, member, written, is_made_by_operator: false }, &mut objects, &mut errors);
    }
    if errors.has_errors() { Err(errors) } else { Ok(objects) }
}

/// Returns the objects with their namespaces, but before any patch.
pub fn as_written(probe: &Probe<'_>) -> Vec<FluxObject> {
    let mut objects = Vec::new();
    for member in candidates(probe).into_iter().filter(|member| shapes_the_graph(&probe.object(*member).value)) {
        let value = in_namespace_of(&probe.route(member), &probe.object(member).value);
        let written = Some(probe.build.object(member.position).clone());
        let object = FluxObject { value, member: Some(member), written, is_made_by_operator: false };
        add(probe, object, &mut objects, &mut Diagnostics::default());
    }
    objects
}

fn candidates(probe: &Probe<'_>) -> Vec<Member> {
    let mut members = Vec::new();
    for (position, object) in probe.build.plan.written() {
        if (shapes_the_graph(&object.value) || probe.build.routes[position].may_change_kind())
            && !probe.is_gone(position)
        {
            members.push(Member::resource(position));
        }
    }
    for (position, children) in all_children(probe.outcomes) {
        members.extend(children.flux_objects.keys().map(|index| Member { position, child: Some(*index) }));
    }
    members.sort();
    members
}

/// A FluxInstance is added as the source and the Kustomization that Flux Operator makes of it.
fn add(probe: &Probe<'_>, object: FluxObject, objects: &mut Vec<FluxObject>, errors: &mut Diagnostics) {
    if object.value["kind"].text() != "FluxInstance" {
        return objects.push(object);
    }
    match sync_objects(probe.context, &object.value) {
        Ok(values) => {
            for value in values {
                objects.push(FluxObject {
                    value,
                    member: None,
                    written: object.written.clone(),
                    is_made_by_operator: true,
                });
            }
        }
        Err(why) => {
            errors.push(probe.build.kustomization.error("path", format!("its FluxInstance's patches fail: {why}")))
        }
    }
}

fn sync_objects(context: Context<'_>, instance: &Value) -> Result<Vec<Value>, String> {
    let Some(objects) = instance::sync_objects(instance) else { return Ok(Vec::new()) };
    let mut patches = Vec::new();
    for patch in instance["spec"]["kustomize"]["patches"].items() {
        let target = match patch.get("target") {
            Some(target) => Target::read(target),
            None => Target::named_by(&yaml::read_value(patch["patch"].text()).unwrap_or_default()),
        };
        if objects.iter().any(|object| target.takes_kind(object["apiVersion"].text(), object["kind"].text())) {
            patches.push(patch);
        }
    }
    if patches.is_empty() {
        return Ok(objects.into());
    }
    let scratch = ScratchBuild {
        top: literal!({"resources": ["sync.yaml"], "patches": patches}),
        files: [("sync.yaml".to_owned(), Arc::new(yaml::to_stream(objects.into_iter()).into_bytes()))].into(),
        needs_builtin_openapi: true,
        ..ScratchBuild::default()
    };
    Ok(context.kustomize.build(&scratch)?.into_iter().map(|object| object.value).collect())
}

/// The config's `substitute` stands in for the cluster's variables in the fields that say what is built.
fn with_configured_variables(context: Context<'_>, mut object: Value) -> Value {
    let configured = &context.definitions.config.substitute;
    if configured.is_empty() || !is_flux_kustomization(&object) {
        return object;
    }
    let variables = Variables::among_others(configured.clone());
    for field in ["path", "targetNamespace", "components"] {
        if let Some(value) = object.map_at(&["spec"]).get_mut(field) {
            *value = post_build::substitute(value, &variables);
        }
    }
    object
}
