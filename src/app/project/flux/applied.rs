//! What Flux will apply from a hydrated tree, Kustomization by Kustomization.

use std::collections::{HashMap, HashSet};

use sha2::{Digest, Sha256};

use super::Cluster;
use super::build::Build;
use super::expansion::Expansion;
use crate::app::project::progress;
use crate::data::value::{Value, literal};
use crate::diagnostic::{Checked, Diagnostic, Diagnostics, Errors, Site};
use crate::expand::{Attempt, HostPolicy, Inputs, Item, Origin, Session};
use crate::host::flux::post_build;
use crate::host::function::{Rename, SourceIndex};
use crate::host::render::{Project, Unit, to_values};
use crate::k8s::{Identity, Object};
use crate::report::diff::{Applied, Changed, KustomizationName};

impl Cluster {
    /// Returns a unit for each Kustomization. They have no parents left, but their objects can be traced to them.
    pub fn into_project(self) -> Project {
        let builds: Vec<&Build> = self.builds.iter().map(|build| &**build).collect();
        let others = progress::map("kustomize", &builds, |build| self.unit_of(build));
        let mut plain =
            Unit::of(Session::without_definitions(Inputs::new("", HostPolicy::Built, Vec::new())), Vec::new());
        plain.session.report(applied_twice(&builds, &others));
        plain.calls.push(self.expansion.session);
        for unit in self.function_units {
            plain.calls.extend(unit.calls);
            plain.sources.append(unit.sources);
        }
        Project { plain, others, packages: self.packages, is_flux_cluster: true }
    }

    fn unit_of(&self, build: &Build) -> Unit {
        let mut inputs = Inputs::new(build.kustomization.to_string(), HostPolicy::Built, Vec::new());
        match super::kustomize::objects_of(build, &self.expansion, &self.repository, &self.options) {
            Err(errors) => inputs.diagnostics = errors,
            Ok(objects) => {
                for mut object in objects {
                    if !object.is_local_config() {
                        post_build::apply(build.kustomization.spec(), &mut object, &mut inputs.diagnostics);
                    }
                    inputs.items.push(Item::new(object, Origin::LeftAlone));
                }
            }
        }
        let mut sources = SourceIndex::of(build.resources.iter().map(|resource| resource.object().clone()));
        for resource in &build.resources {
            let (prefix, suffix) = resource.affixes.last().cloned().unwrap_or_default();
            let namespace = resource.namespace().unwrap_or_default().to_owned();
            sources.add_rename(resource.object(), &Rename { namespace, prefix, suffix });
        }
        inputs.diagnostics.relocate(|object| sources.source_of(object).or_else(|| parent_of(object, &sources)));
        Unit { sources, ..Unit::of(Session::without_definitions(inputs), Vec::new()) }
    }

    /// Builds the Kustomizations that differ from those of `other`, which is the cluster at another time.
    pub fn changed_from(&self, other: Option<&Cluster>) -> Result<Checked<Changed>, Errors> {
        let key = |cluster: &Cluster, build: &Build| {
            let spec = build.kustomization.spec();
            let digest = digest_of(build, &cluster.expansion).ok()?;
            Some(
                literal!([build.kustomization.to_string(), digest, spec["postBuild"], spec["commonMetadata"]])
                    .to_string(),
            )
        };
        let mut same = HashSet::new();
        if let Some(other) = other {
            same.extend(other.builds.iter().filter_map(|build| key(other, build)));
        }
        let mut changed = Changed::default();
        let mut builds = Vec::new();
        for build in &self.builds {
            if !same.is_empty() && key(self, build).is_some_and(|key| same.contains(&key)) {
                changed.objects_elsewhere += self.count_objects(build);
            } else {
                builds.push(&**build);
            }
        }

        let units = progress::map("kustomize", &builds, |build| self.unit_of(build));
        let mut diagnostics = applied_twice(&builds, &units);
        for (build, unit) in builds.iter().zip(&units) {
            let attempt: Attempt<'_, Vec<Value>> = unit.run(|_| Vec::new());
            match attempt.finish() {
                Ok(Checked { value, warnings }) => {
                    diagnostics.append(warnings);
                    let flux = &build.kustomization;
                    let (namespace, name) = (flux.namespace().to_owned(), flux.name().to_owned());
                    changed.kustomizations.push(Applied {
                        name: KustomizationName { namespace, name, title: flux.to_string() },
                        prunes: flux.spec()["prune"].as_bool() != Some(false),
                        objects: to_values(value),
                    });
                }
                Err(errors) => diagnostics.append(errors.into_diagnostics()),
            }
        }
        diagnostics.into_result(changed)
    }

    /// Counts the objects in a build's files. That leaves out a remote base, and does not see a patch that deletes.
    fn count_objects(&self, build: &Build) -> usize {
        let mut count = build.generated.len();
        for resource in &build.resources {
            count += match self.expansion.children_of(resource) {
                Some(children) => children.applied,
                None => usize::from(!resource.object().is_local_config()),
            };
        }
        count
    }
}

/// Returns a digest of all that kustomize reads for a build.
pub fn digest_of(build: &Build, expansion: &Expansion) -> Result<String, Diagnostics> {
    let mut digest = Sha256::new();
    digest.update(literal!([build.folder, build.top]).to_string());
    for (path, file) in &build.inputs {
        file.content()?;
        let content = expansion.entry_of(file).load().unwrap_or_default();
        digest.update(format!("\n{path}\n{}\n", content.len()));
        digest.update(&*content);
    }
    Ok(format!("{:x}", digest.finalize()))
}

/// Returns the parent that a child names in its annotation.
fn parent_of(child: &Object, sources: &SourceIndex) -> Option<Object> {
    let (kind_and_group, name) = child.annotation(crate::k8s::annotations::PARENT)?.split_once('/')?;
    let metadata = literal!({"name": name, "namespace": child.namespace()});
    sources.source_of(&Object::made(literal!({"kind": kind_and_group.split('.').next(), "metadata": metadata})))
}

/// Two Kustomizations that apply one object take it from each other, and either may prune it.
fn applied_twice(builds: &[&Build], units: &[Unit]) -> Diagnostics {
    let mut warnings = Diagnostics::default();
    let mut first_seen: HashMap<(Identity, String), &Build> = HashMap::new();
    for (build, unit) in builds.iter().zip(units) {
        let remote_cluster = build.kustomization.spec()["kubeConfig"].to_string();
        for object in unit.session.objects().filter(|object| !object.is_local_config()) {
            let first = *first_seen.entry((object.identity(), remote_cluster.clone())).or_insert(build);
            // A variable that only the cluster knows may tell the two apart.
            if std::ptr::eq(first, *build) || object.name().contains('$') || object.namespace().contains('$') {
                continue;
            }
            let message = format!("is applied by both {} and {}", first.kustomization, build.kustomization);
            let source = unit.sources.source_of(object).or_else(|| parent_of(object, &unit.sources));
            let warning =
                Diagnostic::warning(message).about(object).at(Site::name_of(source.as_ref().unwrap_or(object)));
            warnings.push(warning.hint("they will take it from each other; leave it to one of them"));
        }
    }
    warnings
}
