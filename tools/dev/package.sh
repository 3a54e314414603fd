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
  ((EUID == 0)) || die "this needs root, for debootstrap and chroot"
  need_packages debootstrap git
  dev_deb
  PACKAGE_ROOT=$(mktemp -d)
  trap 'rm -rf --one-file-system "$PACKAGE_ROOT"' EXIT
  chmod 755 "$PACKAGE_ROOT"
  say "making a new Debian 12 in $PACKAGE_ROOT"
  debootstrap --variant=minbase bookworm "$PACKAGE_ROOT" >/dev/null
  cp /etc/hosts "$PACKAGE_ROOT/etc/hosts"

  local inputs=$PACKAGE_ROOT/srv
  cp "$DEB" "$inputs/posenc.deb"
  cp -r client/examples/cpp "$inputs/example"
  cp tests/package/check.sh "$inputs"
  git init --quiet --bare --initial-branch=main "$inputs/posenc.git"
  git push --quiet --no-verify "$inputs/posenc.git" HEAD:refs/heads/main

  # The namespaces take the mounts and the server with them when the check ends.
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --mount --pid --kill-child --mount-proc="$PACKAGE_ROOT/proc" sh -ec '
    mount --rbind /dev "$0/dev"
    exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin JOBS="$1" \
      chroot "$0" env --chdir=/srv ./check.sh' "$PACKAGE_ROOT" "${POSENC_JOBS:-$(nproc)}"
  say "the package, find_package and FetchContent all work in a new Debian 12"
}
