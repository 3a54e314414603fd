# What `./dev bench`, `./dev catalog` and `./dev conformance` measure, and what the
# Python package's tests use it with.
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
  - torchvision=*=cpu*
  - scipy
  - safetensors
  - mpmath
  - pytest
  - grpcurl
  # The Python client's own needs, as its users get them. conda-forge's grpcio
  # would hold PyTorch back.
  - pip
  - pip:
      - grpcio
      - protobuf
      - xxhash
      - gguf
      - jax
      - timm
      - peft
      - onnx
      - onnxruntime
