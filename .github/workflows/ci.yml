name: CI

on:
  pull_request:
  push:
    branches: [main]

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    container: debian:12
    timeout-minutes: 90
    steps:
      - name: Install what the next steps need
        run: apt-get update && apt-get install -y bzip2 ca-certificates curl git
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - name: Run the checks
        run: |
          git config --global --add safe.directory "$GITHUB_WORKSPACE"
          .ci/run

  wheel:
    strategy:
      fail-fast: false
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    steps:
      - uses: actions/checkout@v4
      - uses: mamba-org/setup-micromamba@v2
      - run: ./dev wheel
      - name: Install it, and ask for a table
        run: |
          python3 -m venv "$RUNNER_TEMP/venv"
          "$RUNNER_TEMP/venv/bin/pip" install build/wheel/*.whl
          "$RUNNER_TEMP/venv/bin/posenc" table --dim 4 --length 3
          "$RUNNER_TEMP/venv/bin/python" -c 'import posenc; print(posenc.table(posenc.Sinusoidal(4), range(3)))'
      - uses: actions/upload-artifact@v4
        with:
          name: wheel-${{ runner.arch }}
          path: build/wheel/*.whl

  image:
    runs-on: ubuntu-24.04
    steps:
      - uses: actions/checkout@v4
      - run: docker build --tag posenc .
      - run: docker run --rm --entrypoint posenc posenc table --dim 4 --length 3

  deb:
    runs-on: ubuntu-24.04
    container: debian:12
    steps:
      - uses: actions/checkout@v4
      - run: ./dev deb
      - uses: actions/upload-artifact@v4
        with:
          name: deb
          path: build/package/*.deb
