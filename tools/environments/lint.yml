# The linters that Debian 12 does not package.
name: posenc-lint
channels:
  - conda-forge
  - nodefaults
dependencies:
  - buf=1.66
  - ruff
  - mypy
  - python=3.12
  - numpy
