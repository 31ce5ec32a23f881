name: Set up krm-expand
description: Installs a release of krm-expand, and the kustomize that it is tested with, and puts both on PATH.
inputs:
  version:
    description: The release to install. The default is the one that this Action belongs to.
  bindir:
    description: The folder to install into. The default is a temporary one.
  kustomize:
    description: Set this to false to use the runner's own kustomize.
    default: "true"
  attestation:
    description: Set this to false on a runner that lacks `gh`. The checksum is verified either way.
    default: "true"
runs:
  using: composite
  steps:
    - shell: bash
      env:
        GH_TOKEN: ${{ github.token }}
        REPOSITORY: ${{ github.action_repository }}
        KRM_EXPAND_RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
        KRM_EXPAND_VERSION: ${{ inputs.version }}
        BINDIR: ${{ inputs.bindir }}
        KUSTOMIZE: ${{ inputs.kustomize }}
        ATTESTATION: ${{ inputs.attestation }}
      run: |
        bindir=${BINDIR:-$RUNNER_TEMP/krm-expand}
        programs=(krm-expand)
        if [[ $KUSTOMIZE != false ]]; then programs+=(kustomize); fi
        if [[ $ATTESTATION != false ]]; then export KRM_EXPAND_ATTESTED_BY=$REPOSITORY; fi
        "$GITHUB_ACTION_PATH/install.sh" "$bindir" "${programs[@]}"
        (cd "$bindir" && pwd) >>"$GITHUB_PATH"
