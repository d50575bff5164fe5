# The tests on real Windows and macOS. This workflow has never been run; .ci/run covers Linux, and
# Windows' Python under Wine.
name: Windows and macOS

on:
  push:
    branches: [main]
  pull_request:

permissions:
  contents: read

jobs:
  tests:
    strategy:
      fail-fast: false
      matrix:
        system: [windows-latest, macos-latest]
    runs-on: ${{ matrix.system }}
    timeout-minutes: 60
    env:
      CI: "" # so that a test that needs one of Debian's packages skips, as it does for users
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - run: pip install --constraint .ci/constraints.txt --editable ".[test]"
      - run: rig simulate vi --seed 1 --out session
      - run: pytest -n auto --dist worksteal
