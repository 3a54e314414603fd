# The tools of `./dev examples` that Debian 12 lacks, or has too old.
name: posenc-examples
channels:
  - conda-forge
  - nodefaults
dependencies:
  - go-nocgo=1.26
  - nodejs=22
  - grpcurl
