# shellcheck shell=bash
# The command of ./dev that measures posenc beside PyTorch and Arrow Flight.

dev_bench() {
  # The libraries that the image and the wheel have.
  POSENC_DEPS=${POSENC_DEPS:-conda} build_programs
  build posenc-kernel-timer posenc-client-timer posenc-bare-server posenc-crowd
  use_peers
  need_environment flight tools/environments/flight.yml
  PYTHONPATH=client/python/src:$BUILD_DIR/python:tests/support \
    "$PEERS/python" tests/bench/run.py \
    --flight-python "$DEV_CACHE/flight/bin/python" "$@"
}
