# llama.cpp's library, which tells `./dev catalog` the pairing of each GGUF architecture.
name: posenc-llama
channels:
  - conda-forge
  - nodefaults
dependencies:
  - llama.cpp=9222=cpu*
