#!/usr/bin/env bash
# Checks that the core compiles for WebAssembly in a browser. It is much quicker than building the playground.
set -euo pipefail
cd -- "$(dirname -- "$0")/.."
# shellcheck source=scripts/wasm-toolchain.sh
source scripts/wasm-toolchain.sh
cargo check --locked --no-default-features --features playground --target wasm32-unknown-unknown
