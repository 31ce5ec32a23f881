# A tag gives archives with checksums, provenance and an SBOM, and two images for amd64 and arm64.
# Set the variables REGISTRY and IMAGE, and the secrets REGISTRY_USER and REGISTRY_PASSWORD.
name: release
on:
  push:
    tags: ["v*"]

permissions:
  contents: read

jobs:
  binary:
    strategy:
      matrix:
        include:
          - {runner: ubuntu-24.04, platform: linux_amd64}
          - {runner: ubuntu-24.04-arm, platform: linux_arm64}
          - {runner: macos-15, platform: darwin_arm64}
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    env:
      BINARY: dist/krm-expand
      PROFILE: dist
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Check that the tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'Linux'
        run: cargo test --locked && scripts/build-static.sh "$BINARY"
      - if: runner.os != 'Linux'
        run: cargo build --locked --profile dist && mkdir dist && cp target/dist/krm-expand "$BINARY"
      - uses: actions/upload-artifact@bbbca2ddaa5d8feaa63e36b76fdaad77386f024f # v7.0.0
        with:
          name: ${{ matrix.platform }}
          path: dist/

  publish:
    needs: binary
    runs-on: ubuntu-24.04
    permissions:
      contents: write
      id-token: write
      attestations: write
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          persist-credentials: false
      # Each artifact goes into a folder of its name, which is its platform.
      - uses: actions/download-artifact@3e5f45b2cfb9172054b4087a40e8e0b5a5461e7c # v8.0.1
        with:
          path: dist
      - uses: anchore/sbom-action@e22c389904149dbc22b58101806040fa8d37a610 # v0.24.0
        with:
          file: Cargo.lock
          output-file: dist/sbom.spdx.json
          upload-artifact: false
          upload-release-assets: false
      - name: Make the archives and their checksums
        run: scripts/pack-release.sh "${GITHUB_REF_NAME#v}" dist release
      - uses: actions/attest-build-provenance@a2bbfa25375fe432b6a289bc6b6cd05ecd0c4c32 # v4.1.0
        with:
          subject-path: release/*
      - uses: docker/setup-buildx-action@37fe631027851001ddb9b187196cc803df7f5f0e # v4.3.0
      - uses: docker/login-action@4907a6ddec9925e35a0a9e82d7399ccc52663121 # v4.1.0
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Push the images
        env:
          IMAGE: ${{ vars.REGISTRY }}/${{ vars.IMAGE }}
        run: |
          chmod 755 dist/*/krm-expand
          push() {
            local target=$1 tag=$2:${GITHUB_REF_NAME#v}
            for arch in amd64 arm64; do
              docker buildx build --push --platform "linux/$arch" --target "$target" \
                --build-arg "BINARY=dist/linux_$arch/krm-expand" --tag "$tag-$arch" .
            done
            docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
          }
          push function "$IMAGE"
          push flux "$IMAGE-flux"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes release/*
