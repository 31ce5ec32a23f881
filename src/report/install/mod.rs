//! The manifests that deploy the hook.

mod bundle;
mod controller;
mod stale;
mod workload;

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use k8s_openapi::api::core::v1::Namespace;
use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceColumnDefinition;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::ObjectMeta;

pub use bundle::bundle;
pub use stale::{check_installed, may_have_printed};

use crate::api::definition::Mode;
use crate::data::value::{FieldPath, Value, literal};
use crate::diagnostic::Checked;
use crate::expand::definition::Definition;
use crate::host::metacontroller::default_status;
use crate::host::render::Builds;
use crate::k8s::Selector;
use crate::report::describe;

/// The name of the hook's Deployment, Service, NetworkPolicy and ConfigMap.
const NAME: &str = "krm-expand";
const DEFINITIONS_FILE: &str = "definitions.yaml";
const PORT: i32 = 8080;

pub struct Installation<'a> {
    pub namespace: &'a str,
    pub image: &'a str,
    /// Where the image has the definitions. Without it they go into a ConfigMap.
    pub image_definitions: Option<&'a str>,
    pub metacontroller_namespace: &'a str,
    /// `Build` kinds to serve as well; `*` is all of them.
    pub as_live: &'a [String],
    pub token_secret: Option<&'a str>,
    pub tls_secret: Option<&'a str>,
    /// Each is `KIND=NAME`, or just the name if one kind is served.
    pub controller_names: &'a [String],
    /// Which parents the controllers serve.
    pub label_selector: Option<&'a Selector>,
    pub resync_seconds: u32,
    /// How long Metacontroller waits for an answer, if not its default.
    pub timeout: Option<Duration>,
    /// Whether every kind gets a customize hook, to learn of objects that have the names of its children.
    pub checks_names: bool,
}

pub fn install(project: &dyn Builds, wanted: &Installation<'_>) -> Result<Checked<Vec<Value>>> {
    let live = live_definitions(project, wanted)?;
    let Checked { value: crds, warnings } = describe::crds(&live, &project.catalogs())?;
    let names = controller::Names::parse(wanted.controller_names, &live)?;

    let secret_value = first_secret_value(project, &live);
    if let (Some(field), None) = (&secret_value, wanted.token_secret) {
        bail!(
            "the value {field} is secret, and whoever can call the hook could read it; give the hook a token with --token-secret"
        );
    }
    let has_secret = secret_value.is_some();

    let metadata = ObjectMeta { name: Some(wanted.namespace.into()), ..ObjectMeta::default() };
    let mut objects = vec![literal!(Namespace { metadata, ..Namespace::default() })];
    let mut controllers = Vec::new();
    for mut crd in crds {
        let definition = stored_version(&crd, &live)?;
        let catalog = &project.session_of(definition).catalog;
        controllers.push(controller::composite_controller(definition, catalog, &names, wanted)?);
        prepare_for_hook(&mut crd);
        objects.push(crd);
    }
    if wanted.image_definitions.is_none() {
        objects.push(workload::definitions(project, &live, wanted, has_secret)?);
    }
    objects.extend([
        workload::deployment(wanted, has_secret),
        workload::service(wanted),
        workload::network_policy(wanted),
    ]);
    objects.append(&mut controllers);
    Ok(Checked { value: objects, warnings })
}

/// The hook gets all the values, also those that only a kind which it does not serve puts into a Secret.
fn first_secret_value(project: &dyn Builds, live: &[&Definition]) -> Option<FieldPath> {
    let session = project.session_of(live.first()?);
    let mut found = session.catalog.definitions().iter().flat_map(|it| it.secret_values(&session.config.values));
    found.next().map(|(field, _)| field)
}

fn live_definitions<'a>(project: &'a dyn Builds, wanted: &Installation<'_>) -> Result<Vec<&'a Definition>> {
    let mut definitions = project.definitions();
    for name in wanted.as_live {
        let is_defined = definitions.iter().any(|definition| definition.kind() == name);
        ensure!(is_defined || name == "*", "--as-live names {name}, which has no definition");
    }
    definitions.retain(|definition| {
        definition.spec.mode == Mode::Live || wanted.as_live.iter().any(|name| name == "*" || name == definition.kind())
    });
    ensure!(!definitions.is_empty(), "no kind has `mode: Live`; to serve Build kinds too, pass --as-live");
    Ok(definitions)
}

/// Returns the definition of the version that the API server stores, which is the one that the controller watches.
fn stored_version<'a>(crd: &Value, definitions: &[&'a Definition]) -> Result<&'a Definition> {
    let stored = crd["spec"]["versions"].items().iter().find(|version| version["storage"] == Value::Bool(true));
    let version = stored.map_or("", |version| version["name"].text());
    let api_version = format!("{}/{version}", crd["spec"]["group"].text());
    let kind = crd["spec"]["names"]["kind"].text();
    let definition = definitions.iter().find(|one| one.kind() == kind && one.api_version == api_version);
    definition
        .copied()
        .with_context(|| format!("{} stores {version}, which has no definition", crd["metadata"]["name"].text()))
}

/// Opens the status to the hook, and shows it in `kubectl get`.
fn prepare_for_hook(crd: &mut Value) {
    let mut versions = crd["spec"]["versions"].items().to_vec();
    for version in &mut versions {
        // Metacontroller ignores a kind that lacks the status subresource.
        version.map_at(&["subresources", "status"]);
        let status =
            literal!({"type": "object", "x-kubernetes-preserve-unknown-fields": true, "default": default_status()});
        version.map_at(&["schema", "openAPIV3Schema", "properties"]).insert("status", status);

        let mut columns = version["additionalPrinterColumns"].items().to_vec();
        for (name, type_, json_path) in [
            ("Ready", "string", r#".status.conditions[?(@.type=="Ready")].status"#),
            ("Reason", "string", r#".status.conditions[?(@.type=="Ready")].reason"#),
            ("Age", "date", ".metadata.creationTimestamp"),
        ] {
            if !columns.iter().any(|column| column["name"].text().eq_ignore_ascii_case(name)) {
                columns.push(literal!(CustomResourceColumnDefinition {
                    name: name.into(),
                    type_: type_.into(),
                    json_path: json_path.into(),
                    ..CustomResourceColumnDefinition::default()
                }));
            }
        }
        version.make_map().insert("additionalPrinterColumns", columns);
    }
    crd.map_at(&["spec"]).insert("versions", versions);
}
