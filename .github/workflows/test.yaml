name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_call:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: true

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 45
    env:
      # torch's CPU build, for .venv and the trainer image. The CUDA build would fill the runner's disk.
      PIP_EXTRA_INDEX_URL: https://download.pytorch.org/whl/cpu
      BUILD_FLAGS: --build-arg PIP_EXTRA_INDEX_URL
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
          cache: pip
          cache-dependency-path: constraints.txt
      # The runner comes with Docker, kind, kubectl, Helm and Chromium.
      - run: sudo apt-get update && sudo apt-get install --yes --no-install-recommends prometheus
      # Not .ci/run, whose one-node cluster needs cgroup v1.
      - run: hack/kind-cluster up
      - run: hack/kind-cluster run make --keep-going test
