#!/usr/bin/env bash
# Checks that the core compiles for WebAssembly in a browser. It needs a toolchain with that target:
# `rustup target add wasm32-unknown-unknown`, or the folder of another toolchain in $WASM_TOOLCHAIN.
set -euo pipefail
cd -- "$(dirname -- "$0")/.."

if [[ -n ${WASM_TOOLCHAIN:-} ]]; then
  PATH=$WASM_TOOLCHAIN/bin:$PATH
  # Two compilers cannot share build products.
  export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-target}/wasm-toolchain
fi
cargo check --locked --no-default-features --target wasm32-unknown-unknown
