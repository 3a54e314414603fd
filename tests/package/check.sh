#!/usr/bin/env bash
# Uses posenc as a newcomer would. `./dev package` runs this in a new Debian 12, in a
# directory that has posenc.deb, posenc.git and two C++ projects.
set -euo pipefail

ADDRESS=unix:/tmp/posenc.sock
# sin 2, cos 2, sin 0.02 and cos 0.02.
LAST_ROW="0.909297 -0.416147 0.019999 0.999800"
# The list in docs/reference/cpp-client.md, without libssl-dev: gRPC installs that.
ENGINE_PACKAGES=(libhwy-dev libmpfr-dev libpng-dev libzip-dev nlohmann-json3-dev)

step() { echo "package: $*" >&2; }

fail() {
  step "FAILED: $*"
  exit 1
}

install_packages() {
  DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends -o Dpkg::Options::=--force-unsafe-io \
    "$@" >/dev/null
}

expect_last_row() {
  local words
  words=$("$@" | xargs)
  [[ $words == *"$LAST_ROW" ]] || fail "$1 printed '$words'"
}

# build_project SOURCES DIRECTORY [FLAGS]
build_project() {
  cmake -S "$1" -B "$2" -G Ninja --log-level=WARNING "${@:3}"
  cmake --build "$2" --parallel "$JOBS" -- --quiet
}

step "with its Depends alone, the package serves a table to a user who is not root"
apt-get update -qq
install_packages ./posenc.deb
POSENC_ADMIN_LISTEN=off setpriv --reuid=nobody --regid=nogroup --clear-groups \
  posenc-server --listen "$ADDRESS" --store /tmp/store &
expect_last_row posenc table --dim 4 --length 3 --server "$ADDRESS"
grep -q "Apache License" /usr/share/doc/posenc/copyright || fail "there is no licence"

step "with its Recommends, find_package(posenc) gives the client"
IFS=', ' read -ra recommended <<<"$(dpkg-deb --field posenc.deb Recommends)"
install_packages cmake g++ git ninja-build "${recommended[@]}"
build_project example installed
expect_last_row installed/example "$ADDRESS"

step "the schemas and every header compile, and the libraries fit in a shared one"
protoc -I /usr/share/posenc/proto -o /dev/null /usr/share/posenc/proto/posenc/v1/*.proto
find /usr/include/posenc -name '*.h' -printf '#include "%P"\n' |
  g++ -std=c++20 -fsyntax-only -I /usr/include/posenc -x c++ -
g++ -shared -o /tmp/whole.so -Wl,--whole-archive /usr/lib/libposenc_*.a -Wl,--no-whole-archive

step "with the engine's libraries, find_package(posenc) gives the in-process client"
install_packages "${ENGINE_PACKAGES[@]}"
build_project in_process linked
expect_last_row linked/example
apt-get purge -y -qq "${ENGINE_PACKAGES[@]}" >/dev/null

step "without the package, FetchContent builds the client and needs nothing more"
dpkg --purge posenc >/dev/null
build_project example fetched -DPOSENC_GIT_URL="file://$PWD/posenc.git" -DPOSENC_UNITY_BUILD=ON
expect_last_row fetched/example "$ADDRESS"
