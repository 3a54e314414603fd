# shellcheck shell=bash
# ./dev image: builds the Dockerfile with buildah, which needs no daemon, and
# checks the result.

has_image() { buildah inspect --type image "$1" >/dev/null 2>&1; }

# image_from_directory NAME DIRECTORY
image_from_directory() {
  local container
  container=$(buildah from scratch)
  buildah copy --quiet "$container" "$2" / >&2
  buildah config --env PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin \
    "$container"
  buildah commit --quiet --rm "$container" "$1" >&2
}

# Makes stand-ins for the Dockerfile's two base images, so that the check needs
# no image registry.
need_base_images() {
  local root
  if ! has_image localhost/posenc-base; then
    make_debian_root
    rm -rf "${DEBIAN_ROOT:?}"/var/{cache/apt,lib/apt/lists}/* \
      "$DEBIAN_ROOT"/usr/share/{doc,info,locale,man}
    rm -f "$DEBIAN_ROOT"/etc/{hostname,resolv.conf}
    image_from_directory localhost/posenc-base "$DEBIAN_ROOT"
  fi
  if ! has_image localhost/posenc-micromamba; then
    need_environment image tools/environments/image.yml
    root=$(mktemp -d)
    install -D "$DEV_CACHE/image/bin/micromamba" "$root/bin/micromamba"
    install -D -m 644 "$DEV_CACHE/image/ssl/cacert.pem" \
      "$root/etc/ssl/certs/ca-certificates.crt"
    image_from_directory localhost/posenc-micromamba "$root"
    rm -rf "$root"
  fi
}

dev_image() {
  need_root
  need_packages buildah iproute2 python3-pytest
  need_base_images

  local flags=(
    --build-arg BASE_IMAGE=localhost/posenc-base
    --build-arg MICROMAMBA_IMAGE=localhost/posenc-micromamba
    --build-arg JOBS="${POSENC_JOBS:-}"
  ) condarc=${CONDARC:-$HOME/.condarc}
  if [[ -f ${SSL_CERT_FILE:-} ]]; then flags+=(--secret "id=ca-bundle,src=$SSL_CERT_FILE"); fi
  if [[ -f $condarc ]]; then flags+=(--secret "id=condarc,src=$condarc"); fi
  # The OCI format has no place for a health check.
  buildah build --format docker --isolation chroot --layers --force-rm --pull-never \
    --tag localhost/posenc "${flags[@]}" "$@" . >&2

  unshare --mount --net sh -ec 'ip link set lo up; exec "$@"' sh \
    /usr/bin/python3 -B -m pytest --capture=no tests/deploy/test_image.py
}
