name: Tests

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

defaults:
  run:
    shell: bash

env:
  PYTHON: python
  PYTHONUTF8: "1"

jobs:
  lint:
    runs-on: ubuntu-latest
    timeout-minutes: 20
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install R and its packages
        run: sudo .ci/packages
      - run: make lint lint-r docs

  # With REQUIRE_R, a test that would be skipped for a missing R package fails; likewise for Chrome.
  r:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    env:
      REQUIRE_R: "1"
      REQUIRE_BROWSER: "1"
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install R and its packages
        run: sudo .ci/packages
      - run: make test

  python:
    strategy:
      fail-fast: false
      matrix:
        include:
          # "3.x" is the newest stable release.
          - { os: ubuntu-latest, python-version: "3.x" }
          - { os: macos-latest, python-version: "3.11" }
          - { os: windows-latest, python-version: "3.11" }
    runs-on: ${{ matrix.os }}
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: ${{ matrix.python-version }}
          check-latest: true
      - if: runner.os == 'Windows'
        run: choco install make --yes --no-progress
      - run: make test-python
