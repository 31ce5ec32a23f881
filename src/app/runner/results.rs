//! The ConfigMap and the Secret that take a run's results. They also say which run is the wanted one.

use std::time::Duration;

use anyhow::{Context, Result, bail, ensure};
use base64::Engine as _;
use base64::engine::general_purpose::STANDARD;
use reqwest::{Client, Method};
use tokio::runtime::Runtime;

use super::Returned;
use super::http::exchange;
use crate::api::action::{DONE, Spec, WANTED, variables};
use crate::app::io::net::client;
use crate::data::value::{Map, Value, literal};
use crate::engine::starlark::Reply;
use crate::k8s::Identity;

const ACCOUNT: &str = "/var/run/secrets/kubernetes.io/serviceaccount";
const TIMEOUT: Duration = Duration::from_secs(30);
const MAX_CONFLICTS: usize = 5;

pub struct Store<'a> {
    /// The name of this run, which must be the one in the `WANTED` annotation.
    run: String,
    namespace_url: String,
    /// This path and the next are relative to `namespace_url`.
    config_map_path: String,
    secret_path: Option<String>,
    client: Client,
    runtime: &'a Runtime,
}

/// Reads a file of the pod's service account.
fn account_file(name: &str) -> Result<String> {
    let path = format!("{ACCOUNT}/{name}");
    let text = std::fs::read_to_string(&path).with_context(|| format!("cannot read {path}"))?;
    Ok(text.trim().to_owned())
}

fn api_server_url() -> Result<String> {
    let variable = |name| std::env::var(name).with_context(|| format!("${name} is not set, as it is in a pod"));
    let host = variable("KUBERNETES_SERVICE_HOST")?;
    let port = variable("KUBERNETES_SERVICE_PORT")?;
    let is_ipv6 = host.contains(':');
    Ok(if is_ipv6 { format!("https://[{host}]:{port}") } else { format!("https://{host}:{port}") })
}

impl<'a> Store<'a> {
    /// Returns `None` if the program is not running as the Action's Job.
    pub fn of_this_job(spec: &Spec, action: &Identity, runtime: &'a Runtime) -> Result<Option<Store<'a>>> {
        let Ok(run) = std::env::var(variables::RUN) else { return Ok(None) };
        let api_server_url = api_server_url()?;
        // A moved Action would name the wrong owner to the outside API, so two copies could claim one resource.
        let namespace = account_file("namespace")?;
        ensure!(
            action.namespace.is_empty() || action.namespace == namespace,
            "{action} was moved to the namespace {namespace} after it was expanded; set the namespace of its parent instead"
        );
        Ok(Some(Store {
            run,
            namespace_url: format!("{api_server_url}/api/v1/namespaces/{namespace}"),
            config_map_path: format!("configmaps/{}", spec.results_name(&action.name)),
            secret_path: spec.results.secret.as_ref().map(|name| format!("secrets/{name}")),
            client: client(Some(&account_file("ca.crt")?), TIMEOUT)?,
            runtime,
        }))
    }

    /// Returns the results of the run before. Fails if this run is not the wanted one.
    pub fn results(&self) -> Result<Value> {
        let config_map = self.read(&self.config_map_path)?;
        Ok(config_map["data"].as_map().cloned().unwrap_or_default().into())
    }

    /// Fails if a newer run has replaced this one.
    pub fn ensure_run_is_wanted(&self) -> Result<()> {
        self.read(&self.config_map_path)?;
        Ok(())
    }

    /// The ConfigMap is written last, so that a run shows as done only when everything is stored.
    pub fn write(&self, returned: &Returned) -> Result<()> {
        if let Some(path) = &self.secret_path {
            let mut encoded = Map::new();
            for (key, value) in returned.secrets.entries() {
                encoded.insert(key, STANDARD.encode(value.text()));
            }
            self.replace_data(path, &encoded)?;
        }
        self.replace_data(&self.config_map_path, &returned.results)
    }

    fn replace_data(&self, path: &str, data: &Map) -> Result<()> {
        for _ in 0..MAX_CONFLICTS {
            let current = self.read(path)?;
            let stored = &current["data"];
            // In a merge patch, null removes a key.
            let mut changes = Map::new();
            for (key, _) in stored.entries().iter().chain(data.entries()) {
                if stored.get(key) != data.get(key) {
                    changes.insert(key, data.get(key).cloned().unwrap_or(Value::Null));
                }
            }
            if changes.is_empty() && current["metadata"]["annotations"][DONE].text() == self.run {
                return Ok(());
            }
            // The resource version makes the write fail if a newer run has become the wanted one since the read.
            let patch = literal!({
                "metadata": {"resourceVersion": current["metadata"]["resourceVersion"], "annotations": {DONE: self.run}},
                "data": Value::from(changes),
            });
            let reply = self.send(Method::PATCH, path, Some(&patch))?;
            match reply.status {
                200 => return Ok(()),
                409 => {}
                status => bail!("cannot write {path}: {status} {}", reply.json["message"].text()),
            }
        }
        bail!("cannot write {path}: it keeps changing")
    }

    /// Returns the object at `path`. Fails if the object wants another run.
    fn read(&self, path: &str) -> Result<Value> {
        let reply = self.send(Method::GET, path, None)?;
        ensure!(reply.status == 200, "cannot read {path}: {} {}", reply.status, reply.json["message"].text());
        let wanted = reply.json["metadata"]["annotations"][WANTED].text();
        ensure!(wanted == self.run, "{path} wants the run `{wanted}`, so `{}` changes nothing more", self.run);
        Ok(reply.json)
    }

    fn send(&self, method: Method, path: &str, patch: Option<&Value>) -> Result<Reply> {
        // The token is read each time, since the kubelet replaces it during a long run.
        let token = account_file("token")?;
        let mut request = self.client.request(method, format!("{}/{path}", self.namespace_url)).bearer_auth(token);
        if let Some(patch) = patch {
            request = request.header("content-type", "application/merge-patch+json").body(patch.to_string());
        }
        self.runtime.block_on(exchange(&self.client, request.build()?)).context("cannot reach the API server")
    }
}
