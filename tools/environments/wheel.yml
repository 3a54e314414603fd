# The tools that `./dev wheel` packages with.
name: posenc-wheel
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - patchelf>=0.19
  - pip
  - scikit-build-core
  - wheel
