//! The ConfigMap and the Secret that take a run's results. They also say which run is the wanted one, and which one
//! may have a write under way.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use k8s_openapi::api::core::v1::{ConfigMap, Secret};
use kube::api::{ApiResource, DynamicObject, Patch, PatchParams};
use kube::{Api, Client, Config};
use tokio::runtime::Runtime;

use super::Returned;
use crate::api::action::{DONE, Spec, WANTED, WRITING, variables};
use crate::data::value::{Map, Value, literal};
use crate::k8s::Identity;

const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CONFLICTS: usize = 5;

pub struct Store<'a> {
    /// The name of this run, which must be the one in the `WANTED` annotation.
    run: String,
    /// How long one request of this run may take.
    request_seconds: u64,
    config_map: Target,
    secret: Option<Target>,
    runtime: &'a Runtime,
}

struct Target {
    api: Api<DynamicObject>,
    name: String,
    /// How a message names it.
    path: String,
}

impl Target {
    fn new(client: &Client, resource: ApiResource, name: &str) -> Target {
        let api = Api::default_namespaced_with(client.clone(), &resource);
        Target { api, name: name.to_owned(), path: format!("{}/{name}", resource.plural) }
    }
}

impl<'a> Store<'a> {
    /// Returns `None` if the program is not running as the Action's Job.
    pub fn of_this_job(spec: &Spec, action: &Identity, runtime: &'a Runtime) -> Result<Option<Store<'a>>> {
        let Ok(run) = std::env::var(variables::RUN) else { return Ok(None) };
        let mut config = Config::incluster().context("cannot find the API server, as a pod can")?;
        config.read_timeout = Some(TIMEOUT);
        // A moved Action would name the wrong owner to the outside API, so two copies could claim one resource.
        let namespace = &config.default_namespace;
        ensure!(
            action.namespace.is_empty() || action.namespace == namespace.as_str(),
            "{action} was moved to the namespace {namespace} after it was expanded; set the namespace of its parent instead"
        );
        let client = runtime.block_on(async { Client::try_from(config) })?;
        Ok(Some(Store {
            run,
            request_seconds: spec.endpoint.timeout_seconds(),
            config_map: Target::new(&client, ApiResource::erase::<ConfigMap>(&()), &spec.results_name(&action.name)),
            secret: spec
                .results
                .secret
                .as_ref()
                .map(|name| Target::new(&client, ApiResource::erase::<Secret>(&()), name)),
            runtime,
        }))
    }

    /// Returns the results of the run before, once no write of that run can still land. Fails if this run is not the
    /// wanted one.
    pub fn results(&self, log: &dyn Fn(String)) -> Result<Value> {
        let config_map = self.read(&self.config_map)?;
        // The other run is no longer wanted, so it starts no further write.
        if let Some((run, seconds)) = config_map["metadata"]["annotations"][WRITING].text().split_once(' ')
            && run != self.run
        {
            let seconds = seconds.parse().unwrap_or(self.request_seconds);
            log(format!("the run `{run}` may have a write under way; waiting {seconds} s for it"));
            std::thread::sleep(Duration::from_secs(seconds));
        }
        Ok(config_map["data"].as_map().cloned().unwrap_or_default().into())
    }

    /// Tells a newer run that this one writes. Fails if a newer run has replaced this one already.
    pub fn announce_write(&self) -> Result<()> {
        let note = format!("{} {}", self.run, self.request_seconds);
        self.change(&self.config_map, |current| {
            if current["metadata"]["annotations"][WRITING].text() == note {
                return None;
            }
            Some(literal!({"metadata": {"annotations": {WRITING: note}}}))
        })
    }

    /// The ConfigMap is written last, so that a run shows as done only when everything is stored.
    pub fn write(&self, returned: &Returned) -> Result<()> {
        if let Some(secret) = &self.secret {
            let mut encoded = Map::new();
            for (key, value) in returned.secrets.entries() {
                encoded.insert(key, STANDARD.encode(value.text()));
            }
            self.replace_data(secret, &encoded)?;
        }
        self.replace_data(&self.config_map, &returned.results)
    }

    fn replace_data(&self, target: &Target, data: &Map) -> Result<()> {
        self.change(target, |current| {
            let (stored, annotations) = (&current["data"], &current["metadata"]["annotations"]);
            // In a merge patch, null removes a key.
            let mut changes = Map::new();
            for (key, _) in stored.entries().iter().chain(data.entries()) {
                if stored.get(key) != data.get(key) {
                    changes.insert(key, data.get(key).cloned().unwrap_or(Value::Null));
                }
            }
            if changes.is_empty() && annotations[DONE].text() == self.run && annotations[WRITING].is_null() {
                return None;
            }
            Some(literal!({"metadata": {"annotations": {DONE: self.run, WRITING: null}}, "data": Value::from(changes)}))
        })
    }

    /// Applies the merge patch that `patch_for` gives for the object as it is, if it gives one.
    fn change(&self, target: &Target, patch_for: impl Fn(&Value) -> Option<Value>) -> Result<()> {
        for _ in 0..MAX_CONFLICTS {
            let current = self.read(target)?;
            let Some(mut patch) = patch_for(&current) else { return Ok(()) };
            // The resource version makes the write fail if a newer run has become the wanted one since the read.
            patch.map_at(&["metadata"]).insert("resourceVersion", current["metadata"]["resourceVersion"].clone());
            match self.runtime.block_on(target.api.patch(&target.name, &PatchParams::default(), &Patch::Merge(patch))) {
                Ok(_) => return Ok(()),
                Err(kube::Error::Api(status)) if status.code == 409 => {}
                Err(error) => bail!("cannot write {}: {}", target.path, describe(&error)),
            }
        }
        bail!("cannot write {}: it keeps changing", target.path)
    }

    /// Fails if the object wants another run.
    fn read(&self, target: &Target) -> Result<Value> {
        let path = &target.path;
        let object = match self.runtime.block_on(target.api.get(&target.name)) {
            Ok(object) => literal!(object),
            Err(error) => bail!("cannot read {path}: {}", describe(&error)),
        };
        let wanted = object["metadata"]["annotations"][WANTED].text();
        ensure!(wanted == self.run, "{path} wants the run `{wanted}`, so `{}` changes nothing more", self.run);
        Ok(object)
    }
}

fn describe(error: &kube::Error) -> String {
    match error {
        kube::Error::Api(status) => format!("{} {}", status.code, status.message),
        other => other.to_string(),
    }
}
