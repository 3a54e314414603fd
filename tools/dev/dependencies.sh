# shellcheck shell=bash
# How ./dev gets what it needs: Debian's packages where it can, and conda-forge's
# where it cannot.

# Environments are large and the same for every checkout, so they live outside.
DEV_CACHE=${POSENC_DEV_CACHE:-${XDG_CACHE_HOME:-$HOME/.cache}/posenc-dev}

LIBRARY_PACKAGES=(
  libabsl-dev libboost-dev libcli11-dev libcpp-httplib-dev libgmock-dev
  libgrpc++-dev libgtest-dev libhwy-dev libmpfr-dev libpng-dev libprotobuf-dev
  librapidcheck-dev libspdlog-dev libssl-dev libxxhash-dev libzip-dev
  nlohmann-json3-dev prometheus-cpp-dev protobuf-compiler protobuf-compiler-grpc
  rapidjson-dev
)
BUILD_PACKAGES=(
  cmake curl g++ ninja-build openssl pkg-config python3 python3-dev python3-grpcio
  python3-numpy python3-protobuf python3-pytest python3-xxhash
  "${LIBRARY_PACKAGES[@]}"
)

say() { echo "dev: $*" >&2; }

die() {
  say "$@"
  exit 2
}

is_debian_12() {
  grep -qsx 'ID=debian' /etc/os-release &&
    grep -qsx 'VERSION_ID="12"' /etc/os-release
}

missing_packages() {
  local package
  for package in "$@"; do
    if [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) != installed ]]; then
      echo "$package"
    fi
  done
}

# True if we are root, or sudo needs no password or can ask for one.
can_be_root() {
  ((EUID == 0)) || sudo -n true 2>/dev/null ||
    { [[ -t 0 ]] && command -v sudo >/dev/null && id -nG | grep -qw sudo; }
}

as_root() {
  if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

need_packages() {
  is_debian_12 || die "this needs Debian 12, with the packages $*"
  local missing
  mapfile -t missing < <(missing_packages "$@")
  ((${#missing[@]})) || return 0
  can_be_root || die "as root, run: apt-get install ${missing[*]}"
  say "installing with apt-get: ${missing[*]}"
  # One unreachable third-party source must not stop the others from serving.
  as_root apt-get update -qq >&2 || say "apt-get update failed; trying anyway"
  as_root env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

need_root() { ((EUID == 0)) || die "this needs root, for debootstrap and chroot"; }

# Installs Debian 12's base system in a temporary directory, and sets DEBIAN_ROOT to
# it. The directory is removed on exit.
make_debian_root() {
  need_packages debootstrap
  DEBIAN_ROOT=$(mktemp -d)
  trap 'rm -rf --one-file-system "$DEBIAN_ROOT"' EXIT
  chmod 755 "$DEBIAN_ROOT"
  say "making a new Debian 12 in $DEBIAN_ROOT"
  debootstrap --variant=minbase bookworm "$DEBIAN_ROOT" >&2
}

# Runs a command in DEBIAN_ROOT, with a clean environment. Its mounts and processes
# end with it.
in_debian_root() {
  cp /etc/hosts "$DEBIAN_ROOT/etc/hosts"
  # shellcheck disable=SC2016  # The inner shell expands these.
  unshare --mount --pid --kill-child --mount-proc="$DEBIAN_ROOT/proc" sh -ec '
    mount --rbind "$0" "$0" # Makes the root a mount point, as in a container.
    mount --rbind /dev "$0/dev"
    exec env -i HOME=/root PATH=/usr/sbin:/usr/bin:/sbin:/bin chroot "$0" "$@"' \
    "$DEBIAN_ROOT" "$@"
}

conda_tool() {
  local tool
  for tool in micromamba mamba conda; do
    type -P "$tool" && return
  done
  return 1
}

# need_environment NAME FILE makes $DEV_CACHE/NAME match the environment FILE.
need_environment() {
  local prefix=$DEV_CACHE/$1 tool
  cmp -s "$2" "$prefix/posenc-environment.yml" && return
  tool=$(conda_tool) ||
    die "this needs the conda-forge packages in $2;" \
      "install micromamba, mamba or conda, and run it again"
  say "installing the conda-forge packages of $2 into $prefix"
  rm -rf "${prefix:?}"
  if [[ $tool == */micromamba ]]; then
    "$tool" create --yes --quiet --prefix "$prefix" --file "$2" >&2
  else
    "$tool" env create --quiet --prefix "$prefix" --file "$2" >&2
  fi
  cp "$2" "$prefix/posenc-environment.yml"
}

need_conda_libraries() {
  # This chooses the sysroot and the packages that the wheel's tag promises.
  CONDA_OVERRIDE_GLIBC=2.28 need_environment conda deploy/environment.yml
}

choose_dependencies() {
  if is_debian_12 &&
    { [[ -z $(missing_packages "${BUILD_PACKAGES[@]}") ]] || can_be_root; }; then
    echo system
  elif [[ $(uname) != Linux ]]; then
    die "posenc builds on Linux; elsewhere, use the image (docs/guide/deploy.md)"
  elif [[ -d $DEV_CACHE/conda ]] || conda_tool >/dev/null; then
    echo conda
  else
    die "cannot install the libraries. Do one of these, and run it again:
  - install micromamba, mamba or conda, which need no root
  - on Debian 12, as root: apt-get install ${BUILD_PACKAGES[*]}
  - install your distribution's equivalents, and set POSENC_DEPS=system"
  fi
}

# Sets PRESET, BUILD_DIR and PYTHON, and puts the compiler on the PATH.
# shellcheck disable=SC2034  # They are for the callers.
use_build_dependencies() {
  local chosen=${POSENC_DEPS:-}
  [[ -n $chosen ]] || chosen=$(choose_dependencies) || exit
  case $chosen in
    system)
      PRESET=default BUILD_DIR=build PYTHON=$(type -P python3 || true)
      if is_debian_12; then
        need_packages "${BUILD_PACKAGES[@]}"
        PYTHON=/usr/bin/python3
      fi
      ;;
    conda)
      need_conda_libraries
      export CONDA_PREFIX=$DEV_CACHE/conda
      export PATH=$CONDA_PREFIX/bin:$PATH
      export CC=$CONDA_PREFIX/bin/gcc CXX=$CONDA_PREFIX/bin/g++
      PRESET=conda BUILD_DIR=build-conda PYTHON=$CONDA_PREFIX/bin/python
      ;;
    *) die "POSENC_DEPS is '$chosen'; use system or conda" ;;
  esac
}
