# The conda-forge set: everything that builds and tests posenc, with no root. The image
# and the wheel ship its libraries.
name: posenc
channels:
  - conda-forge
  - nodefaults
dependencies:
  - gxx=14
  - binutils
  - cmake>=3.25
  - ninja
  - pkg-config
  - libgrpc=1.83
  - libprotobuf
  - libabseil
  - libhwy=1.4
  - mpfr
  - xxhash
  - openssl
  - spdlog
  - nlohmann_json
  - rapidjson
  - libboost-headers
  - cli11
  - cpp-httplib
  - prometheus-cpp
  - libpng
  - libzip
  - aws-sdk-cpp
  - gtest
  - gmock
  - rapidcheck
  - python=3.11
  - numpy
  - pytest
  - curl
  - grpcio
  - protobuf
  - python-xxhash
