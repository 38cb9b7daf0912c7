name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    # The tests of AMD's drivers, SwiftShader and Windows use this system's packages.
    container: python:3.11-bookworm
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v5
      - name: Trust the checkout, which belongs to a user outside the container
        run: git config --system --add safe.directory "$GITHUB_WORKSPACE"
      - uses: actions/setup-node@v5
        with:
          node-version: 20
      - uses: mamba-org/setup-micromamba@v2
      - name: Keep the downloaded models and drivers
        uses: actions/cache@v4
        with:
          path: |
            ~/.cache/huggingface
            ~/.cache/shadercache-bench
          key: downloads-${{ hashFiles('bench/**/*.py', 'tests/platforms/*.py', 'pyproject.toml') }}
          restore-keys: downloads-
      # It installs Mesa's software drivers, since the runner has no GPU.
      - run: scripts/test --require-all
