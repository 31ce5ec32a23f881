//! What `check`, `crd` and `diff` predict, compared with what a real API server does.

mod mutants;
mod pairs;
mod schemas;

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::Value;

use crate::servers::Server;
use crate::support::{Sandbox, objects};

/// Valid objects of the kinds that definitions commonly make.
fn workloads() -> Vec<Value> {
    let to_json = |object: serde_yaml::Value| serde_json::to_value(object).unwrap();
    objects(include_str!("predictions/workloads.yaml")).into_iter().map(to_json).collect()
}

/// Talks to the API server through `kubectl proxy`, which is much faster than a `kubectl` for each object.
struct Api {
    proxy: Server,
    namespace: String,
}

impl Api {
    fn start(sandbox: &Sandbox, purpose: &str) -> Api {
        let namespace = format!("{purpose}-{}", std::process::id());
        sandbox
            .ok(&format!("kubectl create namespace {namespace} && kubectl -n {namespace} create serviceaccount app"));
        Api { proxy: Server::start(sandbox, "exec kubectl proxy --address 127.0.0.1 --port $PORT"), namespace }
    }

    /// Applies an object server-side, and returns the stored object or the reason for its refusal.
    fn apply(&self, object: &Value, is_dry_run: bool) -> Result<Value, String> {
        let options = if is_dry_run { "&dryRun=All" } else { "" };
        let path = format!("{}?fieldManager=test&force=true&fieldValidation=Strict{options}", self.path_of(object));
        self.send(&format!("PATCH {path}"), "application/apply-patch+yaml", object)
    }

    fn set_status(&self, object: &Value, status: &Value) {
        let request = format!("PATCH {}/status", self.path_of(object));
        self.send(&request, "application/merge-patch+json", &serde_json::json!({"status": status})).unwrap();
    }

    fn path_of(&self, object: &Value) -> String {
        let api_version = object["apiVersion"].as_str().unwrap();
        let root = if api_version == "v1" { "api" } else { "apis" };
        let plural = match object["kind"].as_str().unwrap().to_lowercase() {
            kind if kind.ends_with('s') => format!("{kind}es"),
            kind if kind.ends_with('y') => format!("{}ies", kind.trim_end_matches('y')),
            kind => format!("{kind}s"),
        };
        let name = object["metadata"]["name"].as_str().unwrap();
        format!("/{root}/{api_version}/namespaces/{}/{plural}/{name}", self.namespace)
    }

    fn send(&self, request: &str, content_type: &str, body: &Value) -> Result<Value, String> {
        let body = body.to_string();
        let mut stream = TcpStream::connect(self.proxy.host()).unwrap();
        let headers = format!("Host: 127.0.0.1\r\nContent-Type: {content_type}\r\nContent-Length: {}", body.len());
        stream.write_all(format!("{request} HTTP/1.0\r\n{headers}\r\n\r\n{body}").as_bytes()).unwrap();
        let mut response = String::new();
        stream.read_to_string(&mut response).unwrap();
        let (_, answer) = response.split_once("\r\n\r\n").unwrap();
        let answer: Value = serde_json::from_str(answer).unwrap_or_else(|_| panic!("{request}: {response}"));
        if answer["kind"] == "Status" { Err(answer["message"].as_str().unwrap().to_owned()) } else { Ok(answer) }
    }
}
