#!/usr/bin/env bash
# Builds a static, position-independent binary: [PROFILE=dev] build-static.sh [DESTINATION]
set -euo pipefail
destination=$(realpath -m -- "${1:-dist/krm-expand}")
profile=${PROFILE:-dist}
cd -- "$(dirname -- "$0")/.."

# Given to the last crate only, the flags leave the other build products shared with a plain build.
# Packed relocations save 2 MiB at each start, and need glibc 2.36.
cargo rustc --locked --profile "$profile" --bin krm-expand -- \
  -C target-feature=+crt-static -C link-arg=-Wl,-z,pack-relative-relocs
# Cargo is asked for its target directory, because a config file can move it as well as a variable.
target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
install -D -m 755 "$target/${profile/#dev/debug}/krm-expand" "$destination"
