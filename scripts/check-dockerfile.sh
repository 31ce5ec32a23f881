#!/usr/bin/env bash
# Follows the Dockerfile's compile stage without Docker: copies exactly the files that it copies to a
# scratch folder, runs its commands there in the dev profile, and expands the quick start with the result.
set -euo pipefail
root=$(cd -- "$(dirname -- "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
export CARGO_TARGET_DIR=${CARGO_TARGET_DIR:-$root/target} PROFILE=dev

die() { echo "check-dockerfile.sh: $*" >&2; exit 1; }

# Prints the instructions between `FROM ... AS binary` and the next FROM.
compile_stage() {
  awk '$1 == "FROM" { inside = ($NF == "binary"); next } inside && NF && $1 !~ /^#/' "$root/Dockerfile"
}

# Copies as COPY does: a folder gives its contents, and a file goes into a destination that ends in a slash.
# The copies have new times, so Cargo never takes them for those of an earlier run.
copy() {
  local destination=${*: -1} source
  for source in "${@:1:$#-1}"; do
    grep -qxF -- "!$source" "$root/.dockerignore" || die ".dockerignore has no line '!$source'"
    if [[ -d $root/$source ]]; then
      mkdir -p "$destination"
      cp -R "$root/$source/." "$destination"
    else
      if [[ $destination == */ ]]; then
        mkdir -p "$destination"
      fi
      cp "$root/$source" "$destination"
    fi
  done
}

# The dependencies are shared with the checkout, but Cargo would also take one copy of this crate for
# the other. Settings of its own give this copy separate build products.
mkdir "$scratch/.cargo" "$scratch/stage"
printf '[profile.dev.package.krm-expand]\ndebug = false\nincremental = false\n' >"$scratch/.cargo/config.toml"
cd "$scratch/stage"

workdir=
while read -r instruction arguments; do
  echo "Dockerfile: $instruction $arguments"
  if [[ $instruction != WORKDIR && " $arguments" == *" /"* ]]; then
    die "an absolute path would lead out of the scratch folder; make it relative to WORKDIR"
  fi
  case $instruction in
    WORKDIR)
      [[ -z $workdir ]] || die "this script cannot follow a second WORKDIR"
      workdir=$arguments
      ;;
    COPY)
      read -r -a paths <<<"$arguments"
      copy "${paths[@]}"
      ;;
    RUN) sh -c "$arguments" </dev/null ;;
    *) die "this script cannot follow $instruction" ;;
  esac
done < <(compile_stage)

# The last stage names the file that goes into the image.
binary=$(awk '$1 == "COPY" && $2 == "--from=chosen" { print $3 }' "$root/Dockerfile")
binary=./${binary#"$workdir/"}
[[ -f $binary ]] || die "the compile stage did not make $binary, which the image takes from it"
"$binary" render "$root/kustomization-examples/quickstart/resources" >"$scratch/quickstart.yaml"
grep -q '^kind: Deployment$' "$scratch/quickstart.yaml" || die "the binary gave no Deployment for the quick start"
echo "Dockerfile: the compiled binary expands the quick start"
