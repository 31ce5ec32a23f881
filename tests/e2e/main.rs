//! Tests against real kustomize, kpt, Docker and kube-apiserver. `scripts/e2e.sh` provides them.

mod examples;
mod hosts;
mod kpt;
mod reports;
#[path = "../support/mod.rs"]
mod support;
