# What `./dev image` makes its stand-in for micromamba's image from.
name: posenc-image
channels:
  - conda-forge
  - nodefaults
dependencies:
  - micromamba=2.9
  - ca-certificates
