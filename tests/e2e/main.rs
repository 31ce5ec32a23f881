//! Tests against real kustomize, kpt, Docker and kube-apiserver. `scripts/e2e.sh` provides them.

mod accounting;
mod actions;
mod api_server;
mod authoring;
mod aws;
mod conformance;
mod delivery;
mod delivery_faults;
mod differential;
mod examples;
mod faults;
mod flux_text;
mod folders;
mod fsx;
mod hosts;
mod keycloak;
mod kpt;
mod kubelet;
mod kustomize_speed;
mod leaks;
mod live;
mod manual;
mod metacontroller;
mod platform;
mod predictions;
mod properties;
mod registries;
mod render;
mod reports;
mod servers;
mod sidecar;
mod slips;
#[path = "../support/mod.rs"]
mod support;
mod tilt;
mod transcripts;
