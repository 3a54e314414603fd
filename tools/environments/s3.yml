# The object stores that `./dev s3` starts, and what its tests look into them with.
name: posenc-s3
channels:
  - conda-forge
  - nodefaults
dependencies:
  - minio-server
  - seaweedfs
  - rclone
  - python=3.12
  - boto3
  - pytest
  - numpy
  - grpcio
  - protobuf
  - python-xxhash
