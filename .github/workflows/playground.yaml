# Publishes the playground. In the repository's settings, the source of Pages must be "GitHub Actions".
name: playground
on:
  push:
    branches: [main]
  workflow_dispatch:

permissions:
  contents: read

concurrency:
  group: playground

jobs:
  build:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: rustup toolchain install 1.95 --profile minimal --target wasm32-unknown-unknown && rustup default 1.95
      # The runner's image has Chromium, kustomize and PyYAML.
      - run: scripts/check-playground.sh dist/playground
      - uses: actions/upload-pages-artifact@v3
        with:
          path: dist/playground

  deploy:
    needs: build
    runs-on: ubuntu-24.04
    permissions:
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deployment.outputs.page_url }}
    steps:
      - id: deployment
        uses: actions/deploy-pages@v4
