# Looks for security advisories against the locked dependencies. It is scheduled, because they appear without a commit.
name: audit
on:
  schedule:
    - cron: "17 5 * * *"
  workflow_dispatch:

permissions:
  contents: read

jobs:
  advisories:
    runs-on: ubuntu-24.04
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - name: Install Rust and cargo-deny
        run: |
          rustup toolchain install 1.95 --profile minimal
          rustup default 1.95
          cargo install --locked cargo-deny@0.19.0
      - run: cargo deny --locked check advisories
