# shellcheck shell=bash
# ./dev s3: tests the store on real object stores. Only the conda-forge build has S3.

dev_s3() {
  POSENC_DEPS=conda build_programs
  need_environment s3 tools/environments/s3.yml
  local pytest=("$DEV_CACHE/s3/bin/python" -B -m pytest)
  if [[ ${1:-} == bench ]]; then
    build posenc-sdk-download
    "${pytest[@]}" --capture=no tests/s3/bench.py "${@:2}"
  else
    build store_test
    "${pytest[@]}" tests/s3 "$@"
  fi
}
