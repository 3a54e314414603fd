# shellcheck shell=bash
# ./dev diagnosis: how often `posenc diagnose` is right, and how long it takes.

dev_diagnosis() {
  build_programs
  if [[ ${1:-} == speed ]]; then
    "$PYTHON" -B tests/diagnosis/speed.py
  else
    "$PYTHON" -B tests/diagnosis/confusion.py "$@"
  fi
}
