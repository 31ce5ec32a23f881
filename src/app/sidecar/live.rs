//! Reads what Flux has applied, for the guards to compare with when the last artifact is not at hand.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client};

use crate::app::project::flux::LiveKustomization;
use crate::data::value::{Value, literal};
use crate::host::flux::is_flux_kustomization;
use crate::k8s::{Identity, annotations};
use crate::report::guards::stub_of;

const FLUX_GROUP: &str = "kustomize.toolkit.fluxcd.io";
const PAGE_SIZE: u32 = 500;

/// Returns the Kustomizations of a namespace, and of each namespace that one of those has put another into.
pub async fn kustomizations(client: &Client, namespace: &str) -> kube::Result<Vec<LiveKustomization>> {
    let resource = ApiResource::from_gvk(&GroupVersionKind::gvk(FLUX_GROUP, "v1", "Kustomization"));
    let mut all = Vec::new();
    let mut seen = BTreeSet::from([namespace.to_owned()]);
    let mut pending = vec![namespace.to_owned()];
    while let Some(namespace) = pending.pop() {
        let api: Api<DynamicObject> = Api::namespaced_with(client.clone(), &namespace, &resource);
        let items = match api.list(&ListParams::default()).await {
            Err(error) if is_not_found(&error) => Vec::new(),
            list => list?.items,
        };
        for item in items {
            let metadata = literal!({"name": item.metadata.name, "namespace": namespace});
            let object = literal!({"apiVersion": resource.api_version, "kind": resource.kind, "metadata": metadata, "spec": item.data["spec"]});
            let applied: Vec<Value> = literal!(item.data["status"]["inventory"]["entries"])
                .items()
                .iter()
                .filter_map(stub_of_entry)
                .collect();
            if object["spec"].get("kubeConfig").is_none() {
                let inner = applied.iter().filter(|stub| is_flux_kustomization(stub));
                let namespaces = inner.map(|stub| stub["metadata"]["namespace"].text().to_owned());
                pending.extend(namespaces.filter(|namespace| seen.insert(namespace.clone())));
            }
            all.push(LiveKustomization { object, applied });
        }
    }
    add_marks(client, &mut all).await;
    Ok(all)
}

/// An entry's id is `NAMESPACE_NAME_GROUP_KIND`, and has `__` for each `:` in the name.
fn stub_of_entry(entry: &Value) -> Option<Value> {
    let (namespace, rest) = entry["id"].text().split_once('_')?;
    let (rest, kind) = rest.rsplit_once('_')?;
    let (name, group) = rest.rsplit_once('_')?;
    let api_version =
        if group.is_empty() { entry["v"].text().to_owned() } else { format!("{group}/{}", entry["v"].text()) };
    let metadata = literal!({"name": name.replace("__", ":"), "namespace": namespace});
    Some(literal!({"apiVersion": api_version, "kind": kind, "metadata": metadata}))
}

/// Gives each stub the labels and annotations that the guards look at. One that cannot be read counts as protected.
async fn add_marks(client: &Client, all: &mut [LiveKustomization]) {
    let specs: HashMap<Identity, Value> =
        all.iter().map(|one| (Identity::of(&one.object), one.object["spec"].clone())).collect();
    let mut by_kind: BTreeMap<(String, String), Option<HashMap<Identity, Value>>> = BTreeMap::new();
    for LiveKustomization { object, applied } in all {
        for stub in applied {
            let kind = (stub["apiVersion"].text().to_owned(), stub["kind"].text().to_owned());
            if !by_kind.contains_key(&kind) {
                let stubs = match stubs_of_kind(client, &kind.0, &kind.1).await {
                    Err(error) if is_not_found(&error) => Some(HashMap::new()),
                    stubs => stubs.ok(),
                };
                by_kind.insert(kind.clone(), stubs);
            }
            let identity = Identity::of(stub);
            match by_kind[&kind].as_ref().filter(|_| object["spec"].get("kubeConfig").is_none()) {
                Some(stubs) => *stub = stubs.get(&identity).unwrap_or(stub).clone(),
                None => stub.map_at(&["metadata", "annotations"]).insert(annotations::PROTECT, "true"),
            }
            if let Some(spec) = specs.get(&identity) {
                stub.make_map().insert("spec", spec.clone());
            }
        }
    }
}

/// Only the metadata is fetched, and only of the objects that Flux has applied.
async fn stubs_of_kind(client: &Client, api_version: &str, kind: &str) -> kube::Result<HashMap<Identity, Value>> {
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let (resource, _) = kube::discovery::pinned_kind(client, &GroupVersionKind::gvk(group, version, kind)).await?;
    let api: Api<DynamicObject> = Api::all_with(client.clone(), &resource);
    let mut parameters = ListParams::default().labels(&format!("{FLUX_GROUP}/name")).limit(PAGE_SIZE);
    let mut stubs = HashMap::new();
    loop {
        let page = api.list_metadata(&parameters).await?;
        for item in page.items {
            let stub = stub_of(&literal!({"apiVersion": api_version, "kind": kind, "metadata": item.metadata}));
            stubs.insert(Identity::of(&stub), stub);
        }
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => parameters = parameters.continue_token(&token),
            None => return Ok(stubs),
        }
    }
}

fn is_not_found(error: &kube::Error) -> bool {
    matches!(error, kube::Error::Api(status) if status.code == 404) || matches!(error, kube::Error::Discovery(_))
}
