# shellcheck shell=bash
# ./dev fuzz [SECONDS] [TARGETS]

# Runs one target on its corpus, which grows from run to run, and prints a line.
fuzz_target() {
  local seconds=$1 target=$2 status=0
  local program=$BUILD_DIR/tests/bin/posenc-fuzz work=$BUILD_DIR/fuzz/$target
  "$program" --target="$target" --prepare="$work" || return
  local corpora=("$work/corpus") TIMEFORMAT='%0R %0U %0S'
  if [[ -d tests/fuzz/findings/$target ]]; then corpora+=("tests/fuzz/findings/$target"); fi
  { time UBSAN_OPTIONS=print_stacktrace=1 nice -n 19 "$program" --target="$target" \
    -max_total_time="$seconds" -max_len=4096 -malloc_limit_mb=512 \
    -entropic_scale_per_exec_time=1 -report_slow_units=600 -print_final_stats=1 \
    -dict="$work/dictionary" -artifact_prefix="$work/" \
    "${corpora[@]}" >"$work/log" 2>&1; } 2>"$work/time" || status=$?

  local wall user system runs outcome=clean
  read -r wall user system < <(tail -n 1 "$work/time")
  runs=$(awk '/^stat::number_of_executed_units/ {print $2}' "$work/log")
  if ((status != 0)); then
    grep -v '^\[libprotobuf' "$work/log" | tail -n 60 >&2
    outcome="FAILED; see $work/log"
  fi
  printf '%-12s %5d s, %5d s of CPU, %9d inputs: %s\n' \
    "$target" "$wall" "$((user + system))" "${runs:-0}" "$outcome"
  return "$status"
}

dev_fuzz() {
  local seconds=60 target known
  if [[ ${1:-} =~ ^[0-9]+$ ]]; then
    seconds=$((10#$1))
    shift
  fi
  ((seconds > 0)) || die "give at least 1 second"
  POSENC_DEPS=system use_build_dependencies
  need_packages clang libclang-rt-14-dev llvm-14
  # shellcheck disable=SC2034  # It is for build().
  PRESET=fuzz BUILD_DIR=build-fuzz
  build posenc-fuzz

  mapfile -t known < <("$BUILD_DIR/tests/bin/posenc-fuzz" --list)
  (($#)) || set -- "${known[@]}"
  for target in "$@"; do
    [[ " ${known[*]} " == *" $target "* ]] ||
      die "there is no fuzz target '$target'; choose from: ${known[*]}"
  done
  say "fuzzing for $seconds s each: $*"
  export BUILD_DIR
  export -f fuzz_target
  printf '%s\n' "$@" |
    xargs -n 1 -P "${POSENC_JOBS:-$(nproc)}" bash -c 'fuzz_target "$@"' - "$seconds" ||
    die "a target failed; once it is mended, keep its input in tests/fuzz/findings"
}
