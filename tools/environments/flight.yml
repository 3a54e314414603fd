# Arrow Flight, which `./dev bench` compares the transport with. Among the other
# peers, its gRPC would hold PyTorch back.
name: posenc-flight
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - numpy
  - pyarrow-core
  - libarrow-flight
