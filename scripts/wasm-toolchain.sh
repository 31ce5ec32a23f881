#!/usr/bin/env bash
# Other scripts source this. It puts a Rust that can compile for a browser first on PATH.
#
# That is the usual one if it has the target, as after `rustup target add wasm32-unknown-unknown`. Otherwise micromamba
# installs one, apart from the usual one. conda-forge has no wasm32 library for the oldest Rust that we support.
tools=${KRM_EXPAND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/krm-expand/tools}
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$PWD/target}

if [[ ! -d $(rustc --print target-libdir --target wasm32-unknown-unknown) ]]; then
  toolchain=$tools/wasm-1.96.0
  if [[ ! -x $toolchain/bin/cargo ]]; then
    if ! command -v micromamba >/dev/null; then
      echo "Rust cannot compile for a browser yet; run: rustup target add wasm32-unknown-unknown" >&2
      exit 1
    fi
    micromamba create -qy -p "$toolchain" -c conda-forge rust=1.96.0 rust-std-wasm32-unknown-unknown=1.96.0
  fi
  PATH=$toolchain/bin:$PATH
  # Two compilers cannot share build products.
  CARGO_TARGET_DIR=$CARGO_TARGET_DIR/wasm-toolchain
fi
