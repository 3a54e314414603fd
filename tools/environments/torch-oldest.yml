# The oldest releases that posenc.torch supports, for `./dev torch-releases`.
name: posenc-torch-oldest
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.10
  - numpy
  - pytorch=2.3.0=cpu_generic*
  - pytest
  - pip
  - pip:
      - transformers==4.57.*
      - peft
      - grpcio
      - protobuf
      - xxhash
