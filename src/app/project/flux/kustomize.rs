//! Gives the objects of one build on the hydrated files, as kustomize would print them.

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};
use std::sync::LazyLock;

use anyhow::{Context, Result, bail};
use regex::Regex;

use super::build::{Build, Effect};
use super::expansion::Expansion;
use super::repository::Repository;
use crate::app::project::kustomize::{self, Options};
use crate::data::value::{Value, literal};
use crate::data::yaml::{self, SourceText};
use crate::diagnostic::Diagnostics;
use crate::diagnostic::secrets::Secrets;
use crate::k8s::Object;
use crate::lang::manifest;

/// kustomize writes an unquoted date out as a time.
static UNQUOTED_DATE: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"[:,\[-] *[0-9]{4}-[0-9]{1,2}-[0-9]{1,2}([\s,\]}]|$)").expect("the pattern is valid"));

/// Local configuration may be among the objects.
pub fn objects_of(
    build: &Build,
    expansion: &Expansion,
    repository: &Repository,
    options: &Options,
) -> Result<Vec<Object>, Diagnostics> {
    if build.effect == Effect::Gathers
        && let Some(objects) = gather(build, expansion)
    {
        return Ok(objects);
    }
    let failure = |error: anyhow::Error| Diagnostics::from(build.kustomization.error("path", format!("{error:#}")));
    let printed = run(build, expansion, repository, options).map_err(failure)?;
    let source = SourceText::decode("kustomize", None, printed).map_err(|reason| failure(anyhow::anyhow!(reason)))?;
    let mut diagnostics = Diagnostics::default();
    let objects = manifest::load_from_host(&source, &mut diagnostics);
    if diagnostics.has_errors() { Err(diagnostics) } else { Ok(objects) }
}

/// Returns the objects of the files, or `None` if kustomize would read one of them in its own way.
fn gather(build: &Build, expansion: &Expansion) -> Option<Vec<Object>> {
    let mut objects = Vec::new();
    for resource in build.resources.iter().filter(|resource| resource.index == 0) {
        if UNQUOTED_DATE.is_match(resource.file.manifest().text()) {
            return None;
        }
        objects.extend(expansion.objects_of(&resource.file));
    }
    for object in &objects {
        let has_oddities = object.written.as_ref().is_some_and(|written| !written.oddities.is_empty());
        // kustomize removes an empty map of annotations, and turns their values into strings.
        let has_odd_annotations = object.value["metadata"].get("annotations").is_some_and(|annotations| {
            annotations.entries().is_empty() || annotations.entries().iter().any(|(_, value)| value.as_str().is_none())
        });
        if has_oddities || has_odd_annotations || object.name().is_empty() {
            return None;
        }
    }
    Some(objects)
}

/// Runs kustomize in a scratch folder that holds the build's inputs and nothing else.
fn run(build: &Build, expansion: &Expansion, repository: &Repository, options: &Options) -> Result<Vec<u8>> {
    options.confinement.permit(build.has_remote_base)?;
    let scratch = tempfile::Builder::new().prefix("krm-expand").tempdir().context("cannot make a temporary folder")?;
    let root = scratch.path().canonicalize()?;
    for (path, file) in &build.inputs {
        write(&root.join(path), &expansion.entry_of(file).content()?)?;
    }
    let folder = root.join(&build.folder);
    write(&folder.join("kustomization.yaml"), yaml::to_string(&as_flux_writes_it(&build.top)).as_bytes())?;

    let program = kustomize::program();
    let mut command = Command::new(&program);
    command.args(["build", kustomize::NO_LOAD_RESTRICTOR]).args(&options.flags).arg(&folder).stdin(Stdio::null());
    let run =
        command.output().with_context(|| format!("it needs kustomize, but `{}` cannot be run", program.display()))?;
    if !run.status.success() {
        let stderr = secrets_of(build, expansion).hide(&String::from_utf8_lossy(&run.stderr));
        let lines: Vec<&str> = stderr.lines().filter(|line| !line.starts_with("# Warning:")).collect();
        let cause = lines.join("\n").replace(&root.display().to_string(), &repository.name_of(""));
        bail!("kustomize cannot build {}: {}", repository.name_of(&build.folder), cause.trim_start_matches("Error: "));
    }
    Ok(run.stdout)
}

/// Collects the data of the build's Secrets, since a message from kustomize may quote a whole object.
fn secrets_of(build: &Build, expansion: &Expansion) -> Secrets {
    let secrets = Secrets::default();
    for file in build.inputs.values() {
        let content = expansion.entry_of(file).load().unwrap_or_default();
        for document in yaml::read(&String::from_utf8_lossy(&content)).unwrap_or_default() {
            secrets.add_data_of(&document.root.value);
        }
    }
    secrets
}

fn write(file: &Path, content: &[u8]) -> Result<()> {
    let written = fs::create_dir_all(file.parent().unwrap_or(file)).and_then(|()| fs::write(file, content));
    written.with_context(|| format!("cannot write {}", file.display()))
}

/// Flux keeps the order of the files, and takes a tag that is written as a number.
fn as_flux_writes_it(top: &Value) -> Value {
    let mut top = top.clone();
    if top.get("sortOptions").is_none() {
        top.make_map().insert("sortOptions", literal!({"order": "fifo"}));
    }
    let with_tag_as_text = |image: &Value| {
        let mut image = image.clone();
        if image["newTag"].as_f64().is_some() {
            let tag = image["newTag"].to_string();
            image.make_map().insert("newTag", tag);
        }
        image
    };
    if let Some(images) = top.get_mut("images") {
        *images = images.items().iter().map(with_tag_as_text).collect();
    }
    top
}
