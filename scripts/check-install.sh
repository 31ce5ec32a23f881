#!/usr/bin/env bash
# Installs from a `cargo package` archive and from a git URL, and runs each binary outside the checkout.
set -euo pipefail
root=$(cd -- "$(dirname -- "$0")/.." && pwd)
work=$(mktemp -d)
# The dependencies are shared, but Cargo would also take one copy of this crate for another.
forget() { cargo clean --quiet --manifest-path "$root/Cargo.toml" --package krm-expand; }
trap 'forget; rm -rf "$work"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target}

cargo package --quiet --locked --no-verify --allow-dirty --manifest-path "$root/Cargo.toml"
version=$(cargo pkgid --manifest-path "$root/Cargo.toml" | sed 's/.*[#@]//')
tar -xmzf "$CARGO_TARGET_DIR/package/krm-expand-$version.crate" -C "$work"
cp -r "$root/kustomization-examples/quickstart/resources" "$work/"
cd "$work"

forget
cargo install --quiet --locked --debug --root from-archive --path "krm-expand-$version"
forget
cargo install --quiet --locked --debug --root from-git --git "file://$root" krm-expand
for install in from-archive from-git; do
  "$install/bin/krm-expand" render resources >"$install.yaml"
  grep -q '^kind: Deployment$' "$install.yaml"
  echo "$install: expands the quick start"
done
