#!/usr/bin/env bash
# Makes the files of a release, under the names that mise and the plugin catalog of Flux look for. Needs GNU tar.
#
#   pack-release.sh VERSION BUILT OUTPUT
#
# BUILT holds the program for each platform as OS_ARCH/krm-expand, and the SBOM as sbom.spdx.json.
set -euo pipefail
root=$(cd -- "$(dirname -- "$0")/.." && pwd)

die() { echo "pack-release.sh: $*" >&2; exit 1; }

(($# == 3)) || die "usage: pack-release.sh VERSION BUILT OUTPUT"
name=krm-expand_$1
built=$2
output=$3
programs=("$built"/*_*/krm-expand)
[[ -f ${programs[0]} ]] || die "$built holds no OS_ARCH/krm-expand"
[[ -f $built/sbom.spdx.json ]] || die "$built holds no sbom.spdx.json"
[[ ! -e $output ]] || die "$output exists, and whatever it holds would be released"

stage=$(mktemp -d)
trap 'rm -rf "$stage"' EXIT
mkdir -p "$output"
install -m 644 "$root/LICENSE" "$stage/"
for program in "${programs[@]}"; do
  platform=$(basename "$(dirname "$program")")
  # A workflow's artifacts lose their modes.
  install -m 755 "$program" "$stage/"
  # With no owner and no time in it, the archive depends on the files alone.
  tar -C "$stage" --owner=0 --group=0 --numeric-owner --mtime=@0 -c krm-expand LICENSE |
    gzip --no-name >"$output/${name}_$platform.tar.gz"
done
cp "$built/sbom.spdx.json" "$output/$name.spdx.json"
cp "$root/actions/setup/install.sh" "$output/"
(cd "$output" && sha256sum -- *) >"$stage/checksums"
cp "$stage/checksums" "$output/${name}_checksums.txt"
