name: Release

on:
  push:
    tags: ["v*"]
  workflow_call:
    inputs:
      tag:
        type: string
        required: true

permissions:
  contents: write

jobs:
  release:
    runs-on: ubuntu-latest
    timeout-minutes: 90
    env:
      TAG: ${{ inputs.tag || github.ref_name }}
    steps:
      - uses: actions/checkout@v6
        with:
          ref: refs/tags/${{ env.TAG }}
          persist-credentials: false
      - uses: actions/setup-go@v6
        with:
          go-version: "1.26"
          cache: false
      - run: scripts/package --tag "$TAG" --repo "$GITHUB_REPOSITORY" --require-all
      - run: .github/scripts/simulate "$TAG"
      - run: .github/scripts/test "$TAG"
      - run: .github/scripts/publish "$TAG"
        env:
          GH_TOKEN: ${{ github.token }}

  marketplace:
    needs: release
    # A pre-release, such as v1.1.0-rc.1, is not listed.
    if: ${{ !contains(inputs.tag || github.ref_name, '-') }}
    uses: ./.github/workflows/marketplace.yml
    with:
      tag: ${{ inputs.tag || github.ref_name }}
    secrets: inherit
