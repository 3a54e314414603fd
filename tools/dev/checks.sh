# shellcheck shell=bash
# The commands of ./dev that check, beyond the quick tests.

sources() { git ls-files --cached --others --exclude-standard -- "$@"; }

use_linters() {
  need_packages clang-format clang-tidy git shellcheck
  need_environment lint tools/environments/lint.yml
  LINTERS=$DEV_CACHE/lint/bin
}

dev_lint() {
  POSENC_DEPS=system use_build_dependencies
  use_linters
  build posenc_stubs
  if (($# == 0)); then
    say "actionlint, buf, ruff, mypy, shellcheck and clang-format"
    "$LINTERS/actionlint"
    "$LINTERS/buf" lint
    "$LINTERS/ruff" check --quiet
    "$LINTERS/ruff" format --check --quiet
    sources 'deploy/*.py' 'tools/*.py' 'client/python/*.py' client/examples/python/main.py \
      ':!client/python/src/posenc/torch' ':!tools/experiment' ':!tools/catalog' |
      xargs "$LINTERS/mypy" --no-error-summary
    check_torch_types
    sources dev .ci/run '*.sh' | xargs shellcheck --external-sources
    sources '*.cc' '*.h' | xargs clang-format --dry-run --Werror
  fi
  say "clang-tidy"
  need_conda_libraries
  # Its other headers would be mixed with Debian's.
  mkdir -p "$DEV_CACHE/aws-headers"
  ln -sfn -t "$DEV_CACHE/aws-headers" "$DEV_CACHE"/conda/include/{aws,smithy}
  local units=("$@")
  if (($# == 0)); then
    # Each folder is one unit. Ours are those that are not generated from a schema.
    mapfile -t units < <(sed -n 's/^ *"file": "\(.*\)",\?$/\1/p' \
      "$BUILD_DIR/compile_commands.json" | grep -v -e /generated/ -e /posenc_stubs)
    ((${#units[@]})) || die "found nothing for clang-tidy to check"
    # This build leaves them out, so clang-tidy takes the flags of their neighbours.
    units+=(core/store/s3/*.cc tests/s3/*.cc)
  fi
  printf '%s\0' "${units[@]}" |
    xargs -0 -n 1 -P "$(nproc)" clang-tidy -p "$BUILD_DIR" --config-file=.clang-tidy \
      --quiet --extra-arg=-fno-caret-diagnostics --extra-arg=-Wno-error \
      --extra-arg="-idirafter$DEV_CACHE/aws-headers"
  say "the linters found nothing"
}

dev_format() {
  use_linters
  sources '*.cc' '*.h' | xargs clang-format -i
  "$LINTERS/ruff" format --quiet
}

use_peers() {
  need_environment peers tools/environments/peers.yml
  PEERS=$DEV_CACHE/peers/bin
}

# Makes the catalog's generator importable, with the libraries that it measures.
use_catalog_tools() {
  build_programs
  use_peers
  need_environment llama tools/environments/llama.yml
  export POSENC_LIBLLAMA=$DEV_CACHE/llama/lib/libllama.so
  export PYTHONPATH=$PWD/tools/catalog:$PWD/client/python/src:$PWD/$BUILD_DIR/python
}

dev_catalog() {
  use_catalog_tools
  HF_HUB_OFFLINE=1 POSENC_THREADS=1 "$PEERS/python" tools/catalog/generate.py "$@"
  git --no-pager diff --stat core/models/catalog.json
}

dev_conformance() {
  use_catalog_tools
  PATH=$PEERS:$PATH "$PEERS/python" -m pytest tests/conformance "$@"
}

dev_load() {
  build_programs
  build posenc-crowd
  "$PYTHON" -m pytest --capture=no tests/load "$@"
}

dev_exactness() {
  use_build_dependencies
  build posenc-sweep
  "$BUILD_DIR/tests/bin/posenc-sweep" compare "$@"
}

dev_sanitize() {
  local preset=${1:-}
  [[ $preset == asan || $preset == tsan ]] || die "choose asan or tsan"
  shift
  POSENC_DEPS=system use_build_dependencies
  PRESET=$preset BUILD_DIR=build-$preset
  if [[ $preset == asan ]]; then
    build
    ctest --preset "$PRESET" --parallel "$(nproc)" "$@"
  else
    # TSan cannot see into a prebuilt gRPC, so it runs on what does without.
    build encodings_test limits_test
    "$BUILD_DIR/tests/bin/encodings_test" --gtest_filter='*Cache*:BlockMemory*:TableTest.*' "$@"
    "$BUILD_DIR/tests/bin/limits_test" "$@"
  fi
}

# Unpacks Debian's arm64 libraries into a directory, and installs none of them.
need_arm_sysroot() {
  SYSROOT=$DEV_CACHE/arm64
  [[ -f $SYSROOT/complete ]] && return
  say "unpacking Debian's arm64 libraries into $SYSROOT"
  mkdir -p "$SYSROOT"/apt/{lists,archives}/partial
  touch "$SYSROOT/apt/status"
  local apt=(apt-get -qq -o APT::Architecture=arm64 -o APT::Architectures=arm64
    -o APT::Sandbox::User="$(id -un)" -o Debug::NoLocking=1
    -o Dir::State="$SYSROOT/apt" -o Dir::State::status="$SYSROOT/apt/status"
    -o Dir::Cache="$SYSROOT/apt") package
  "${apt[@]}" update || say "apt-get update failed; trying anyway"
  "${apt[@]}" install --yes --download-only --no-install-recommends "${LIBRARY_PACKAGES[@]}"
  for package in "$SYSROOT"/apt/archives/*.deb; do dpkg -x "$package" "$SYSROOT"; done
  # An absolute link would lead out of the directory.
  find "$SYSROOT" -type l -lname '/*' -printf "$SYSROOT%l\\0%p\\0" | xargs -0 -n 2 ln -sfn
  touch "$SYSROOT/complete"
}

dev_arm() {
  POSENC_DEPS=system use_build_dependencies
  need_packages g++-aarch64-linux-gnu qemu-user
  need_arm_sysroot
  build posenc-sweep
  cmake -S . -B build-arm -G Ninja --toolchain cmake/aarch64.cmake \
    -DCMAKE_SYSROOT="$SYSROOT" -DCMAKE_CXX_FLAGS=-O2 >&2
  ninja -C build-arm -j "$(nproc)" posenc-sweep >&2

  local digest=(digest --values 1e7) digests
  digests=$(
    "$BUILD_DIR/tests/bin/posenc-sweep" "${digest[@]}" | sed "s/^/$(uname -m) /" &&
      qemu-aarch64 -L "$SYSROOT" build-arm/tests/bin/posenc-sweep "${digest[@]}" |
      sed 's/^/aarch64 /'
  )
  echo "$digests"
  grep -q '^aarch64 NEON ' <<<"$digests" || die "the NEON kernel did not run"
  [[ $(awk '{print $NF}' <<<"$digests" | sort -u | wc -l) == 1 ]] ||
    die "the digests differ"
  say "every target gives the same bits"
}

# Runs the README's two commands on the committed tree, in a system that has
# nothing but Debian's base.
dev_fresh() {
  need_root
  need_packages git
  make_debian_root
  git archive --prefix=posenc/ HEAD | tar -x -C "$DEBIAN_ROOT"
  in_debian_root bash -ec '
    cd posenc
    ./dev test
    ./dev run --listen 127.0.0.1:50951 &
    sleep 2
    build/bin/posenc table --dim 8 --length 2 --server 127.0.0.1:50951'
  say "both commands work in a new Debian 12"
}
