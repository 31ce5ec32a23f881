#!/usr/bin/env bash
# The one check to run before a pull request. It needs no root and no server.
#
#   check.sh [TEST_ARGS]   the arguments go to the test binaries, as after `cargo test --`
set -euo pipefail
cd -- "$(dirname -- "$0")/.."

step() {
  echo "check.sh: $*"
  "$@"
}

if ! command -v cargo-deny >/dev/null; then
  echo "check.sh: cargo-deny is not on PATH; install it with: cargo install --locked cargo-deny" >&2
  exit 1
fi

# The quick steps come first.
step cargo fmt --check
step cargo deny --locked check bans licenses sources
step cargo clippy --locked --all-targets --test e2e -- -D warnings
# Without the `cli` feature only the core is compiled, with its tests and the playground's exports.
step cargo clippy --locked --all-targets --no-default-features --features playground -- -D warnings
step cargo test --locked -- "$@"
RUSTDOCFLAGS="-D warnings" step cargo doc --locked --no-deps --lib --document-private-items
