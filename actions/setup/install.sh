#!/usr/bin/env bash
# Installs released programs into a folder, once all of them have passed their checks.
#
#   install.sh FOLDER [krm-expand] [kustomize]     with no program named, it installs both
#
#   KRM_EXPAND_RELEASES     the URL under which each release has a folder, as https://github.com/OWNER/NAME/releases/download
#   KRM_EXPAND_VERSION      the release; the default is the one that this script belongs to
#   KRM_EXPAND_ATTESTED_BY  a repository, as OWNER/NAME, whose attestation `gh` must find for the archive
#   KUSTOMIZE_RELEASES      a mirror of kustomize's releases
#   TARGET_PLATFORM         OS_ARCH, if the programs are for another machine
set -euo pipefail
version=${KRM_EXPAND_VERSION:-0.3.0}
version=${version#v}
kustomize_version=5.8.1
kustomize_releases=${KUSTOMIZE_RELEASES:-https://github.com/kubernetes-sigs/kustomize/releases/download}

die() { echo "install.sh: $*" >&2; exit 1; }

this_platform() {
  local machine
  machine=$(uname -sm)
  case $machine in
    "Linux x86_64") echo linux_amd64 ;;
    "Linux aarch64") echo linux_arm64 ;;
    "Darwin arm64") echo darwin_arm64 ;;
    *) die "no release is built for $machine" ;;
  esac
}

kustomize_checksum() {
  case $platform in
    linux_amd64) echo 029a7f0f4e1932c52a0476cf02a0fd855c0bb85694b82c338fc648dcb53a819d ;;
    linux_arm64) echo 0953ea3e476f66d6ddfcd911d750f5167b9365aa9491b2326398e289fef2c142 ;;
    darwin_arm64) echo 8886f8a78474e608cc81234f729fda188a9767da23e28925802f00ece2bab288 ;;
    *) die "no checksum of kustomize is known for $platform" ;;
  esac
}

# Downloads the file $2 from the folder at the URL $1. The message leaves the URL out, since it may hold a password.
download() {
  curl --fail --silent --show-error --location --retry 3 --output "$work/$2" --url "$1/$2" || die "cannot download $2"
}

# Takes the program $1 out of the archive $2, which must have the SHA-256 checksum $3.
unpack() {
  local actual
  if command -v sha256sum >/dev/null; then
    actual=$(sha256sum <"$work/$2")
  else
    actual=$(shasum -a 256 <"$work/$2")
  fi
  [[ ${actual%% *} == "$3" ]] || die "$2 has the checksum ${actual%% *}, but should have $3"
  tar -xzf "$work/$2" -C "$work" --no-same-owner "$1"
}

fetch_krm_expand() {
  local archive=krm-expand_${version}_$platform.tar.gz checksums=krm-expand_${version}_checksums.txt checksum
  [[ -n ${KRM_EXPAND_RELEASES:-} ]] || die "set KRM_EXPAND_RELEASES to https://github.com/OWNER/NAME/releases/download"
  [[ $version =~ ^[0-9]+\.[0-9]+\.[0-9]+(-[0-9A-Za-z.-]+)?$ ]] || die "'$version' is not a version of the form X.Y.Z"
  download "$KRM_EXPAND_RELEASES/v$version" "$checksums"
  checksum=$(awk -v name="$archive" '$2 == name { print $1 }' "$work/$checksums")
  [[ -n $checksum ]] || die "the release has no $archive"
  download "$KRM_EXPAND_RELEASES/v$version" "$archive"
  if [[ -n ${KRM_EXPAND_ATTESTED_BY:-} ]]; then
    gh attestation verify "$work/$archive" --repo "$KRM_EXPAND_ATTESTED_BY" >&2 ||
      die "cannot verify that $KRM_EXPAND_ATTESTED_BY has built $archive"
  fi
  unpack krm-expand "$archive" "$checksum"
}

fetch_kustomize() {
  local archive=kustomize_v${kustomize_version}_$platform.tar.gz checksum
  checksum=$(kustomize_checksum)
  download "$kustomize_releases/kustomize/v$kustomize_version" "$archive"
  unpack kustomize "$archive" "$checksum"
}

[[ -n ${1:-} && $1 != -* ]] || die "usage: install.sh FOLDER [krm-expand] [kustomize]"
folder=$1
shift
if (($# == 0)); then
  set -- krm-expand kustomize
fi
platform=${TARGET_PLATFORM:-$(this_platform)}
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT

for program in "$@"; do
  case $program in
    krm-expand) fetch_krm_expand ;;
    kustomize) fetch_kustomize ;;
    *) die "cannot install '$program'; the programs are krm-expand and kustomize" ;;
  esac
done
mkdir -p "$folder"
for program in "$@"; do
  install -m 755 "$work/$program" "$folder/"
  echo "installed $folder/$program" >&2
done
