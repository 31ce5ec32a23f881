//! The kinds that a policy names, each as `Kind.group`.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::api::kinds;
use crate::data::value::{FieldPath, Value};
use crate::diagnostic::FieldError;
use crate::expand::definition::{Catalog, Definition};
use crate::k8s::{GROUP, builtin, group_of};
use crate::lang::schema::Schema;
use crate::lang::validate::for_resource;

/// A team's folder often holds these, and a repository seldom has their CRDs.
const USUAL_KINDS: [&str; 15] = [
    "Kustomization.kustomize.toolkit.fluxcd.io",
    "HelmRelease.helm.toolkit.fluxcd.io",
    "Bucket.source.toolkit.fluxcd.io",
    "ExternalArtifact.source.toolkit.fluxcd.io",
    "GitRepository.source.toolkit.fluxcd.io",
    "HelmChart.source.toolkit.fluxcd.io",
    "HelmRepository.source.toolkit.fluxcd.io",
    "OCIRepository.source.toolkit.fluxcd.io",
    "Alert.notification.toolkit.fluxcd.io",
    "Provider.notification.toolkit.fluxcd.io",
    "Receiver.notification.toolkit.fluxcd.io",
    "ImagePolicy.image.toolkit.fluxcd.io",
    "ImageRepository.image.toolkit.fluxcd.io",
    "ImageUpdateAutomation.image.toolkit.fluxcd.io",
    "ResourceGraphDefinition.kro.run",
];

pub fn kind_of(object: &Value) -> String {
    join(object["kind"].text(), group_of(object["apiVersion"].text()))
}

pub fn is_of_kind(object: &Value, kind: &str) -> bool {
    let (name, group) = split(kind);
    object["kind"].text() == name && group_of(object["apiVersion"].text()) == group
}

fn join(name: &str, group: &str) -> String {
    if group.is_empty() { name.to_owned() } else { format!("{name}.{group}") }
}

pub fn split(kind: &str) -> (&str, &str) {
    kind.split_once('.').unwrap_or((kind, ""))
}

/// The kinds that Kubernetes, Flux, the CRDs and the definitions tell us of.
pub struct Kinds {
    known: BTreeSet<String>,
    /// The groups of which we know every kind.
    whole_groups: BTreeSet<String>,
}

impl Kinds {
    pub fn of(catalog: &Catalog) -> Kinds {
        let mut known: BTreeSet<String> = USUAL_KINDS.map(str::to_owned).into();
        known.extend(builtin::kinds().map(|(api_version, kind)| join(kind, group_of(api_version))));
        known.extend(kinds::ALL.iter().map(|kind| join(kind.name, GROUP)));
        let whole_groups = known.iter().map(|kind| split(kind).1.to_owned()).filter(|it| it != "kro.run").collect();
        known.extend(catalog.crds.kinds().map(|(group, kind)| join(kind, group)));
        for definition in catalog.definitions() {
            known.insert(join(definition.kind(), definition.group()));
            known.extend(definition.child_kinds().iter().map(|it| join(&it.kind, group_of(&it.api_version))));
        }
        Kinds { known, whole_groups }
    }

    /// Returns whether the kind is known. It fails for one that cannot exist, or is so near a known one that it must
    /// be a mistake.
    pub fn find(&self, kind: &str, path: &FieldPath) -> Result<bool, FieldError> {
        if self.known.contains(kind) {
            return Ok(true);
        }
        let (name, group) = split(kind);
        let distance = |a: &str, b: &str| strsim::damerau_levenshtein(&a.to_lowercase(), &b.to_lowercase());
        let is_near = |known: &&String| distance(split(known).0, name) <= 2 && distance(split(known).1, group) <= 2;
        let near = self.known.iter().filter(is_near).min_by_key(|known| distance(known, kind));
        // The group of a CRD has a dot.
        let can_exist = name.starts_with(char::is_uppercase)
            && name.chars().all(char::is_alphanumeric)
            && group.contains('.')
            && !group.contains(['/', ' ', '*'])
            && !self.whole_groups.contains(group);
        if can_exist && near.is_none() {
            return Ok(false);
        }
        let namesake = self.known.iter().find(|known| distance(split(known).0, name) == 0);
        let hint = match namesake.filter(|_| !can_exist).or(near) {
            Some(meant) => {
                format!("did you mean `{meant}`? If it is a kind of its own, put its CRD among the definitions")
            }
            None => "write it as `Kind.group`, as in `Deployment.apps`, with no version".to_owned(),
        };
        Err(FieldError::new(path.clone(), format!("`{kind}` is no known kind")).hint(hint))
    }
}

/// Returns `None` if the kind has no known schema, or if its objects may be of several versions.
pub fn schema_of(catalog: &Catalog, kind: &str) -> Option<Arc<Schema>> {
    let (name, group) = split(kind);
    let mut versions: Vec<&Definition> = catalog.definitions().iter().collect();
    versions.retain(|definition| definition.kind() == name && definition.group() == group);
    if !versions.is_empty() {
        // A check sees a parent as the version that it is handed on to.
        versions.retain(|definition| definition.child_kinds().iter().all(|child| child.kind != name));
        return if let [only] = versions[..] { Some(only.schema.clone()) } else { None };
    }
    if let Some(crd) = catalog.crds.get(group, name) {
        let [only] = crd.value["spec"]["versions"].items() else { return None };
        return catalog.crds.compiled_schema(&format!("{group}/{}", only["name"].text()), name);
    }
    let versions: Vec<_> =
        builtin::kinds().filter(|(version, kind)| *kind == name && group_of(version) == group).collect();
    let [(api_version, _)] = versions[..] else { return None };
    Some(Arc::new(for_resource(&builtin::openapi(api_version, name)?, &FieldPath::root(), &mut Vec::new())))
}
