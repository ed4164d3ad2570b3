name: tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-24.04
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Allow user namespaces, which overlays, confinement and the sandbox need
        run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
      - run: .ci/run

  # Many other tests play their agent with a POSIX shell, or need Linux's namespaces.
  other-systems:
    strategy:
      fail-fast: false
      matrix:
        include:
          - system: macos-latest
            tests: >-
              tests/systems tests/data tests/files/test_relocating.py
              tests/exec/test_confinement.py tests/exec/test_confined_runners.py
          - system: windows-latest
            tests: tests/systems
    runs-on: ${{ matrix.system }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/setup-node@v4
        with:
          node-version: 20
      - uses: actions/setup-go@v5
        with:
          go-version: stable
          cache: false
      - run: python -m pip install -e ".[dev]"
      - run: python -m pytest -q -n auto ${{ matrix.tests }}
