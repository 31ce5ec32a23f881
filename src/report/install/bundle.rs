//! All that the hook needs to serve some kinds, as one YAML stream that refers to no other file.

use std::collections::HashSet;

use anyhow::{Result, ensure};

use super::NAME;
use crate::api::definition::{Dialect, KindRef};
use crate::api::{config, library};
use crate::data::value::{Value, literal};
use crate::data::yaml;
use crate::expand::definition::Definition;
use crate::host::render::Builds;
use crate::k8s::annotations::without_host_annotations;
use crate::k8s::{API_VERSION, group_of};
use crate::report::modules::modules;

/// Returns the definitions with those nested in them, their libraries and modules, the CRDs that they use and the config.
/// `omitted_settings` are keys of the config to leave out.
pub fn bundle(project: &dyn Builds, served: &[&Definition], omitted_settings: &[&str]) -> Result<String> {
    let mut documents = logic(project, served)?;
    let session = served.first().map_or(project.sessions()[0], |definition| project.session_of(definition));
    let mut settings = session.config_object.as_ref().map(|config| config.value["spec"].clone()).unwrap_or_default();
    for key in ["definitions", "paths"].iter().chain(omitted_settings) {
        settings.make_map().remove(key);
    }
    settings.make_map().insert("values", session.config.values());
    documents.push(document(API_VERSION, config::KIND, NAME, &settings));
    Ok(yaml::to_stream(documents.into_iter()))
}

/// Returns the documents of a bundle, apart from the config.
pub fn logic(project: &dyn Builds, served: &[&Definition]) -> Result<Vec<Value>> {
    let mut needed: Vec<&Definition> = Vec::new();
    for definition in served {
        needed.extend(project.session_of(definition).catalog.closure_of(definition));
    }
    needed.sort_by_key(|definition| (definition.kind(), &definition.api_version));
    needed.dedup_by_key(|definition| (definition.kind(), &definition.api_version));

    let mut documents: Vec<Value> = Vec::new();
    for definition in needed.iter().filter(|definition| !definition.is_built_in()) {
        let (api_version, kind) = if definition.dialect() == Dialect::Kro {
            ("kro.run/v1alpha1", "ResourceGraphDefinition")
        } else {
            (API_VERSION, crate::expand::definition::KIND)
        };
        documents.push(document(api_version, kind, &definition.plural, definition.draft.spec()));
        let mut parts = crds_used_by(definition, &needed, project);
        for library in &definition.imports.0 {
            parts.push(document(API_VERSION, library::KIND, &library.spec.name, &library.object.value["spec"]));
        }
        for part in parts {
            if !documents.contains(&part) {
                documents.push(part);
            }
        }
    }
    let mut library_names = HashSet::new();
    for library in documents.iter().filter(|document| document["kind"].text() == library::KIND) {
        let name = library["spec"]["name"].text();
        ensure!(
            library_names.insert(name),
            "two different libraries are called `{name}`; the hook needs both, so rename one"
        );
    }
    if let Some(modules) = modules(NAME, &needed)? {
        documents.push(modules);
    }
    Ok(documents)
}

fn document(api_version: &str, kind: &str, name: &str, spec: &Value) -> Value {
    literal!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn crds_used_by(definition: &Definition, all: &[&Definition], project: &dyn Builds) -> Vec<Value> {
    let mut kinds = definition.child_kinds();
    kinds.extend(definition.read_sites().into_iter().map(|site| site.kind));
    kinds.extend_from_slice(&definition.borrowed_kinds);
    kinds.push(KindRef { api_version: definition.api_version.clone(), kind: definition.kind().into() });
    let mut crds = Vec::new();
    for kind in kinds {
        let group = group_of(&kind.api_version);
        let Some(crd) = project.catalogs().into_iter().find_map(|catalog| catalog.crds.get(group, &kind.kind)) else {
            continue;
        };
        let mut crd = without_host_annotations(&crd.value);
        // Of a CRD that gives no definition a schema or a type, only the scope and the plural matter here.
        let gives_schema = |user: &&Definition| {
            user.kind() == kind.kind || user.borrowed_kinds.iter().any(|borrowed| borrowed.kind == kind.kind)
        };
        if !all.iter().any(gives_schema) {
            crd.map_at(&["spec"]).remove("versions");
        }
        crds.push(crd);
    }
    crds
}
