name: Follow OpenCode

on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:

permissions:
  contents: write
  pull-requests: write

concurrency: upstream

jobs:
  sync:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    outputs:
      tag: ${{ steps.sync.outputs.step == 'patch' && steps.sync.outputs.tag || '' }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: main
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
      - id: sync
        run: .github/scripts/sync >>"$GITHUB_OUTPUT"
      # Nothing is tagged that could not be released.
      - if: steps.sync.outputs.tag
        run: scripts/package --require-all
      - if: steps.sync.outputs.tag
        run: .github/scripts/simulate "$TAG"
        env:
          TAG: ${{ steps.sync.outputs.tag }}
      - if: steps.sync.outputs.tag
        run: .github/scripts/test "$TAG"
        env:
          TAG: ${{ steps.sync.outputs.tag }}
      # A new minor version waits for a person, whatever the tests say.
      - if: ${{ !cancelled() && steps.sync.outputs.step == 'minor' }}
        run: .github/scripts/propose "$OUTCOME"
        env:
          OUTCOME: ${{ job.status }}
          GH_TOKEN: ${{ github.token }}
      - if: steps.sync.outputs.step == 'patch'
        run: .github/scripts/tag "$TAG"
        env:
          TAG: ${{ steps.sync.outputs.tag }}
          GH_TOKEN: ${{ github.token }}

  # A tag that a workflow pushes starts no workflow by itself.
  release:
    needs: sync
    if: needs.sync.outputs.tag
    uses: ./.github/workflows/release.yml
    with:
      tag: ${{ needs.sync.outputs.tag }}
    secrets: inherit
