# shellcheck shell=bash
# The commands of ./dev for the Python package.

dev_python_schemas() {
  use_build_dependencies
  (
    cd proto || exit
    protoc --descriptor_set_out=../client/python/src/posenc/schemas.binpb posenc/v1/*.proto
  )
}

# `./dev test` runs these too, but on the oldest libraries and with no PyTorch.
dev_python_test() {
  build_programs
  use_peers
  "$PEERS/python" -m pytest tests/client/python "$@"
}

dev_python_install() {
  build_programs
  if [[ $PYTHON == /usr/bin/python3 ]] && is_debian_12; then
    need_packages git python3-venv
  fi
  "$PYTHON" -m pytest --capture=no tests/client/python_install "$@"
}
