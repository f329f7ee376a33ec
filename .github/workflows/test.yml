name: Test

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  linux:
    runs-on: ubuntu-latest
    timeout-minutes: 60
    strategy:
      fail-fast: false
      matrix:
        include:
          - {python: "3.11", command: .ci/run}
          - {python: "3.14", command: make test}
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: ${{ matrix.command }}

  # Tests the package as a user installs it. Many of the other tests assume POSIX paths, fork, signals or cc.
  installed:
    runs-on: ${{ matrix.os }}
    timeout-minutes: 30
    strategy:
      fail-fast: false
      matrix:
        os: [ubuntu-latest, macos-latest, windows-latest]
        python: ["3.11", "3.14"]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.python }}
      - run: python -m pip install ".[runs]" ./tensorflow-alias pytest pytest-xdist
      - run: thalweg --help
      - run: python examples/text_lstm.py
      - run: >-
          python -m pytest -n auto
          tests/base tests/runtime tests/targets/test_kernels.py tests/tools/test_docs.py
