#!/usr/bin/env bash
# Writes the playground to DIR, as a static site. It needs Rust and Node 20, and installs its other tools.
#
#   build-playground.sh DIR   PROFILE=dev builds faster, and gives a module that is large and slow
set -euo pipefail
if [[ $# != 1 ]]; then
  echo "usage: build-playground.sh DIR" >&2
  exit 2
fi
mkdir -p -- "$1"
site=$(cd -- "$1" && pwd)
cd -- "$(dirname -- "$0")/.."
# shellcheck source=scripts/wasm-toolchain.sh
source scripts/wasm-toolchain.sh

# The tool must have the version of the crate.
version=$(cargo pkgid --locked wasm-bindgen)
version=${version##*@}
PATH=$tools/bin:$PATH
if [[ $(wasm-bindgen --version 2>/dev/null) != "wasm-bindgen $version" ]]; then
  # A debug build of it is ready in a fraction of the time, and fast enough.
  CARGO_PROFILE_DEV_DEBUG=false \
    cargo install --debug --no-default-features --force --root "$tools" --bin wasm-bindgen "wasm-bindgen-cli@$version"
fi

profile=${PROFILE:-playground}
# The stack must hold the deepest input that the limits admit. With a limit on memory, a script that takes it all ends
# only its worker, and not the browser's tab.
cargo rustc --locked --lib --crate-type cdylib --profile "$profile" \
  --target wasm32-unknown-unknown --no-default-features --features playground \
  -- -C link-arg=-zstack-size=$((16 << 20)) -C link-arg=--max-memory=$((1 << 30))
wasm-bindgen --target web --no-typescript --remove-name-section --out-dir "$site" \
  "$CARGO_TARGET_DIR/wasm32-unknown-unknown/${profile/#dev/debug}/krm_expand.wasm"

cd playground
npm ci --no-audit --no-fund
node build.mjs "$site"
