# shellcheck shell=bash
# ./dev compat: runs the release's clients against today's server, and the reverse.

RELEASE=44b9850
FROZEN_TESTS=tests/compat/$RELEASE

# Builds the release's programs, and sets RELEASE_DIR to its tree.
build_release() {
  if [[ -n ${POSENC_RELEASE_DIR:-} ]]; then
    RELEASE_DIR=$(cd "$CALLER_DIR" && realpath "$POSENC_RELEASE_DIR")
    [[ -x $RELEASE_DIR/$BUILD_DIR/bin/posenc-server ]] ||
      die "POSENC_RELEASE_DIR is '$POSENC_RELEASE_DIR', which has no" \
        "$BUILD_DIR/bin/posenc-server; run ./dev build there, or unset it"
    return
  fi
  RELEASE_DIR=$DEV_CACHE/release-$RELEASE
  if [[ ! -d $RELEASE_DIR ]]; then
    git cat-file -e "$RELEASE^{commit}" ||
      die "this checkout lacks the commit $RELEASE; run git fetch --unshallow," \
        "or set POSENC_RELEASE_DIR to a built checkout of it"
    say "unpacking $RELEASE into $RELEASE_DIR"
    rm -rf "$RELEASE_DIR.partial"
    mkdir -p "$RELEASE_DIR.partial"
    git archive "$RELEASE" | tar -x -C "$RELEASE_DIR.partial"
    mv "$RELEASE_DIR.partial" "$RELEASE_DIR"
  fi
  # It uses today's libraries: its own ./dev would install others over them.
  (cd "$RELEASE_DIR" && CI=OFF build posenc posenc-server)
}

# run_clients CLIENTS SERVER [FLAGS] takes two built trees, and flags for pytest. The
# cases called "alone" use no server.
run_clients() {
  POSENC_BIN_DIR=$1/$BUILD_DIR/bin POSENC_BUILD_DIR=$1/$BUILD_DIR \
    POSENC_SERVER_BIN_DIR=$2/$BUILD_DIR/bin PYTHONPATH=$1/client/python/src \
    CMAKE_GENERATOR=Ninja CMAKE_PREFIX_PATH=${CONDA_PREFIX:-} \
    "$PYTHON" -B -m pytest -q -k 'not alone' \
    "$FROZEN_TESTS"/test_{cli,cli_store,python,cpp}.py "${@:3}"
}

dev_compat() {
  build_programs
  build_release
  say "the clients of $RELEASE against today's server"
  run_clients "$RELEASE_DIR" "$PWD" "$@"
  say "today's clients against the server of $RELEASE"
  run_clients "$PWD" "$RELEASE_DIR" "$@"
}
