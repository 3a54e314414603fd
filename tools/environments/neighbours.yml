# Libraries that bring their own protobuf, Abseil or gRPC, for `./dev wheel-test` to load
# beside the wheel. PyPI's torch would bring several gigabytes of CUDA.
name: posenc-neighbours
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.13
  - pytorch-cpu
  - pytest
  - pip
  - pip:
      - grpcio
      - jax
      - onnxruntime
      - pyarrow
      - tensorflow-cpu
      - xxhash
