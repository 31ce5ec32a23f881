# Comments each environment's diff on a pull request, and publishes on merge.
name: deploy
on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  deploy:
    runs-on: ubuntu-24.04
    strategy:
      matrix:
        environment: [nonprod, prod]
    # One publish at a time, so that an older render never lands after a newer one.
    concurrency: ${{ github.ref }}-${{ matrix.environment }}
    permissions:
      contents: write
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      ENVIRONMENT: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      # The runner has kustomize already.
      - name: Install krm-expand
        env:
          RELEASES: ${{ vars.KRM_EXPAND_REPOSITORY }}
        run: |
          gh release download v0.2.0 --repo "$RELEASES" --pattern krm-expand-linux-amd64 --output "$RUNNER_TEMP/krm-expand"
          sudo install "$RUNNER_TEMP/krm-expand" /usr/local/bin/
      - run: krm-expand test package
      - run: krm-expand check --strict --format github --cluster "clusters/$ENVIRONMENT"
      - name: Comment the diff
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          NUMBER: ${{ github.event.number }}
        run: |
          { echo "### $ENVIRONMENT"; krm-expand diff --base "$BASE" --format markdown --cluster "clusters/$ENVIRONMENT"; } >"$RUNNER_TEMP/diff.md"
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md"
      - name: Publish
        if: github.event_name == 'push'
        run: krm-expand publish git --check --repo origin --branch "$ENVIRONMENT" --cluster "clusters/$ENVIRONMENT"
