//! The ConfigMap and the Secret that take a run's results. They also say which run is the wanted one.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Client, Method};
use tokio::runtime::Runtime;

use super::Returned;
use super::http::{client, exchange};
use crate::api::action::{DONE, Spec, WANTED, variables};
use crate::data::value::{Map, Value, literal};
use crate::engine::starlark::Reply;
use crate::k8s::Identity;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const MAX_CONFLICTS: usize = 5;

pub struct Store<'a> {
    run: String,
    /// The namespace's URL, and paths under that.
    base: String,
    config_map: String,
    secret: Option<String>,
    client: Client,
    runtime: &'a Runtime,
}

fn account_file(name: &str) -> Result<String> {
    let text = std::fs::read_to_string(format!("{ACCOUNT}/{name}"));
    Ok(text.with_context(|| format!("cannot read {ACCOUNT}/{name}"))?.trim().to_owned())
}

impl<'a> Store<'a> {
    /// `None` outside the Job.
    pub fn of_this_job(spec: &Spec, action: &Identity, runtime: &'a Runtime) -> Result<Option<Store<'a>>> {
        let Ok(run) = std::env::var(variables::RUN) else { return Ok(None) };
        let variable = |name| std::env::var(name).with_context(|| format!("${name} is not set, as it is in a pod"));
        let (host, port) = (variable("KUBERNETES_SERVICE_HOST")?, variable("KUBERNETES_SERVICE_PORT")?);
        let host = if host.contains(':') { format!("[{host}]") } else { host };
        // What the Action says of its owner would be untrue, and two copies could claim one thing.
        let namespace = account_file("namespace")?;
        ensure!(
            action.namespace.is_empty() || action.namespace == namespace,
            "{action} was moved to the namespace {namespace} after it was expanded; set the namespace of its parent instead"
        );
        Ok(Some(Store {
            base: format!("https://{host}:{port}/api/v1/namespaces/{namespace}"),
            config_map: format!("configmaps/{}", spec.results_name(&action.name)),
            secret: spec.results.secret.as_ref().map(|name| format!("secrets/{name}")),
            client: client(Some(&account_file("ca.crt")?), Duration::from_secs(30))?,
            run,
            runtime,
        }))
    }

    /// Those of the run before. Fails if this run is not the wanted one.
    pub fn results(&self) -> Result<Value> {
        Ok(self.read(&self.config_map)?["data"].as_map().cloned().unwrap_or_default().into())
    }

    /// The ConfigMap is last, so that a run shows as done only when all is stored.
    pub fn write(&self, returned: &Returned) -> Result<()> {
        if let Some(path) = &self.secret {
            let encoded = returned.secrets.entries().iter();
            let encoded = encoded.map(|(key, value)| (key.clone(), STANDARD.encode(value.text()).into()));
            self.replace_data(path, &Map::from_unique(encoded.collect()))?;
        }
        self.replace_data(&self.config_map, &returned.results)
    }

    fn replace_data(&self, path: &str, data: &Map) -> Result<()> {
        for _ in 0..MAX_CONFLICTS {
            let (current, mut changes) = (self.read(path)?, Map::new());
            let (metadata, stored) = (&current["metadata"], &current["data"]);
            for (key, _) in stored.entries().iter().chain(data.entries()) {
                if stored.get(key) != data.get(key) {
                    changes.insert(key, data.get(key).cloned().unwrap_or_default());
                }
            }
            if changes.entries().is_empty() && metadata["annotations"][DONE].text() == self.run {
                return Ok(());
            }
            // With the version, the write fails if a newer run has become the wanted one since the read.
            let metadata = literal!({"resourceVersion": metadata["resourceVersion"], "annotations": {DONE: self.run}});
            let reply =
                self.send(Method::PATCH, path, literal!({"metadata": metadata, "data": Value::from(changes)}))?;
            match reply.status {
                200 => return Ok(()),
                409 => {}
                status => bail!("cannot write {path}: {status} {}", reply.json["message"].text()),
            }
        }
        bail!("cannot write {path}: it keeps changing")
    }

    fn read(&self, path: &str) -> Result<Value> {
        let reply = self.send(Method::GET, path, Value::Null)?;
        ensure!(reply.status == 200, "cannot read {path}: {} {}", reply.status, reply.json["message"].text());
        let wanted = reply.json["metadata"]["annotations"][WANTED].text();
        ensure!(wanted == self.run, "{path} wants the run `{wanted}`, so `{}` changes nothing more", self.run);
        Ok(reply.json)
    }

    fn send(&self, method: Method, path: &str, patch: Value) -> Result<Reply> {
        // The kubelet replaces the token during a long run.
        let mut request =
            self.client.request(method, format!("{}/{path}", self.base)).bearer_auth(account_file("token")?);
        if !patch.is_null() {
            request = request.header("content-type", "application/merge-patch+json").body(patch.to_string());
        }
        self.runtime.block_on(exchange(&self.client, request.build()?)).context("cannot reach the API server")
    }
}
