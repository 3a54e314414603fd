# shellcheck shell=bash
# ./dev chart: checks the files of deploy/ with the programs that read them.

dev_chart() {
  need_environment cluster tools/environments/cluster.yml
  local tools=$DEV_CACHE/cluster/bin
  POSENC_CHART_DIR=deploy/chart PATH=$tools:$PATH \
    "$tools/python" -B -m pytest -q "$FROZEN_TESTS/test_chart.py"
  if [[ ${1:-} == --quick ]]; then
    PATH=$tools:$PATH "$tools/python" -B -m pytest -q tests/deploy/test_templates.py "${@:2}"
    return
  fi
  [[ -n ${POSENC_BIN_DIR:-} ]] || build_programs
  use_peers
  need_environment s3 tools/environments/s3.yml
  export POSENC_OBJECT_STORES=$DEV_CACHE/s3/bin
  # In a network of their own, the tests can use the real ports and reach nothing else.
  POSENC_PEERS=$PEERS PATH=$tools:$PATH "$tools/bwrap" --dev-bind / / --unshare-net \
    --die-with-parent python -B -m pytest tests/deploy --ignore tests/deploy/test_image.py "$@"
}
