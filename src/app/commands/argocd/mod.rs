//! `argocd`.

mod application;
mod unexpanded;

use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::{Result, ensure};

use self::application::Application;
use super::input::Options;
use super::output::{self, Reporter};
use crate::api::config::Unknowns;
use crate::app::io::files::Purpose;
use crate::app::project;
use crate::data::yaml;
use crate::expand::Settings;
use crate::host::render::{Builds, Project, Rendered, Tree};
use crate::k8s::{Identity, Scope, annotations};

/// Expands the current folder for Argo CD, as the generate command of a plugin
#[derive(clap::Args)]
#[command(
    after_help = "Argo CD gives the namespace in ARGOCD_APP_NAMESPACE, and the parameters `config` and `values` \
    in ARGOCD_APP_PARAMETERS.\n\nExample:\n  ARGOCD_APP_NAMESPACE=shop krm-expand argocd"
)]
pub struct Args {}

/// Argo CD prunes what is missing from the output, so this refuses more than `render` does.
pub fn run(reporter: Reporter) -> Result<ExitCode> {
    let Application { namespace, config, values, served_kinds } = Application::from_environment()?;
    let options = Options { config, set: values, namespace: namespace.clone(), ..Options::default() };
    let settings = Settings { destination_namespace: namespace.clone(), ..options.settings()? };
    let project = project::load(&[PathBuf::from(".")], Purpose::Objects, &settings, &options.for_kustomize());
    let output = reporter.accept_output(project.render_files())?;
    ensure!(
        project.sessions().iter().all(|session| session.config.unknowns != Unknowns::Partial),
        "the config has `unknowns: Partial`, and Argo CD would prune the children that are left out"
    );
    reporter.accept(unexpanded::refuse(&project, &output, &served_kinds))?;

    let tree = Tree::of(output);
    ensure!(
        !tree.objects().is_empty(),
        "the folder gives no object, and Argo CD would prune all that it has applied; if that is meant, delete the Application"
    );
    let mut stream = Vec::new();
    for object in tree.objects() {
        let placed = namespace.as_ref().and_then(|namespace| in_namespace(object, namespace, &project));
        stream.push(format!("{}{}", yaml::SEPARATOR, placed.as_ref().unwrap_or(object).text));
    }
    output::print(stream)?;
    Ok(ExitCode::SUCCESS)
}

/// Under kustomize, children stay without the destination's namespace, so that a patch finds them as it finds a written
/// object. This gives it to them afterwards, as a plain folder's children have it. Any other object gives `None`.
fn in_namespace(object: &Rendered, namespace: &str, project: &Project) -> Option<Rendered> {
    let identity = Identity::of(&object.value);
    let is_child = !object.value["metadata"]["annotations"][annotations::PARENT].is_null();
    let is_cluster_scoped =
        project.catalogs().iter().any(|catalog| catalog.scope(&identity.group, &identity.kind) == Some(Scope::Cluster));
    if !is_child || is_cluster_scoped || !identity.namespace.is_empty() {
        return None;
    }
    let mut value = object.value.clone();
    value.map_at(&["metadata"]).insert("namespace", namespace);
    Some(Rendered::made(value))
}
