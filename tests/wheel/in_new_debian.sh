#!/usr/bin/env bash
# Installs posenc as its users do. ./dev wheel-test runs it in a new Debian 12, in a
# folder that has the wheel, a git repository and downloads of the Python dependencies.
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive CMAKE_BUILD_PARALLEL_LEVEL=$JOBS
export PIP_NO_INDEX=1 PIP_FIND_LINKS=$PWD/downloads

apt-get update -qq
apt-get install -y -qq --no-install-recommends python3-venv >/dev/null

echo "== the wheel"
python3 -m venv from-wheel
from-wheel/bin/pip install --quiet ./posenc-*.whl
from-wheel/bin/python use_it.py --throwaway-system

echo "== the git URL, with the packages that its error names"
apt-get install -y -qq --no-install-recommends git >/dev/null
python3 -m venv from-git
install=(from-git/bin/pip install --quiet "git+file://$PWD/posenc.git")
if "${install[@]}" 2>error.txt; then
  echo "it was meant to fail without a compiler" >&2
  exit 1
fi
read -ra advice < <(grep -o 'apt-get install .*' error.txt)
"${advice[@]}" -y -qq --no-install-recommends >/dev/null
"${install[@]}"
from-git/bin/python use_it.py --throwaway-system
