# The newest releases, for `./dev torch-releases`. conda-forge's transformers lags.
name: posenc-torch-newest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy
  - pytorch-cpu
  - pytest
  - pip
  - pip:
      - transformers
      - grpcio
      - protobuf
      - xxhash
