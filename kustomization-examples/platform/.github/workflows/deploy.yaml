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
      fail-fast: false
      matrix:
        environment: [dev, nonprod, prod]
    # One publish at a time, since one of an older commit would be refused.
    concurrency: ${{ github.ref }}-${{ matrix.environment }}
    permissions:
      contents: write
      pull-requests: write
    env:
      GH_TOKEN: ${{ github.token }}
      ENVIRONMENT: ${{ matrix.environment }}
    steps:
      - uses: actions/checkout@3d3c42e5aac5ba805825da76410c181273ba90b1 # v7.0.1
        with:
          fetch-depth: 0
      # Name the repository that has the releases of krm-expand here.
      - uses: YOUR_ORG/krm-expand/actions/setup@v0.3.0
      - run: krm-expand test package
      - run: krm-expand check --strict --format github --cluster "clusters/$ENVIRONMENT"
      - name: Comment the diff, and fail if the guards refuse it
        if: github.event_name == 'pull_request'
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
          NUMBER: ${{ github.event.number }}
        run: |
          echo "### $ENVIRONMENT" >"$RUNNER_TEMP/diff.md"
          status=0
          krm-expand diff --enforce --base "$BASE" --format markdown --cluster "clusters/$ENVIRONMENT" >>"$RUNNER_TEMP/diff.md" || status=$?
          gh pr comment "$NUMBER" --body-file "$RUNNER_TEMP/diff.md"
          exit "$status"
      - name: Publish
        if: github.event_name == 'push' && matrix.environment != 'dev' # The sidecar serves dev.
        run: krm-expand publish git --check --repo origin --branch "$ENVIRONMENT" --cluster "clusters/$ENVIRONMENT"
