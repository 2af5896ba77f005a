name: List in the marketplace

on:
  workflow_call:
    inputs:
      tag:
        type: string
        required: true
  workflow_dispatch:
    inputs:
      tag:
        description: The tag of a published release, such as v1.0.0
        type: string
        required: true

permissions:
  contents: read

concurrency: marketplace

jobs:
  list:
    runs-on: ubuntu-latest
    timeout-minutes: 10
    steps:
      - uses: actions/checkout@v6
        with:
          ref: refs/tags/${{ inputs.tag }}
          persist-credentials: false
      - id: app
        uses: actions/create-github-app-token@v2
        with:
          app-id: ${{ secrets.MARKETPLACE_APP_ID }}
          private-key: ${{ secrets.MARKETPLACE_APP_PRIVATE_KEY }}
          owner: ora-space
          repositories: marketplace
      - uses: actions/checkout@v6
        with:
          repository: ora-space/marketplace
          token: ${{ steps.app.outputs.token }}
          path: marketplace
      - run: .github/scripts/list "$TAG" marketplace
        env:
          TAG: ${{ inputs.tag }}
          GH_TOKEN: ${{ steps.app.outputs.token }}
