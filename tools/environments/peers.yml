# What `./dev bench` and `./dev conformance` compare posenc with.
name: posenc-peers
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy
  - pytorch-cpu
  - transformers=5.17
  - diffusers=0.35
  - safetensors
  - mpmath
  - pytest
  - grpcio
  - protobuf
  - python-xxhash
  - grpcurl
