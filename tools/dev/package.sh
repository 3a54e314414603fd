# shellcheck shell=bash
# ./dev deb and ./dev package: the Debian package, and the check of every way to
# install or link posenc.

# Sets DEB to the package's path.
dev_deb() {
  need_packages dpkg-dev file
  POSENC_DEPS=system build_programs
  rm -rf "$BUILD_DIR/package"
  cpack --config "$BUILD_DIR/CPackConfig.cmake" -B "$BUILD_DIR/package" >&2
  DEB=$(echo "$BUILD_DIR"/package/posenc_*.deb)
  echo "$DEB"
}

# FetchContent sees the last commit, and the package has the working tree.
dev_package() {
  need_root
  need_packages git
  dev_deb
  make_debian_root

  local inputs=$DEBIAN_ROOT/srv
  cp "$DEB" "$inputs/posenc.deb"
  cp -r client/examples/cpp "$inputs/example"
  cp -r tests/package/{check.sh,in_process} "$inputs"
  git init --quiet --bare --initial-branch=main "$inputs/posenc.git"
  git push --quiet --no-verify "$inputs/posenc.git" HEAD:refs/heads/main

  in_debian_root env --chdir=/srv JOBS="${POSENC_JOBS:-$(nproc)}" ./check.sh
  say "the package, find_package and FetchContent all work in a new Debian 12"
}
