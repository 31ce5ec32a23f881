#!/usr/bin/env bash
# Builds a static, position-independent binary: [PROFILE=dev] build-static.sh [DESTINATION]
set -euo pipefail
destination=$(realpath -m -- "${1:-dist/krm-expand}")
profile=${PROFILE:-release}
cd -- "$(dirname -- "$0")/.."

# Given to the last crate only, the flags leave the other build products shared with a plain build.
# Packed relocations save 2 MiB at each start, and need glibc 2.36.
cargo rustc --locked --profile "$profile" --bin krm-expand -- \
  -C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs
install -D -m 755 "${CARGO_TARGET_DIR:-target}/${profile/#dev/debug}/krm-expand" "$destination"
