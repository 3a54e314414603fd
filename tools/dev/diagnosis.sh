# shellcheck shell=bash
# How often `posenc diagnose` and the audit are right, and how long they take.

dev_diagnosis() {
  build_programs
  if [[ ${1:-} == speed ]]; then
    "$PYTHON" -B tests/diagnosis/speed.py
  else
    "$PYTHON" -B tests/diagnosis/confusion.py "$@"
  fi
}

dev_audit() {
  build_programs
  use_peers
  export PYTHONPATH=$PWD/tools/catalog:$PWD/client/python/src:$PWD/$BUILD_DIR/python
  if [[ ${1:-} == speed ]]; then
    "$PEERS/python" -B tests/audit/speed.py
  else
    "$PEERS/python" -m pytest --capture=tee-sys tests/audit "$@"
  fi
}
