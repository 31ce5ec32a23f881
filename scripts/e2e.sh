#!/usr/bin/env bash
# The end-to-end suite, against real programs. Needs Linux, and root for the Docker engine.
#
#   e2e.sh [TEST_ARGS]   install, start, test and stop; PROFILE=dist tests that build
#   e2e.sh install       fetch the tools that are missing, at pinned versions
#   e2e.sh start | stop  run or end the servers; all listen on loopback or a socket only
#   e2e.sh env           print the settings that `cargo test --test e2e` and the check scripts need
set -euo pipefail
root=$(cd -- "$(dirname -- "$0")/.." && pwd)
tools=${KRM_EXPAND_TOOLS:-${XDG_CACHE_HOME:-$HOME/.cache}/krm-expand/tools}
state=${KRM_EXPAND_E2E_STATE:-${TMPDIR:-/tmp}/krm-expand-e2e}
conda_packages=(kustomize=5.8.1 kubernetes-server=1.34 kubernetes-client=1.34 etcd flux=2.8.8 tilt=0.36 actionlint)
lint_packages=(cargo-deny=0.19)
sops_packages=(go-sops=3.13 age)
cosign_packages=(cosign=3.0.4)
argocd_packages=(argocd-cli=3.4.3 redis-server)
debian_packages=(curl docker.io chromium shellcheck iproute2 strace python3-venv maven default-jre-headless)
python_packages=(pyyaml==6.0.3 types-PyYAML==6.0.12.20261223 ruff==0.17.8 mypy==2.5.0 'moto[server]==5.2.7')
keycloak=org.keycloak:keycloak-quarkus-dist:26.7.3:tar.gz

die() { echo "e2e.sh: $*" >&2; exit 1; }

# Succeeds if the stamp file $1 records exactly the remaining arguments.
is_current() { [[ $(cat "$1" 2>/dev/null) == "${*:2}" ]]; }

# Makes the environment $1 hold exactly the remaining arguments.
install_conda() {
  local environment=$tools/$1
  shift
  if ! is_current "$environment.stamp" "$@"; then
    rm -rf "$environment"
    micromamba create -qy -p "$environment" -c conda-forge "$@"
    echo "$*" >"$environment.stamp"
  fi
}

install_tools() {
  command -v micromamba >/dev/null || die "micromamba is needed to install the tools"
  command -v kpt >/dev/null || die "kpt is not on PATH; install it from its own releases"
  mkdir -p "$tools/bin"
  if ! dpkg -s "${debian_packages[@]}" >/dev/null 2>&1; then
    apt-get update -q
    DEBIAN_FRONTEND=noninteractive apt-get install -qy --no-install-recommends "${debian_packages[@]}"
  fi
  # Debian's own client can skip unused build stages without buildx.
  ln -sf /usr/bin/docker "$tools/bin/docker"
  # Unpacked rather than installed, since the package would start a registry on every address.
  if [[ ! -x $tools/bin/docker-registry ]]; then
    (cd "$(mktemp -d)" && apt-get update -q && apt-get download -q docker-registry && dpkg -x ./*.deb . &&
      cp usr/bin/docker-registry "$tools/bin/")
  fi
  install_conda conda "${conda_packages[@]}"
  install_conda lint "${lint_packages[@]}"
  install_conda sops "${sops_packages[@]}"
  install_conda cosign "${cosign_packages[@]}"
  ln -sf "$tools/cosign/bin/cosign" "$tools/bin/cosign"
  install_conda argocd "${argocd_packages[@]}"
  ln -sf "$tools"/argocd/bin/{argocd,redis-server} "$tools/bin/"
  if ! is_current "$tools/python.stamp" "${python_packages[@]}"; then
    python3 -m venv --clear "$tools/python"
    "$tools/python/bin/pip" install -q "${python_packages[@]}"
    echo "${python_packages[*]}" >"$tools/python.stamp"
  fi
  if ! is_current "$tools/keycloak.stamp" "$keycloak"; then
    rm -rf "$tools/keycloak"
    mkdir "$tools/keycloak"
    (cd "$tools/keycloak" && mvn -q -B dependency:copy -Dartifact="$keycloak" -DoutputDirectory=. &&
      tar -xzf ./*.tar.gz --strip-components=1 && rm ./*.tar.gz && bin/kc.sh build --db=dev-mem >/dev/null)
    echo "$keycloak" >"$tools/keycloak.stamp"
  fi
}

settings() {
  printf 'export %s=%q\n' \
    PATH "$tools/bin:$tools/python/bin:$tools/conda/bin:$tools/lint/bin:$tools/sops/bin:$PATH" \
    DOCKER_HOST "unix://$state/docker/sock" \
    DOCKER_BUILDKIT 1 \
    KUBECONFIG "$state/apiserver/kubeconfig" \
    E2E_KEYCLOAK "$tools/keycloak/bin/kc.sh" \
    KRM_EXPAND_BINARY "$root/dist/krm-expand" \
    CLOUDSDK_CORE_CHECK_GCE_METADATA false \
    AWS_EC2_METADATA_DISABLED true
}

start_docker() {
  local dir=$state/docker i
  mkdir -p "$dir"
  nohup dockerd --bridge=none --iptables=false --ip-forward=false --ip-masq=false --data-root "$dir/data" \
    --exec-root "$dir/exec" --pidfile "$dir/pid" -H "unix://$dir/sock" </dev/null >"$dir/log" 2>&1 &
  for ((i = 0; i < 300; i++)); do
    if docker version >/dev/null 2>&1; then return; fi
    sleep 0.2
  done
  tail "$dir/log" >&2
  die "Docker did not start"
}

# Ends the process in the pid file $1, if it is still the one that we started.
stop_process() {
  local pid i
  pid=$(cat "$1" 2>/dev/null) || return 0
  [[ $(ps -ww -o args= -p "$pid") == *"$state/"* ]] || return 0
  kill "$pid"
  for ((i = 0; i < 100; i++)); do
    kill -0 "$pid" 2>/dev/null || return 0
    sleep 0.1
  done
}

stop() {
  "$root/scripts/apiserver.sh" stop "$state/apiserver"
  stop_process "$state/docker/pid"
}

start() {
  stop
  rm -f "$state/docker/pid"
  start_docker
  "$root/scripts/apiserver.sh" start "$state/apiserver" --gc >/dev/null
}

if [[ ${1:-} == env ]]; then
  settings
  exit
fi
eval "$(settings)"
case ${1:-} in
  install) install_tools ;;
  start) start ;;
  stop) stop ;;
  *)
    install_tools
    PROFILE=${PROFILE:-dev} "$root/scripts/build-static.sh" "$KRM_EXPAND_BINARY"
    trap stop EXIT
    start
    cargo test --locked --manifest-path "$root/Cargo.toml" --test e2e -- "$@"
    ;;
esac
