#!/usr/bin/env bash
# Builds a static, position-independent binary: build-static.sh [DESTINATION]
set -euo pipefail
destination=$(realpath -m -- "${1:-dist/krm-expand}")
cd -- "$(dirname -- "$0")/.."

# Given to the last crate only, the flag leaves the other build products shared with a plain release build.
cargo rustc --locked --release --bin krm-expand -- -C target-feature=+crt-static
install -D -m 755 "${CARGO_TARGET_DIR:-target}/release/krm-expand" "$destination"
