#!/usr/bin/env bash
# Runs the README's commands, except the tests, which .ci/run has just run.
set -euo pipefail
cd -- "$(dirname -- "$0")/.."
CARGO_INSTALL_ROOT=$(mktemp -d)
trap 'rm -rf "$CARGO_INSTALL_ROOT"' EXIT
export CARGO_INSTALL_ROOT PATH=$CARGO_INSTALL_ROOT/bin:$PATH

while IFS= read -r command; do
  case $command in
    "cargo test") ;;
    # The release build would take a third of CI's time.
    "cargo install "*) bash -c "$command --debug" </dev/null ;;
    *) [[ $(bash -c "$command" </dev/null) == *$'\nkind: Deployment\n'* ]] || { echo "no Deployment from: $command" >&2; exit 1; } ;;
  esac
  echo "README: $command"
done < <(awk '/^```/ { inside = ($0 == "```sh"); next } inside' README.md)
