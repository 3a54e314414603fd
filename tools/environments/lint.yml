# The linters that Debian 12 does not package.
name: posenc-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - actionlint
  - buf=1.66
  - ruff=0.16
  - mypy=1.20
  - python=3.12
  - numpy
  - python-xxhash
  - types-protobuf
  - pip
  - pip:
      - types-grpcio
