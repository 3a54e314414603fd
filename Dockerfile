# posenc-server and posenc on the conda-forge set. docs/guide/deploy.md is the manual.

# Any distribution with a shell and glibc 2.34 or later.
ARG BASE_IMAGE=debian:12-slim
# Only /bin/micromamba and the root certificates are taken from it.
ARG MICROMAMBA_IMAGE=mambaorg/micromamba:2.9.0

FROM ${MICROMAMBA_IMAGE} AS micromamba

FROM ${BASE_IMAGE} AS build
COPY --from=micromamba /bin/micromamba /usr/local/bin/
COPY --from=micromamba /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/

# The libraries have this prefix compiled in, so the final image uses it too.
ENV CONDA_PREFIX=/opt/posenc
COPY deploy/environment.yml /tmp/
# Both secrets are optional: a proxy's certificates, and settings such as mirrors.
RUN --mount=type=cache,id=posenc-packages,target=/var/cache/mamba,sharing=locked \
    --mount=type=secret,id=ca-bundle \
    --mount=type=secret,id=condarc,target=/root/.condarc \
    if [ -s /run/secrets/ca-bundle ]; then export MAMBA_SSL_VERIFY=/run/secrets/ca-bundle; fi \
 && micromamba create --yes --quiet --always-copy --root-prefix /var/cache/mamba \
      --prefix "$CONDA_PREFIX" --file /tmp/environment.yml ccache \
 && mkdir /licenses \
 && find /var/cache/mamba/pkgs -type d -path '*/info/licenses' | while read -r texts; do \
      cp -RT "$texts" "/licenses/$(basename "${texts%/info/licenses}")"; \
    done

ENV PATH=$CONDA_PREFIX/bin:$PATH CC=gcc CXX=g++ CCACHE_DIR=/var/cache/ccache
WORKDIR /src
COPY . .
# Compilers at once, each of which takes about 1 GiB. By default, one a processor.
ARG JOBS
RUN --mount=type=cache,id=posenc-objects,target=/var/cache/ccache \
    cmake --preset conda -DPOSENC_BUILD_TESTS=OFF -DPOSENC_BUILD_PYTHON=OFF \
      -DCMAKE_CXX_COMPILER_LAUNCHER=ccache -DCMAKE_INSTALL_PREFIX="$CONDA_PREFIX" \
 && cmake --build build-conda --parallel "${JOBS:-$(nproc)}" --target posenc posenc-server
RUN cmake --install build-conda --component programs \
 && python deploy/image/gather.py "$CONDA_PREFIX" /licenses /image \
 && mkdir -p /volumes/posenc

FROM ${BASE_IMAGE}
LABEL org.opencontainers.image.title=posenc \
      org.opencontainers.image.description="Exact Transformer positional encodings over gRPC" \
      org.opencontainers.image.licenses=Apache-2.0
COPY --from=build /image/ /
COPY --from=build --chown=65532:65532 /volumes/ /var/lib/
# Both programs then keep their store in /var/lib/posenc.
ENV XDG_DATA_HOME=/var/lib \
    PATH=/opt/posenc/bin:/usr/local/bin:/usr/bin:/bin \
    POSENC_LISTEN=0.0.0.0:50051 \
    POSENC_ADMIN_LISTEN=0.0.0.0:9464
# A number, so that Kubernetes can tell that it is not root.
USER 65532:65532
EXPOSE 50051 9464
HEALTHCHECK --interval=10s --timeout=5s --start-period=10s \
  CMD ["posenc-server", "--health-check"]
ENTRYPOINT ["posenc-server"]
