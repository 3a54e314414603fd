# shellcheck shell=bash
# The commands of ./dev for posenc.torch. They run where PyTorch is: among the peers.

dev_torch_test() {
  build_programs
  use_peers
  PATH=$PEERS:$PATH "$PEERS/python" -m pytest tests/client/torch "$@"
  PYTHONPATH=$PWD/client/python/src:$PWD/$BUILD_DIR/python \
    "$PEERS/python" -B -m pytest -q "$FROZEN_TESTS/test_torch.py"
}

dev_torch_releases() {
  build_programs
  need_environment torch-oldest tools/environments/torch-oldest.yml
  need_environment torch-newest tools/environments/torch-newest.yml
  "$DEV_CACHE/torch-newest/bin/python" -m pip install --quiet --upgrade transformers
  local bin
  for bin in "$DEV_CACHE"/torch-{oldest,newest}/bin; do
    PATH=$bin:$PATH "$bin/python" -m pytest tests/client/torch "$@"
  done
}

dev_experiment() {
  build_programs
  use_peers
  # It computes in process, whatever POSENC_SERVER says.
  POSENC_SERVER='' PYTHONPATH=client/python/src:$BUILD_DIR/python \
    "$PEERS/python" tools/experiment/run.py "$@"
}

# Holds the code that imports PyTorch to PyTorch's own annotations.
check_torch_types() {
  use_peers
  sources 'client/python/src/posenc/torch/*.py' 'client/examples/torchrun/*.py' \
    'tools/catalog/*.py' 'tools/experiment/*.py' |
    MYPYPATH=client/python/src xargs "$LINTERS/mypy" --no-error-summary \
      --python-executable "$PEERS/python" --follow-imports silent --cache-dir .mypy_cache/torch
}
