# A tag gives binaries with checksums and provenance, and an image for amd64 and arm64.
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
          - {runner: ubuntu-24.04, platform: linux-amd64}
          - {runner: ubuntu-24.04-arm, platform: linux-arm64}
          - {runner: macos-15, platform: darwin-arm64}
    runs-on: ${{ matrix.runner }}
    env:
      BINARY: dist/krm-expand-${{ matrix.platform }}
    steps:
      - uses: actions/checkout@v4
      - run: rustup toolchain install 1.95 --profile minimal && rustup default 1.95
      - name: Check that the tag is the crate's version
        run: grep -qxF "version = \"${GITHUB_REF_NAME#v}\"" Cargo.toml
      - if: runner.os == 'Linux'
        run: cargo test --locked && scripts/build-static.sh "$BINARY"
      - if: runner.os != 'Linux'
        run: cargo build --locked --release && mkdir dist && cp target/release/krm-expand "$BINARY"
      - uses: actions/upload-artifact@v4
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
      - uses: actions/checkout@v4
      - uses: actions/download-artifact@v4
        with:
          path: dist
          merge-multiple: true
      - run: cd dist && chmod 755 krm-expand-* && sha256sum krm-expand-* >SHA256SUMS
      - uses: actions/attest-build-provenance@v2
        with:
          subject-path: dist/krm-expand-*
      - uses: docker/setup-buildx-action@v3
      - uses: docker/login-action@v3
        with:
          registry: ${{ vars.REGISTRY }}
          username: ${{ secrets.REGISTRY_USER }}
          password: ${{ secrets.REGISTRY_PASSWORD }}
      - name: Push the images
        env:
          IMAGE: ${{ vars.REGISTRY }}/${{ vars.IMAGE }}
        run: |
          push() {
            local target=$1 tag=$2:${GITHUB_REF_NAME#v}
            for arch in amd64 arm64; do
              docker buildx build --push --platform "linux/$arch" --target "$target" \
                --build-arg "BINARY=dist/krm-expand-linux-$arch" --tag "$tag-$arch" .
            done
            docker buildx imagetools create --tag "$tag" "$tag-amd64" "$tag-arm64"
          }
          push function "$IMAGE"
          push flux "$IMAGE-flux"
      - name: Make the release
        env:
          GH_TOKEN: ${{ github.token }}
        run: gh release create "$GITHUB_REF_NAME" --generate-notes dist/*
