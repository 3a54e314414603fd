# shellcheck shell=bash
# ./dev wheel and ./dev wheel-test: the full Python package.

# Sets WHEEL to the wheel's path. The compiled parts come from the conda-forge build
# that ./dev conda tests, and everything else from pyproject.toml.
dev_wheel() {
  POSENC_DEPS=conda build_programs
  need_environment wheel tools/environments/wheel.yml
  local tools=$DEV_CACHE/wheel/bin parts=$BUILD_DIR/wheel-parts
  rm -rf "$parts" build/wheel
  cmake --install "$BUILD_DIR" --component python --strip --prefix "$parts/compiled" >&2
  "$tools/python" -m pip wheel --quiet --no-deps --no-build-isolation --wheel-dir "$parts" \
    --config-settings wheel.cmake=false --config-settings wheel.platlib=true . >&2
  WHEEL=$(PATH=$tools:$PATH PYTHONPATH=deploy/image "$tools/python" -B tools/wheel/bundle.py \
    "$parts"/*.whl "$parts/compiled" "$CONDA_PREFIX" build/wheel)
  echo "$WHEEL"
}

# The git URL sees the last commit, and the wheel has the working tree.
dev_wheel_test() {
  need_root
  need_packages git
  dev_wheel

  say "beside other libraries"
  need_environment neighbours tools/environments/neighbours.yml
  local python=$DEV_CACHE/neighbours/bin/python
  "$python" -m pip install --quiet --force-reinstall --no-deps "$WHEEL"
  POSENC_WHEEL=$WHEEL "$python" -B -m pytest -o pythonpath=tests/support tests/wheel "$@"

  make_debian_root
  local inputs=$DEBIAN_ROOT/srv
  cp "$WHEEL" tests/wheel/{in_new_debian.sh,use_it.py} "$inputs"
  "$python" -m pip download --quiet --dest "$inputs/downloads" --python-version 3.11 \
    --only-binary :all: grpcio numpy protobuf xxhash scikit-build-core cmake ninja
  git init --quiet --bare --initial-branch=main "$inputs/posenc.git"
  git push --quiet --no-verify "$inputs/posenc.git" HEAD:refs/heads/main
  in_debian_root env --chdir=/srv JOBS="${POSENC_JOBS:-$(nproc)}" ./in_new_debian.sh
  say "the wheel and the git URL both work in a new Debian 12"
}
