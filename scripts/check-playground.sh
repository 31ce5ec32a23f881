#!/usr/bin/env bash
# Builds the playground, lints it, and drives it in headless Chromium. It needs Node 20, Chromium, kustomize and PyYAML.
#
#   check-playground.sh [DIR]   DIR is where the site goes; PROFILE=dev builds it faster
#
# The module is compared with the binary that $KRM_EXPAND_BINARY names, or else with a debug build.
set -euo pipefail
root=$(cd -- "$(dirname -- "$0")/.." && pwd)
PLAYGROUND_SITE=$(realpath -m -- "${1:-$root/dist/playground}")
export PLAYGROUND_SITE

"$root/scripts/build-playground.sh" "$PLAYGROUND_SITE"
if [[ -z ${KRM_EXPAND_BINARY:-} ]]; then
  export KRM_EXPAND_BINARY=$root/dist/debug/krm-expand
  PROFILE=dev "$root/scripts/build-static.sh" "$KRM_EXPAND_BINARY"
fi
cd -- "$root/playground"
npm run lint
npm test
