# The checks that need no root and no server. `.ci/run` goes further: it runs the whole end-to-end suite and builds the playground.
name: check
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

concurrency:
  group: check-${{ github.ref }}
  cancel-in-progress: true

jobs:
  check:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install the oldest supported Rust, and cargo-deny
        run: |
          rustup toolchain install 1.95 --profile minimal --component clippy,rustfmt --target wasm32-unknown-unknown
          rustup default 1.95
          cargo install --locked cargo-deny@0.19.0
      - run: scripts/check.sh
      - run: scripts/check-wasm.sh
      - name: Run the tests against real kustomize
        run: |
          actions/setup/install.sh "$RUNNER_TEMP/bin" kustomize
          PATH=$RUNNER_TEMP/bin:$PATH scripts/check-kustomize.sh
