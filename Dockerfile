# docker build -t localhost/krm-expand:0.3.0 .                                      compiles from source
# docker build -t localhost/krm-expand:0.3.0 --build-arg BINARY=dist/krm-expand .   uses a static binary
# docker build -t localhost/krm-expand-flux:0.3.0 --target flux .                   adds kustomize, for Flux and Argo CD
ARG BINARY
ARG BUILDER=rust:1.95-bookworm
# This is a stage below, or any image that has a static kustomize for the target's architecture at /app/kustomize.
ARG KUSTOMIZE_IMAGE=kustomize-release

# scripts/check-dockerfile.sh follows this stage in CI. It needs one instruction a line, and relative paths.
FROM ${BUILDER} AS binary
WORKDIR /src
COPY Cargo.toml Cargo.lock ./
# Cargo.toml names this test, and Cargo refuses a manifest whose target has no file.
COPY tests/e2e/main.rs tests/e2e/
COPY src src
COPY scripts/build-static.sh scripts/
RUN scripts/build-static.sh krm-expand

FROM scratch AS binary-prebuilt
ARG BINARY
COPY ${BINARY} /src/krm-expand

FROM binary${BINARY:+-prebuilt} AS chosen

FROM scratch AS function
LABEL org.opencontainers.image.title="krm-expand" org.opencontainers.image.licenses="Apache-2.0"
# kustomize and kpt ask for the user `nobody` by name.
COPY docker/passwd /etc/passwd
COPY --from=chosen /src/krm-expand /krm-expand
USER 65534:65534
ENTRYPOINT ["/krm-expand"]

# kustomize's own image is built for amd64 alone, so this takes the release's archive for the target's architecture.
FROM --platform=$BUILDPLATFORM ${BUILDER} AS kustomize-release
ARG TARGETARCH
ARG KUSTOMIZE_RELEASES
COPY actions/setup/install.sh /
RUN TARGET_PLATFORM=linux_$TARGETARCH bash /install.sh /app kustomize

FROM ${KUSTOMIZE_IMAGE} AS kustomize

FROM function AS flux
COPY --from=kustomize /app/kustomize /usr/local/bin/kustomize
CMD ["sidecar"]

# The last stage is the one that is built by default.
FROM function
