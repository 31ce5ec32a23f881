//! Tests against real kustomize, kpt, Docker and kube-apiserver. `scripts/e2e.sh` provides them.

mod api_server;
mod examples;
mod hosts;
mod kpt;
mod manual;
mod render;
mod reports;
#[path = "../support/mod.rs"]
mod support;
