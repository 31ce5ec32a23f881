#!/usr/bin/env bash
# Runs end-to-end tests that need only kustomize and python3 on PATH, and so no root and no server.
set -euo pipefail
cd -- "$(dirname -- "$0")/.."
kustomize version
cargo test --locked --test e2e -- folders:: kustomize_speed:: render:: \
  transcripts::{kustomize_configs,renamed_action,stale_namespace} \
  --skip in_a_container --skip other_functions_run_only_if_allowed
